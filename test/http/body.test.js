import t from 'tap';
import { Body } from '#lib/http/body.js';

const BYTES = Buffer.from(Array.from({ length: 200_000 }, (_, index) => index % 251));

/** A body that has arrived a byte at a time, and a sink that takes one chunk each time it is resumed. */
function piped() {
  const body = new Body({ resume() {}, abort() {} });
  for (let at = 0; at < BYTES.length; at++) body.push(BYTES.subarray(at, at + 1));
  body.end();
  const seen = { chunks: [], ends: [], closes: 0 };
  body.onClose(() => seen.closes++);
  body.pipe({ write: (chunk) => !seen.chunks.push(chunk), end: (failure) => seen.ends.push(failure) });
  return [body, seen];
}

t.test('small chunks are held in blocks, and handed on at the pace of the reader', async (t) => {
  const [body, seen] = piped();
  t.strictSame([seen.chunks.length, seen.ends, seen.closes], [1, [], 0]);
  for (let resumes = 0; resumes < 20; resumes++) body.resume();
  t.ok(Buffer.concat(seen.chunks).equals(BYTES));
  t.strictSame([seen.ends, seen.closes], [[undefined], 1]);
});

t.test('a reader hears of a cancellation, though the source has ended', async (t) => {
  const [body, seen] = piped();
  body.cancel();
  body.resume();
  t.strictSame(
    [seen.chunks.length, seen.ends.map(({ code }) => code), seen.closes],
    [1, ['upstream-failed'], 1],
  );
});

t.test('reading ahead misses no byte that joins a block, and does not pause the source', async (t) => {
  let at = 0;
  let pauses = 0;
  const resume = () => {
    if (at >= BYTES.length) return body.end();
    if (!body.push(BYTES.subarray(at, (at += 999)))) pauses++;
  };
  const body = new Body({ resume, abort() {} });
  const chunks = [];
  for await (const chunk of body.peek()) chunks.push(chunk);
  t.ok(Buffer.concat(chunks).equals(BYTES));
  t.equal(pauses, 0);
});
