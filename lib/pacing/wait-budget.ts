import type { Refusal } from '../refusal/refusal.js';
import { isWaitRefusal } from './pace.js';

/** How long one request may still wait for sites, over all its attempts and all the documents that it needs. */
export class WaitBudget {
  /** How many times it has waited, however briefly. A site's terms may have changed in any of them. */
  waits = 0;
  /** Set for a repeat that is held: when it began to wait, by `performance.now()`. */
  heldSince: number | undefined;
  #spentMs = 0;
  #running = 0;
  #runningSince = 0;

  constructor(public limitSeconds: number) {}

  /** Lets a repeat wait for `seconds`, if that is longer. */
  hold(seconds: number, since: number): void {
    if (seconds > this.limitSeconds) this.limitSeconds = seconds;
    this.heldSince = since;
  }

  get spentMs(): number {
    return this.#spentMs + (this.#running > 0 ? performance.now() - this.#runningSince : 0);
  }

  /** When a wait that began now would have to end, by `performance.now()`. */
  get deadline(): number {
    return performance.now() + Math.max(0, this.limitSeconds * 1000 - this.spentMs);
  }

  /** Whether a refusal is for a turn that would come within what is left. */
  couldWaitOut(refusal: Refusal): boolean {
    return (
      isWaitRefusal(refusal) && (refusal.grounds.retryAfter ?? 0) * 1000 < this.deadline - performance.now()
    );
  }

  /** Counts a wait that is over, if there was one, and if `spendOn` is not counting that time already. */
  spend(waitedMs: number | undefined): void {
    if (waitedMs === undefined) return;
    this.waits++;
    if (this.#running === 0) this.#spentMs += waitedMs;
  }

  /** Waits that overlap are counted once. */
  async spendOn<T>(wait: Promise<T>): Promise<T> {
    this.waits++;
    if (this.#running++ === 0) this.#runningSince = performance.now();
    try {
      return await wait;
    } finally {
      if (--this.#running === 0) this.#spentMs += performance.now() - this.#runningSince;
    }
  }
}
