import { Refusal } from '../refusal/refusal.js';

/**
 * Whether anyone still waits for a request. It is an AbortSignal with room for one listener, the step
 * under way, because making a real one for each request costs more than deciding it.
 */
export class Presence {
  /** What to make of the request, once nobody waits for it. */
  ended: Refusal | undefined;
  onEnd: ((reason: Refusal) => void) | undefined;

  end(
    reason: Refusal = new Refusal('upstream-failed', 'The client left before the answer was complete.'),
  ): void {
    if (this.ended) return;
    this.ended = reason;
    this.onEnd?.(reason);
  }

  /** Stops waiting for `work`, which itself goes on, when this ends. */
  race<T>(work: Promise<T>): Promise<T | Refusal> {
    if (this.ended) return Promise.resolve(this.ended);
    return new Promise((resolve, reject) => {
      this.onEnd = resolve;
      work.then(resolve, reject);
    });
  }
}
