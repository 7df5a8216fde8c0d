import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../config/usage-error.js';
import type { StateFile } from '../state-file.js';
import { type CallContext, HubClient } from './client.js';
import { type Applicant, applicationFile, type Enrolment, enrolmentFile } from './record.js';

export interface Departure {
  /** Absent if the record could not be read. */
  readonly hubUrl?: string;
  readonly keyId?: string;
  /** Why the hub has not confirmed that the key is out of its directory. */
  readonly failure?: string;
}

/**
 * Has the hub revoke the key, then deletes it. Without the hub's word the key is kept, so that the call
 * can be made again, unless `force` is given. `undefined` if the edge was not connected.
 */
export async function disconnect(
  settings: Settings,
  force: boolean,
  now = Date.now,
): Promise<Departure | undefined> {
  const context = { connectTo: settings.network.connectTo, now };
  const enrolled = await leave(enrolmentFile(settings.stateDir), force, context);
  // A `connect` that was cut short may have left a key at a hub as well.
  const applied = await leave(applicationFile(settings.stateDir), force, context);
  return enrolled ?? applied;
}

async function leave(
  file: StateFile<Enrolment> | StateFile<Applicant>,
  force: boolean,
  context: CallContext,
): Promise<Departure | undefined> {
  let edge: (Applicant & Partial<Enrolment>) | undefined;
  try {
    edge = file.read();
  } catch (error) {
    if (!force) throw error;
    file.remove();
    // The message goes on to a remedy, which has just been applied.
    return { failure: messageOf(error).split(';', 1)[0] };
  }
  if (!edge) return undefined;
  const answer = edge.revoked?.isFinal
    ? undefined
    : await new HubClient(edge, context).call('disconnect', {});
  const failure = answer?.outcome === 'failed' ? answer.reason : undefined;
  if (force || !failure) file.remove();
  const wasNeverEnrolled = !('invitation' in edge) && answer?.outcome === 'revoked' && !answer.isFinal;
  return wasNeverEnrolled ? undefined : { hubUrl: edge.hubUrl, keyId: edge.key.id, failure };
}
