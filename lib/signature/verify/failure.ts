/** The steps of verifying a signature, in the order they run. */
export const STEPS = [
  'parse',
  'parameters',
  'components',
  'time',
  'trust',
  'directory',
  'key',
  'signature',
] as const;

export type Step = (typeof STEPS)[number];

export type Outcome = 'verified' | 'invalid' | 'expired' | 'unknown_bot' | 'unverified' | 'unsigned';

/** Why a signature was not accepted. Like a `Refusal`, it is returned and never thrown. */
export class Failure {
  constructor(
    readonly step: Step,
    readonly detail: string,
    readonly outcome: Exclude<Outcome, 'verified' | 'unsigned'> = 'invalid',
  ) {}
}
