import { inspect } from 'node:util';
import * as noble from '@noble/ed25519';
import fc from 'fast-check';
import t from 'tap';
import { helpers, jwkToKeyID } from 'web-bot-auth';
import {
  generateKey,
  keyFromSeed,
  privateJwkOf,
  signBase,
  signBaseFast,
  thumbprint,
  verifierFor,
  verifyBytes,
} from '#lib/signature/key.js';
import { makeKey } from '../verifier/bot.js';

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
    t.equal(signBaseFast(key, `${text}\xe9`), signBase(key, `${text}\xe9`));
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

t.test('the fast check agrees with the strict one', async (t) => {
  const { jwk, sign } = makeKey();
  const good = Buffer.from(sign('base'), 'base64');
  const point = (y) => Buffer.alloc(32).fill(y, 0, 1);
  const keyAt = (bytes) => ({ ...jwk, x: bytes.toString('base64url') });
  // Under the neutral point (y = 1), this pair satisfies the equation for every message.
  const forged = Buffer.concat([point(1), Buffer.alloc(32)]);
  for (const [name, key, base, signature, expected] of [
    ['good', jwk, 'base', good, true],
    ['another base', jwk, 'base ', good, false],
    ['cut short', jwk, 'base', good.subarray(0, 63), false],
    ['too long', jwk, 'base', Buffer.concat([good, good]), false],
    ['empty', jwk, 'base', Buffer.alloc(0), false],
    ['small order', keyAt(point(1)), 'base', forged, false],
    ['off the curve', keyAt(point(2)), 'base', good, false],
  ]) {
    const answers = [verifierFor(key)(base, signature), verifyBytes(key, Buffer.from(base), signature)];
    t.strictSame(answers, [expected, expected], name);
  }
});
