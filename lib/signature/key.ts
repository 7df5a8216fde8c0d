import { createHash, createPrivateKey, createPublicKey, type KeyObject, sign, verify } from 'node:crypto';
import { createRequire } from 'node:module';
import * as ed25519 from '@noble/ed25519';
import type Sodium from 'sodium-native';

// The library's synchronous calls leave the hash to their caller.
ed25519.hashes.sha512 = (message) => new Uint8Array(createHash('sha512').update(message).digest());

/** An Ed25519 public key (RFC 8037). */
export interface PublicJwk {
  readonly kty: 'OKP';
  readonly crv: 'Ed25519';
  readonly x: string;
}

/** A key's id: its RFC 7638 thumbprint. */
export function thumbprint({ crv, kty, x }: PublicJwk): string {
  return createHash('sha256').update(JSON.stringify({ crv, kty, x })).digest('base64url');
}

/** False too for a malformed key or signature, and for a key of small order, under which anyone can sign. */
export function verifyBytes(key: PublicJwk, bytes: Uint8Array, signature: Uint8Array): boolean {
  try {
    return ed25519.verify(signature, bytes, Buffer.from(key.x, 'base64url'), { zip215: false });
  } catch {
    return false;
  }
}

export type SignatureVerifier = (base: string, signature: Uint8Array) => boolean;

/** `verifyBytes` for the hot path: `node:crypto` is many times as fast. The key is prepared on first use. */
export function verifierFor(jwk: PublicJwk): SignatureVerifier {
  let key: KeyObject | false | undefined;
  return (base, signature) => {
    key ??= isSafePublicKey(jwk) && createPublicKey({ key: { ...jwk }, format: 'jwk' });
    return key && verify(null, Buffer.from(base), key, signature);
  };
}

/** OpenSSL accepts a key of small order, under which anyone can sign. */
function isSafePublicKey({ x }: PublicJwk): boolean {
  try {
    return !ed25519.Point.fromBytes(Buffer.from(x, 'base64url')).isSmallOrder();
  } catch {
    return false;
  }
}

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
  return keyFromSeed(ed25519.utils.randomSecretKey());
}

export function privateJwkOf({ jwk, secret }: SigningKey): PrivateJwk {
  return { ...jwk, d: secret.export({ format: 'jwk' }).d ?? '' };
}

/** In base64. Fields go on the wire as Latin-1, so they are signed as that. */
export function signBase(key: SigningKey, base: string): string {
  return sign(null, Buffer.from(base, 'latin1'), key.secret).toString('base64');
}

/** `false` if it cannot be loaded: the package is optional, and its binary needs glibc 2.33. */
let sodium: typeof Sodium | false | undefined;
/** Keys as libsodium takes them: the seed, then the public key. Kept apart, where no log can print them. */
const rawKeys = new WeakMap<KeyObject, Buffer>();

function loadSodium(): typeof Sodium | false {
  try {
    return createRequire(import.meta.url)('sodium-native') as typeof Sodium;
  } catch {
    return false;
  }
}

/** `signBase` for the hot path. libsodium gives the same bytes in half the time, and is loaded on first use. */
export function signBaseFast(key: SigningKey, base: string): string {
  sodium ??= loadSodium();
  if (!sodium) return signBase(key, base);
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
