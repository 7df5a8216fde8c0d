/** The work that one decision may do, counted in characters searched, so that no file can stall the proxy. */
export class Budget {
  #left: number;

  constructor(work: number) {
    this.#left = work;
  }

  /** Once this is true, matches may have been missed, and the decision must be a refusal. */
  get exhausted(): boolean {
    return this.#left < 0;
  }

  /** For a file that is too costly whatever the budget. */
  exhaust(): void {
    this.#left = -1;
  }

  /** Takes `work` from the budget, and says whether it was there. */
  spend(work: number): boolean {
    return (this.#left -= work) >= 0;
  }
}
