import { type VerifyingKey, verifyingKey } from './algorithms.js';

const MAX_KEYS = 1000;

/** RFC 9421 B.1 and RFC 8037 A.1 print the private halves of these, so their signatures prove nothing. */
export const TEST_KEYS: readonly string[] = [
  'BHj8s0GPnMEQtkaULIM-PLgEhLBbuGUQ1vMxmBWZzEo',
  'oD0HwocPBSfpNy5W3bpJeyFGY_IQ_YpqxSjQ3Yd-CLA',
  'poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U',
  'kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k',
];

/** Seconds would put this in the year 5138; some directories and logs count in milliseconds. */
const MIN_MILLISECOND_TIMESTAMP = 1e11;

export interface ListedKey extends VerifyingKey {
  readonly kid?: string;
  /** Unix seconds. */
  readonly notBefore?: number;
  readonly expires?: number;
  /** Why anyone could sign with it, if that is so. */
  readonly compromise?: string;
}

export interface KeySet {
  readonly keys: readonly ListedKey[];
  /** Members that are no usable key, counted from 1. They are passed over (RFC 7517 §5). */
  readonly skipped: readonly { readonly position: number; readonly reason: string }[];
}

/** Reads a parsed JWK Set. An error's message completes a sentence that starts with the set's name. */
export function readKeySet(document: unknown, maxKeys = MAX_KEYS): KeySet | Error {
  const members = (document as { keys?: unknown } | null | undefined)?.keys;
  if (!Array.isArray(members)) return new Error('is not a key set: it has no "keys" list');
  if (members.length > maxKeys) return new Error(`lists more than ${maxKeys} keys`);
  const read = members.map((member) => readKey((member ?? {}) as Record<string, unknown>));
  return {
    keys: read.filter((key) => typeof key !== 'string'),
    skipped: read.flatMap((reason, index) =>
      typeof reason === 'string' ? { position: index + 1, reason } : [],
    ),
  };
}

/** A thumbprint comes first, so that no key can shadow another by taking its thumbprint as a `kid`. */
export function findKey({ keys }: KeySet, keyId: string): ListedKey | undefined {
  return keys.find((key) => key.thumbprint === keyId) ?? keys.find((key) => key.kid === keyId);
}

export function inSeconds(unixTime: number): number {
  return unixTime >= MIN_MILLISECOND_TIMESTAMP ? unixTime / 1000 : unixTime;
}

function readKey(jwk: Record<string, unknown>): ListedKey | string {
  const { kid, use, nbf, exp } = jwk;
  const key = verifyingKey(jwk);
  if (typeof key === 'string') return key;
  if (use !== undefined && use !== 'sig') return 'has a use other than "sig"';
  const secret = ['d', 'p', 'q'].find((name) => name in jwk);
  const exposure = TEST_KEYS.includes(key.thumbprint)
    ? "is an RFC's test key"
    : secret && `is listed with its private half (${secret})`;
  return {
    ...key,
    kid: typeof kid === 'string' ? kid : undefined,
    notBefore: typeof nbf === 'number' ? inSeconds(nbf) : undefined,
    expires: typeof exp === 'number' ? inSeconds(exp) : undefined,
    compromise: exposure && `${exposure}, so anyone can sign with it`,
  };
}
