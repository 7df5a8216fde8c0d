import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Quote } from '../audit/record.js';
import { type Database, inTransaction, openDatabase, retryWhileLocked } from '../store/database.js';
import type { Money } from './money.js';

/** What is about to be bought, and by whom. */
export interface Purchase extends Money {
  readonly requestId: string;
  readonly url: string;
  readonly host: string;
  readonly agent: string | undefined;
  readonly scheme: Quote['scheme'];
}

export interface LedgerEntry extends Purchase {
  readonly time: string;
  /** False if no answer said what was charged. Such a payment counts in full. */
  readonly isSettled: boolean;
}

/** The payments of one day that one cap covers. */
export interface SpendingScope {
  readonly day: string;
  readonly currency: string;
  readonly host?: string;
  readonly agent?: string;
}

/** Both only ever grow, so of two readings the larger is the newer. What is spent is their difference. */
export type Totals = readonly [reserved: number, released: number];

const MIGRATIONS = [
  `CREATE TABLE payments (
     id INTEGER PRIMARY KEY, day TEXT NOT NULL, time TEXT NOT NULL, request_id TEXT NOT NULL, url TEXT NOT NULL,
     host TEXT NOT NULL, agent TEXT, scheme TEXT NOT NULL, currency TEXT NOT NULL,
     reserved INTEGER NOT NULL, charged INTEGER);
   CREATE INDEX payments_by_day ON payments (day, currency, host, agent, reserved, charged);
   CREATE TABLE ledger (id TEXT NOT NULL);
   INSERT INTO ledger VALUES (lower(hex(randomblob(12))));`,
];

const LOCK_WAIT_MS = 5000;

export function dayOf(timeMs: number): string {
  return new Date(timeMs).toISOString().slice(0, 10);
}

/** Every payment, in a file that is made on first use and is never trimmed or set aside. Each method may throw. */
export class Ledger {
  readonly path: string;
  #database: Database | undefined;

  constructor(stateDir: string) {
    this.path = join(stateDir, 'ledger.db');
  }

  get exists(): boolean {
    return this.#database !== undefined || existsSync(this.path);
  }

  /** Tells this ledger from those of other replicas. */
  get id(): string {
    return (this.#open().prepare('SELECT id FROM ledger').get([]) as { id: string }).id;
  }

  /** Runs `work` alone among all processes, and returns once its changes are on disk. */
  transact<T>(work: () => T): Promise<T> {
    return retryWhileLocked(() => inTransaction(this.#open(), work), LOCK_WAIT_MS);
  }

  totals({ day, currency, host, agent }: SpendingScope): Totals {
    const select = this.#open().prepare(
      `SELECT coalesce(sum(max(reserved, coalesce(charged, 0))), 0) AS reserved,
              coalesce(sum(max(reserved - coalesce(charged, reserved), 0)), 0) AS released
       FROM payments WHERE day = ?1 AND currency = ?2 AND (?3 IS NULL OR host = ?3) AND (?4 IS NULL OR agent = ?4)`,
    );
    const row = select.get([day, currency, host ?? null, agent ?? null]) as {
      reserved: number;
      released: number;
    };
    return [row.reserved, row.released];
  }

  /** Returns the entry's number, for `settle`. */
  add({ requestId, url, host, agent, scheme, currency, micros }: Purchase, timeMs: number): number {
    const insert = this.#open().prepare(
      'INSERT INTO payments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)',
    );
    const time = new Date(timeMs).toISOString();
    return Number(
      insert.run([dayOf(timeMs), time, requestId, url, host, agent ?? null, scheme, currency, micros])
        .lastInsertRowid,
    );
  }

  settle(entry: number, chargedMicros: number): void {
    this.#open()
      .prepare('UPDATE payments SET charged = ? WHERE id = ? AND charged IS NULL')
      .run([chargedMicros, entry]);
  }

  /** A day's payments, oldest first, without those that came to nothing. */
  entries(day: string): LedgerEntry[] {
    const select = this.#open().prepare(
      `SELECT time, request_id AS requestId, url, host, agent, scheme, currency,
              coalesce(charged, reserved) AS micros, charged IS NOT NULL AS isSettled
       FROM payments WHERE day = ? AND micros > 0 ORDER BY id`,
    );
    const rows = select.all([day]) as LedgerEntry[];
    return rows.map((row) => ({ ...row, agent: row.agent ?? undefined, isSettled: Boolean(row.isSettled) }));
  }

  close(): void {
    this.#database?.close();
    this.#database = undefined;
  }

  #open(): Database {
    if (this.#database) return this.#database;
    const database = openDatabase(this.path, { migrations: MIGRATIONS, durable: true });
    // SQLite would wait for another process's lock without yielding; `transact` waits instead.
    database.exec('PRAGMA busy_timeout = 0');
    return (this.#database = database);
  }
}
