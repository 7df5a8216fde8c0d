import {
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import Libsql from 'libsql';
import * as z from 'zod';
import { messageOf, UsageError } from '../config/errors.js';
import { decodeText } from '../http/text.js';

const VERSION = 1;

/** The folders whose lock this process holds, so that a change to one file can include a change to another. */
const lockedFolders = new Set<string>();

/** A small JSON file of keys in the state folder, shared by the proxy and the commands. */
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
    const draft = `${this.path}.draft`;
    const text = `${JSON.stringify({ version: VERSION, ...z.encode(this.schema, value) }, null, 2)}\n`;
    rmSync(draft, { force: true });
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    renameSync(draft, this.path);
    if (process.platform === 'win32') return;
    // The rename survives a power cut only once the folder is flushed as well.
    const folder = openSync(dirname(this.path), 'r');
    try {
      fsyncSync(folder);
    } finally {
      closeSync(folder);
    }
  }

  /** Node has no file lock. SQLite's is one that the system releases when its holder is killed. */
  #locked<Result>(work: () => Result): Result {
    const folder = dirname(this.path);
    try {
      if (lockedFolders.has(folder)) return work();
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const lockFile = join(folder, 'identity.lock');
      closeSync(openSync(lockFile, 'a', 0o600));
      const lock = new Libsql(lockFile);
      try {
        lock.exec('PRAGMA busy_timeout = 10000; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
        lockedFolders.add(folder);
        return work();
      } finally {
        lockedFolders.delete(folder);
        if (lock.inTransaction) lock.exec('ROLLBACK');
        lock.close();
      }
    } catch (error) {
      if (error instanceof UsageError) throw error;
      throw new UsageError(`Cannot write ${this.path}: ${messageOf(error)}.`);
    }
  }
}
