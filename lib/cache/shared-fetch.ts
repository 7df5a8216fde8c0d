import { Cancellation } from '../concurrency/cancellation.js';
import type { IdentityHeaders } from '../outbound/signer.js';
import { Refusal } from '../refusal/refusal.js';
import type { StoredPage } from './stored-page.js';

const NOBODY_WAITS = new Refusal('upstream-failed', 'Every client left before the answer was complete.');

/**
 * What a fetch leaves for those who waited: a page, a refusal, `undefined` if it cannot be shared, or `not-sent`
 * if the site's terms came to refuse the client that began it.
 */
export type SharedResult = StoredPage | Refusal | 'not-sent' | undefined;

/** One request to a site that several clients wait for. It is cancelled only when all of them have left. */
export class SharedFetch {
  readonly cancellation = new Cancellation();
  /** Settles when the request has gone out, or never will. */
  readonly sent: Promise<void>;
  readonly result: Promise<SharedResult>;
  identity: IdentityHeaders | undefined;
  /** A client has given up waiting for it, so later ones do not begin to. */
  isSlow = false;
  #clients = 0;
  #onSent!: () => void;
  #onResult!: (result: SharedResult) => void;

  constructor(
    /** The cache's, when the fetch began. */
    readonly version: number,
    readonly onSettled: () => void,
  ) {
    this.sent = new Promise((resolve) => (this.#onSent = resolve));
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

  markSent(identity: IdentityHeaders | undefined): void {
    this.identity = identity;
    this.#onSent();
  }

  /** Only the first result counts. */
  settle(result: SharedResult): void {
    this.onSettled();
    this.#onSent();
    this.#onResult(result);
  }
}
