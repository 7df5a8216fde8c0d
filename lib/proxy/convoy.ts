import { setImmediate } from 'node:timers/promises';

/**
 * Lets all that arrives in one turn of the event loop go on together. Each step then runs for many requests
 * in a row, while its code is in the processor's cache.
 */
export class Convoy {
  #departure: Promise<void> | undefined;

  join(): Promise<void> {
    return (this.#departure ??= setImmediate().then(() => (this.#departure = undefined)));
  }
}
