import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';

const GRACE_SECONDS = 60;

/**
 * Where work of several requests stopped for want of a turn, so that the client's retry goes on from there.
 * Otherwise a site whose Crawl-delay is longer than the proxy waits would get the first request for ever.
 */
export class ResumePoints {
  readonly #steps = new LRUCache<string, object>({ max: 3072 });

  get isEmpty(): boolean {
    return this.#steps.size === 0;
  }

  /** Keeps `step` if its result is a refusal that is only about time. Returns the result. */
  save<Result>(key: string, step: object, result: Result): Result {
    if (result instanceof Refusal && result.code === 'crawl-delay')
      this.#steps.set(key, step, { ttl: (3 * (result.grounds.retryAfter ?? 0) + GRACE_SECONDS) * 1000 });
    return result;
  }

  peek<Step extends object>(key: string): Step | undefined {
    return this.isEmpty ? undefined : (this.#steps.get(key) as Step | undefined);
  }

  take<Step extends object>(key: string): Step | undefined {
    const step = this.peek<Step>(key);
    if (step) this.#steps.delete(key);
    return step;
  }
}
