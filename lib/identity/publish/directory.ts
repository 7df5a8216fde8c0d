import { directoryBody, proofFields, prove } from '../../signature/directory.js';
import { CACHE_SECONDS, DAY_SECONDS, SKEW_SECONDS } from '../../signature/lifetimes.js';
import { contentDigest } from '../../signature/sign.js';
import { listedAt, type Ring } from '../keys/ring.js';

export interface Directory {
  readonly keyIds: readonly string[];
  readonly body: string;
  /** The fields that carry its proofs. */
  readonly proofs: Record<string, string>;
}

/** A standalone proxy holds its keys, so each can vouch for the whole body. */
export function ownDirectory(ring: Ring, url: string, now: number): Directory {
  // Times are set back, so that a verifier with a slow clock finds none in its future.
  const keys = listedAt(ring, now).map(({ key, addedAt }) => ({
    key,
    jwk: key.jwk,
    notBefore: addedAt === undefined ? undefined : addedAt - SKEW_SECONDS,
  }));
  const body = directoryBody(keys);
  const scope = { authority: new URL(url).host, digest: contentDigest(body) };
  // Proofs change on the hour, so that replicas give the same answer and its ETag is of some use.
  const hour = now - (now % CACHE_SECONDS) - SKEW_SECONDS;
  const proved = keys.map(({ key, jwk, notBefore = 0 }) => {
    const created = Math.min(Math.max(hour, notBefore), now);
    return { jwk, proof: prove(key, scope, { created, expires: created + DAY_SECONDS }) };
  });
  return { keyIds: keys.map(({ key }) => key.id), body, proofs: proofFields(scope, proved) };
}
