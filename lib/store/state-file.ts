import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { messageOf, UsageError } from '../config/errors.js';
import { decodeText } from '../http/text.js';
import { FileLock } from './file-lock.js';
import { writePrivateFile } from './private-files.js';

const VERSION = 1;
const LOCK_WAIT_MS = 10_000;

/** One for each folder, so that a change to one file can include a change to another. */
const locks = new Map<string, FileLock>();

/** A small JSON file in the state folder, shared by the proxy and the commands. */
export class StateFile<T extends object> {
  #last: { readonly text: string; readonly value: T } | undefined;

  constructor(
    readonly path: string,
    private readonly schema: z.ZodType<T, object>,
    /** What to do about a damaged file. */
    private readonly remedy: string,
  ) {}

  /** `undefined` if there is no file. The same object comes back until the file changes. */
  read(): T | undefined {
    let text: string;
    try {
      text = decodeText(readFileSync(this.path));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw new UsageError(`Cannot read ${this.path}: ${messageOf(error)}.`, { cause: error });
    }
    if (this.#last?.text !== text) this.#last = { text, value: this.#parse(text) };
    return this.#last.value;
  }

  /** Replaces the value, or removes the file for `undefined`. No other process can come between the read and the write. */
  update<Next extends T | undefined>(change: (current: T | undefined) => Next): Next {
    return this.#locked(() => {
      const current = this.read();
      const next = change(current);
      if (next === undefined) rmSync(this.path, { force: true });
      else if (next !== current) this.#write(next);
      return next;
    });
  }

  /** Works on a damaged file too. */
  remove(): void {
    this.#locked(() => rmSync(this.path, { force: true }));
  }

  #parse(text: string): T {
    let version: unknown;
    try {
      const content = JSON.parse(text) as { version?: unknown };
      ({ version } = content);
      if (version === VERSION) return this.schema.parse(content, { jitless: true });
    } catch {
      // The parser's message could quote a private key.
    }
    throw new UsageError(
      typeof version === 'number' && version > VERSION
        ? `${this.path} has format version ${version}, from a newer goodguest; upgrade to use it.`
        : `${this.path} is damaged; ${this.remedy}.`,
    );
  }

  #write(value: T): void {
    const text = `${JSON.stringify({ version: VERSION, ...z.encode(this.schema, value) }, null, 2)}\n`;
    writePrivateFile(this.path, text, { durable: true, draft: `${this.path}.draft` });
  }

  #locked<Result>(work: () => Result): Result {
    const folder = dirname(this.path);
    const lock = locks.get(folder) ?? new FileLock(join(folder, 'identity.lock'));
    locks.set(folder, lock);
    try {
      return lock.hold(work, LOCK_WAIT_MS);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      throw new UsageError(`Cannot write ${this.path}: ${messageOf(error)}.`);
    }
  }
}
