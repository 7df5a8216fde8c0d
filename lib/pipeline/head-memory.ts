import { SiteBudget } from '../cache/site-budget.js';
import type { Cancellation } from '../concurrency/cancellation.js';
import type { Body } from '../http/body.js';

/** One page's part of the memory. */
export interface HeadShare {
  /** Whether the page holds more than any response may. */
  readonly isLarge: boolean;
  /** Says how much the page needs in all, and returns a promise if it must wait for that. Less never waits. */
  resize(bytes: number): Promise<void> | undefined;
}

interface Page {
  readonly site: string;
  /** What it has from the pool. */
  pooled: number;
  needed: number;
}

/** A page holds this much without asking, as any response does while it is judged. */
export const SMALL_HEAD_BYTES = 64 * 1024;
const POOL_BYTES = 32 * 2 ** 20;
const MAX_OVERFLOWING = 3;

/**
 * Bounds the bytes that pages hold while their heads are read.
 *
 * They draw on a pool as they grow. A site may have a third of what the other sites leave, so a few greedy
 * ones cannot empty it. Pages that had each got half of what they need would wait for each other for ever,
 * so a few, from different sites, may overflow the pool, each up to `limits.pageHeadBytes`.
 */
export class HeadMemory {
  readonly #pool: SiteBudget;
  /** By site. */
  readonly #overflowing = new Map<string, Page>();
  readonly #waiting = new Map<Page, () => void>();

  constructor(poolBytes = POOL_BYTES) {
    this.#pool = new SiteBudget(() => poolBytes, 1 / 3);
  }

  /** The share lasts until it is resized to 0, `body` is closed, or the request is cancelled. */
  share(site: string, body: Body, cancellation: Cancellation): HeadShare {
    const page = { site, pooled: 0, needed: 0 };
    let isOver = false;
    const end = (): void => {
      isOver = true;
      void this.#resize(page, 0);
    };
    body.onClose(end);
    cancellation.onCancel(end);
    return {
      get isLarge() {
        return page.needed > 0;
      },
      resize: (bytes) => this.#resize(page, bytes > SMALL_HEAD_BYTES && !isOver ? bytes : 0),
    };
  }

  #resize(page: Page, bytes: number): Promise<void> | undefined {
    if (bytes === page.needed) return undefined;
    page.needed = bytes;
    if (bytes > page.pooled)
      return this.#admit(page) ? undefined : new Promise((resolve) => this.#waiting.set(page, resolve));

    this.#pool.giveBack(page.site, page.pooled - bytes);
    page.pooled = bytes;
    if (this.#overflowing.get(page.site) === page) this.#overflowing.delete(page.site);
    for (const [waiter, resume] of this.#waiting) {
      if (waiter !== page && !this.#admit(waiter)) continue;
      this.#waiting.delete(waiter);
      resume();
    }
    return undefined;
  }

  #admit(page: Page): boolean {
    const { site, pooled, needed } = page;
    if (this.#overflowing.get(site) === page) return true;
    if (this.#pool.tryTake(site, needed - pooled)) page.pooled = needed;
    else if (this.#overflowing.has(site) || this.#overflowing.size >= MAX_OVERFLOWING) return false;
    else this.#overflowing.set(site, page);
    return true;
  }
}
