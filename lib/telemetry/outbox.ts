import { existsSync } from 'node:fs';
import { type Database, inTransaction, openDatabase } from '../store/database.js';
import { Outage } from '../store/outage.js';

export interface Report {
  readonly endpoint: string;
  readonly agentId: string;
  /** One Content Telemetry event, as JSON. */
  readonly event: string;
}

/** Reports that can go in one request. */
export interface Batch {
  readonly agentId: string;
  readonly events: readonly string[];
  readonly ids: readonly number[];
}

const MIGRATIONS = [
  `CREATE TABLE reports (
     id INTEGER PRIMARY KEY AUTOINCREMENT, endpoint TEXT NOT NULL, agent_id TEXT NOT NULL, event TEXT NOT NULL);
   CREATE INDEX reports_by_endpoint ON reports (endpoint);`,
];

/** So that one dead receiver cannot close every other site that demands reports. */
const ENDPOINT_SHARE = 1 / 4;

/** Usage reports that have not been delivered. Its file is made on first use, and never set aside. */
export class Outbox {
  readonly #path: string;
  readonly #capacity: number;
  readonly #outage: Outage;
  readonly #depths = new Map<string, number>();
  #depth = 0;
  #database: Database | undefined;
  #isClosed = false;

  constructor(path: string, capacity: number, warn: (line: string) => void) {
    this.#path = path;
    this.#capacity = capacity;
    this.#outage = new Outage(`The outbox of usage reports ${path}`, warn);
    if (existsSync(path)) this.#attempt(() => true);
  }

  get depth(): number {
    return this.#depth;
  }

  get endpoints(): string[] {
    return [...this.#depths.keys()];
  }

  /** Why a report for `endpoint` cannot be taken, as a clause. */
  obstacle(endpoint = ''): string | undefined {
    if (!this.#attempt(() => true)) return "the proxy's outbox cannot be opened";
    const isFull =
      this.#depth >= this.#capacity || (this.#depths.get(endpoint) ?? 0) >= this.#capacity * ENDPOINT_SHARE;
    return isFull ? "the proxy's outbox is full of reports that have not been delivered yet" : undefined;
  }

  /** Stores all of them or none, and says which. */
  add(reports: readonly Report[]): boolean {
    const isStored = this.#attempt((database) => {
      const insert = database.prepare('INSERT INTO reports (endpoint, agent_id, event) VALUES (?, ?, ?)');
      inTransaction(database, () =>
        reports.forEach(({ endpoint, agentId, event }) => insert.run([endpoint, agentId, event])),
      );
      return true;
    });
    if (!isStored) return false;
    this.#outage.end();
    for (const { endpoint } of reports) this.#count(endpoint, 1);
    return true;
  }

  /** The oldest reports for an endpoint; `null` if there are none, `undefined` if they cannot be read. */
  next(endpoint: string, most: number): Batch | null | undefined {
    return this.#attempt((database) => {
      const select = database.prepare(
        'SELECT id, agent_id, event FROM reports WHERE endpoint = ? ORDER BY id LIMIT ?',
      );
      const rows = select.all([endpoint, most]) as { id: number; agent_id: string; event: string }[];
      const agentId = rows[0]?.agent_id;
      // Another process on the same state folder may have delivered what this one counted.
      if (agentId === undefined) this.#count(endpoint, -Infinity);
      const batch = rows.filter((row) => row.agent_id === agentId);
      return agentId === undefined
        ? null
        : { agentId, events: batch.map((row) => row.event), ids: batch.map((row) => row.id) };
    });
  }

  remove(endpoint: string, { ids }: Batch): boolean {
    const isRemoved = this.#attempt((database) =>
      database
        .prepare('DELETE FROM reports WHERE id IN (SELECT value FROM json_each(?))')
        .run([JSON.stringify(ids)]),
    );
    if (isRemoved) this.#count(endpoint, -ids.length);
    return isRemoved !== undefined;
  }

  /** Moves a report behind all others. */
  postpone(id: number): void {
    this.#attempt((database) =>
      database.prepare('UPDATE reports SET id = (SELECT max(id) + 1 FROM reports) WHERE id = ?').run([id]),
    );
  }

  close(): void {
    if (!this.#isClosed) this.#database?.close();
    this.#isClosed = true;
  }

  #count(endpoint: string, change: number): void {
    const before = this.#depths.get(endpoint) ?? 0;
    const after = Math.max(0, before + change);
    this.#depth += after - before;
    if (after > 0) this.#depths.set(endpoint, after);
    else this.#depths.delete(endpoint);
  }

  #attempt<T>(work: (database: Database) => T): T | undefined {
    try {
      return this.#isClosed ? undefined : work((this.#database ??= this.#open()));
    } catch (error) {
      this.#outage.begin(error);
      return undefined;
    }
  }

  #open(): Database {
    // An fsync for each page would stall every other request. A commit survives a kill without one.
    const database = openDatabase(this.#path, { migrations: MIGRATIONS, durable: false });
    try {
      const rows = database
        .prepare('SELECT endpoint, count(*) AS depth FROM reports GROUP BY endpoint')
        .all([]);
      for (const { endpoint, depth } of rows as { endpoint: string; depth: number }[])
        this.#count(endpoint, depth);
      return database;
    } catch (error) {
      database.close();
      throw error;
    }
  }
}
