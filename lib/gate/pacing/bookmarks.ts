import { LRUCache } from 'lru-cache';
import type { Refusal } from '../../refusal/refusal.js';

const GRACE_SECONDS = 60;

/**
 * Where work of several requests stopped for want of a turn, so that a retry goes on from there.
 * Otherwise a site whose Crawl-delay is longer than the proxy waits would get the first request for ever.
 */
export class Bookmarks<Step extends object> {
  readonly #steps = new LRUCache<string, Step>({ max: 1024 });

  /** Keeps `step` if the refusal that stopped it is only about time. */
  leave(key: string, step: Step, { code, grounds }: Refusal): void {
    if (code !== 'crawl-delay') return;
    this.#steps.set(key, step, { ttl: (3 * (grounds.retryAfter ?? 0) + GRACE_SECONDS) * 1000 });
  }

  get isEmpty(): boolean {
    return this.#steps.size === 0;
  }

  take(key: string): Step | undefined {
    const step = this.#steps.get(key);
    this.#steps.delete(key);
    return step;
  }
}
