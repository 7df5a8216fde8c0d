import { UsageError } from '../../config/usage-error.js';
import { CACHE_SECONDS, SIGNATURE_SECONDS, SKEW_SECONDS } from '../../signature/lifetimes.js';
import { generateKey, type SigningKey } from '../../signature/signing-key.js';

export interface RingKey {
  readonly key: SigningKey;
  /** When it was first listed. Unknown for a key from the operator's own file. */
  readonly addedAt?: number | undefined;
  /** It signs from then until the next key does. */
  readonly signsFrom: number;
}

/** Keys in the order in which they sign; never empty. Which one signs follows from the time alone. */
export type Ring = readonly RingKey[];

export const MOST_KEYS = 10;

/** By then every copy of the directory that lacks the new key has expired. */
export const ROTATION_SECONDS = CACHE_SECONDS + SKEW_SECONDS;

/** The first key signs, and the others are only listed. */
export function fixedRing(keys: readonly SigningKey[]): Ring {
  return keys.map((key, at) => ({ key, signsFrom: at === 0 ? 0 : Infinity }));
}

export function signingAt(ring: Ring, now: number): RingKey {
  let current = ring[0] as RingKey;
  for (const entry of ring) if (entry.signsFrom <= now) current = entry;
  return current;
}

/** A key stays listed until the last signature that it made has expired. */
export function listedUntil(ring: Ring, entry: RingKey): number {
  const successor = ring[ring.indexOf(entry) + 1];
  return (successor?.signsFrom ?? Infinity) + SIGNATURE_SECONDS + SKEW_SECONDS;
}

export function listedAt(ring: Ring, now: number): Ring {
  return ring.filter((entry) => now < listedUntil(ring, entry));
}

export function withKey(ring: Ring, key: SigningKey, now: number, wait: number): Ring {
  const listed = listedAt(ring, now);
  if (listed.some((entry) => entry.key.id === key.id))
    throw new UsageError(`The key ${key.id} is already listed.`);
  if (listed.length >= MOST_KEYS) {
    throw new UsageError(
      `${MOST_KEYS} keys are listed, which is the limit; revoke one, or wait for one to retire.`,
    );
  }
  // A key that would take over after this one has never signed, and must not undo the newer choice.
  const earlier = listed.filter(({ signsFrom }, index) => index === 0 || signsFrom <= now + wait);
  return [...earlier, { key, addedAt: now, signsFrom: now + wait }];
}

/** If it is the signing key that goes, the next in line signs at once, or else a new one. */
export function withoutKey(ring: Ring, id: string, now: number): Ring {
  const listed = listedAt(ring, now);
  const signing = signingAt(listed, now);
  if (signing.key.id !== id) return listed.filter(({ key }) => key.id !== id);
  const at = listed.indexOf(signing);
  const successor = listed[at + 1] ?? { key: generateKey(), addedAt: now };
  return listed.toSpliced(at, 2, { ...successor, signsFrom: now });
}
