import { LRUCache } from 'lru-cache';
import { MEGABYTES } from './memory.js';
import type { Page, PageRequest } from './page.js';
import type { Refused } from './proxy.js';

type Fetch = (request: PageRequest, signal: AbortSignal) => Promise<Page | Refused>;

export interface StoreLimits {
  readonly bytes: number;
  readonly ms: number;
}

/** A fetch that is under way, and is cancelled once no call waits for it. */
interface PendingPage {
  readonly result: Promise<Page | Refused>;
  readonly controller: AbortController;
  waiting: number;
}

const LIMITS: StoreLimits = { bytes: MEGABYTES.storedPages << 20, ms: 15 * 60_000 };
const ENTRY_OVERHEAD_BYTES = 1024;

/** Keeps each page for its later slices, which would otherwise each cost a turn, and perhaps a payment. */
export class PageStore {
  readonly #fetch: Fetch;
  readonly #pages: LRUCache<string, Page>;
  readonly #running = new Map<string, PendingPage>();

  constructor(fetch: Fetch, { bytes, ms } = LIMITS) {
    this.#fetch = fetch;
    this.#pages = new LRUCache({
      maxSize: bytes,
      sizeCalculation: ({ url, notes, text }, key) =>
        2 * (key.length + url.length + notes.join().length + text.length) + ENTRY_OVERHEAD_BYTES,
      ttl: ms,
      ttlAutopurge: true,
    });
  }

  stored({ target, isRaw }: PageRequest): Page | undefined {
    return this.#pages.get(keyOf(target.href, isRaw));
  }

  /** Under every URL that it was stored by. */
  drop(page: Page): void {
    for (const [key, stored] of [...this.#pages.entries()]) if (stored === page) this.#pages.delete(key);
  }

  /** Fetches a page anew. Calls that ask for it at the same time share the fetch. */
  async fetch(request: PageRequest, signal: AbortSignal): Promise<Page | Refused> {
    signal.throwIfAborted();
    const key = keyOf(request.target.href, request.isRaw);
    const shared = this.#running.get(key) ?? this.#start(key, request);
    const leave = (): void => {
      if (--shared.waiting > 0) return;
      this.#running.delete(key);
      shared.controller.abort();
    };
    shared.waiting++;
    signal.addEventListener('abort', leave);
    try {
      return await shared.result;
    } finally {
      signal.removeEventListener('abort', leave);
      if (!signal.aborted) leave();
    }
  }

  #start(key: string, request: PageRequest): PendingPage {
    const controller = new AbortController();
    // What the site says now replaces the earlier copy, also if that is a no.
    const earlier = this.#pages.get(key);
    if (earlier) this.drop(earlier);

    const result = this.#fetch(request, controller.signal).then((page) => {
      // A model may go on with the URL that it gave, or with the one that the result names.
      if ('text' in page && !controller.signal.aborted)
        this.#pages.set(key, page).set(keyOf(page.url, request.isRaw), page);
      return page;
    });
    const shared = { result, controller, waiting: 0 };
    this.#running.set(key, shared);
    return shared;
  }
}

function keyOf(url: string, isRaw: boolean): string {
  return `${isRaw} ${url}`;
}
