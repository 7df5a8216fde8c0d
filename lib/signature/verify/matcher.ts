import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { Point } from '@noble/ed25519';
import type { PublicJwk } from '../key.js';

export type Matcher = (base: string, signature: Uint8Array) => boolean;

/** `verifyBytes` for the hot path: `node:crypto` is many times as fast. The key is prepared on first use. */
export function matcherFor(jwk: PublicJwk): Matcher {
  let key: KeyObject | false | undefined;
  return (base, signature) => {
    key ??= isSound(jwk) && createPublicKey({ key: { ...jwk }, format: 'jwk' });
    return key && verify(null, Buffer.from(base), key, signature);
  };
}

/** OpenSSL accepts a key of small order, under which anyone can sign. */
function isSound({ x }: PublicJwk): boolean {
  try {
    return !Point.fromBytes(Buffer.from(x, 'base64url')).isSmallOrder();
  } catch {
    return false;
  }
}
