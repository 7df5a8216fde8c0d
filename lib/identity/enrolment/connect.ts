import type { Settings } from '../../config/schema.js';
import { UsageError } from '../../config/usage-error.js';
import { generateKey } from '../../signature/signing-key.js';
import { declaredUses } from '../publish/profile.js';
import { type CallContext, HubClient } from './client.js';
import { hashToken } from './protocol.js';
import { type Applicant, applicationFile, type Enrolment, enrolmentFile, type Membership } from './record.js';
import { checkStanding, recordStanding } from './standing.js';

/** What the hub said, or why it said nothing. */
export interface Failure {
  readonly failure: string;
}

/** Enrols a new key. Stopped at any point, it can be run again with the same token. */
export async function connect(
  settings: Settings,
  hubUrl: string,
  token: string,
  now: () => number = Date.now,
): Promise<Enrolment | Failure> {
  const context = { connectTo: settings.network.connectTo, now };
  const [enrolments, applications] = [enrolmentFile(settings.stateDir), applicationFile(settings.stateDir)];
  const invitation = hashToken(token);
  const finish = (applicant: Applicant, membership: Membership): Enrolment => {
    const enrolment = enrolments.update(() => ({ ...applicant, ...membership, invitation }));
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

  // An earlier run may have been enrolled without hearing so.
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
