import { type Database, inTransaction, openDatabase, type Statement } from './database.js';

export type Table = 'documents' | 'records';

const MIGRATIONS = [
  `CREATE TABLE documents (key TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
   CREATE TABLE records (key TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
   CREATE INDEX documents_by_expiry ON documents (expires_at);
   CREATE INDEX records_by_expiry ON records (expires_at);`,
];

const WRITES_BETWEEN_SWEEPS = 16;

/** The SQLite file that holds what is known about sites. Every method may throw. */
export class CacheFile {
  readonly #database: Database;
  readonly #mostPages: number;
  readonly #statements = new Map<string, Statement>();
  #writes = 0;

  constructor(path: string, mostBytes: number) {
    this.#database = openDatabase(path, { migrations: MIGRATIONS, durable: false });
    this.#mostPages = mostBytes / this.#pragma('page_size');
  }

  /** It differs from its last value once another process has written. */
  get foreignVersion(): number {
    return this.#pragma('data_version');
  }

  get(table: Table, key: string, now: number): { value: string; expires_at: number } | undefined {
    const select = this.#prepare(`SELECT value, expires_at FROM ${table} WHERE key = ? AND expires_at > ?`);
    return select.get([key, now]) as { value: string; expires_at: number } | undefined;
  }

  put(table: Table, key: string, value: string, now: number, keepMs: number): void {
    this.#prepare(`REPLACE INTO ${table} VALUES (?, ?, ?)`).run([key, Math.ceil(now + keepMs), value]);
    // Tidying a little at each write keeps any one write short.
    if (++this.#writes % WRITES_BETWEEN_SWEEPS === 0) this.#sweep(now);
    while (this.#usedPages() > this.#mostPages && (this.#evict('documents') || this.#evict('records')));
  }

  inTransaction<T>(work: () => T): T {
    return inTransaction(this.#database, work);
  }

  close(): void {
    this.#database.close();
  }

  #sweep(now: number): void {
    for (const table of ['documents', 'records']) {
      const expired = `SELECT rowid FROM ${table} WHERE expires_at <= ? LIMIT ${2 * WRITES_BETWEEN_SWEEPS}`;
      this.#prepare(`DELETE FROM ${table} WHERE rowid IN (${expired})`).run([now]);
    }
  }

  /** Drops the row that was written longest ago. */
  #evict(table: Table): boolean {
    const drop = this.#prepare(`DELETE FROM ${table} WHERE rowid = (SELECT min(rowid) FROM ${table})`);
    return drop.run([]).changes > 0;
  }

  #usedPages(): number {
    return this.#pragma('page_count') - this.#pragma('freelist_count');
  }

  #pragma(name: string): number {
    return Number((this.#prepare(`PRAGMA ${name}`).get([]) as Record<string, number>)[name]);
  }

  #prepare(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
