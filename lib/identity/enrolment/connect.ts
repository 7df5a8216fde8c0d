import { messageOf, UsageError } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { generateKey } from '../../signature/key.js';
import { toSeconds } from '../../signature/lifetimes.js';
import { KeyArchive } from '../keys/archive.js';
import type { StateFile } from '../../store/state-file.js';
import { declaredUses } from '../publish/profile.js';
import { type CallContext, HubClient } from './client.js';
import { hashToken } from './protocol.js';
import {
  applicationFile,
  credentialsAt,
  type EdgeCredentials,
  type Enrolment,
  enrolmentFile,
  type Membership,
  ringOf,
} from './record.js';
import { checkStanding, recordStanding } from './standing.js';

/** The hub's reason for refusing, or why it could not be reached. */
export interface ConnectFailure {
  readonly failure: string;
}

/** Enrols a new key. Stopped at any point, it can be run again with the same token. */
export async function connect(
  settings: Settings,
  hubUrl: string,
  token: string,
  now: () => number = Date.now,
): Promise<Enrolment | ConnectFailure> {
  const context = { settings, now };
  const [enrolments, applications] = [enrolmentFile(settings.stateDir), applicationFile(settings.stateDir)];
  const invitation = hashToken(token);
  const finish = (applicant: EdgeCredentials, membership: Membership): Enrolment => {
    const enrolment = enrolments.update((former) => {
      if (former && former.key.id !== applicant.key.id)
        new KeyArchive(settings.stateDir).end(ringOf(former), [], toSeconds(now()));
      return { ...applicant, ...membership, invitation };
    });
    applications.remove();
    return enrolment;
  };

  const standing = await standingEnrolment(settings, context);
  if (standing?.hubUrl === hubUrl && standing.invitation === invitation) {
    applications.remove();
    return standing;
  }
  if (standing) {
    throw new UsageError(
      `This edge is already enrolled at ${standing.hubUrl}; run "goodguest disconnect" first.`,
    );
  }

  // An earlier run may have enrolled this key, and been stopped before the answer came.
  const earlier = applications.read();
  if (earlier?.hubUrl === hubUrl) {
    const answer = await new HubClient(earlier, context).call('standing', {});
    if (answer.outcome === 'accepted') return finish(earlier, answer.membership);
    if (answer.outcome === 'failed') return { failure: answer.reason };
    if (answer.isFinal) applications.remove();
  }

  const applicant = applications.update((held) =>
    held?.hubUrl === hubUrl ? held : { hubUrl, key: generateKey() },
  );
  const hub = new HubClient(applicant, context);
  const answer = await hub.call('enrol', {
    token,
    key: applicant.key.jwk,
    proof: hub.proof(),
    uses: declaredUses(settings),
  });
  return answer.outcome === 'accepted' ? finish(applicant, answer.membership) : { failure: answer.reason };
}

/** The enrolment that is in force, if any. The hub is asked, since it may have revoked one without our knowing. */
async function standingEnrolment(
  { stateDir }: Settings,
  context: CallContext,
): Promise<Enrolment | undefined> {
  const file = enrolmentFile(stateDir);
  const recorded = file.read();
  if (!recorded || recorded.revoked) return undefined;
  const { enrolment } = await checkStanding(recorded, context);
  if (enrolment !== recorded) recordStanding(file, enrolment);
  return enrolment.revoked ? undefined : enrolment;
}

export interface DisconnectResult {
  /** Absent if the record could not be read. */
  readonly hubUrl?: string;
  readonly keyId?: string;
  /** Why the hub has not confirmed that the key is out of its directory. */
  readonly failure?: string;
}

/**
 * Has the hub revoke the edge's keys, then deletes them. Unless the hub confirms, they are kept, so that the call
 * can be made again, unless `force` is given. `undefined` if the edge was not connected.
 */
export async function disconnect(
  settings: Settings,
  force: boolean,
  now = Date.now,
): Promise<DisconnectResult | undefined> {
  const context = { settings, now };
  const enrolled = await disconnectRecord(enrolmentFile(settings.stateDir), force, context);
  // A `connect` that was cut short may have left a key at a hub as well.
  const applied = await disconnectRecord(applicationFile(settings.stateDir), force, context);
  return enrolled ?? applied;
}

function isEnrolment(edge: EdgeCredentials): edge is Enrolment {
  return 'invitation' in edge;
}

async function disconnectRecord(
  file: StateFile<Enrolment> | StateFile<EdgeCredentials>,
  force: boolean,
  context: CallContext & { readonly settings: Settings },
): Promise<DisconnectResult | undefined> {
  let edge: EdgeCredentials | Enrolment | undefined;
  try {
    edge = file.read();
  } catch (error) {
    if (!force) throw error;
    file.remove();
    // The message goes on to a remedy, which has just been applied.
    return { failure: messageOf(error).split(';', 1)[0] };
  }
  if (!edge) return undefined;
  const now = toSeconds(context.now());
  const enrolment = isEnrolment(edge) ? edge : undefined;
  const caller = enrolment ? credentialsAt(enrolment, now) : edge;
  const answer = enrolment?.revoked?.isFinal
    ? undefined
    : await new HubClient(caller, context).call('disconnect', {});
  const failure = answer?.outcome === 'failed' ? answer.reason : undefined;
  if (force || !failure) {
    if (enrolment) new KeyArchive(context.settings.stateDir).end(ringOf(enrolment), [], now);
    file.remove();
  }
  const wasNeverEnrolled = !enrolment && answer?.outcome === 'revoked' && !answer.isFinal;
  return wasNeverEnrolled ? undefined : { hubUrl: edge.hubUrl, keyId: caller.key.id, failure };
}
