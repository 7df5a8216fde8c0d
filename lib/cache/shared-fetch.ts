import { Cancellation } from '../concurrency/cancellation.js';
import { type Receipt, STALE_CONNECTION } from '../outbound/send.js';
import type { WaitBudget } from '../pacing/wait-budget.js';
import { Refusal } from '../refusal/refusal.js';
import type { Copy } from './stored-page.js';

const NOBODY_WAITS = new Refusal('upstream-failed', 'Every client left before the answer was complete.');
/** Refusals that any agent would get at that moment. */
const COMMON_REFUSALS = ['crawl-delay', 'back-off', 'store-unavailable'];
/** How long to wait for another client's response, which may be a long poll or a stream. */
const FOLLOW_MS = 5000;

/** A request that waits for another's fetch. */
export interface Follower {
  readonly cancellation: Cancellation;
  readonly wait: WaitBudget;
  /** The site has a Crawl-delay. */
  readonly isPaced: boolean;
}

/**
 * What a fetch leaves for those who waited: a page, a refusal, `undefined` if it cannot be shared, or `again`
 * if they should start again, since what stopped the client that began it need not stop them.
 */
type SharedResult = Copy | Refusal | 'again' | undefined;

/** One request to a site that several clients wait for. It is cancelled only when all of them have left. */
export class SharedFetch {
  readonly cancellation = new Cancellation();
  readonly #result: Promise<SharedResult>;
  /** A client has given up waiting for it, so later ones do not begin to. */
  #isSlow = false;
  #clients = 0;
  #onResult!: (result: SharedResult) => void;

  constructor(
    /** The cache's, when the fetch began. */
    readonly version: number,
    readonly receipt: Receipt,
    readonly onSettled: () => void,
  ) {
    this.#result = new Promise((resolve) => (this.#onResult = resolve));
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

  /** The site's terms are judged for each client, and a stale connection is tried again. */
  fail(refusal: Refusal): void {
    if (refusal.terms || refusal === STALE_CONNECTION) this.settle('again');
    else this.settle(COMMON_REFUSALS.includes(refusal.code) ? refusal : undefined);
  }

  async follow({ cancellation, wait, isPaced }: Follower): Promise<SharedResult> {
    if (this.#isSlow) return undefined;
    const leave = this.join(cancellation);
    const joinedAt = performance.now();
    const sentAt = (): number => Math.max(joinedAt, this.receipt.sentAt ?? performance.now());
    // Going alone would cost a turn, so on a paced site the wait is worth that much more.
    const patienceMs = FOLLOW_MS + (isPaced ? wait.deadline - joinedAt : 0);
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<undefined>((resolve) => {
      // The time runs only from when the request has gone out.
      const check = (): void => {
        const leftMs = sentAt() + patienceMs - performance.now();
        this.#isSlow ||= leftMs <= 0;
        if (leftMs > 0) timer = setTimeout(check, leftMs);
        else resolve(undefined);
      };
      check();
    });
    const result = await cancellation.race(Promise.race([this.#result, timeout]));
    clearTimeout(timer);
    leave();
    wait.spend(sentAt() - joinedAt);
    return cancellation.reason ?? result;
  }
}
