import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { startWorker } from '../config/package.js';
import type { FullRecord } from './explain.js';
import type { HistoryRecord } from './query.js';
import type { RefusedSite } from './ranking.js';
import type { PageSearch, RecordSearch, SearchResult } from './search-worker.js';

const SEARCH_WORKER = 'dist/history/search-worker.js';
/** Two, so that one request can be looked up while a long search runs. */
const MAX_RUNNING = 2;
const MAX_WAITING = 8;

export class TooManySearches extends Error {}

/**
 * Searches the history for a running proxy. Each search has a thread of its own for as long as it lasts, so
 * it holds up no request, and its `signal` can stop it anywhere.
 */
export class HistorySearcher {
  readonly #folder: string;
  readonly #flush: () => Promise<void>;
  readonly #waiting = new Set<() => void>();
  #running = 0;

  /** `flush` puts this process's latest records on disk. */
  constructor(folder: string, flush: () => Promise<void>) {
    this.#folder = folder;
    this.#flush = flush;
  }

  /** The nearest first, and without their `terms`. */
  page(page: PageSearch, signal: AbortSignal): Promise<SearchResult<HistoryRecord[]>> {
    return this.inWorker(SEARCH_WORKER, { page }, signal);
  }

  record(record: RecordSearch, signal: AbortSignal): Promise<SearchResult<FullRecord | undefined>> {
    return this.inWorker(SEARCH_WORKER, { record }, signal);
  }

  refusedSites(signal: AbortSignal): Promise<SearchResult<RefusedSite[]>> {
    return this.inWorker(SEARCH_WORKER, { ranking: true }, signal);
  }

  /** Runs a script of this package that reads the history. It gets `job` and `folder`, and posts one result. */
  async inWorker<Result>(script: string, job: object, signal: AbortSignal): Promise<Result> {
    await this.#acquire(signal);
    let worker: Worker | undefined;
    try {
      await this.#flush();
      signal.throwIfAborted();
      const options = {
        workerData: { ...job, folder: this.#folder },
        resourceLimits: { maxYoungGenerationSizeMb: 24 },
      };
      worker = startWorker(script, options);
      // An error that comes after the search was given up must not end the process.
      worker.on('error', () => {});
      const [result] = (await once(worker, 'message', { signal })) as [Result];
      return result;
    } finally {
      await worker?.terminate();
      this.#release();
    }
  }

  async #acquire(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.#running < MAX_RUNNING) return void this.#running++;
    if (this.#waiting.size >= MAX_WAITING) throw new TooManySearches();
    await new Promise<void>((start, giveUp) => {
      this.#waiting.add(start);
      signal.addEventListener('abort', () => this.#waiting.delete(start) && giveUp(signal.reason as Error));
    });
  }

  #release(): void {
    const [next] = this.#waiting;
    if (!next) return void this.#running--;
    this.#waiting.delete(next);
    next();
  }
}
