import { forTerminal } from '../refusal/escape.js';

/** A fault that the operator can put right. It is shown as its message alone, and exits with status 2. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Tells the operator something. It goes to stderr, since stdout is the audit log's, or an agent's. */
export function warn(message: string): void {
  console.error(`goodguest: ${message.split('\n').map(forTerminal).join('\n')}`);
}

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
