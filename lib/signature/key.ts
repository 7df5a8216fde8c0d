import { createHash } from 'node:crypto';
import * as ed25519 from '@noble/ed25519';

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
