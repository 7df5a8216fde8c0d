import type { FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { openNamelessFile, readChunks } from '../../store/file-bytes.js';

/** All bodies share this much memory. A body that is small never goes to disk. */
const SHARED_BYTES = 33 << 20;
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
    if (!this.#file && bytesInMemory > SHARED_BYTES && this.length > SMALL_BYTES) await this.#moveToDisk();
    this.length += chunk.length;
    if (this.#file) return this.#file.appendFile(chunk);
    this.#chunks.push(chunk);
    bytesInMemory += chunk.length;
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
    this.#takeChunks();
    await this.#file?.close();
  }

  async #moveToDisk(): Promise<void> {
    this.#file = await openNamelessFile(tmpdir());
    await this.#file.appendFile(Buffer.concat(this.#takeChunks()));
  }

  #takeChunks(): Buffer[] {
    const chunks = this.#chunks.splice(0);
    for (const chunk of chunks) bytesInMemory -= chunk.length;
    return chunks;
  }
}
