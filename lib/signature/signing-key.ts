import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { utils } from '@noble/ed25519';
import sodium from 'sodium-native';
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

/** Keys as libsodium takes them: the seed, then the public key. Kept apart, where no log can print them. */
const rawKeys = new WeakMap<KeyObject, Buffer>();

/**
 * The one Ed25519 call behind every signature; libsodium takes half the time of node:crypto.
 * Fields go on the wire as Latin-1, so they are signed as that.
 */
export function signBase(key: SigningKey, base: string): string {
  let raw = rawKeys.get(key.secret);
  if (!raw) {
    const { d, x } = privateJwkOf(key);
    raw = Buffer.concat([Buffer.from(d, 'base64url'), Buffer.from(x, 'base64url')]);
    rawKeys.set(key.secret, raw);
  }
  const signature = Buffer.allocUnsafe(sodium.crypto_sign_BYTES);
  sodium.crypto_sign_detached(signature, Buffer.from(base, 'latin1'), raw);
  return signature.toString('base64');
}
