import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';
import { type ClockReading, MonotonicClock, stepBetween } from '../store/clock.js';
import { type Store, unlessSlow } from '../store/store.js';

export interface RateLimit {
  /** Whose requests are counted together. */
  readonly key: string;
  readonly perMinute: number;
  readonly setting: string;
  /** Otherwise it is only observed: a request beyond it goes on. */
  readonly isEnforced: boolean;
}

export interface Excess {
  readonly refusal: Refusal;
  readonly isEnforced: boolean;
}

/** A token bucket that holds a minute's requests, as the store keeps it. */
interface Bucket {
  /** When it will be full again, on the store's clock. */
  readonly fullAt: number;
  readonly clock: ClockReading;
}

/** The number is the version of the stored format. */
const PREFIX = 'rate:1:';
const MINUTE_MS = 60_000;

/**
 * Token buckets in the store, which all replicas draw on. Each process also counts its own requests: that
 * turns most excess requests away with no call to the store, and is the limit while the store fails.
 */
export class RateLimits {
  readonly #store: Store;
  readonly #clock = new MonotonicClock();
  /** When each of this process's own buckets will be full again. */
  readonly #fullAt = new LRUCache<string, number>({ maxSize: 65_536, sizeCalculation: () => 1 });
  #overdueCalls = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Counts a request against each limit. One that is refused uses up no allowance under any of them. */
  async take(limits: readonly RateLimit[]): Promise<Excess | undefined> {
    const taken: RateLimit[] = [];
    let observed: Excess | undefined;
    for (const limit of limits) {
      const waitMs = await this.#take(limit);
      if (waitMs === 0) taken.push(limit);
      else if (limit.isEnforced) {
        await Promise.all(taken.map((other) => this.#giveBack(other)));
        return { refusal: refuse(limit, waitMs), isEnforced: true };
      } else observed ??= { refusal: refuse(limit, waitMs), isEnforced: false };
    }
    return observed;
  }

  /** Gives 0 if a token was taken, or else how long it is until there is one. */
  async #take(limit: RateLimit): Promise<number> {
    const ownWaitMs = this.#drawOwn(limit, 1);
    if (ownWaitMs > 0) return ownWaitMs;
    const waitMs = await this.#drawShared(limit, 1);
    if (waitMs > 0) this.#drawOwn(limit, -1);
    return waitMs;
  }

  #giveBack(limit: RateLimit): Promise<unknown> {
    this.#drawOwn(limit, -1);
    return this.#drawShared(limit, -1);
  }

  #drawOwn(limit: RateLimit, tokens: number): number {
    const now = performance.now();
    const { refillMs, waitMs } = draw((this.#fullAt.get(limit.key) ?? now) - now, limit, tokens);
    this.#fullAt.set(limit.key, now + refillMs);
    return waitMs;
  }

  async #drawShared(limit: RateLimit, tokens: number): Promise<number> {
    if (!this.#store.isAvailable || this.#overdueCalls > 0) return 0;
    const update = this.#store.update<Bucket, number>(PREFIX + limit.key, (bucket, now, askedAt) => {
      const clock = this.#clock.reading(now, askedAt);
      const stepMs = bucket ? stepBetween(bucket.clock, clock) : 0;
      const { refillMs, waitMs } = draw((bucket?.fullAt ?? now) + stepMs - now, limit, tokens);
      if (waitMs > 0 && stepMs === 0) return { result: waitMs };
      return { value: { fullAt: now + refillMs, clock }, keepMs: refillMs + MINUTE_MS, result: waitMs };
    });
    const waitMs = await unlessSlow(update);
    if (waitMs === undefined) {
      this.#overdueCalls++;
      void update.then(() => this.#overdueCalls--);
    }
    return typeof waitMs === 'number' ? waitMs : 0;
  }
}

/** Takes a token from a bucket that will be full in `refillMs`, if it has one, or gives one back. */
function draw(
  refillMs: number,
  { perMinute }: RateLimit,
  tokens: number,
): { refillMs: number; waitMs: number } {
  const after = Math.max(0, refillMs) + (tokens * MINUTE_MS) / perMinute;
  // Rounding must not take the last request out of a full bucket.
  const isEmpty = tokens > 0 && after - MINUTE_MS > Math.min(1, MINUTE_MS / perMinute / 2) && refillMs > 0;
  return isEmpty ? { refillMs, waitMs: after - MINUTE_MS } : { refillMs: Math.max(0, after), waitMs: 0 };
}

function refuse({ perMinute, setting }: RateLimit, waitMs: number): Refusal {
  return new Refusal(
    'rate-limited',
    `The operator of this proxy limits such requests to ${perMinute} a minute.`,
    {
      rule: { text: `${setting}: ${perMinute}` },
      retryAfter: Math.ceil(waitMs / 1000),
    },
  );
}
