import { LRUCache } from 'lru-cache';
import type { Target } from '../http/target.js';

/** Scrapy puts a retry behind every other URL of its crawl, so a repeat can come hours after its refusal. */
const KEEP_MS = 86_400_000;
/** Room for about 80,000 URLs of 80 characters. */
const MAX_BYTES = 16 << 20;
const ENTRY_BYTES = 120;

export interface RepeatKey {
  readonly agent: { readonly name?: string };
  readonly method: string;
  readonly target: Target;
}

export interface Repeat {
  /** By `performance.now()`: when a client that then timed out began to wait. It comes back to that place. */
  readonly waitingSince?: number;
}

/** The requests that found no turn. A client that repeats one has shown that it wants the page, and may wait longer. */
export class Repeats {
  readonly #expected = new LRUCache<string, Repeat>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, key) => key.length + ENTRY_BYTES,
    ttl: KEEP_MS,
  });

  find(request: RepeatKey): Repeat | undefined {
    return this.#expected.size === 0 ? undefined : this.#expected.get(keyOf(request));
  }

  expect(request: RepeatKey, waitingSince?: number): void {
    this.#expected.set(keyOf(request), { waitingSince });
  }

  forget(request: RepeatKey): void {
    this.#expected.delete(keyOf(request));
  }
}

/** It has no scheme, since a client may spell a redirect to https as `http://`. */
function keyOf({ agent, method, target }: RepeatKey): string {
  return `${agent.name ?? ''} ${method} ${target.origin.authority}${target.path}`;
}
