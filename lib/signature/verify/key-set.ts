import { type PublicJwk, type SignatureVerifier, thumbprint, verifierFor } from '../key.js';

export const MAX_KEY_SET_KEYS = 1000;

/** RFC 9421 B.1.4 and RFC 8037 A.1 print the private halves of these, so their signatures prove nothing. */
export const TEST_KEYS: readonly string[] = [
  'poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U',
  'kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k',
];

/** Seconds would put this in the year 5138; some directories and logs count in milliseconds. */
const MIN_MILLISECOND_TIMESTAMP = 1e11;

export interface ListedKey {
  readonly jwk: PublicJwk;
  readonly verify: SignatureVerifier;
  readonly thumbprint: string;
  readonly kid?: string;
  /** Unix seconds. */
  readonly notBefore?: number;
  readonly expires?: number;
  /** The private half is there for all to read. */
  readonly hasSecret: boolean;
}

export interface KeySet {
  readonly keys: readonly ListedKey[];
  /** Members that are no usable Ed25519 key, counted from 1. They are passed over (RFC 7517 §5). */
  readonly skipped: readonly { readonly position: number; readonly reason: string }[];
}

/** Reads a parsed JWK Set. An error's message completes a sentence that starts with the set's name. */
export function readKeySet(document: unknown, maxKeys = MAX_KEY_SET_KEYS): KeySet | Error {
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

function readKey({ kty, crv, x, d, kid, use, nbf, exp }: Record<string, unknown>): ListedKey | string {
  if (kty !== 'OKP' || crv !== 'Ed25519') return 'is not an Ed25519 key (kty "OKP", crv "Ed25519")';
  if (typeof x !== 'string' || !/^[\w-]{43}$/.test(x))
    return 'has an x that is not 32 bytes in unpadded base64url';
  if (use !== undefined && use !== 'sig') return 'has a use other than "sig"';
  const jwk = { kty, crv, x } as const;
  return {
    jwk,
    verify: verifierFor(jwk),
    thumbprint: thumbprint(jwk),
    kid: typeof kid === 'string' ? kid : undefined,
    notBefore: typeof nbf === 'number' ? inSeconds(nbf) : undefined,
    expires: typeof exp === 'number' ? inSeconds(exp) : undefined,
    hasSecret: d !== undefined,
  };
}
