import type { FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { openNamelessFile, readChunks } from '../../store/file-bytes.js';
import { MEGABYTES } from './memory.js';

const SHARED_BYTES = MEGABYTES.bodies << 20;
/** Of the shared memory, this much is kept for small bodies, so that large ones do not push them to disk. */
const RESERVED_BYTES = 7 << 20;
const SMALL_BYTES = 1 << 20;

let bytesInMemory = 0;

/**
 * Holds a body until it has been converted. When memory is full it moves to a temporary file, since making
 * downloads wait for room would let one slow site hold up the others.
 */
export class Spool {
  length = 0;
  #chunks: Buffer[] = [];
  #file: FileHandle | undefined;

  async append(chunk: Buffer): Promise<void> {
    this.length += chunk.length;
    const room = SHARED_BYTES - bytesInMemory - (this.length > SMALL_BYTES ? RESERVED_BYTES : 0);
    if (!this.isOnDisk && chunk.length > room) await this.#moveToDisk();
    if (this.#file) return this.#file.appendFile(chunk);
    // A slice would keep all of the read that it came from alive.
    this.#chunks.push(Buffer.from(chunk));
    bytesInMemory += chunk.length;
  }

  get isOnDisk(): boolean {
    return this.#file !== undefined;
  }

  async read(): Promise<Buffer> {
    const chunks: Buffer[] = [];
    await this.copyTo((chunk) => void chunks.push(Buffer.from(chunk)));
    return Buffer.concat(chunks);
  }

  /** A chunk is valid only until `write` is done with it. */
  async copyTo(write: (chunk: Buffer) => Promise<unknown> | void): Promise<void> {
    for (const chunk of this.#chunks) await write(chunk);
    if (!this.#file) return;
    for await (const chunk of readChunks(this.#file.fd, 0, this.length, Buffer.alloc(SMALL_BYTES)))
      await write(chunk);
  }

  async close(): Promise<void> {
    this.#freeMemory();
    await this.#file?.close();
  }

  async #moveToDisk(): Promise<void> {
    this.#file = await openNamelessFile(tmpdir());
    for (const chunk of this.#chunks) await this.#file.appendFile(chunk);
    this.#freeMemory();
  }

  #freeMemory(): void {
    for (const chunk of this.#chunks.splice(0)) bytesInMemory -= chunk.length;
  }
}
