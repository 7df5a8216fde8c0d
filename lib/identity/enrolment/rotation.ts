import { UsageError } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { generateKey, type SigningKey } from '../../signature/key.js';
import { toSeconds } from '../../signature/lifetimes.js';
import { KeyArchive } from '../keys/archive.js';
import { type KeyRing, listedAt, signingAt, withKey } from '../keys/ring.js';
import { type CallContext, HubClient } from './client.js';
import { credentialsAt, type Enrolment, enrolmentFile, isSameEdge, ringOf } from './record.js';

// An edge changes its key in four steps. Each is on disk before the next begins, and each can be repeated:
// 1. The new key is recorded as `offered`.
// 2. The hub lists it.
// 3. It joins the `ring`, with the time from which it signs.
// 4. Once the old key's last signature has expired, its id moves to `retired`, and the hub is told.
// The hub unlists no key of its own accord, so a step that never happens cannot leave a request unverifiable.

export interface RotationContext extends CallContext {
  readonly settings: Settings;
}

/**
 * Has the hub list a new key, or `given`, which then signs after `wait` seconds. Returns why that failed,
 * if it did. Run again after a failure, it offers the same key.
 */
export async function rotate(
  edge: Enrolment,
  given: SigningKey | undefined,
  wait: number,
  context: RotationContext,
): Promise<string | undefined> {
  const { stateDir } = context.settings;
  const now = (): number => toSeconds(context.now());
  const key = given ?? edge.offered ?? generateKey();
  const offering = update(edge, stateDir, (current) => {
    const { offered, retired = [] } = current;
    if (offered && (!given || offered.id === given.id)) return current;
    // A key that the ring would refuse must not reach the hub.
    withKey(ringOf(current), key, now(), wait);
    return { ...current, offered: key, ...(offered && { retired: [...retired, offered.id] }) };
  });
  const offered = offering?.offered;
  if (!offered) throw new UsageError('The enrolment has just changed; run the command again.');

  const proof = new HubClient({ hubUrl: edge.hubUrl, key: offered }, context).proof();
  const hub = new HubClient(credentialsAt(offering, now()), context);
  const answer = await hub.call('rotate', { add: { key: offered.jwk, proof } });
  // Keep the offered key unless the hub surely does not list it: this call or an earlier one may have got through.
  const code = answer.outcome === 'failed' ? answer.code : undefined;
  const isRefused = code === 'key-enrolled' || (code !== undefined && offered.id !== edge.offered?.id);
  const after = update(edge, stateDir, (current) => {
    if (current.offered?.id !== offered.id) return current;
    const answered = { ...current, offered: undefined };
    if (answer.outcome !== 'accepted') return isRefused ? answered : current;
    return withRing(answered, withKey(ringOf(current), offered, now(), wait), stateDir, now());
  });
  if (after && ringOf(after).some((entry) => entry.key.id === offered.id)) return undefined;
  return answer.outcome === 'accepted' ? 'Another command changed the enrolment meanwhile.' : answer.reason;
}

/** Whether `advanceRotation` has anything to do. */
export function isRotationDue({ key, ring, retired, revoked }: Enrolment, now: number): boolean {
  if (revoked) return false;
  if (retired) return true;
  return !!ring && (signingAt(ring, now).key.id !== key.id || listedAt(ring, now).length < ring.length);
}

/** Deletes the keys whose time is up, and has the hub unlist them. Returns why the hub has not, if so. */
export async function advanceRotation(
  edge: Enrolment,
  context: RotationContext,
): Promise<string | undefined> {
  const [{ stateDir }, now] = [context.settings, toSeconds(context.now())];
  const file = enrolmentFile(stateDir);
  const recorded = file.read();
  if (!recorded || !isRotationDue(recorded, now)) return undefined;
  const advanced = update(edge, stateDir, (current) =>
    withRing(current, listedAt(ringOf(current), now), stateDir, now),
  );
  const retire = advanced?.retired;
  if (!retire) return undefined;
  const answer = await new HubClient(advanced, context).call('rotate', { retire });
  if (answer.outcome !== 'accepted') return answer.reason;
  update(edge, stateDir, (current) => {
    const left = current.retired?.filter((keyId) => !retire.includes(keyId));
    return { ...current, retired: left?.length ? left : undefined };
  });
  return undefined;
}

function withRing(enrolment: Enrolment, ring: KeyRing, stateDir: string, now: number): Enrolment {
  const before = ringOf(enrolment);
  new KeyArchive(stateDir).end(before, ring, now);
  const gone = before.map(({ key }) => key.id).filter((id) => !ring.some(({ key }) => key.id === id));
  const retired = [...(enrolment.retired ?? []), ...gone];
  return {
    ...enrolment,
    key: signingAt(ring, now).key,
    ring: ring.length > 1 ? ring : undefined,
    retired: retired.length > 0 ? retired : undefined,
  };
}

/** `undefined`, and no change, if the edge has meanwhile disconnected or enrolled anew. */
function update(
  edge: Enrolment,
  stateDir: string,
  change: (current: Enrolment) => Enrolment,
): Enrolment | undefined {
  const next = enrolmentFile(stateDir).update((current) =>
    current && isSameEdge(current, edge) ? change(current) : current,
  );
  return next && isSameEdge(next, edge) ? next : undefined;
}
