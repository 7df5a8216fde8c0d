// One page in one file: four 32-bit numbers, which are the length and the CRC-32 of the head and then of the body;
// the head, as JSON; and the body. Nothing is flushed, since the checksums find whatever a crash has spoilt.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import { type Body, bodyFrom } from '../http/body.js';
import { readChunks } from '../store/file-bytes.js';
import { bodyOf } from './read-ahead.js';

export interface PageFile {
  readonly head: string;
  readonly length: number;
  /** Gives `undefined` unless the whole body is as it was written. */
  readonly open: () => Body | Promise<Body | undefined>;
}

/** Where a body lies in its file. */
interface Extent {
  readonly start: number;
  readonly end: number;
  readonly checksum: number;
}

export const MAX_BODY_BYTES = 2 ** 32 - 1;
const PREFIX_BYTES = 16;
/** A file up to this size takes one read. */
const READ_BYTES = 131_072;
const BLOCK_BYTES = 16_384;
const MAX_SPARE_BUFFERS = 32;
const spareBuffers: Buffer[] = [];

// Plain descriptors, since each FileHandle costs about as much as the read itself.
const [open, read, writev, close] = [
  promisify(fs.open),
  promisify(fs.read),
  promisify(fs.writev),
  promisify(fs.close),
];
const ignore = (): void => {};

/** Gives `undefined` if the file is missing, unreadable or damaged. */
export async function readPageFile(path: string): Promise<PageFile | undefined> {
  const file = await open(path, 'r').catch(ignore);
  if (file === undefined) return undefined;
  const buffer = spareBuffers.pop() ?? Buffer.allocUnsafeSlow(READ_BYTES);
  try {
    const { bytesRead } = await read(file, buffer, 0, READ_BYTES, 0);
    return parse(path, buffer.subarray(0, bytesRead));
  } catch {
    return undefined;
  } finally {
    fs.close(file, ignore);
    if (spareBuffers.length < MAX_SPARE_BUFFERS) spareBuffers.push(buffer);
  }
}

function parse(path: string, bytes: Buffer): PageFile | undefined {
  const start = PREFIX_BYTES + bytes.readUInt32BE(0);
  // The body's length and checksum lie between the head's checksum and the head, and are covered with it.
  if (crc32(bytes.subarray(8, start)) !== bytes.readUInt32BE(4)) return undefined;
  const head = bytes.toString('utf8', PREFIX_BYTES, start);
  const [length, checksum] = [bytes.readUInt32BE(8), bytes.readUInt32BE(12)];
  const end = start + length;
  if (end > READ_BYTES) return { head, length, open: () => openBody(path, { start, end, checksum }) };
  const body = Buffer.from(bytes.subarray(start, end));
  return body.length === length && crc32(body) === checksum
    ? { head, length, open: () => bodyOf(body) }
    : undefined;
}

/** Reads a large body twice, since a client that has been given its start cannot be given another instead. */
async function openBody(path: string, extent: Extent): Promise<Body | undefined> {
  const file = await open(path, 'r').catch(ignore);
  if (file === undefined) return undefined;
  if (await isIntact(file, extent).catch(ignore)) return bodyFrom(chunksOf(file, extent));
  fs.close(file, ignore);
  return undefined;
}

async function isIntact(file: number, { start, end, checksum }: Extent): Promise<boolean> {
  let sum = 0;
  for await (const chunk of readChunks(file, start, end, Buffer.allocUnsafeSlow(READ_BYTES)))
    sum = crc32(chunk, sum);
  return sum === checksum;
}

async function* chunksOf(file: number, { start, end }: Extent): AsyncGenerator<Buffer> {
  try {
    yield* readChunks(file, start, end);
  } finally {
    fs.close(file, ignore);
  }
}

/** A page's file while it is written, under a name that no reader looks for. */
export class Draft {
  readonly #path: string;
  readonly #head: Buffer;
  /** Small chunks are gathered here, since a site may send them a byte at a time. */
  #block: Buffer | undefined;
  #filled = 0;
  /** Of the body, without what is still in the block. */
  #length = 0;
  #checksum = 0;
  #file: number | undefined;
  /** Writes follow one another, and the first failure stops them. */
  #writing: Promise<void> = Promise.resolve();

  constructor(path: string, head: string) {
    this.#path = `${path}.${randomUUID()}.draft`;
    this.#head = Buffer.from(head);
  }

  /** The size of the file, with all that has been appended. */
  get size(): number {
    return PREFIX_BYTES + this.#head.length + this.#length + this.#filled;
  }

  /** Returns a promise if the source should wait for the disk. */
  append(chunk: Buffer): Promise<void> | undefined {
    if (this.#filled + chunk.length >= BLOCK_BYTES) return this.#write(...this.#takeBlockWith(chunk));
    this.#filled += chunk.copy((this.#block ??= Buffer.allocUnsafe(BLOCK_BYTES)), this.#filled);
    return undefined;
  }

  /** Completes the file. */
  async end(last: Buffer = Buffer.alloc(0)): Promise<void> {
    const [position, rest] = this.#takeBlockWith(last);
    const front = Buffer.concat([Buffer.alloc(PREFIX_BYTES), this.#head]);
    front.writeUInt32BE(this.#head.length, 0);
    front.writeUInt32BE(this.#length, 8);
    front.writeUInt32BE(this.#checksum, 12);
    front.writeUInt32BE(crc32(front.subarray(8)), 4);
    const isInOnePiece = position === front.length;
    if (!isInOnePiece && rest.length > 0) await this.#write(position, rest);
    await this.#write(0, isInOnePiece ? [front, ...rest] : [front]);
    await this.#close();
  }

  moveTo(path: string): Promise<void> {
    return rename(this.#path, path);
  }

  /** It never rejects. */
  async discard(): Promise<void> {
    await this.#writing.catch(ignore);
    await this.#close().catch(ignore);
    await rm(this.#path, { force: true }).catch(ignore);
  }

  /** The next bytes of the body, and where they belong. */
  #takeBlockWith(chunk: Buffer): [position: number, buffers: Buffer[]] {
    const position = this.size - this.#filled;
    const buffers = this.#block ? [this.#block.subarray(0, this.#filled), chunk] : [chunk];
    // Given no bytes, zlib may return 0 in place of the checksum so far.
    const filled = buffers.filter(({ length }) => length > 0);
    this.#checksum = filled.reduce((sum, bytes) => crc32(bytes, sum), this.#checksum);
    this.#length += this.#filled + chunk.length;
    [this.#block, this.#filled] = [undefined, 0];
    return [position, filled];
  }

  #write(position: number, buffers: Buffer[]): Promise<void> {
    this.#writing = this.#writing.then(async () => {
      this.#file ??= await this.#create();
      const { bytesWritten } = await writev(this.#file, buffers, position);
      if (bytesWritten < buffers.reduce((sum, { length }) => sum + length, 0))
        throw new Error('no space left on the device');
    });
    return this.#writing;
  }

  async #create(): Promise<number> {
    const create = (): Promise<number> => open(this.#path, 'wx', 0o600);
    return create().catch(() => mkdir(dirname(this.#path), { recursive: true, mode: 0o700 }).then(create));
  }

  async #close(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    if (file !== undefined) await close(file);
  }
}
