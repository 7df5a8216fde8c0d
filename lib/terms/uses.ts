/** What an operator may declare that pages are for, in RSL's words. */
export const USES = ['ai-input', 'ai-train', 'ai-index', 'search'] as const;
export type Use = (typeof USES)[number];

/** Who an operator may declare itself to be, in RSL's words. */
export const USER_KINDS = ['commercial', 'non-commercial', 'education', 'government', 'personal'] as const;
export type UserKind = (typeof USER_KINDS)[number];
