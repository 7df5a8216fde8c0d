import assert from 'node:assert/strict';
import zlib from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { Body } from '#lib/http/body.js';
import { peekDecoded } from '#lib/http/codings.js';
import { HeaderList } from '#lib/http/headers.js';

const TEXT = `User-agent: *\n${Array.from({ length: 40 }, (_, index) => `Disallow: /${index * 7919}\n`).join('')}`;
const GZIP = zlib.gzipSync(TEXT);
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** The decoded text, or the cause of the failure. */
async function read(coding, bytes, { size = bytes.length, isFramed = true, mustBeWhole = true } = {}) {
  const body = new Body({ resume() {}, abort() {} });
  const headers = new HeaderList(['Content-Encoding', coding, isFramed ? 'Content-Length' : 'Age', '0']);
  const decoded = peekDecoded({ headers, body }, 100_000, { mustBeWhole });
  if (decoded.cause) return { cause: decoded.cause };
  for (let at = 0; at < bytes.length; at += size) body.push(bytes.subarray(at, at + size));
  body.end();
  try {
    const chunks = [];
    for await (const chunk of decoded) chunks.push(chunk);
    return Buffer.concat(chunks).toString();
  } catch ({ cause }) {
    return { cause };
  }
}

const FORMATS = [
  ['gzip', GZIP, 8],
  ['deflate', zlib.deflateSync(TEXT), 4],
  ['deflate', zlib.deflateRawSync(TEXT), 0],
  ['br', zlib.brotliCompressSync(TEXT), 0],
];

t.test('a body is decoded by what it holds, in packets of any size', async (t) => {
  const allHeaderParts = join(
    [31, 139, 8, 30, 0, 0, 0, 0, 0, 3, 2, 0],
    'xxname\0comment\0cc',
    GZIP.subarray(10),
  );
  for (const [name, coding, bytes, text = TEXT] of [
    ...FORMATS.map(([coding, bytes]) => ['bytes after the end', coding, join(bytes, '\r\n<!-- 0.2 s -->')]),
    ...['none', 'UTF-8', 'text/plain', 'gzip', 'deflate', 'br'].map((label) => ['text', label, join(TEXT)]),
    ...['none', 'gzip', 'deflate', 'br'].map((label) => ['nothing', label, join(), '']),
    ...['none', 'deflate', 'gzip, gzip', 'utf-8, gzip'].map((label) => ['gzip', label, GZIP]),
    ['a header with every part', 'gzip', allHeaderParts],
    ['three layers', 'gzip, br, gzip', zlib.gzipSync(zlib.brotliCompressSync(GZIP))],
    ['two members', 'gzip', join(GZIP, GZIP), TEXT + TEXT],
    ['flushed and not closed', 'gzip', zlib.gzipSync(TEXT, { finishFlush: zlib.constants.Z_SYNC_FLUSH })],
  ])
    for (const size of [1, 50, 5000])
      t.equal(await read(coding, bytes, { size }), text, `${name} as ${coding}`);
});

t.test('cut at any byte, a document is either all there or a failure', async () => {
  for (const [coding, bytes, trailerBytes] of FORMATS)
    for (let length = 2; length <= bytes.length; length++) {
      const expected =
        length < bytes.length - trailerBytes ? { cause: 'the compressed body is damaged' } : TEXT;
      assert.deepEqual(await read(coding, bytes.subarray(0, length)), expected, `${coding}, ${length} bytes`);
    }
});

t.test('a flush is no end when only the close of the connection follows it', async (t) => {
  const flushed = zlib.gzipSync(TEXT, { finishFlush: zlib.constants.Z_SYNC_FLUSH });
  t.match(await read('gzip', flushed, { isFramed: false }), { cause: /damaged/ });
});

t.test('a page that stops short gives what a browser would show', async (t) => {
  const start = await read('gzip', GZIP.subarray(0, -30), { mustBeWhole: false });
  t.ok(start.length > 100 && TEXT.startsWith(start));
});

t.test('a changed byte never changes a document that has a checksum', async () => {
  const changes = [fc.constantFrom(...FORMATS.slice(0, 2)), fc.nat(), fc.integer({ min: 1, max: 255 })];
  const property = fc.asyncProperty(...changes, async ([coding, bytes], place, mask) => {
    const changed = Buffer.from(bytes);
    changed[place % (bytes.length - 20)] ^= mask;
    const result = await read(coding, changed);
    assert.ok(result === TEXT || result.cause);
  });
  await fc.assert(property, { seed: 1952, numRuns: 300 });
});

t.test('what cannot be undone, or has no end, is a failure', async (t) => {
  t.match(await read('zstd', join(TEXT)), { cause: /not offered/ });
  t.match(await read('new', join([1, 2, 3, 0])), { cause: /not offered/ });
  t.match(await read('gzip', join(...Array(1100).fill(zlib.gzipSync('')))), { cause: /damaged/ });
  const emptyBlocks = Buffer.alloc(300_000, Buffer.from([0, 0, 0, 255, 255]));
  const padded = join(GZIP.subarray(0, 10), emptyBlocks, GZIP.subarray(10));
  t.match(await read('gzip', padded, { mustBeWhole: false }), { cause: /damaged/ });
});
