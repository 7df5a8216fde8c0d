import t from 'tap';
import { verifyBytes } from '#lib/signature/key.js';
import { matcherFor } from '#lib/signature/verify/matcher.js';
import { makeKey } from '../../verifier/bot.js';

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
    const answers = [matcherFor(key)(base, signature), verifyBytes(key, Buffer.from(base), signature)];
    t.strictSame(answers, [expected, expected], name);
  }
});
