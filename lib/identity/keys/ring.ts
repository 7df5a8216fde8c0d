import { UsageError } from '../../config/errors.js';
import { generateKey, type SigningKey } from '../../signature/key.js';
import { CACHE_SECONDS, SIGNATURE_SECONDS, SKEW_SECONDS } from '../../signature/lifetimes.js';

export interface RingKey {
  readonly key: SigningKey;
  /** When it was first listed. Unknown for a key from the operator's own file. */
  readonly addedAt?: number | undefined;
  /** It signs from then until the next key does. `Infinity` while no time is set. */
  readonly signsFrom: number;
}

/** Keys in the order in which they sign; never empty. Which one signs follows from the time alone. */
export type KeyRing = readonly RingKey[];

export const MAX_RING_KEYS = 10;

/** By then every copy of the directory that lacks the new key has expired. */
export const ROTATION_SECONDS = CACHE_SECONDS + SKEW_SECONDS;

/** A new key that has yet to be seen in a directory that is published as files. */
export function isHeld({ addedAt, signsFrom }: RingKey): boolean {
  return signsFrom === Infinity && addedAt !== undefined;
}

/** The first key signs, and the others are only listed. */
export function fixedRing(keys: readonly SigningKey[]): KeyRing {
  return keys.map((key, at) => ({ key, signsFrom: at === 0 ? 0 : Infinity }));
}

export function signingAt(ring: KeyRing, now: number): RingKey {
  let current = ring[0] as RingKey;
  for (const entry of ring) if (entry.signsFrom <= now) current = entry;
  return current;
}

/** A key stays listed until the last signature that it made has expired. */
export function listedUntil(ring: KeyRing, entry: RingKey): number {
  const successor = ring[ring.indexOf(entry) + 1];
  return (successor?.signsFrom ?? Infinity) + SIGNATURE_SECONDS + SKEW_SECONDS;
}

/** Set back a little, so that a verifier with a slow clock does not find it in the future. */
export function notBeforeOf({ addedAt }: RingKey): number | undefined {
  return addedAt === undefined ? undefined : addedAt - SKEW_SECONDS;
}

export function listedAt(ring: KeyRing, now: number): KeyRing {
  return ring.filter((entry) => now < listedUntil(ring, entry));
}

export function withKey(ring: KeyRing, key: SigningKey, now: number, wait: number): KeyRing {
  const listed = listedAt(ring, now);
  if (listed.some((entry) => entry.key.id === key.id))
    throw new UsageError(`The key ${key.id} is already listed.`);
  if (listed.length >= MAX_RING_KEYS) {
    throw new UsageError(
      `${MAX_RING_KEYS} keys are listed, which is the limit; revoke one, or wait for one to retire.`,
    );
  }
  // Of two commands that run at once, the one that read the clock first may be the second to write.
  const latest = now + wait + (wait > 0 ? SKEW_SECONDS : 0);
  // A key that is due to sign later than the new one has never signed. It is dropped, or it would replace the new one.
  const earlier = listed.filter(({ signsFrom }, index) => index === 0 || signsFrom <= latest);
  const signsFrom = Math.max(now + wait, ...earlier.slice(1).map((entry) => entry.signsFrom));
  return [...earlier, { key, addedAt: now, signsFrom }];
}

/** Of the keys that have yet to sign, those in `liveIds` will within `wait` seconds, and the others are held. */
export function withSchedule(ring: KeyRing, liveIds: readonly string[], now: number, wait: number): KeyRing {
  const next = ring.indexOf(signingAt(ring, now)) + 1;
  const upcoming = ring.slice(next).map((entry) => ({
    ...entry,
    signsFrom: liveIds.includes(entry.key.id) ? Math.min(entry.signsFrom, now + wait) : Infinity,
  }));
  return [...ring.slice(0, next), ...upcoming.sort((a, b) => a.signsFrom - b.signsFrom || 0)];
}

/** If it is the signing key that goes, the next in line signs at once, or else a new one. */
export function withoutKey(ring: KeyRing, id: string, now: number): KeyRing {
  const listed = listedAt(ring, now);
  const signing = signingAt(listed, now);
  if (signing.key.id !== id) return listed.filter(({ key }) => key.id !== id);
  const at = listed.indexOf(signing);
  const successor = listed[at + 1] ?? { key: generateKey(), addedAt: now };
  return listed.toSpliced(at, 2, { ...successor, signsFrom: now });
}
