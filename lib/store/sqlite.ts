import { renameSync, rmSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { messageOf, UsageError } from '../config/usage-error.js';
import type { Refusal } from '../refusal/refusal.js';
import { CacheFile } from './cache-file.js';
import { Outage } from './outage.js';
import { type Changer, type Store, STORE_UNAVAILABLE } from './store.js';

interface Remembered {
  readonly value: unknown;
  readonly expiresAt: number;
}

const ABSENT: Remembered = { value: undefined, expiresAt: Infinity };

/** How long another process's write may go unseen by `read`. */
const FOREIGN_WRITE_MS = 100;
const MOST_MEMORY_BYTES = 32 << 20;

/** The default store: one file in the state folder, with its records mirrored in memory. */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #mostBytes: number;
  readonly #outage: Outage;
  readonly #records = new LRUCache<string, Remembered>({ max: 32_768 });
  #file: CacheFile;
  #foreignVersion = 0;
  #checkedAt = 0;
  #isClosed = false;

  constructor(path: string, mostBytes: number, warn: (line: string) => void) {
    this.#path = path;
    this.#mostBytes = mostBytes;
    this.#outage = new Outage(`The cache ${path}`, warn);
    this.#file = this.#open();
  }

  load<Value>(key: string): Promise<Value | undefined> {
    const load = (): unknown => JSON.parse(this.#file.get('documents', key, Date.now())?.value ?? 'null');
    return Promise.resolve((this.#attempt(load) ?? undefined) as Value | undefined);
  }

  save(key: string, value: unknown, keepMs: number): Promise<void> {
    this.#attempt(() => {
      this.#file.inTransaction(() =>
        this.#file.put('documents', key, JSON.stringify(value), Date.now(), keepMs),
      );
      this.#outage.end();
    });
    return Promise.resolve();
  }

  read<Value>(key: string): Value | undefined {
    const now = Date.now();
    if (Math.abs(now - this.#checkedAt) > FOREIGN_WRITE_MS) this.#noticeForeignWrites(now);
    let record = this.#records.get(key);
    if (!record) this.#records.set(key, (record = this.#attempt(() => this.#fetch(key, now)) ?? ABSENT));
    return record.expiresAt > now ? (record.value as Value) : undefined;
  }

  update<Value, Result>(key: string, change: Changer<Value, Result>): Promise<Result | Refusal> {
    const changed = this.#attempt(() =>
      this.#file.inTransaction(() => {
        const now = Date.now();
        const { value, keepMs, result } = change(this.#fetch(key, now).value as Value | undefined, now);
        this.#file.put('records', key, JSON.stringify(value), now, keepMs);
        return { result, record: { value, expiresAt: now + keepMs } };
      }),
    );
    if (!changed) return Promise.resolve(STORE_UNAVAILABLE);
    this.#outage.end();
    this.#records.set(key, changed.record);
    return Promise.resolve(changed.result);
  }

  close(): Promise<void> {
    if (!this.#isClosed) this.#file.close();
    this.#isClosed = true;
    return Promise.resolve();
  }

  #fetch(key: string, now: number): Remembered {
    const row = this.#file.get('records', key, now);
    return row ? { value: JSON.parse(row.value), expiresAt: row.expires_at } : ABSENT;
  }

  #noticeForeignWrites(now: number): void {
    const version = this.#attempt(() => this.#file.foreignVersion) ?? this.#foreignVersion;
    if (version !== this.#foreignVersion) this.#records.clear();
    this.#foreignVersion = version;
    this.#checkedAt = now;
  }

  #attempt<T>(work: () => T): T | undefined {
    if (this.#isClosed) return undefined;
    try {
      return work();
    } catch (error) {
      if (isDamage(error)) {
        this.#file.close();
        this.#file = this.#open(error);
      } else this.#outage.begin(error);
      return undefined;
    }
  }

  /** Everything here can be fetched again, so neither a damaged file nor a read-only folder stops the proxy. */
  #open(damage?: unknown): CacheFile {
    const { warn } = this.#outage;
    try {
      if (damage) {
        renameSync(this.#path, `${this.#path}.damaged`);
        for (const suffix of ['-wal', '-shm']) rmSync(this.#path + suffix, { force: true });
        warn(`The cache was damaged (${messageOf(damage)}), and is set aside as ${this.#path}.damaged.`);
      }
      return new CacheFile(this.#path, this.#mostBytes);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      if (!damage && isDamage(error)) return this.#open(error);
      warn(`Cannot open the cache ${this.#path} (${messageOf(error)}), so it will not outlive this process.`);
      return new CacheFile(':memory:', Math.min(this.#mostBytes, MOST_MEMORY_BYTES));
    }
  }
}

function isDamage(error: unknown): boolean {
  const { code = '' } = error as NodeJS.ErrnoException;
  return error instanceof SyntaxError || /^SQLITE_(CORRUPT|NOTADB)/.test(code);
}
