/* eslint-disable @typescript-eslint/only-throw-error -- an iterator has no other way to give a refusal */
import type { Transform } from 'node:stream';
import { crc32, createBrotliDecompress, createInflateRaw, type Zlib } from 'node:zlib';
import { UpstreamFailure } from '../refusal/failure.js';

export const DAMAGED = new UpstreamFailure('the compressed body is damaged');
export const UNKNOWN_CODING = new UpstreamFailure('the body is in a content coding that was not offered');

export interface Strictness {
  /** Data that stops short, or fails its checksum, is a failure. */
  readonly mustBeWhole: boolean;
  /** HTTP's own framing shows whether the network cut the body. */
  readonly isFramed: boolean;
}

// RFC 1952 §2.3.1.
const GZIP = { magic: '\x1f\x8b', headerCrc: 2, extra: 4, name: 8, comment: 16 };
// Each costs a new decoder.
const MAX_GZIP_MEMBERS = 1024;
// RFC 1951 §3.2.4: the empty block with which a compressor flushes.
const FLUSH_MARKER = '\0\0\xff\xff';
// eslint-disable-next-line no-control-regex -- text has none of these, unless it is UTF-16
const TEXT = /^(?:\xff\xfe|\xfe\xff|[^\0-\x08\x0e-\x1a\x1c-\x1f]*$)/;

/**
 * Undoes one content coding, or an `unknown` one. The first bytes decide the format, since sites mix up gzip, zlib, bare deflate
 * and plain text. zlib's own `gunzip` cannot tell a missing trailer from missing data, and fails on bytes
 * after the end, so the wrappers are read here.
 */
export async function* decompress(
  source: AsyncIterable<Buffer>,
  coding: string,
  strictness: Strictness,
): AsyncGenerator<Buffer> {
  const input = new Input(source);
  const start = await input.peek(2);
  if (start === '') return;
  if (start === GZIP.magic) yield* gunzip(input, strictness);
  else if (await isPlainText(input, coding)) yield* input.rest();
  else if (coding === 'br') yield* runDecoder(createBrotliDecompress(), input, strictness);
  else if (isZlibHeader(start)) yield* unzlib(input, strictness);
  else if (coding === 'deflate') yield* runDecoder(createInflateRaw(), input, strictness);
  else if (coding !== 'unknown') throw DAMAGED;
  else if (strictness.mustBeWhole) throw UNKNOWN_CODING;
  else yield* input.rest();
}

async function isPlainText(input: Input, coding: string): Promise<boolean> {
  // Brotli and bare deflate have no signature, so only ASCII is sure to be neither.
  if (coding === 'br' || coding === 'deflate')
    return /^(?:\xef\xbb\xbf)?[\t\n\r -~]{13,}$/.test(await input.peek(16));
  const start = await input.peek(64);
  return TEXT.test(start) && (coding === 'unknown' || !isZlibHeader(start) || start.length === 64);
}

/** RFC 1950 §2.2. */
function isZlibHeader(start: string): boolean {
  const header = (start.charCodeAt(0) << 8) | start.charCodeAt(1);
  return (header & 0x8f20) === 0x0800 && header % 31 === 0;
}

async function* gunzip(input: Input, strictness: Strictness): AsyncGenerator<Buffer> {
  for (let members = 1; (await input.peek(2)) === GZIP.magic; members++) {
    if (members > MAX_GZIP_MEMBERS) throw DAMAGED;
    const flags = (await input.take(10))[3] ?? 0;
    if (flags & GZIP.extra) {
      const [low = 0, high = 0] = await input.take(2);
      await input.take(low + 256 * high);
    }
    if (flags & GZIP.name) await input.skipPast(0);
    if (flags & GZIP.comment) await input.skipPast(0);
    if (flags & GZIP.headerCrc) await input.take(2);
    let checksum = 0;
    for await (const chunk of runDecoder(createInflateRaw(), input, strictness)) {
      if (strictness.mustBeWhole) checksum = crc32(chunk, checksum);
      yield chunk;
    }
    const trailer = await input.take(8);
    if (strictness.mustBeWhole && trailer.length === 8 && trailer.readUInt32LE() !== checksum) throw DAMAGED;
  }
}

async function* unzlib(input: Input, strictness: Strictness): AsyncGenerator<Buffer> {
  await input.take(2);
  let [low, high] = [1, 0];
  for await (const chunk of runDecoder(createInflateRaw(), input, strictness)) {
    // Adler-32 (RFC 1950 §8.2), which Node does not export.
    if (strictness.mustBeWhole)
      for (const byte of chunk) high = (high + (low = (low + byte) % 65_521)) % 65_521;
    yield chunk;
  }
  const trailer = await input.take(4);
  if (strictness.mustBeWhole && trailer.length === 4 && trailer.readUInt32BE() !== high * 65_536 + low)
    throw DAMAGED;
}

/** Runs a decoder to the end of its data, and leaves what follows in `input`. */
async function* runDecoder(
  decoder: Transform & Zlib,
  input: Input,
  { mustBeWhole, isFramed }: Strictness,
): AsyncGenerator<Buffer> {
  let wake = (): void => {};
  decoder.on('readable', () => wake()).on('error', () => wake());
  let tail = '';
  try {
    for await (const chunk of input.rest()) {
      const before = decoder.bytesWritten;
      decoder.write(chunk, () => wake());
      while (decoder.writableLength + decoder.readableLength > 0 && !decoder.errored) {
        const output = decoder.read() as Buffer | null;
        if (output) yield output;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
      if (decoder.errored) throw DAMAGED;
      const used = decoder.bytesWritten - before;
      if (used < chunk.length) return input.putBack(chunk.subarray(used));
      tail = (tail + chunk.subarray(-4).toString('latin1')).slice(-4);
    }
    // Some sites flush their compressor and never close it.
    if (!mustBeWhole || (isFramed && tail === FLUSH_MARKER)) return;
    if (
      !(await decoder
        .end()
        .toArray()
        .catch(() => false))
    )
      throw DAMAGED;
  } finally {
    decoder.destroy();
  }
}

/** Bytes that arrive in chunks, read without regard to where the chunks end. */
class Input {
  readonly #source: AsyncIterator<Buffer>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.#source = source[Symbol.asyncIterator]();
  }

  /** Whatever is at hand; nothing at the end. */
  async next(): Promise<Buffer | undefined> {
    await this.#fill(1);
    return this.#held.length > 0 ? this.take(this.#held.length) : undefined;
  }

  async *rest(): AsyncGenerator<Buffer> {
    for (let chunk; (chunk = await this.next());) yield chunk;
  }

  /** Fewer than `length` only at the end. */
  async take(length: number): Promise<Buffer> {
    await this.#fill(length);
    const taken = this.#held.subarray(0, length);
    this.#held = this.#held.subarray(length);
    return taken;
  }

  /** One character a byte. */
  async peek(length: number): Promise<string> {
    await this.#fill(length);
    return this.#held.toString('latin1', 0, length);
  }

  async skipPast(byte: number): Promise<void> {
    for await (const chunk of this.rest())
      if (chunk.includes(byte)) return this.putBack(chunk.subarray(chunk.indexOf(byte) + 1));
  }

  /** The unused end of what `next` gave. */
  putBack(bytes: Buffer): void {
    this.#held = bytes;
  }

  async #fill(length: number): Promise<void> {
    while (this.#held.length < length) {
      const next = await this.#source.next();
      if (next.done) return;
      this.#held = this.#held.length > 0 ? Buffer.concat([this.#held, next.value]) : next.value;
    }
  }
}
