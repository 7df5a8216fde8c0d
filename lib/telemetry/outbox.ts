import { existsSync } from 'node:fs';
import { Outage } from '../config/errors.js';
import { redactUrl } from '../http/secrets.js';
import {
  type Database,
  foreignVersionOf,
  inTransaction,
  isLocked,
  LOCK_WAIT_MS,
  openDatabase,
  retryWhileLocked,
} from '../store/database.js';
import { FileLock } from '../store/file-lock.js';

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
  /** Held while reports are being delivered, so that two processes on one outbox do not both send them. */
  readonly deliveryLock: FileLock;
  readonly #path: string;
  readonly #capacity: number;
  readonly #outage: Outage;
  readonly #depths = new Map<string, number>();
  #depth = 0;
  #database: Database | undefined;
  #foreignVersion: (() => number) | undefined;
  #countedVersion: number | undefined;
  /** Settles once every write that has been asked for is over. */
  #writes = Promise.resolve(true);
  #isClosed = false;

  constructor(path: string, capacity: number, warn: (line: string) => void) {
    this.#path = path;
    this.#capacity = capacity;
    this.#outage = new Outage(`The outbox of usage reports ${path}`, warn);
    this.deliveryLock = new FileLock(path.replace(/(\.db)?$/, '.lock'));
    this.refresh();
  }

  get depth(): number {
    return this.#depth;
  }

  get endpoints(): string[] {
    return [...this.#depths.keys()];
  }

  /** Why a report for `endpoint` cannot be taken, as a clause. */
  obstacle(endpoint = ''): string | undefined {
    // A file that is only locked can still be opened by `add`, which can wait.
    if (!this.#read(() => true, true)) return "the proxy's outbox cannot be opened";
    const isFull =
      this.#depth >= this.#capacity || (this.#depths.get(endpoint) ?? 0) >= this.#capacity * ENDPOINT_SHARE;
    return isFull ? "the proxy's outbox is full of reports that have not been delivered yet" : undefined;
  }

  /** Stores all of them or none, and says which. */
  add(reports: readonly Report[]): Promise<boolean> {
    return this.#write((database) => {
      const insert = database.prepare('INSERT INTO reports (endpoint, agent_id, event) VALUES (?, ?, ?)');
      inTransaction(database, () =>
        reports.forEach(({ endpoint, agentId, event }) => insert.run([endpoint, agentId, event])),
      );
      for (const { endpoint } of reports) this.#count(endpoint, 1);
    });
  }

  /** Counts the reports again if another process has added or delivered any. */
  refresh(): void {
    if (this.#database ?? existsSync(this.#path)) this.#read((database) => this.#recount(database));
  }

  /** The oldest reports for an endpoint; `null` if there are none, `undefined` if they cannot be read. */
  next(endpoint: string, most: number): Batch | null | undefined {
    return this.#read((database) => {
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
        : { agentId, events: batch.map((row) => redactEvent(row.event)), ids: batch.map((row) => row.id) };
    });
  }

  remove(endpoint: string, { ids }: Batch): Promise<boolean> {
    return this.#write((database) => {
      const remove = database.prepare('DELETE FROM reports WHERE id IN (SELECT value FROM json_each(?))');
      this.#count(endpoint, -inTransaction(database, () => remove.run([JSON.stringify(ids)])).changes);
    });
  }

  /** Moves a report behind all others. */
  async postpone(id: number): Promise<void> {
    await this.#write((database) => {
      const move = database.prepare('UPDATE reports SET id = (SELECT max(id) + 1 FROM reports) WHERE id = ?');
      inTransaction(database, () => move.run([id]));
    });
  }

  close(): void {
    if (!this.#isClosed) this.#database?.close();
    this.deliveryLock.close();
    this.#isClosed = true;
  }

  #count(endpoint: string, change: number): void {
    const before = this.#depths.get(endpoint) ?? 0;
    const after = Math.max(0, before + change);
    this.#depth += after - before;
    if (after > 0) this.#depths.set(endpoint, after);
    else this.#depths.delete(endpoint);
  }

  #recount(database: Database): void {
    const version = (this.#foreignVersion ??= foreignVersionOf(database))();
    if (version === this.#countedVersion) return;
    const rows = database
      .prepare('SELECT endpoint, count(*) AS depth FROM reports GROUP BY endpoint')
      .all([]);
    this.#depths.clear();
    this.#depth = 0;
    for (const { endpoint, depth } of rows as { endpoint: string; depth: number }[])
      this.#count(endpoint, depth);
    this.#countedVersion = version;
  }

  #read<T>(work: (database: Database) => T, ifLocked?: T): T | undefined {
    try {
      return this.#isClosed ? undefined : work((this.#database ??= this.#open()));
    } catch (error) {
      if (isLocked(error)) return ifLocked;
      this.#outage.begin(error);
      return undefined;
    }
  }

  /** Writes go in order. While another process holds the lock, the first of them waits on a timer. */
  #write(work: (database: Database) => void): Promise<boolean> {
    const deadline = performance.now() + LOCK_WAIT_MS;
    const attempt = (): boolean => {
      if (this.#isClosed) return false;
      work((this.#database ??= this.#open()));
      this.#outage.end();
      return true;
    };
    const write = (): Promise<boolean> =>
      retryWhileLocked(attempt, deadline - performance.now()).catch((error: unknown) => {
        this.#outage.begin(error);
        return false;
      });
    return (this.#writes = this.#writes.then(write));
  }

  #open(): Database {
    // An fsync for each page would stall every other request. A commit survives a kill without one.
    const database = openDatabase(this.#path, { migrations: MIGRATIONS, durable: false }, 0);
    try {
      this.#recount(database);
      return database;
    } catch (error) {
      this.#foreignVersion = undefined;
      database.close();
      throw error;
    }
  }
}

/** Reports that 0.2.0 queued have their URLs whole. */
function redactEvent(event: string): string {
  return event.replace(/(?<="(?:content_url|license_ref)":)"(?:[^"\\]|\\.)*"/g, (url) =>
    JSON.stringify(redactUrl(JSON.parse(url) as string)),
  );
}
