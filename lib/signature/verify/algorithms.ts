import { constants, createHash, createPublicKey, verify } from 'node:crypto';
import { type SignatureVerifier, thumbprint, verifierFor } from '../key.js';

export const ALGORITHMS = ['ed25519', 'rsa-pss-sha512'] as const;

export interface VerifyingKey {
  readonly algorithm: (typeof ALGORITHMS)[number];
  /** RFC 7638. */
  readonly thumbprint: string;
  readonly verify: SignatureVerifier;
}

/** The key that a JWK holds, or else a reason, which completes a sentence about it. */
export function verifyingKey({ kty, crv, x, n, e }: Record<string, unknown>): VerifyingKey | string {
  if (kty === 'RSA')
    return isBase64url(n) && isBase64url(e) ? rsaKey(n, e) : 'has no n and e in unpadded base64url';
  if (kty !== 'OKP' || crv !== 'Ed25519')
    return 'is neither an Ed25519 key (kty "OKP", crv "Ed25519") nor an RSA key';
  if (!isBase64url(x) || x.length !== 43) return 'has an x that is not 32 bytes in unpadded base64url';
  const jwk = { kty, crv, x } as const;
  return { algorithm: 'ed25519', thumbprint: thumbprint(jwk), verify: verifierFor(jwk) };
}

/** RFC 9421 §3.3.1. */
function rsaKey(n: string, e: string): VerifyingKey | string {
  const jwk = { e, kty: 'RSA', n };
  const key = createPublicKey({ key: jwk, format: 'jwk' });
  const { modulusLength = 0, publicExponent = 0n } = key.asymmetricKeyDetails ?? {};
  if (modulusLength < 2048 || modulusLength > 8192) return 'is an RSA key of under 2,048 or over 8,192 bits';
  if (publicExponent < 3n) return 'has an exponent with which anyone can sign';
  const options = { key, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 64 };
  return {
    algorithm: 'rsa-pss-sha512',
    thumbprint: createHash('sha256').update(JSON.stringify(jwk)).digest('base64url'),
    verify: (base, signature) => verify('sha512', Buffer.from(base), options, signature),
  };
}

function isBase64url(value: unknown): value is string {
  return typeof value === 'string' && /^[\w-]{2,2048}$/.test(value);
}
