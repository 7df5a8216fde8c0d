import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { redactUrl } from '../http/secrets.js';
import { type Database, inTransaction, openDatabase, retryWhileLocked } from '../store/database.js';
import { type Cap, type Purchase, scopesOf } from './caps.js';

export interface Payment extends Purchase {
  readonly id: string;
  /** The day (UTC) that it counts for. */
  readonly day: string;
  /** The store that replicas share counts it too. */
  readonly isShared: boolean;
}

/** A payment that is on disk and may be offered. It counts in full until it is settled. */
export interface Reservation {
  readonly payment: Payment;
  readonly row: number;
}

/** What a payment came to. */
export interface Charge {
  readonly micros: number;
  /** What the site said that it had charged, such as `USD 10000`, if that was more than it was offered. */
  readonly claimed?: string;
}

export interface LedgerEntry extends Purchase, Charge {
  readonly time: string;
  /** False if no answer said what was charged. Such a payment counts in full. */
  readonly isSettled: boolean;
}

/** Why a payment is not booked. `cap SCOPE` means that the scope's cap has no room for it. */
export type Obstacle =
  `cap ${string}` | 'licence-held' | 'host-overcharged' | 'payments-lost' | 'store-unreachable';

/** The last entry that was seen in the shared ledger for a day, and how far along it stood. */
export interface Checkpoint {
  readonly position: number;
  readonly entry: string;
}

type Value = string | number | null;

const MIGRATIONS = [
  `CREATE TABLE payments (
     id INTEGER PRIMARY KEY, day TEXT NOT NULL, time TEXT NOT NULL, request_id TEXT NOT NULL, url TEXT NOT NULL,
     host TEXT NOT NULL, agent TEXT, scheme TEXT NOT NULL, currency TEXT NOT NULL,
     reserved INTEGER NOT NULL, charged INTEGER);
   CREATE INDEX payments_by_day ON payments (day, currency, host, agent, reserved, charged);
   CREATE TABLE ledger (id TEXT NOT NULL);
   INSERT INTO ledger VALUES (lower(hex(randomblob(12))));`,

  (database: Database): void => {
    database.exec(
      `ALTER TABLE payments ADD COLUMN licence TEXT;
       ALTER TABLE payments ADD COLUMN claimed TEXT;
       CREATE INDEX payments_by_licence ON payments (licence, charged) WHERE licence IS NOT NULL;
       CREATE INDEX payments_overcharged ON payments (day, host) WHERE claimed IS NOT NULL;
       CREATE TABLE checkpoints (day TEXT PRIMARY KEY, position INTEGER NOT NULL, entry TEXT NOT NULL);
       CREATE TABLE totals (
         day TEXT, scope TEXT, micros INTEGER NOT NULL, unshared INTEGER NOT NULL, PRIMARY KEY (day, scope));
       WITH flags (is_set) AS (VALUES (0), (1))
       INSERT INTO totals
       SELECT day, currency || ':' || iif(by_agent.is_set, agent, '') || ':' || iif(by_host.is_set, host, '') AS scope,
              sum(coalesce(charged, reserved)), sum(coalesce(charged, reserved))
       FROM payments, flags AS by_agent, flags AS by_host
       WHERE agent IS NOT NULL OR NOT by_agent.is_set GROUP BY day, scope;
       PRAGMA secure_delete = ON;`,
    );
    const update = database.prepare('UPDATE payments SET url = ? WHERE id = ?');
    const rows = database.prepare('SELECT id, url FROM payments').all([]) as { id: number; url: string }[];
    for (const { id, url } of rows) if (redactUrl(url) !== url) update.run([redactUrl(url), id]);
  },
];

const LOCK_WAIT_MS = 5000;

/**
 * Every payment of one state folder, with running totals, in a file that is made on first use and is never
 * trimmed or set aside. Each method may throw. Those that write return once the change is on disk.
 */
export class Ledger {
  readonly path: string;
  #database: Database | undefined;

  constructor(stateDir: string) {
    this.path = join(stateDir, 'ledger.db');
  }

  get exists(): boolean {
    return this.#database !== undefined || existsSync(this.path);
  }

  /** Tells this ledger from those of other replicas, but not from its own copies. */
  get id(): string | undefined {
    return this.#select<{ id: string }>('SELECT id FROM ledger')[0]?.id;
  }

  spent(day: string, scope: string): number {
    const query = 'SELECT micros FROM totals WHERE day = ? AND scope = ?';
    return this.#select<{ micros: number }>(query, day, scope)[0]?.micros ?? 0;
  }

  /** What was paid on a day without the shared ledger, as it is before `store` is set. */
  unsharedTotals(day: string): { scope: string; micros: number }[] {
    return this.#select('SELECT scope, unshared AS micros FROM totals WHERE day = ? AND unshared > 0', day);
  }

  holdsLicence({ licence }: Purchase): boolean {
    if (!licence) return false;
    return this.#select('SELECT 1 FROM payments WHERE licence = ? AND charged > 0', licence).length > 0;
  }

