import { isDeepStrictEqual } from 'node:util';
import { DAY_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import type { Use } from '../../terms/uses.js';
import type { StateFile } from '../state-file.js';
import { type CallContext, HubClient } from './client.js';
import { PROOF_SECONDS } from './protocol.js';
import type { Enrolment } from './record.js';

/** The proof is renewed daily, which leaves six days in which to ride out an outage. */
const RENEW_WITHIN_SECONDS = PROOF_SECONDS - DAY_SECONDS;

export interface Checked {
  /** The same object as before if nothing has changed. */
  readonly enrolment: Enrolment;
  /** Why the hub gave no verdict. */
  readonly failure?: string;
}

/** Asks the hub whether the key still stands, and renews its proof if that is due. */
export async function checkStanding(
  enrolment: Enrolment,
  context: CallContext,
  uses?: Use[],
): Promise<Checked> {
  const hub = new HubClient(enrolment, context);
  const isDue = enrolment.proofExpires - toSeconds(context.now()) < RENEW_WITHIN_SECONDS;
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

/** Leaves the record alone if, while the hub was being asked, it was removed, replaced or revoked for good. */
export function recordStanding(file: StateFile<Enrolment>, enrolment: Enrolment): void {
  file.update((current) =>
    current?.key.id === enrolment.key.id && !current.revoked?.isFinal ? enrolment : current,
  );
}
