import Libsql from 'libsql';
import { UsageError } from '../config/errors.js';
import { createPrivateFile } from './private-files.js';

export type Database = Libsql.Database;
/** Bind an array of strings, numbers and nulls: libsql aborts the process on a boolean or a lone Buffer. */
export type PreparedStatement = Libsql.Statement;

/** SQL, or a function for what SQL cannot say. */
type Migration = string | ((database: Database) => void);

export interface DatabaseFormat {
  /** Entry N takes the format from version N to N + 1. Released entries never change. */
  readonly migrations: readonly Migration[];
  /** Whether a commit must survive a power cut, at the cost of an fsync. Every commit survives a kill. */
  readonly durable: boolean;
}

/** How long a write waits for a lock that another process holds. */
export const LOCK_WAIT_MS = 2000;
const LOCK_RETRY_MS = 5;

/**
 * Opens a SQLite file, making it or bringing it to the current version as needed. Each statement on it
 * waits `blockMs` for another process's lock, and the whole event loop waits with it.
 */
export function openDatabase(
  path: string,
  { migrations, durable }: DatabaseFormat,
  blockMs = LOCK_WAIT_MS,
): Database {
  if (path !== ':memory:') createPrivateFile(path);
  const database = new Libsql(path);
  try {
    database.exec(`PRAGMA busy_timeout = ${blockMs}; PRAGMA journal_mode = WAL`);
    database.exec(`PRAGMA synchronous = ${durable ? 'FULL' : 'NORMAL'}`);
    if (versionOf(database) !== migrations.length) migrate(database, path, migrations);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

/** Runs `work` holding the write lock from the start, so that another process cannot come between its steps. */
export function inTransaction<T>(database: Database, work: () => T): T {
  database.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    database.exec('COMMIT');
    return result;
  } catch (error) {
    // A full disk has already rolled the transaction back.
    if (database.inTransaction) database.exec('ROLLBACK');
    throw error;
  }
}

/** Repeats `work` while another process has the file locked. SQLite's own wait would block the event loop. */
export async function retryWhileLocked<T>(
  work: () => T,
  waitMs = LOCK_WAIT_MS,
  onLocked?: () => void,
): Promise<T> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    try {
      return work();
    } catch (error) {
      if (!isLocked(error) || performance.now() >= deadline) throw error;
    }
    onLocked?.();
    await new Promise((resolve) => setTimeout(resolve, LOCK_RETRY_MS));
  }
}

export function isLocked(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code?.startsWith('SQLITE_BUSY') ?? false;
}

/** Gives a function whose result changes whenever another connection has written. */
export function foreignVersionOf(database: Database): () => number {
  const pragma = database.prepare('PRAGMA data_version');
  return () => (pragma.get([]) as { data_version: number }).data_version;
}

function versionOf(database: Database): number {
  return (database.prepare('PRAGMA user_version').get([]) as { user_version: number }).user_version;
}

function migrate(database: Database, path: string, migrations: readonly Migration[]): void {
  inTransaction(database, () => {
    const version = versionOf(database);
    if (version > migrations.length) {
      throw new UsageError(
        `${path} has format version ${version}, from a newer goodguest; upgrade to use it.`,
      );
    }
    for (const migration of migrations.slice(version)) {
      if (typeof migration === 'string') database.exec(migration);
      else migration(database);
    }
    database.exec(`PRAGMA user_version = ${migrations.length}`);
  });
}
