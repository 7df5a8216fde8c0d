import { LRUCache } from 'lru-cache';
import { Refusal } from '../../refusal/refusal.js';

export interface RateLimit {
  /** Whose requests are counted together. */
  readonly key: string;
  readonly perMinute: number;
  readonly setting: string;
}

const MINUTE_MS = 60_000;

/** Token buckets that hold a minute's requests. Each is one number: when it will be full again. */
export class RateLimits {
  readonly #fullAt = new LRUCache<string, number>({ maxSize: 65_536, sizeCalculation: () => 1 });

  refuse({ key, perMinute, setting }: RateLimit, now: number): Refusal | undefined {
    const waitMs = (this.#fullAt.get(key) ?? now) - now - (MINUTE_MS - MINUTE_MS / perMinute);
    // Rounding must not take the last request out of a full bucket.
    if (waitMs < 0.001) return undefined;
    return new Refusal(
      'rate-limited',
      `The operator of this proxy allows ${perMinute} such requests a minute.`,
      {
        rule: { text: `${setting}: ${perMinute}` },
        retryAfter: Math.ceil(waitMs / 1000),
      },
    );
  }

  count({ key, perMinute }: RateLimit, now: number): void {
    this.#fullAt.set(key, Math.max(now, this.#fullAt.get(key) ?? now) + MINUTE_MS / perMinute);
  }
}
