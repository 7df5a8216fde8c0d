import * as z from 'zod';
import { keyFromSeed, privateJwkOf, type SigningKey } from '../../signature/signing-key.js';

/** 32 bytes in base64url. The last character has two spare bits, which must be zero or one key would have four ids. */
const thirtyTwoBytes = z.string().regex(/^[\w-]{42}[AEIMQUYcgkosw048]$/);

export const publicJwk = z.object({ kty: z.literal('OKP'), crv: z.literal('Ed25519'), x: thirtyTwoBytes });

/** A signing key, kept as a private JWK. Halves that do not match show that one of them is damaged. */
export const storedKey = z.codec(publicJwk.extend({ d: thirtyTwoBytes }), z.custom<SigningKey>(), {
  decode: ({ d, x }, context) => {
    const key = keyFromSeed(Buffer.from(d, 'base64url'));
    if (key.jwk.x !== x) context.issues.push({ code: 'custom', input: x });
    return key;
  },
  encode: privateJwkOf,
});
