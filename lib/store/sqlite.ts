import { renameSync, rmSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { messageOf, UsageError } from '../config/errors.js';
import type { Refusal } from '../refusal/refusal.js';
import { Availability } from './availability.js';
import { CacheFile } from './cache-file.js';
import { isLocked, LOCK_WAIT_MS, retryWhileLocked } from './database.js';
import { type Changer, MIRRORED_RECORDS, type Store, STORE_UNAVAILABLE, type Watcher } from './store.js';

interface Mirrored {
  readonly value: unknown;
  readonly expiresAt: number;
}

interface Write {
  /** Runs in a transaction, and says whether it changed the file. */
  readonly run: (file: CacheFile) => boolean;
  readonly settle: (isCommitted: boolean) => void;
  /** Called whenever it has to wait for another process's lock. */
  readonly onLocked?: () => void;
}

const ABSENT: Mirrored = { value: undefined, expiresAt: Infinity };

/** How long another process's write may go unseen. */
const FOREIGN_WRITE_MS = 50;
/** A transaction ends after this long, so that requests and other processes get their turn. */
const TRANSACTION_MS = 5;
const MAX_MEMORY_BYTES = 32 << 20;

/**
 * The default store: one file in the state folder, with its records mirrored in memory. The writes of one
 * turn of the event loop share a transaction, and wait on a timer while another process holds the lock.
 */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #maxBytes: number;
  readonly #warn: (line: string) => void;
  readonly #availability: Availability;
  readonly #records = new LRUCache<string, Mirrored>({ maxSize: MIRRORED_RECORDS, sizeCalculation: () => 1 });
  readonly #watchers: Watcher[] = [];
  readonly #writes: Write[] = [];
  readonly #poll: NodeJS.Timeout;
  #file: CacheFile;
  #isClosed = false;

  constructor(path: string, maxBytes: number, warn: (line: string) => void) {
    this.#path = path;
    this.#maxBytes = maxBytes;
    this.#warn = warn;
    this.#availability = new Availability(this, `The cache ${path}`, warn);
    this.#file = this.#open(LOCK_WAIT_MS);
    this.#poll = setInterval(() => this.#noticeForeignWrites(), FOREIGN_WRITE_MS).unref();
  }

  get isAvailable(): boolean {
    return this.#availability.isUp;
  }

  load<Value>(key: string): Promise<Value | undefined> {
    const load = (): unknown => JSON.parse(this.#file.get('documents', key, Date.now())?.value ?? 'null');
    return Promise.resolve((this.#attempt(load) ?? undefined) as Value | undefined);
  }

  /** Resolves early if another process holds the lock, so that no request waits for it. The write follows later. */
  save(key: string, value: unknown, keepMs: number): Promise<void> {
    const text = JSON.stringify(value);
    const run = (file: CacheFile): boolean => {
      file.put('documents', key, text, Date.now(), keepMs);
      return true;
    };
    return new Promise((resolve) => this.#write(run, () => resolve(), resolve));
  }

  remove(key: string): Promise<boolean> {
    const run = (file: CacheFile): boolean => {
      file.remove('documents', key);
      return true;
    };
    return new Promise((resolve) => this.#write(run, resolve));
  }

  read<Value>(key: string): Promise<Value | undefined> {
    const now = Date.now();
    let record = this.#records.get(key);
    if (!record && (record = this.#attempt(() => this.#fetch(key, now)))) this.#records.set(key, record);
    return Promise.resolve(record && record.expiresAt > now ? (record.value as Value) : undefined);
  }

  update<Value, Result>(key: string, changer: Changer<Value, Result>): Promise<Result | Refusal> {
    let result: Result;
    let written: Mirrored | undefined;
    const run = (file: CacheFile): boolean => {
      const [askedAt, now] = [performance.now(), Date.now()];
      const change = changer(this.#fetch(key, now).value as Value | undefined, now, askedAt);
      result = change.result;
      if (!('value' in change)) return false;
      file.put('records', key, JSON.stringify(change.value), now, change.keepMs);
      written = { value: change.value, expiresAt: now + change.keepMs };
      return true;
    };
    return new Promise((resolve) =>
      this.#write(run, (isCommitted) => {
        if (isCommitted && written) this.#records.set(key, written);
        resolve(isCommitted ? result : STORE_UNAVAILABLE);
      }),
    );
  }

  watch(watcher: Watcher): void {
    this.#watchers.push(watcher);
  }

  async close(): Promise<void> {
    clearInterval(this.#poll);
    // Writes settle in order, so this one is the last.
    if (this.#writes.length > 0) await new Promise((resolve) => this.#write(() => false, resolve));
    this.#availability.close();
    if (!this.#isClosed) this.#file.close();
    this.#isClosed = true;
  }

  #write(run: Write['run'], settle: Write['settle'], onLocked?: () => void): void {
    const count = this.#writes.push({ run, settle, onLocked });
    if (count === 1) setImmediate(() => void this.#commit());
  }

  async #commit(): Promise<void> {
    const writes = this.#writes;
    if (this.#isClosed) return this.#settle(writes.length, false);
    let count = 0;
    const runSome = (): boolean => {
      const until = performance.now() + TRANSACTION_MS;
      let hasChanged = false;
      count = 0;
      for (const { run } of writes) {
        count++;
        hasChanged = run(this.#file) || hasChanged;
        if (performance.now() > until) break;
      }
      return hasChanged;
    };
    try {
      const hasWritten = await retryWhileLocked(
        () => this.#file.inTransaction(runSome),
        // Once one write has waited in vain, the others fail at once until the lock is free again.
        this.isAvailable ? LOCK_WAIT_MS : 0,
        () => writes.forEach(({ onLocked }) => onLocked?.()),
      );
      if (hasWritten) this.#availability.worked();
      this.#settle(count, true);
    } catch (error) {
      this.#fail(error);
      this.#settle(count || writes.length, false);
    }
    if (writes.length > 0) setImmediate(() => void this.#commit());
  }

  #settle(count: number, isCommitted: boolean): void {
    for (const { settle } of this.#writes.splice(0, count)) settle(isCommitted);
  }

  #fetch(key: string, now: number): Mirrored {
    const row = this.#file.get('records', key, now);
    return row ? { value: JSON.parse(row.value), expiresAt: row.expires_at } : ABSENT;
  }

  #noticeForeignWrites(): void {
    this.#attempt(() => {
      for (const key of this.#file.foreignChanges(Date.now()) ?? [undefined]) this.#invalidate(key);
    });
  }

  #invalidate(key: string | undefined): void {
    if (key === undefined) this.#records.clear();
    else this.#records.delete(key);
    for (const watcher of this.#watchers) watcher(key);
  }

  #attempt<T>(read: () => T): T | undefined {
    try {
      return this.#isClosed ? undefined : read();
    } catch (error) {
      // Readers are locked out only for the moment in which another process recovers the file.
      if (!isLocked(error)) this.#fail(error);
      return undefined;
    }
  }

  #fail(error: unknown): void {
    if (!isDamage(error)) return this.#availability.failed(error);
    this.#file.close();
    this.#file = this.#open(0, error);
    this.#invalidate(undefined);
  }

  /** Everything here can be fetched again, so neither a damaged file nor a read-only folder stops the proxy. */
  #open(blockMs: number, damage?: unknown): CacheFile {
    const warn = this.#warn;
    try {
      if (damage) {
        renameSync(this.#path, `${this.#path}.damaged`);
        for (const suffix of ['-wal', '-shm']) rmSync(this.#path + suffix, { force: true });
        warn(`The cache was damaged (${messageOf(damage)}), and is set aside as ${this.#path}.damaged.`);
      }
      return new CacheFile(this.#path, this.#maxBytes, blockMs);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      if (!damage && isDamage(error)) return this.#open(blockMs, error);
      warn(`Cannot open the cache ${this.#path} (${messageOf(error)}), so it will not outlive this process.`);
      return new CacheFile(':memory:', Math.min(this.#maxBytes, MAX_MEMORY_BYTES));
    }
  }
}

function isDamage(error: unknown): boolean {
  const { code = '' } = error as NodeJS.ErrnoException;
  return error instanceof SyntaxError || /^SQLITE_(CORRUPT|NOTADB)/.test(code);
}
