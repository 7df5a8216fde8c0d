import { LRUCache } from 'lru-cache';
import type { PageTerms } from '../terms/page/terms.js';
import type { Target } from '../http/target.js';
import { isAtSite } from '../documents/site.js';

interface Memory {
  readonly terms: PageTerms;
  readonly until: number;
  readonly bytes: number;
}

const ENTRY_BYTES = 1000;

/** The terms that came with pages, so that a later request is refused before it is sent. */
export class PageMemory {
  readonly #memories: LRUCache<string, Memory>;

  constructor(maxBytes: number) {
    this.#memories = new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ bytes }) => bytes });
  }

  recall({ href }: Target): PageTerms | undefined {
    const memory = this.#memories.size === 0 ? undefined : this.#memories.get(href);
    return memory && memory.until > Date.now() ? memory.terms : undefined;
  }

  /** `readBytes` is the size of the text that the terms were read from, which they may keep alive. */
  remember({ href }: Target, terms: PageTerms, keepMs: number, readBytes: number): void {
    this.#memories.set(href, {
      terms,
      until: Date.now() + keepMs,
      bytes: ENTRY_BYTES + href.length + 2 * readBytes,
    });
  }

  forget({ href }: Target): void {
    this.#memories.delete(href);
  }

  /** Returns the terms that were forgotten. */
  forgetSite(site: string): PageTerms[] {
    const found = [...this.#memories.entries()].filter(([href]) => isAtSite(href, site));
    for (const [href] of found) this.#memories.delete(href);
    return found.map(([, { terms }]) => terms);
  }
}
