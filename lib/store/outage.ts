import { messageOf } from '../config/usage-error.js';

/** Tells the operator once when something breaks and once when it works again, however often it is tried. */
export class Outage {
  #isOn = false;

  constructor(
    readonly subject: string,
    readonly warn: (line: string) => void,
  ) {}

  begin(error: unknown): void {
    if (!this.#isOn) this.warn(`${this.subject} is unavailable: ${messageOf(error)}.`);
    this.#isOn = true;
  }

  end(): void {
    if (this.#isOn) this.warn(`${this.subject} is available again.`);
    this.#isOn = false;
  }
}
