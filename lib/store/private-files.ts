// Everything in the state folder is its owner's alone. Make each file through this module, and it is so from birth.
import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';

/** What goodguest keeps in a state folder, with any suffix, such as SQLite's `-wal`. The rest is the user's. */
const OWN_NAME =
  /^((cache|outbox|ledger|hub|pages)\.db|(keys|public-keys|enrolment|application)\.json|(identity|outbox|history)\.lock|(admin-password|history)$)/;
const OTHERS = 0o077;
const STICKY = 0o1000;

/** Makes an empty file unless there is one, for SQLite, which gives its `-wal` and `-shm` the same mode. */
export function createPrivateFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // An existing file must not be opened: closing it would release this process's SQLite locks on it.
    writeFileSync(path, '', { mode: 0o600, flag: 'wx' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

export interface WriteOptions {
  /** Whether the file must survive a power cut, at the cost of two fsyncs. */
  readonly durable?: boolean;
  /** In milliseconds. */
  readonly modifiedAt?: number;
  /** Where the content waits until it is whole. Under a lock, a fixed name lets the next write clear up after a kill. */
  readonly draft?: string;
}

/** Writes or replaces a file in one step, so that neither a reader nor a kill finds half of it. */
export function writePrivateFile(
  path: string,
  content: string | Uint8Array,
  { durable = false, modifiedAt, draft = `${path}.${randomUUID()}.draft` }: WriteOptions = {},
): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, content, { mode: 0o600, flag: 'wx', flush: durable });
    if (modifiedAt !== undefined) utimesSync(draft, modifiedAt / 1000, modifiedAt / 1000);
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
  if (!durable || process.platform === 'win32') return;
  // The rename survives a power cut only once the folder is flushed as well.
  const folder = openSync(dirname(path), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

/**
 * Takes other users' access from the files that an older release, or a copy from a backup, left open. The
 * folder itself is closed only if it holds nothing else, since it may be a project's folder, or /tmp.
 */
export function restrictStateFolder(stateDir: string): void {
  try {
    const names = readdirSync(stateDir);
    const own = names.filter((name) => OWN_NAME.test(name));
    for (const name of own) restrict(join(stateDir, name));
    if (own.length === names.length) restrict(stateDir);
  } catch {
    // There is no folder yet. If it cannot be read, whatever needs it will say so.
  }
}

/** A closed folder protects all that is in it, so it is not entered, and a large history costs one call. */
function restrict(path: string): void {
  try {
    const stats = lstatSync(path);
    const isOwned = stats.uid === process.getuid?.() && !stats.isSymbolicLink() && !(stats.mode & STICKY);
    if (!isOwned || !(stats.mode & OTHERS)) return;
    if (stats.isDirectory()) for (const name of readdirSync(path)) restrict(join(path, name));
    chmodSync(path, stats.mode & 0o700);
  } catch {
    // The file has just been deleted, or the file system is read-only.
  }
}
