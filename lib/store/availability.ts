import { Outage } from '../config/errors.js';
import type { Store } from './store.js';

const PROBE_MS = 1000;

/** Whether a store works. After a failure it is tried on a timer, since no request reaches a replica that is not ready. */
export class Availability {
  readonly #store: Store;
  readonly #outage: Outage;
  #probe: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(store: Store, subject: string, warn: (line: string) => void) {
    this.#store = store;
    this.#outage = new Outage(subject, warn);
  }

  get isUp(): boolean {
    return !this.#probe && !this.#isClosed;
  }

  failed(error: unknown): void {
    if (!this.isUp) return;
    this.#outage.begin(error);
    const write = (): unknown =>
      this.#store.update('probe', () => ({ value: 1, keepMs: 60_000, result: true }));
    this.#probe = setInterval(write, PROBE_MS).unref();
  }

  worked(): void {
    clearInterval(this.#probe);
    this.#probe = undefined;
    if (!this.#isClosed) this.#outage.end();
  }

  close(): void {
    clearInterval(this.#probe);
    this.#isClosed = true;
  }
}
