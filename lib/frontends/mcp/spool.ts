import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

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
    const block = Buffer.alloc(SMALL_BYTES);
    for (let offset = 0; offset < this.length; offset += block.length) {
      const { bytesRead } = await this.#file.read(block, 0, block.length, offset);
      await write(block.subarray(0, bytesRead));
    }
  }

  async close(): Promise<void> {
    this.#takeChunks();
    await this.#file?.close();
  }

  async #moveToDisk(): Promise<void> {
    const path = join(tmpdir(), `goodguest-${randomUUID()}`);
    this.#file = await open(path, 'ax+', 0o600);
    // With no name, the file ends with its handle, even after a crash.
    await unlink(path);
    await this.#file.appendFile(Buffer.concat(this.#takeChunks()));
  }

  #takeChunks(): Buffer[] {
    const chunks = this.#chunks.splice(0);
    for (const chunk of chunks) bytesInMemory -= chunk.length;
    return chunks;
  }
}
