import * as noble from '@noble/ed25519';
import fc from 'fast-check';
import { inspect } from 'node:util';
import t from 'tap';
import { jwkToKeyID, helpers } from 'web-bot-auth';
import { thumbprint, verifyBytes } from '#lib/signature/key.js';
import { generateKey, keyFromSeed, privateJwkOf, signBase } from '#lib/signature/signing-key.js';

t.test('node:crypto, libsodium and @noble/ed25519 agree on keys and signatures', async (t) => {
  const cases = fc.sample(fc.tuple(fc.uint8Array({ minLength: 32, maxLength: 32 }), fc.string()), {
    seed: 1,
    numRuns: 25,
  });
  for (const [seed, text] of cases) {
    const key = keyFromSeed(seed);
    const signature = Buffer.from(signBase(key, text), 'base64');
    t.equal(key.jwk.x, Buffer.from(noble.getPublicKey(seed)).toString('base64url'));
    t.strictSame(signature, Buffer.from(noble.sign(Buffer.from(text), seed)));
    t.ok(verifyBytes(key.jwk, Buffer.from(text), signature));
    t.notOk(verifyBytes(key.jwk, Buffer.from(`${text}.`), signature));
  }
});

t.test('a thumbprint is that of another library, whatever else the JWK holds', async (t) => {
  const { jwk } = generateKey();
  const expected = await jwkToKeyID(jwk, helpers.WEBCRYPTO_SHA256, helpers.BASE64URL_DECODE);
  t.equal(thumbprint({ use: 'sig', kid: 'label', ...jwk }), expected);
});

t.test('malformed input, and a key under which anyone can sign, verify nothing', async (t) => {
  const neutral = Buffer.from([1, ...Array(31).fill(0)]);
  const keyOf = (bytes) => ({ kty: 'OKP', crv: 'Ed25519', x: bytes.toString('base64url') });
  const message = Buffer.from('any');
  t.notOk(verifyBytes(keyOf(neutral), message, Buffer.concat([neutral, Buffer.alloc(32)])));
  t.notOk(verifyBytes(keyOf(Buffer.alloc(5)), message, Buffer.alloc(64)));
  t.notOk(verifyBytes(generateKey().jwk, message, Buffer.alloc(5)));
});

t.test('printing a key does not show its private half', async (t) => {
  const key = generateKey();
  t.notMatch(JSON.stringify(key) + inspect(key, { depth: 9 }), privateJwkOf(key).d);
});
