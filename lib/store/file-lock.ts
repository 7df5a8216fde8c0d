import Libsql from 'libsql';
import { type Database, isLocked } from './database.js';

/**
 * A lock between processes that never blocks, and that any number of holders in one process share.
 * Node has no file lock. SQLite's is one that the system releases when its holder is killed.
 */
export class FileLock {
  readonly #path: string;
  #database: Database | undefined;
  #holders = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** False if another process holds it. Where the file cannot be locked at all, work goes on without. */
  take(): boolean {
    try {
      if (this.#holders === 0) (this.#database ??= this.#open()).exec('BEGIN IMMEDIATE');
    } catch (error) {
      if (isLocked(error)) return false;
    }
    this.#holders++;
    return true;
  }

  release(): void {
    if (--this.#holders === 0 && this.#database?.inTransaction) this.#database.exec('ROLLBACK');
  }

  close(): void {
    if (this.#database?.inTransaction) this.#database.exec('ROLLBACK');
    this.#database?.close();
    this.#database = undefined;
  }

  #open(): Database {
    const database = new Libsql(this.#path);
    try {
      database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY');
      return database;
    } catch (error) {
      database.close();
      throw error;
    }
  }
}