  isOvercharged({ day, host }: Payment): boolean {
    const claims = `SELECT 1 FROM payments INDEXED BY payments_overcharged
                    WHERE day = ? AND host = ? AND claimed IS NOT NULL`;
    return this.#select(claims, day, host).length > 0;
  }

  obstacleTo(payment: Payment, caps: readonly Cap[]): Obstacle | undefined {
    const { day, micros, licence } = payment;
    const booked = 'SELECT 1 FROM payments WHERE licence = ? AND charged IS NOT 0';
    if (licence && this.#select(booked, licence).length > 0) return 'licence-held';
    if (this.isOvercharged(payment)) return 'host-overcharged';
    const full = caps.find((cap) => this.spent(day, cap.scope) + micros > cap.micros);
    return full && `cap ${full.scope}`;
  }

  book(payment: Payment, caps: readonly Cap[]): Promise<Reservation | Obstacle> {
    return this.#transact(() => {
      const obstacle = this.obstacleTo(payment, caps);
      // This process now relies on another's payment, which must stand even if that one gets no token.
      if (obstacle === 'licence-held')
        this.#run(
          'UPDATE payments SET charged = reserved WHERE licence = ? AND charged IS NULL',
          payment.licence ?? null,
        );
      return obstacle ?? this.#insert(payment);
    });
  }

  /** Records a payment that the shared ledger has booked. */
  add(payment: Payment): Promise<Reservation> {
    return this.#transact(() => this.#insert(payment));
  }

  settle({ payment, row }: Reservation, { micros, claimed }: Charge): Promise<void> {
    return this.#transact(() => {
      const update = 'UPDATE payments SET charged = ?, claimed = ? WHERE id = ? AND charged IS NULL';
      const { changes } = this.#run(update, micros, claimed ?? null, row);
      if (changes > 0 && micros !== payment.micros) this.#count(payment, micros - payment.micros);
    });
  }

  /** A day's payments, oldest first, without those that came to nothing. */
  entries(day: string): LedgerEntry[] {
    return this.#select<LedgerEntry>(
      `SELECT time, request_id AS requestId, url, host, agent, scheme, currency, claimed,
              coalesce(charged, reserved) AS micros, charged IS NOT NULL AS isSettled
       FROM payments WHERE day = ? AND micros > 0 ORDER BY id`,
      day,
    ).map((row) => ({
      ...row,
      agent: row.agent ?? undefined,
      claimed: row.claimed ?? undefined,
      isSettled: Boolean(row.isSettled),
    }));
  }

  checkpoint(day: string): Checkpoint | undefined {
    return this.#select<Checkpoint>('SELECT position, entry FROM checkpoints WHERE day = ?', day)[0];
  }

  /** It never moves back. */
  async saveCheckpoint(day: string, { position, entry }: Checkpoint): Promise<void> {
    const upsert = `INSERT INTO checkpoints VALUES (?1, ?2, ?3)
                    ON CONFLICT DO UPDATE SET position = ?2, entry = ?3 WHERE ?2 > position`;
    await this.#transact(() => this.#run(upsert, day, position, entry));
  }

  close(): void {
    this.#database?.close();
    this.#database = undefined;
  }

  /** Runs `work` alone among all processes. */
  #transact<T>(work: () => T): Promise<T> {
    return retryWhileLocked(() => inTransaction(this.#open(), work), LOCK_WAIT_MS);
  }

  #insert(payment: Payment): Reservation {
    const { day, requestId, url, host, agent = null, scheme, currency, micros, licence = null } = payment;
    const request = [day, new Date().toISOString(), requestId, redactUrl(url), host, agent];
    const insert = 'INSERT INTO payments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)';
    const { lastInsertRowid } = this.#run(insert, ...request, scheme, currency, micros, licence);
    this.#count(payment, micros);
    return { payment, row: Number(lastInsertRowid) };
  }

  #count(payment: Payment, micros: number): void {
    const upsert = `INSERT INTO totals VALUES (?1, ?2, ?3, ?4)
                    ON CONFLICT DO UPDATE SET micros = micros + ?3, unshared = unshared + ?4`;
    const unshared = payment.isShared ? 0 : micros;
    for (const scope of scopesOf(payment)) this.#run(upsert, payment.day, scope, micros, unshared);
  }

  /** Reading makes no file. */
  #select<Row>(query: string, ...values: Value[]): Row[] {
    return this.exists ? (this.#open().prepare(query).all(values) as Row[]) : [];
  }

  #run(statement: string, ...values: Value[]): { changes: number; lastInsertRowid: number | bigint } {
    return this.#open().prepare(statement).run(values);
  }

  #open(): Database {
    if (this.#database) return this.#database;
    const database = openDatabase(this.path, { migrations: MIGRATIONS, durable: true });
    // SQLite would wait for another process's lock without yielding; `transact` waits instead.
    database.exec('PRAGMA busy_timeout = 0');
    // Otherwise the file would keep the old text of the URLs that a migration has redacted.
    database.exec('PRAGMA wal_checkpoint(PASSIVE)');
    return (this.#database = database);
  }
}
