import { appendFileSync, existsSync, statSync, truncateSync, utimesSync } from 'node:fs';
import { constants } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { writePrivateFile } from '../store/private-files.js';
import {
  assumedBounds,
  type Bounds,
  DEFAULT_BOUNDS,
  type ExplicitBounds,
  readBounds,
  storeBounds,
  withExplicit,
} from './bounds.js';
import { documentPath, newSegmentPath, unlessMissing } from './files.js';
import { compress } from './gzip.js';
import { finishJoin, joinSmallSegments } from './join.js';
import { diskBytes, prune, SLACK } from './prune.js';

export interface HistoryBatch {
  /** JSON lines, each with its line end. */
  readonly lines: readonly Uint8Array[];
  readonly documents: readonly (readonly [sha256: string, bytes: Uint8Array])[];
  /** The hashes of the documents that the lines name. */
  readonly named: readonly string[];
  readonly bounds: ExplicitBounds;
  /** Whether `bounds` were set since the last batch, and so replace the stored ones. */
  readonly areBoundsNew: boolean;
  /** Whether this process holds the history's lock. Without it, no existing segment may be changed. */
  readonly hasLock: boolean;
}

interface OpenSegment {
  readonly path: string;
  readonly startedAt: number;
  /** The documents that have been touched since it started. */
  readonly touched: Set<string>;
  /** With those of the documents that were written for it. */
  bytes: number;
}

const SEGMENT_MS = 3_600_000;
const MAX_SEGMENT_BYTES = 2 << 20;

/** Writes the history, and now and then prunes it and joins its small files. It blocks, so it runs in a worker. */
export class HistoryWriter {
  #segment: OpenSegment | undefined;
  #tidiedAt = -Infinity;
  #bytesSinceTidying = 0;

  constructor(
    private readonly folder: string,
    private readonly warn: (line: string) => void,
  ) {}

  /** Returns the documents that are named but missing: they were pruned while nothing named them. */
  write(batch: HistoryBatch): string[] {
    const stored = readBounds(this.folder);
    const bounds =
      stored && !batch.areBoundsNew
        ? stored
        : withExplicit(stored ?? assumedBounds(this.folder), batch.bounds);
    const maxBytes = Math.min(MAX_SEGMENT_BYTES, bounds.keepMegabytes * 2 ** 20 * SLACK);
    if (batch.hasLock) finishJoin(this.folder);
    const store = (): string[] => {
      if (!isDeepStrictEqual(bounds, stored)) this.#storeBounds(bounds, batch.bounds, stored);
      return this.#store(batch, maxBytes);
    };
    let missing: string[];
    try {
      missing = store();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      if (prune(this.folder, bounds, true) > 0)
        this.warn('The disk is full, so the oldest records of the history were removed to make room.');
      missing = store();
    }
    if (batch.hasLock) this.#tidyIfDue(bounds, maxBytes);
    return missing;
  }

  #storeBounds(bounds: Bounds, explicit: ExplicitBounds, former: Bounds | undefined): void {
    storeBounds(this.folder, bounds);
    this.#tidiedAt = -Infinity;
    if (!former && explicit.keepDays === undefined && bounds.keepDays !== DEFAULT_BOUNDS.keepDays)
      this.warn(
        'The history does not say how long to keep records, so they stay until you set audit.keepDays.',
      );
  }

  #store({ lines, documents, named, hasLock }: HistoryBatch, maxBytes: number): string[] {
    const now = Date.now();
    const open = this.#segment;
    const isCurrent =
      open && open.bytes < maxBytes && now >= open.startedAt && now < open.startedAt + SEGMENT_MS;
    const isAppending = hasLock && isCurrent && existsSync(open.path);
    const segment: OpenSegment = isAppending
      ? open
      : { path: newSegmentPath(this.folder, now), startedAt: now, touched: new Set(), bytes: 0 };
    let bytes = 0;
    for (const [sha256, content] of documents) {
      if (this.#touch(segment, sha256, now)) continue;
      // The time is given, since the file system's clock can lag behind ours.
      writePrivateFile(documentPath(this.folder, sha256), content, { modifiedAt: now });
      bytes += diskBytes(content.length);
    }
    const missing = named.filter((sha256) => !this.#touch(segment, sha256, now));
    const members = compress(lines);
    if (members.length > 0) (isAppending ? appendWhole : writePrivateFile)(segment.path, members);
    segment.bytes += bytes + members.length;
    this.#bytesSinceTidying += bytes + members.length;
    this.#segment = segment;
    return missing;
  }

  /** The records are on disk by now, so a failure here must not count as their loss. */
  #tidyIfDue(bounds: Bounds, maxBytes: number): void {
    const hasGrown = this.#bytesSinceTidying >= bounds.keepMegabytes * 2 ** 20 * SLACK;
    if (!hasGrown && Math.abs(Date.now() - this.#tidiedAt) < SEGMENT_MS) return;
    this.#tidiedAt = Date.now();
    this.#bytesSinceTidying = 0;
    try {
      prune(this.folder, bounds);
      if (!joinSmallSegments(this.folder, maxBytes)) this.#tidiedAt = -Infinity;
    } catch (error) {
      this.warn(`Cannot prune the history or join its files: ${(error as Error).message}.`);
    }
  }

  /** False if the document is not there. */
  #touch({ touched }: OpenSegment, sha256: string, now: number): boolean {
    return (
      touched.has(sha256) ||
      unlessMissing(() => {
        utimesSync(documentPath(this.folder, sha256), now / 1000, now / 1000);
        return Boolean(touched.add(sha256));
      }, false)
    );
  }
}

/** A full disk takes part of the bytes, which would read as damage. */
function appendWhole(path: string, bytes: Buffer): void {
  const { size } = statSync(path);
  try {
    appendFileSync(path, bytes, { mode: 0o600 });
  } catch (error) {
    truncateSync(path, size);
    throw error;
  }
}

function isDiskFull(error: unknown): boolean {
  const { code, errno } = error as NodeJS.ErrnoException;
  // Node has no name for an exceeded quota.
  return code === 'ENOSPC' || errno === -constants.errno.EDQUOT;
}
