/** The steps of verifying a signature, in the order they run. */
export const VERIFY_STEPS = [
  'parse',
  'parameters',
  'components',
  'time',
  'trust',
  'directory',
  'key',
  'signature',
] as const;

export type VerifyStep = (typeof VERIFY_STEPS)[number];

export type VerifyOutcome = 'verified' | 'invalid' | 'expired' | 'unknown_bot' | 'unverified' | 'unsigned';

/** Why a signature was not accepted. Like a `Refusal`, it is returned and never thrown. */
export class VerifyFailure {
  constructor(
    readonly step: VerifyStep,
    readonly detail: string,
    readonly outcome: Exclude<VerifyOutcome, 'verified' | 'unsigned'> = 'invalid',
  ) {}
}
