import { LRUCache } from 'lru-cache';
import { isAtSite } from '../documents/site.js';
import type { Body } from '../http/body.js';
import type { Target } from '../http/target.js';
import type { PageKey } from './page-key.js';
import { bodyOf, CHUNK_BYTES, readAhead, type ReadAheadOptions, resized } from './read-ahead.js';
import { SiteBudget } from './site-budget.js';
import type { Copy, StoredPage } from './stored-page.js';

const PAGE_SHARE = 1 / 16;
const MAX_VARIANTS = 8;
// Measured on the heap.
const ENTRY_BYTES = 1500;

/** The pages that one process keeps in memory, by URL. */
export class MemoryStore {
  readonly maxPageBytes: number;
  readonly #pages: LRUCache<string, MemoryCopy[]>;
  /** The URLs that were lately read from the disk: as many as would have fitted here. */
  readonly #passedOver: LRUCache<string, true>;
  /** For the bodies that are arriving or being read, which eviction cannot free. */
  readonly #inUse: SiteBudget;

  constructor(maxBytes: number) {
    this.maxPageBytes = maxBytes * PAGE_SHARE;
    this.#inUse = new SiteBudget(() => maxBytes / 2);
    this.#passedOver = new LRUCache({ maxSize: Math.max(1, maxBytes) });
    this.#pages = new LRUCache({
      maxSize: Math.max(1, maxBytes),
      sizeCalculation: (copies, href) => copies.reduce((sum, { size }) => sum + size, href.length),
    });
  }

  find(key: PageKey): Copy | undefined {
    return this.#pages.get(key.target.href)?.find(({ page }) => page.matches(key));
  }

  /** The `Vary` of a URL's latest page. */
  varyOf({ href }: Target): readonly string[] {
    return this.#pages.peek(href)?.[0]?.page.variant.vary ?? [];
  }

  /**
   * Whether to keep a page that is read from the disk: only if it was read shortly before. A second crawl would
   * otherwise push out the pages that are in demand, and be a third slower in the benchmark.
   */
  admits({ href }: Target, length: number): boolean {
    if (this.#passedOver.delete(href)) return true;
    this.#passedOver.set(href, true, { size: ENTRY_BYTES + href.length + length });
    return false;
  }

  /** Collects a body if there is room, and returns it for its own reader. */
  collect(
    { origin: { href: site } }: Target,
    source: Body,
    options: Omit<ReadAheadOptions, 'reserve' | 'release'>,
  ): Body {
    const { whole } = source;
    if (whole && whole.length <= Math.min(CHUNK_BYTES, this.maxPageBytes)) {
      options.onCollected(resized(whole, whole.length, whole.length));
      return source;
    }
    let reserved = 0;
    const reserve = (bytes: number): boolean => {
      if (bytes > this.maxPageBytes) return false;
      if (bytes <= CHUNK_BYTES) return true;
      const isTaken = this.#inUse.tryTake(site, bytes - reserved);
      if (isTaken) reserved = bytes;
      return isTaken;
    };
    if (reserve(options.expectedBytes))
      return readAhead(source, { ...options, reserve, release: () => this.#inUse.giveBack(site, reserved) });
    options.onCollected(undefined);
    return source;
  }

  store(key: PageKey, page: StoredPage, bytes: Buffer): Copy {
    const { href, origin } = key.target;
    const copy = new MemoryCopy(page, bytes, origin.href, this.#inUse);
    this.#pages.set(href, [copy, ...this.#othersThan(key)].slice(0, MAX_VARIANTS));
    return copy;
  }

  /** Drops the variants that fit a request. */
  remove(key: PageKey): void {
    const others = this.#othersThan(key);
    if (others.length > 0) this.#pages.set(key.target.href, others);
    else this.forget(key.target);
  }

  forget({ href }: Target): void {
    this.#pages.delete(href);
  }

  forgetSite(site: string): void {
    for (const href of [...this.#pages.keys()]) if (isAtSite(href, site)) this.#pages.delete(href);
  }

  clear(): void {
    this.#pages.clear();
  }

  #othersThan(key: PageKey): MemoryCopy[] {
    return this.#pages.peek(key.target.href)?.filter(({ page }) => !page.matches(key)) ?? [];
  }
}

class MemoryCopy implements Copy {
  readonly length: number;
  /** With its head. */
  readonly size: number;
  #readers = 0;

  constructor(
    readonly page: StoredPage,
    private readonly bytes: Buffer,
    private readonly site: string,
    private readonly inUse: SiteBudget,
  ) {
    const texts = [...page.headers.raw, page.variant.selector, page.variant.accept];
    this.length = bytes.length;
    this.size = texts.reduce((sum, text) => sum + 2 * text.length, ENTRY_BYTES + bytes.length);
  }

  open(): Body {
    const { bytes, site, inUse } = this;
    const body = bodyOf(bytes);
    if (bytes.length <= CHUNK_BYTES) return body;
    if (this.#readers++ === 0) inUse.take(site, bytes.length);
    body.onClose(() => --this.#readers === 0 && inUse.giveBack(site, bytes.length));
    return body;
  }
}
