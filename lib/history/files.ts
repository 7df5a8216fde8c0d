// The history on disk, format 1.
import { createHash, randomBytes } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../http/text.js';

/** A file of records: JSON lines, as a series of gzip members. */
export interface Segment {
  readonly path: string;
  readonly startedAt: number;
  readonly writtenAt: number;
  readonly bytes: number;
}

/** The file names in a join that is under way. Once `joined` exists, its `parts` are only copies. */
export interface PendingJoin {
  readonly joined: string;
  readonly parts: readonly string[];
}

export const DAY_MS = 86_400_000;
/** Only segments below this size are ever joined. */
export const SMALL_SEGMENT_BYTES = 1 << 18;
export const SEGMENT_NAME = /^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d)Z-\w+\.jsonl\.gz$/;

/** A later format will have a folder of its own. */
export function historyFolder(stateDir: string): string {
  return join(stateDir, 'history', 'v1');
}

/** The milliseconds come before the random part, so that names sort by time. */
export function newSegmentPath(folder: string, startedAt: number): string {
  const time = new Date(startedAt).toISOString().replaceAll(':', '');
  return join(
    folder,
    `${time.slice(0, 17)}Z-${time.slice(18, 21)}${randomBytes(4).toString('hex')}.jsonl.gz`,
  );
}

export function documentPath(folder: string, sha256: string): string {
  return join(folder, 'documents', sha256.slice(0, 2), sha256);
}

export function pendingJoinPath(folder: string): string {
  return join(folder, 'joining.json');
}

export function readPendingJoin(folder: string): PendingJoin | undefined {
  const text = unlessMissing(() => readFileSync(pendingJoinPath(folder), 'utf8'), '');
  const pending = parseJson(text) as PendingJoin | undefined;
  return Array.isArray(pending?.parts) ? pending : undefined;
}

/** Oldest first, with each record in one segment only. `known` holds paths to leave out. */
export function listSegments(folder: string, known?: ReadonlySet<string>): Segment[] {
  const names = unlessMissing(() => readdirSync(folder), []).sort();
  const pending = readPendingJoin(folder);
  const copies = new Set(pending && names.includes(pending.joined) ? pending.parts : []);
  const segments: Segment[] = [];
  for (const name of names) {
    const [, hour, minute, second] = SEGMENT_NAME.exec(name) ?? [];
    const path = join(folder, name);
    if (!hour || copies.has(name) || known?.has(path)) continue;
    const stats = lstatSync(path, { throwIfNoEntry: false });
    // It may just have been joined into a file that is not among `names`.
    if (!stats) return listSegments(folder, known);
    const startedAt = Date.parse(`${hour}:${minute}:${second}Z`);
    segments.push({ path, startedAt, writtenAt: stats.mtimeMs, bytes: stats.size });
  }
  return segments;
}

/** `undefined` if it was pruned, or is damaged and so no longer what the site served. */
export function readDocument(folder: string, sha256: string): Buffer | undefined {
  if (!/^[\da-f]{64}$/.test(sha256)) return undefined;
  const bytes = unlessMissing(() => readFileSync(documentPath(folder, sha256)), undefined);
  return bytes && createHash('sha256').update(bytes).digest('hex') === sha256 ? bytes : undefined;
}

/** Another process may remove a file at any moment. */
export function unlessMissing<T, Fallback>(work: () => T, fallback: Fallback): T | Fallback {
  try {
    return work();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return fallback;
    throw error;
  }
}
