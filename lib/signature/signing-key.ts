import { createPrivateKey, createPublicKey, type KeyObject, sign } from 'node:crypto';
import { utils } from '@noble/ed25519';
import { type PublicJwk, thumbprint } from './key.js';

export interface SigningKey {
  /** The thumbprint of `jwk`. */
  readonly id: string;
  readonly jwk: PublicJwk;
  /** A KeyObject prints and serialises as nothing, so it cannot reach a log by accident. */
  readonly secret: KeyObject;
}

export interface PrivateJwk extends PublicJwk {
  readonly d: string;
}

/** What comes before the 32-byte seed in an Ed25519 PKCS #8 document (RFC 8410 §7). */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

export function signingKeyOf(secret: KeyObject): SigningKey {
  const { x = '' } = createPublicKey(secret).export({ format: 'jwk' });
  const jwk: PublicJwk = { kty: 'OKP', crv: 'Ed25519', x };
  return { id: thumbprint(jwk), jwk, secret };
}

export function keyFromSeed(seed: Uint8Array): SigningKey {
  const key = Buffer.concat([PKCS8_PREFIX, seed]);
  return signingKeyOf(createPrivateKey({ key, format: 'der', type: 'pkcs8' }));
}

export function generateKey(): SigningKey {
  return keyFromSeed(utils.randomSecretKey());
}

export function privateJwkOf({ jwk, secret }: SigningKey): PrivateJwk {
  return { ...jwk, d: secret.export({ format: 'jwk' }).d ?? '' };
}

/** The one Ed25519 call behind every signature. Fields go on the wire as Latin-1, so they are signed as that. */
export function signBase(key: SigningKey, base: string): string {
  return sign(null, Buffer.from(base, 'latin1'), key.secret).toString('base64');
}
