import type { Refusal } from '../refusal/refusal.js';

/** Says that nobody waits for a request any more. Making an AbortSignal for each would cost more than deciding it. */
export class Cancellation {
  /** What to make of the request, once it is cancelled. */
  reason: Refusal | undefined;
  readonly #listeners: ((reason: Refusal) => void)[] = [];

  cancel(reason: Refusal): void {
    if (this.reason) return;
    this.reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
  }

  /** The listener is never removed, so it must do no harm once its own work is over. */
  onCancel(listener: (reason: Refusal) => void): void {
    if (this.reason) listener(this.reason);
    else this.#listeners.push(listener);
  }

  /** Stops waiting for `work`, which itself goes on, on cancellation. */
  race<T>(work: Promise<T>): Promise<T | Refusal> {
    return new Promise((resolve, reject) => {
      this.onCancel(resolve);
      work.then(resolve, reject);
    });
  }
}
