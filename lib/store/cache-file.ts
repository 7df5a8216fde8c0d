import {
  type Database,
  foreignVersionOf,
  inTransaction,
  openDatabase,
  type PreparedStatement,
} from './database.js';

export type Table = 'documents' | 'records';

const MIGRATIONS = [
  `CREATE TABLE documents (key TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
   CREATE TABLE records (key TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, value TEXT NOT NULL);
   CREATE INDEX documents_by_expiry ON documents (expires_at);
   CREATE INDEX records_by_expiry ON records (expires_at);`,
];

const WRITES_BETWEEN_SWEEPS = 64;
const BYTES_BETWEEN_MEASURES = 32_768;

interface Row {
  readonly rowid: number;
  readonly key: string;
  readonly expires_at: number;
}

/** The SQLite file that holds what is known about sites. Every method may throw, and none waits for a lock. */
export class CacheFile {
  readonly #database: Database;
  readonly #maxPages: number;
  readonly #statements = new Map<string, PreparedStatement>();
  readonly #foreignVersion: () => number;
  #seenVersion: number;
  #newestSeen: Row | undefined;
  #writes = 0;
  #unmeasuredBytes = Infinity;

  /** Opening may block for `blockMs`. */
  constructor(path: string, maxBytes: number, blockMs?: number) {
    this.#database = openDatabase(path, { migrations: MIGRATIONS, durable: false }, blockMs);
    this.#maxPages = maxBytes / this.#pragma('page_size');
    this.#foreignVersion = foreignVersionOf(this.#database);
    this.#seenVersion = this.#foreignVersion();
    this.#newestSeen = this.#newestRecord();
    this.#database.exec('PRAGMA busy_timeout = 0');
  }

  /**
   * The keys of the records that other processes may have written since the last call, or `undefined` for any.
   * Each write gives its row the highest rowid, so the rows after the last one seen are the changes.
   */
  foreignChanges(now: number): string[] | undefined {
    const [seen, newest] = [this.#newestSeen, this.#newestRecord()];
    // The version is read second, so that it shows any row up to `newest` that another process wrote.
    const version = this.#foreignVersion();
    const since = this.#prepare('SELECT rowid, key, expires_at FROM records WHERE rowid >= ? ORDER BY rowid');
    const rows = version === this.#seenVersion ? undefined : (since.all([seen?.rowid ?? 0]) as Row[]);
    this.#seenVersion = version;
    this.#newestSeen = rows?.at(-1) ?? newest;
    if (!rows) return [];
    const isSeenThere = seen && rows[0]?.rowid === seen.rowid && rows[0].expires_at === seen.expires_at;
    // If the last row seen was deleted, SQLite may have reused rowids, so any record may have changed.
    if (seen && !isSeenThere && (seen.expires_at <= now || rows.length === 0)) return undefined;
    return rows.slice(isSeenThere ? 1 : 0).map(({ key }) => key);
  }

  get(table: Table, key: string, now: number): { value: string; expires_at: number } | undefined {
    const select = this.#prepare(`SELECT value, expires_at FROM ${table} WHERE key = ? AND expires_at > ?`);
    return select.get([key, now]) as { value: string; expires_at: number } | undefined;
  }

  put(table: Table, key: string, value: string, now: number, keepMs: number): void {
    this.#prepare(`REPLACE INTO ${table} VALUES (?, ?, ?)`).run([key, Math.ceil(now + keepMs), value]);
    // Tidying a little at each write keeps any one write short.
    if (++this.#writes % WRITES_BETWEEN_SWEEPS === 0) this.#sweep(now);
    this.#unmeasuredBytes += key.length + value.length;
    if (this.#unmeasuredBytes < BYTES_BETWEEN_MEASURES) return;
    this.#unmeasuredBytes = 0;
    while (this.#usedPages() > this.#maxPages && (this.#evict('documents') || this.#evict('records')));
  }

  remove(table: Table, key: string): void {
    this.#prepare(`DELETE FROM ${table} WHERE key = ?`).run([key]);
  }

  inTransaction<T>(work: () => T): T {
    return inTransaction(this.#database, work);
  }

  close(): void {
    this.#database.close();
  }

  #newestRecord(): Row | undefined {
    const select = this.#prepare('SELECT rowid, key, expires_at FROM records ORDER BY rowid DESC LIMIT 1');
    return select.get([]) as Row | undefined;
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

  #prepare(sql: string): PreparedStatement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
