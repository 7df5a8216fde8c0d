import { setTimeout as sleep } from 'node:timers/promises';

/** A request that a site keeps open, such as a long poll, holds up its host's queue no longer than this. */
const MAX_HOLD_MS = 30_000;

/** A response, and the seconds after which to ask again if it only says that the turn is too far off. */
interface Attempt {
  readonly retryAfter?: number;
}

/**
 * Makes requests wait out the proxy's 429s. Requests go at once until one is told to wait. From then on its
 * host's requests queue, and go one at a time in the order in which they came, so that none is starved.
 */
export class Turns {
  readonly #queues = new Map<string, Queue>();
  #arrivals = 0;

  /** Repeats `attempt` until it is not told to wait. */
  async take<Result extends Attempt>(
    host: string,
    attempt: () => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const arrival = this.#arrivals++;
    let result = this.#queues.has(host) ? undefined : await attempt();
    while (!result || result.retryAfter !== undefined) {
      const queue = this.#queues.get(host) ?? new Queue(() => this.#queues.delete(host));
      this.#queues.set(host, queue);
      queue.pause(result?.retryAfter ?? 0);
      const leave = await queue.join(arrival, signal);
      try {
        do {
          await queue.resumed(signal);
          const timer = setTimeout(leave, MAX_HOLD_MS).unref();
          result = await attempt().finally(() => clearTimeout(timer));
          queue.pause(result.retryAfter ?? 0);
        } while (result.retryAfter !== undefined && queue.isFirst(arrival));
      } finally {
        leave();
      }
    }
    return result;
  }
}

class Queue {
  readonly #waiting = new Map<number, () => void>();
  #current?: number;
  #resumesAt = 0;

  constructor(private readonly onEmpty: () => void) {}

  pause(seconds: number): void {
    this.#resumesAt = Math.max(this.#resumesAt, performance.now() + seconds * 1000);
  }

  resumed(signal: AbortSignal): Promise<void> {
    return sleep(Math.max(0, this.#resumesAt - performance.now()), undefined, { signal, ref: false });
  }

  isFirst(arrival: number): boolean {
    return this.#current === arrival;
  }

  /** Resolves once this request is at the front, to the function with which it leaves. */
  async join(arrival: number, signal: AbortSignal): Promise<() => void> {
    await new Promise<void>((resolve, reject) => {
      this.#waiting.set(arrival, resolve);
      signal.addEventListener('abort', () => this.#waiting.delete(arrival) && reject(signal.reason as Error));
      if (this.#current === undefined) this.#advance();
    });
    return () => this.isFirst(arrival) && this.#advance();
  }

  #advance(): void {
    if (this.#waiting.size === 0) {
      this.#current = undefined;
      return this.onEmpty();
    }
    this.#current = Math.min(...this.#waiting.keys());
    this.#waiting.get(this.#current)?.();
    this.#waiting.delete(this.#current);
  }
}
