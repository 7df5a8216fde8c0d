import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../config/usage-error.js';
import { HubClient } from './client.js';
import { applicationFile, enrolmentFile } from './record.js';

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
  const enrolments = enrolmentFile(settings.stateDir);
  // A `connect` that was cut short may have left a key at a hub as well.
  const applications = applicationFile(settings.stateDir);
  const leave = async (file: typeof enrolments | typeof applications): Promise<Departure | undefined> => {
    let edge;
    try {
      edge = file.read();
    } catch (error) {
      if (!force) throw error;
      file.remove();
      return { failure: messageOf(error).split(';', 1)[0] };
    }
    if (!edge) return undefined;
    const isGone = file === enrolments && enrolments.read()?.revoked?.isFinal;
    const answer = isGone ? undefined : await new HubClient(edge, context).call('disconnect', {});
    const failure = answer?.outcome === 'failed' ? answer.reason : undefined;
    if (force || !failure) file.remove();
    return { hubUrl: edge.hubUrl, keyId: edge.key.id, failure };
  };
  const [enrolled, applied] = [await leave(enrolments), await leave(applications)];
  return enrolled ?? applied;
}
