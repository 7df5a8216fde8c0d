import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { DAY_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import type { Use } from '../../terms/uses.js';
import type { StateFile } from '../../store/state-file.js';
import { declaredUses } from '../publish/profile.js';
import { type CallContext, HubClient } from './client.js';
import { PROOF_SECONDS } from './protocol.js';
import { credentialsAt, type Enrolment, membership, ringOf } from './record.js';
import { advanceRotation, isRotationDue, type RotationContext } from './rotation.js';

/** The proof is renewed daily, which leaves six days in which to ride out an outage. */
const RENEW_WITHIN_SECONDS = PROOF_SECONDS - DAY_SECONDS;

export interface StandingCheck {
  /** The same object as before if nothing has changed. */
  readonly enrolment: Enrolment;
  /** Why the hub gave no verdict. */
  readonly failure?: string;
}

/** Asks the hub whether the edge is still enrolled, and renews its proof if that is due. */
export async function checkStanding(
  enrolment: Enrolment,
  context: CallContext,
  uses?: Use[],
): Promise<StandingCheck> {
  const now = toSeconds(context.now());
  const hub = new HubClient(credentialsAt(enrolment, now), context);
  const isDue = enrolment.proofExpires - now < RENEW_WITHIN_SECONDS;
  const answer = await hub.call('standing', { proof: isDue ? hub.proof() : undefined, uses });
  if (answer.outcome === 'failed') return { enrolment, failure: answer.reason };
  const { revoked, ...before } = enrolment;
  if (answer.outcome === 'revoked') {
    const verdict = { reason: answer.reason, isFinal: answer.isFinal };
    return { enrolment: isDeepStrictEqual(verdict, revoked) ? enrolment : { ...before, revoked: verdict } };
  }
  const after = { ...before, ...answer.membership };
  return { enrolment: !revoked && isDeepStrictEqual(after, before) ? enrolment : after };
}

/**
 * The record with what the hub said in `checked`. Its keys are the record's, since a rotation may have moved on
 * while the hub was being asked. If it was replaced or revoked for good meanwhile, it is left as it is.
 */
function withStanding(recorded: Enrolment, checked: Enrolment): Enrolment {
  const isAboutRecord = ringOf(recorded).some(({ key }) => key.id === checked.key.id);
  if (!isAboutRecord || recorded.revoked?.isFinal) return recorded;
  const standing = { ...recorded, ...membership.parse(checked), revoked: checked.revoked };
  if (!standing.revoked) delete standing.revoked;
  return standing;
}

export function recordStanding(file: StateFile<Enrolment>, checked: Enrolment): void {
  file.update((current) => current && withStanding(current, checked));
}

/** For commands: checks the standing once, stores the result, and takes any step of a rotation that is due. */
export async function updateStanding(
  file: StateFile<Enrolment>,
  recorded: Enrolment,
  context: RotationContext,
): Promise<StandingCheck> {
  const checked = await checkStanding(recorded, context);
  if (checked.enrolment !== recorded) recordStanding(file, checked.enrolment);
  if (checked.failure) return checked;
  const failure = await advanceRotation(checked.enrolment, context);
  return { enrolment: file.read() ?? checked.enrolment, failure };
}

/** After a check that gave no verdict, the next is no further off than this. */
const RETRY_SECONDS = 60;

/** A running edge's regular check of its standing, which also moves a rotation on. */
export class StandingMonitor {
  readonly #closed = new AbortController();
  #inFlight: Promise<void> | undefined;
  #last: { readonly keyId: string; readonly at: number } | undefined;
  #failure: string | undefined;
  #rotationFailure: string | undefined;
  /** The hub's last answer, if it could not be stored. A full disk must not keep a revoked key signing. */
  #unsaved: Enrolment | undefined;

  constructor(
    private readonly file: StateFile<Enrolment>,
    private readonly now: () => number,
    private readonly warn: (line: string) => void,
    private readonly onChecked: () => void,
  ) {}

  latest(recorded: Enrolment): Enrolment {
    return this.#unsaved ? withStanding(recorded, this.#unsaved) : recorded;
  }

  checkIfDue(enrolment: Enrolment, settings: Settings): void {
    if (this.#inFlight || enrolment.revoked?.isFinal) return;
    const isUrgent = this.#failure !== undefined || isRotationDue(enrolment, toSeconds(this.now()));
    const seconds = Math.min(settings.hub.checkSeconds, isUrgent ? RETRY_SECONDS : Infinity);
    const last = this.#last;
    // The distance counts either way, so that a clock that is set back does not put the check off.
    if (last?.keyId === enrolment.key.id && Math.abs(this.now() - last.at) < seconds * 1000) return;
    this.#last = { keyId: enrolment.key.id, at: this.now() };
    this.#inFlight = this.#check(enrolment, settings)
      .catch((error: unknown) => this.warn(messageOf(error)))
      .finally(() => (this.#inFlight = undefined));
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#inFlight;
  }

  async #check(before: Enrolment, settings: Settings): Promise<void> {
    const { signal } = this.#closed;
    const context = { settings, now: this.now, signal };
    const { enrolment, failure } = await checkStanding(before, context, declaredUses(settings));
    if (signal.aborted) return;
    if (failure && !this.#failure)
      this.warn(`The standing check failed, and will be tried again. ${failure}`);
    if (!failure && this.#failure) this.warn(`The hub at ${before.hubUrl} answers again.`);
    this.#failure = failure;
    if (enrolment !== before) this.#record(enrolment);
    if (!failure) await this.#advance(enrolment, context);
  }

  async #advance(enrolment: Enrolment, context: RotationContext): Promise<void> {
    if (!isRotationDue(enrolment, toSeconds(this.now()))) return;
    const failure = await advanceRotation(enrolment, context).catch(messageOf);
    if (failure && !this.#rotationFailure && !context.signal?.aborted)
      this.warn(`A replaced key is still listed, and the hub will be asked again to unlist it. ${failure}`);
    this.#rotationFailure = failure;
  }

  #record(enrolment: Enrolment): void {
    this.#unsaved = enrolment;
    try {
      recordStanding(this.file, enrolment);
      this.#unsaved = undefined;
    } finally {
      this.onChecked();
    }
  }
}
