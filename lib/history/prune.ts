import { readdirSync, rmSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Bounds } from './bounds.js';
import { DAY_MS, listSegments, unlessMissing } from './files.js';

interface StoredFile {
  readonly path: string;
  readonly bytes: number;
  readonly writtenAt: number;
}

const BLOCK_BYTES = 4096;
/** Pruning reads every file's size, so it waits until this share of the bound is new, and frees as much. */
export const SLACK = 1 / 16;

/**
 * Removes the oldest segments that are beyond the bounds. A document is touched whenever a new segment
 * names it, so one that is older than every segment goes too. Returns how many segments went only because
 * the disk is full.
 */
export function prune(folder: string, { keepDays, keepMegabytes }: Bounds, isDiskFull = false): number {
  const now = Date.now();
  const segments = listSegments(folder);
  const documents = filesIn(join(folder, 'documents'), true).sort((a, b) => b.writtenAt - a.writtenAt);
  let bytes = [...segments, ...documents].reduce((sum, file) => sum + diskBytes(file.bytes), 0);
  const remove = (file: StoredFile): void => {
    rmSync(file.path, { force: true });
    bytes -= diskBytes(file.bytes);
  };
  const maxBytes = keepMegabytes * 2 ** 20 * (1 - SLACK);
  // If something else has filled the disk, it would take whatever was freed, until no history was left.
  const roomBytes = isDiskFull && bytes >= usedBytes(folder) / 2 ? bytes * (1 - SLACK) : Infinity;
  let forRoom = 0;
  let oldestKept: number | undefined;
  const removeDocumentsBefore = (time: number): void => {
    for (let oldest; (oldest = documents.at(-1)) && oldest.writtenAt < time; documents.pop()) remove(oldest);
  };
  for (const segment of segments) {
    if (oldestKept === undefined) removeDocumentsBefore(segment.startedAt);
    const isNewest = segment === segments.at(-1);
    const isExpired = segment.bytes === 0 || now - segment.writtenAt >= keepDays * DAY_MS;
    if (isExpired || (bytes > maxBytes && !isNewest)) remove(segment);
    else if (bytes > roomBytes) {
      remove(segment);
      forRoom++;
    } else oldestKept ??= segment.startedAt;
  }
  // With no segment left, a recent document may belong to one that another process is just starting.
  removeDocumentsBefore(oldestKept ?? now - 60_000);
  // A kill leaves the draft of the file that was being written.
  for (const draft of filesIn(folder, false, '.draft')) if (now - draft.writtenAt > DAY_MS) remove(draft);
  return forRoom;
}

export function diskBytes(bytes: number): number {
  return Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
}

function usedBytes(folder: string): number {
  const { blocks, bfree, bsize } = statfsSync(folder);
  return (blocks - bfree) * bsize;
}

function filesIn(folder: string, recursive: boolean, suffix = ''): StoredFile[] {
  return unlessMissing(() => readdirSync(folder, { recursive, encoding: 'utf8' }), []).flatMap((name) => {
    const path = join(folder, name);
    const stats = name.endsWith(suffix) ? statSync(path, { throwIfNoEntry: false }) : undefined;
    return stats?.isFile() ? { path, bytes: stats.size, writtenAt: Math.ceil(stats.mtimeMs) } : [];
  });
}
