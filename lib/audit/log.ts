import { createWriteStream, openSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { messageOf, Outage, UsageError } from '../config/errors.js';
import { forTerminal } from '../refusal/escape.js';
import type { AuditRecord } from './record.js';

const FLUSH_MS = 20;
const LAST_FLUSH_MS = 2000;
const MAX_UNWRITTEN_BYTES = 8 << 20;

/**
 * One line for each request, written in batches. A reader that stalls or goes away never holds up a request:
 * past a bound, lines are dropped and counted.
 */
export class AuditLog {
  dropped = 0;
  readonly #file: string | undefined;
  readonly #outage: Outage;
  readonly #isForPerson: boolean;
  #stream: Writable;
  #lines: string[] = [];
  #timer: NodeJS.Timeout | undefined;

  /** With no file, it goes to stdout. */
  constructor(file: string | undefined, warn: (line: string) => void) {
    this.#file = file;
    this.#outage = new Outage('The audit log', warn);
    this.#isForPerson = file === undefined && process.stdout.isTTY;
    this.#stream = this.#open();
  }

  /** `line` is the record as JSON. */
  record(record: AuditRecord, line: string): void {
    this.#lines.push(this.#isForPerson ? readableLine(record) : line);
    this.#timer ??= setTimeout(() => this.#flush(), FLUSH_MS);
  }

  /** Starts the file afresh under its name, once it has been rotated. */
  reopen(): void {
    if (this.#file === undefined) return;
    const earlier = this.#stream;
    this.#stream = this.#open();
    earlier.end();
  }

  async close(): Promise<void> {
    this.#flush();
    await new Promise((resolve) => {
      setTimeout(resolve, LAST_FLUSH_MS).unref();
      if (this.#file === undefined) this.#stream.write('', resolve);
      else this.#stream.end(resolve);
    });
  }

  #open(): Writable {
    try {
      const file = this.#file;
      const stream =
        file === undefined ? process.stdout : createWriteStream(file, { fd: openSync(file, 'a', 0o640) });
      // Each write's own callback gets the error.
      return stream.on('error', () => {});
    } catch (error) {
      throw new UsageError(`Cannot open the audit log (audit.file): ${messageOf(error)}.`);
    }
  }

  #flush(): void {
    const lines = this.#lines.splice(0);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (lines.length === 0) return;
    const drop = (cause: unknown): void => {
      this.dropped += lines.length;
      this.#outage.begin(cause);
    };
    try {
      // A file's stream ends at its first error, and a full disk may have room again.
      if (this.#stream.destroyed) this.reopen();
    } catch (error) {
      return drop(error);
    }
    if (this.#stream.writableLength > MAX_UNWRITTEN_BYTES) return drop('its reader is not keeping up');
    this.#stream.write(`${lines.join('\n')}\n`, (error) => (error ? drop(error) : this.#outage.end()));
  }
}

function readableLine({
  time,
  outcome,
  status,
  method,
  url,
  code,
  rule,
  agent,
  observed,
}: AuditRecord): string {
  const notes = [code, rule?.text, observed && `would be ${observed}`, agent && `for ${agent}`].filter(
    Boolean,
  );
  const clock = new Date(time).toTimeString().slice(0, 8);
  return forTerminal([clock, outcome.padEnd(7), status, `${method} ${url}`, ...notes].join('  '));
}
