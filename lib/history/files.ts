// The history on disk, format 1; docs/reference/settings.md describes it.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** One process's records of up to an hour: JSON lines, as a run of gzip members. */
export interface Segment {
  readonly path: string;
  readonly startedAt: number;
  readonly writtenAt: number;
  readonly bytes: number;
}

const SEGMENT_NAME = /^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d)Z-\w+\.jsonl\.gz$/;

/** A later format will have a folder of its own. */
export function historyFolder(stateDir: string): string {
  return join(stateDir, 'history', 'v1');
}

export function newSegmentPath(folder: string, now: number): string {
  const time = new Date(now).toISOString().slice(0, 19).replaceAll(':', '');
  return join(
    folder,
    `${time}Z-${Math.round(now % 1000)
      .toString()
      .padStart(3, '0')}${randomBytes(4).toString('hex')}.jsonl.gz`,
  );
}

export function documentPath(folder: string, sha256: string): string {
  return join(folder, 'documents', sha256.slice(0, 2), sha256);
}

/** Oldest first. */
export function listSegments(folder: string): Segment[] {
  return unlessMissing(() => readdirSync(folder), [])
    .sort()
    .flatMap((name) => {
      const [, hour, minute, second] = SEGMENT_NAME.exec(name) ?? [];
      const path = join(folder, name);
      const stats = hour ? statSync(path, { throwIfNoEntry: false }) : undefined;
      const startedAt = Date.parse(`${hour}:${minute}:${second}Z`);
      return stats ? { path, startedAt, writtenAt: stats.mtimeMs, bytes: stats.size } : [];
    });
}

export function readDocument(folder: string, sha256: string): Buffer | undefined {
  return /^[\da-f]{64}$/.test(sha256)
    ? unlessMissing(() => readFileSync(documentPath(folder, sha256)), undefined)
    : undefined;
}

/** Another process may prune a file at any moment. */
export function unlessMissing<T, Fallback>(work: () => T, fallback: Fallback): T | Fallback {
  try {
    return work();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return fallback;
    throw error;
  }
}
