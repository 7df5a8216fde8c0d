import { type FileHandle, statfs } from 'node:fs/promises';
import { SiteBudget } from '../cache/site-budget.js';
import { type Body, bodyFrom } from '../http/body.js';
import { openNamelessFile, readChunks } from '../store/file-bytes.js';

const MEMORY_BYTES = 8 * 2 ** 20;
/** The history and the ledger must still find room. */
const MIN_FREE_DISK_BYTES = 256 * 2 ** 20;

/**
 * Keeps what was read of a page in the search for its terms, until the client has taken it. A client may take as long
 * as it likes, so these bytes must leave `HeadMemory`, for which other pages wait. Nothing waits for room here: what
 * does not fit in memory goes to a file with no name.
 */
export class HeadSpool {
  readonly #memory = new SiteBudget(() => MEMORY_BYTES);

  constructor(private readonly stateDir: string) {}

  /** The same body, with what it holds moved here; or `undefined`, and `body` as it was, if the disk fails. */
  async take(site: string, body: Body): Promise<Body | undefined> {
    const chunks = body.heldChunks();
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const start = this.#memory.tryTake(site, length)
      ? this.#fromMemory(site, chunks, length)
      : await this.#toFile(chunks, length).catch(() => undefined);
    if (!start) return undefined;
    body.drop(chunks.length);
    return bodyFrom(start, body);
  }

  *#fromMemory(site: string, chunks: Buffer[], length: number): Generator<Buffer> {
    try {
      yield* chunks;
    } finally {
      this.#memory.giveBack(site, length);
    }
  }

  async #toFile(chunks: Buffer[], length: number): Promise<AsyncIterable<Buffer> | undefined> {
    const { bavail, bsize } = await statfs(this.stateDir);
    if (bavail * bsize - length < MIN_FREE_DISK_BYTES) return undefined;
    const file = await openNamelessFile(this.stateDir);
    const written = await file.writev(chunks).catch(() => undefined);
    if (written?.bytesWritten === length) return fromFile(file, length);
    await file.close();
    return undefined;
  }
}

async function* fromFile(file: FileHandle, length: number): AsyncGenerator<Buffer> {
  try {
    yield* readChunks(file.fd, 0, length);
  } finally {
    await file.close();
  }
}
