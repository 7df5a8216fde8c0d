/** How long one request may still wait, over all its attempts and all the documents that it needs. */
export class WaitBudget {
  #leftMs: number;
  #waits = 0;
  #waitingSince = 0;

  constructor(seconds: number) {
    this.#leftMs = seconds * 1000;
  }

  get leftMs(): number {
    return Math.max(0, this.#leftMs - (this.#waits > 0 ? performance.now() - this.#waitingSince : 0));
  }

  /** Waits that overlap are counted once. */
  async spendOn<T>(wait: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) this.#waitingSince = performance.now();
    try {
      return await wait;
    } finally {
      if (--this.#waits === 0) this.#leftMs -= performance.now() - this.#waitingSince;
    }
  }
}
