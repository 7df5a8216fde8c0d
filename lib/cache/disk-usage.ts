import { once } from 'node:events';
import { appendFile, mkdir, stat, statfs, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { startWorker } from '../config/package.js';

/** What the eviction's thread is given. It answers with the number of blocks that are left. */
export interface Eviction {
  readonly folder: string;
  readonly blockBytes: number;
  readonly keepBlocks: number;
}

const BLOCK_BYTES = 4096;
/** An eviction looks at every file, so it makes room for many pages. */
const KEPT_SHARE = 0.8;

/**
 * Holds the store on disk to its bound. Each process appends one byte to the file `usage` for every block that it
 * writes, so the size of that file is an upper bound that takes no lock to keep and no search to read.
 */
export class DiskUsage {
  readonly #tally: string;
  #unrecordedBytes = 0;
  #recording: Promise<void> | undefined;

  constructor(
    private readonly folder: string,
    private readonly maxBytes: () => number,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.#tally = join(folder, 'usage');
  }

  /** Counts bytes of a file that is being written. */
  add(bytes: number): void {
    this.#unrecordedBytes += bytes;
    if (this.#unrecordedBytes >= BLOCK_BYTES) this.#recording ??= this.#recordAll();
  }

  /** Counts the last bytes of a file, and the rest of its last block. */
  addLast(bytes: number, fileSize: number): void {
    this.add(bytes + BLOCK_BYTES - (fileSize % BLOCK_BYTES));
  }

  async flush(): Promise<void> {
    await this.#recording;
  }

  async #recordAll(): Promise<void> {
    while (this.#unrecordedBytes >= BLOCK_BYTES) {
      const blocks = Math.floor(this.#unrecordedBytes / BLOCK_BYTES);
      this.#unrecordedBytes %= BLOCK_BYTES;
      await this.#record(blocks).catch(this.onFailure);
    }
    this.#recording = undefined;
  }

  async #record(blocks: number): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await appendFile(this.#tally, Buffer.alloc(blocks), { mode: 0o600 });
    const [{ size: used }, { bavail, bsize }] = await Promise.all([stat(this.#tally), statfs(this.folder)]);
    // On a small volume, the history and the ledger must still find room.
    const maxBlocks = Math.min(this.maxBytes(), (used * BLOCK_BYTES + bavail * bsize) / 2) / BLOCK_BYTES;
    // A tally that has only just begun may have replaced one that was lost.
    if (used <= maxBlocks && used > blocks) return;
    const left = await this.#evict(Math.floor(maxBlocks * KEPT_SHARE));
    const { size: usedNow } = await stat(this.#tally);
    await truncate(this.#tally, Math.max(1, left + Math.max(0, usedNow - used)));
  }

  async #evict(keepBlocks: number): Promise<number> {
    const workerData: Eviction = { folder: this.folder, blockBytes: BLOCK_BYTES, keepBlocks };
    const worker = startWorker('dist/cache/evict-worker.js', { workerData });
    const [left] = (await once(worker, 'message')) as [number];
    return left;
  }
}
