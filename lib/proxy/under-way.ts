import type { Socket } from 'node:net';
import type { Exchange } from './exchange.js';

/**
 * The exchanges that have begun and not ended. A Set would do, but its discarded tables keep what they once
 * held alive, and so would carry every request into the old heap.
 */
export class UnderWay {
  readonly #exchanges: Exchange[] = [];

  get size(): number {
    return this.#exchanges.length;
  }

  /** Oldest first. */
  get all(): Exchange[] {
    return [...this.#exchanges];
  }

  add(exchange: Exchange): void {
    this.#exchanges.push(exchange);
  }

  /** Says whether it was there. */
  delete(exchange: Exchange): boolean {
    const index = this.#exchanges.lastIndexOf(exchange);
    if (index >= 0) this.#exchanges.splice(index, 1);
    return index >= 0;
  }

  newestOn(socket: Socket): Exchange | undefined {
    return this.#exchanges.findLast(({ request }) => request.socket === socket);
  }
}
