// Joins the small segments that short runs leave. Call these only while holding the history's lock.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { writePrivateFile } from '../store/private-files.js';
import {
  DAY_MS,
  listSegments,
  newSegmentPath,
  type PendingJoin,
  pendingJoinPath,
  readPendingJoin,
  type Segment,
  SEGMENT_NAME,
  SMALL_SEGMENT_BYTES,
} from './files.js';
import { decompressIntact } from './gzip.js';

/** Fewer are not worth the fsyncs at the end of a short run. */
const MIN_PARTS = 8;
/** New records wait while files are joined, so a large backlog is done in several goes. */
const MAX_JOINING_MS = 2000;

/** Returns false if it ran out of time. */
export function joinSmallSegments(folder: string, maxBytes: number): boolean {
  const deadline = performance.now() + MAX_JOINING_MS;
  for (const group of groupsOf(listSegments(folder), maxBytes)) {
    if (performance.now() > deadline) return false;
    if (group.length >= MIN_PARTS) joinGroup(folder, group);
  }
  return true;
}

/** Deletes the parts of the last join, which a kill may have left behind. */
export function finishJoin(folder: string): void {
  const pending = readPendingJoin(folder);
  if (!pending) return;
  const copies = existsSync(join(folder, pending.joined)) ? pending.parts : [];
  for (const name of copies) if (SEGMENT_NAME.test(name)) rmSync(join(folder, name), { force: true });
  rmSync(pendingJoinPath(folder));
}

/** Small neighbours, so that the order holds, and of one day, since a file is kept as long as its newest record. */
function* groupsOf(segments: readonly Segment[], maxBytes: number): Generator<Segment[]> {
  const dayOf = ({ writtenAt }: Segment): number => Math.floor(writtenAt / DAY_MS);
  let [group, bytes]: [Segment[], number] = [[], 0];
  for (const segment of segments) {
    const isSmall = segment.bytes < SMALL_SEGMENT_BYTES;
    if (group[0] && (!isSmall || dayOf(segment) !== dayOf(group[0]) || bytes + segment.bytes > maxBytes)) {
      yield group;
      [group, bytes] = [[], 0];
    }
    if (!isSmall) continue;
    group.push(segment);
    bytes += segment.bytes;
  }
  yield group;
}

/** Gzip files are joined by concatenation. A damaged one stays apart, or `zcat` would stop at it. */
function joinGroup(folder: string, group: readonly Segment[]): void {
  const parts = group.flatMap((segment) => {
    const content = readIntact(segment.path);
    return content ? { ...segment, content } : [];
  });
  if (!parts[0] || parts.length < MIN_PARTS) return;
  const path = newSegmentPath(folder, parts[0].startedAt);
  const pending: PendingJoin = { joined: basename(path), parts: parts.map((part) => basename(part.path)) };
  writePrivateFile(pendingJoinPath(folder), JSON.stringify(pending), { durable: true });
  // The moment that this file appears, readers leave out its parts, so no record is ever there twice or not at all.
  writePrivateFile(path, Buffer.concat(parts.map(({ content }) => content)), {
    durable: true,
    modifiedAt: parts.reduce((latest, { writtenAt }) => Math.max(latest, writtenAt), 0),
  });
  finishJoin(folder);
}

function readIntact(path: string): Buffer | undefined {
  try {
    const content = readFileSync(path);
    return decompressIntact(content) && content;
  } catch {
    return undefined;
  }
}
