import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import Libsql from 'libsql';
import { UsageError } from '../config/errors.js';

export type Database = Libsql.Database;
/** Bind an array of strings, numbers and nulls: libsql aborts the process on a boolean or a lone Buffer. */
export type PreparedStatement = Libsql.Statement;

export interface DatabaseFormat {
  /** Entry N takes the format from version N to N + 1. Released entries never change. */
  readonly migrations: readonly string[];
  /** Whether a commit must survive a power cut, at the cost of an fsync. Every commit survives a kill. */
  readonly durable: boolean;
}

/** How long a write waits for a lock that another process holds. */
export const LOCK_PATIENCE_MS = 2000;
/** How often a write that must not block tries the lock again. */
export const LOCK_RETRY_MS = 5;

/**
 * Opens a SQLite file, making it or bringing it to the current version as needed. Each statement on it
 * waits `blockMs` for another process's lock, and the whole event loop waits with it.
 */
export function openDatabase(
  path: string,
  { migrations, durable }: DatabaseFormat,
  blockMs = LOCK_PATIENCE_MS,
): Database {
  if (path !== ':memory:') mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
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

export function isLocked(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code?.startsWith('SQLITE_BUSY') ?? false;
}

/** It differs from its last value once another connection has written. */
export function foreignVersionOf(database: Database): () => number {
  const pragma = database.prepare('PRAGMA data_version');
  return () => (pragma.get([]) as { data_version: number }).data_version;
}

function versionOf(database: Database): number {
  return (database.prepare('PRAGMA user_version').get([]) as { user_version: number }).user_version;
}

function migrate(database: Database, path: string, migrations: readonly string[]): void {
  inTransaction(database, () => {
    const version = versionOf(database);
    if (version > migrations.length) {
      throw new UsageError(
        `${path} has format version ${version}, from a newer goodguest; upgrade to use it.`,
      );
    }
    for (const migration of migrations.slice(version)) database.exec(migration);
    database.exec(`PRAGMA user_version = ${migrations.length}`);
  });
}
