import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../concurrency/single-flight.js';
import { failureOf, UpstreamFailure } from '../refusal/failure.js';
import type { Refusal } from '../refusal/refusal.js';
import { type LookUp, systemLookUp } from './lookup.js';
import { startTimeLimit } from './time-limit.js';

const FOUND_MS = 30_000;
/** Long enough that the steps of one request do not each wait for the same dead name. */
const FAILED_MS = 1000;

/** A name gave no address, so nothing was learnt about what the site serves. */
export class LookupFailure extends UpstreamFailure {}

/** Looks names up, one lookup for each name at a time, and keeps the answers briefly. */
export class Resolver {
  readonly #timeoutMs: () => number;
  readonly #lookUp: LookUp;
  readonly #lookups = new SingleFlight<string[] | Refusal>();
  readonly #known = new LRUCache<string, string[] | LookupFailure>({ max: 4096, ttl: FOUND_MS });

  /** The time limit runs only while the system works on a name, not while the lookup waits for a thread. */
  constructor(timeoutMs = (): number => 10_000, lookUp = systemLookUp) {
    this.#timeoutMs = timeoutMs;
    this.#lookUp = lookUp;
  }

  async resolve(host: string): Promise<string[] | Refusal> {
    if (isIP(host)) return [host];
    return this.#known.get(host) ?? this.#lookups.run(host, () => this.#find(host));
  }

  #find(host: string): Promise<string[] | Refusal> {
    return new Promise((resolve, reject) => {
      let stopTimer: (() => void) | undefined;
      const settle = (result: string[] | LookupFailure): void => {
        this.#known.set(host, result, { ttl: result instanceof LookupFailure ? FAILED_MS : FOUND_MS });
        resolve(result);
      };
      const giveUp = (): void => settle(new LookupFailure('the DNS lookup timed out', true));
      this.#lookUp(host, (isRunning) => {
        stopTimer?.();
        if (isRunning) stopTimer = startTimeLimit(this.#timeoutMs(), giveUp);
      })
        .then(settle, (error: unknown) => {
          const failure = failureOf(error);
          if (failure instanceof UpstreamFailure) settle(new LookupFailure(failure.cause, failure.isTimeout));
          else resolve(failure);
        })
        .catch(reject)
        .finally(() => stopTimer?.());
    });
  }
}
