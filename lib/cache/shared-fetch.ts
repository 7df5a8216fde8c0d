import { Cancellation } from '../concurrency/cancellation.js';
import type { Receipt } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';
import type { StoredPage } from './stored-page.js';

const NOBODY_WAITS = new Refusal('upstream-failed', 'Every client left before the answer was complete.');

/**
 * What a fetch leaves for those who waited: a page, a refusal, `undefined` if it cannot be shared, or `again`
 * if they should start again, since what stopped the client that began it need not stop them.
 */
export type SharedResult = StoredPage | Refusal | 'again' | undefined;

/** One request to a site that several clients wait for. It is cancelled only when all of them have left. */
export class SharedFetch {
  readonly cancellation = new Cancellation();
  readonly result: Promise<SharedResult>;
  /** A client has given up waiting for it, so later ones do not begin to. */
  isSlow = false;
  #clients = 0;
  #onResult!: (result: SharedResult) => void;

  constructor(
    /** The cache's, when the fetch began. */
    readonly version: number,
    readonly receipt: Receipt,
    readonly onSettled: () => void,
  ) {
    this.result = new Promise((resolve) => (this.#onResult = resolve));
  }

  /** Counts a client until it is cancelled, or calls the function that is returned. */
  join(cancellation: Cancellation): () => void {
    let hasLeft = false;
    const leave = (): void => {
      if (hasLeft) return;
      hasLeft = true;
      if (--this.#clients > 0) return;
      this.settle(undefined);
      this.cancellation.cancel(NOBODY_WAITS);
    };
    this.#clients++;
    cancellation.onCancel(leave);
    return leave;
  }

  /** Only the first result counts. */
  settle(result: SharedResult): void {
    this.onSettled();
    this.#onResult(result);
  }
}
