// Everything in the state folder is its owner's alone. A file that is made through this module is private from the start.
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
  /^((cache|outbox|ledger|hub)\.db|(keys|public-keys|published|enrolment|application)\.json|(identity|outbox|history)\.lock|(admin-password|history|page-cache|identities)$)/;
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
    const own = names.filter((name) => OWN_NAME.test(name)).map((name) => join(stateDir, name));
    // Usually none is open, and then the many files of the history are not looked at.
    if (own.some(isOpen)) own.forEach(restrictTree);
    if (own.length === names.length) restrict(stateDir);
  } catch {
    // The folder is missing or read-only. Whatever needs to write there will say so.
  }
}

function isOpen(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats || stats.uid !== process.getuid?.() || stats.isSymbolicLink()) return false;
  return (stats.mode & OTHERS) !== 0 && (stats.mode & STICKY) === 0;
}

function restrict(path: string): void {
  if (isOpen(path)) chmodSync(path, lstatSync(path).mode & 0o700);
}

function restrictTree(path: string): void {
  try {
    if (lstatSync(path).isDirectory()) for (const name of readdirSync(path)) restrictTree(join(path, name));
    restrict(path);
  } catch {
    // The file has just been deleted, or the file system is read-only.
  }
}
