import Libsql from 'libsql';
import { type Database, isLocked, retryWhileLocked } from './database.js';
import { createPrivateFile } from './private-files.js';

/**
 * A lock between processes, which any number of holders within one process share.
 * Node has no file lock. SQLite's is one that the system releases when its holder is killed.
 */
export class FileLock {
  #database: Database | undefined;
  #holders = 0;

  constructor(readonly path: string) {}

  /** Never waits: false if another process holds the lock. Where the file cannot be locked, work goes on without. */
  take(): boolean {
    try {
      this.#lock(0);
    } catch (error) {
      if (isLocked(error)) return false;
    }
    this.#holders++;
    return true;
  }

  /** Waits for up to `waitMs` without blocking. False if it did not get the lock, for whatever reason. */
  acquire(waitMs: number): Promise<boolean> {
    const attempt = (): boolean => {
      this.#lock(0);
      return ++this.#holders > 0;
    };
    return retryWhileLocked(attempt, waitMs).catch(() => false);
  }

  release(): void {
    if (--this.#holders === 0) this.close();
  }

  /** Blocks for up to `waitMs`, and throws rather than do `work` without the lock. */
  hold<T>(work: () => T, waitMs: number): T {
    this.#lock(waitMs);
    this.#holders++;
    try {
      return work();
    } finally {
      this.release();
    }
  }

  close(): void {
    this.#database?.exec('ROLLBACK');
    this.#database?.close();
    this.#database = undefined;
  }

  #lock(waitMs: number): void {
    if (this.#database) return;
    createPrivateFile(this.path);
    const database = new Libsql(this.path);
    try {
      database.exec(`PRAGMA busy_timeout = ${waitMs}; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE`);
      this.#database = database;
    } catch (error) {
      database.close();
      throw error;
    }
  }
}
