import { randomUUID } from 'node:crypto';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { documentPath, listSegments, newSegmentPath, unlessMissing } from './files.js';

export interface Retention {
  readonly keepDays: number;
  readonly keepMegabytes: number;
}

export interface HistoryBatch extends Retention {
  /** JSON lines, each with its line end. */
  readonly lines: readonly Uint8Array[];
  readonly documents: readonly (readonly [sha256: string, bytes: Uint8Array])[];
  /** Of the documents that the lines name. */
  readonly named: readonly string[];
}

interface OpenSegment {
  readonly path: string;
  readonly startedAt: number;
  /** The documents whose time of change has been brought up to this segment. */
  readonly touched: Set<string>;
  bytes: number;
}

const SEGMENT_MS = 3_600_000;
const MAX_SEGMENT_BYTES = 2 << 20;
const BLOCK_BYTES = 4096;
const DAY_MS = 86_400_000;
/** Pruning reads every file's size, so it waits until this share of the bound is new, and frees as much. */
const SLACK = 1 / 16;

/**
 * Writes the history, and prunes it. It blocks, so it runs in a worker. A document's time of change is never
 * before the start of a segment that names it, so one that is older than every segment can go.
 */
export class HistoryWriter {
  readonly #folder: string;
  #segment: OpenSegment | undefined;
  #prunedAt = -Infinity;
  #bytesSincePruning = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Returns the documents that are named but missing: they were pruned while nothing named them. */
  write(batch: HistoryBatch): string[] {
    const now = Date.now();
    const slackBytes = batch.keepMegabytes * 2 ** 20 * SLACK;
    const segment = this.#segmentFor(now, Math.min(MAX_SEGMENT_BYTES, slackBytes));
    // After a failure the file may end in half a member, which must stay its last.
    this.#segment = undefined;
    const before = segment.bytes;
    for (const [sha256, bytes] of batch.documents) {
      if (this.#touch(segment, sha256, now)) continue;
      this.#writeDocument(sha256, bytes);
      segment.touched.add(sha256);
      segment.bytes += blocksOf(bytes.length);
    }
    const missing = batch.named.filter((sha256) => !this.#touch(segment, sha256, now));
    const member = Buffer.concat(batch.lines.map((lines) => gzipSync(lines, { level: 1 })));
    appendFileSync(segment.path, member, { mode: 0o600 });
    segment.bytes += member.length;
    this.#segment = segment;

    this.#bytesSincePruning += segment.bytes - before;
    if (this.#bytesSincePruning >= slackBytes || Math.abs(now - this.#prunedAt) >= SEGMENT_MS)
      this.prune(batch);
    return missing;
  }

  prune({ keepDays, keepMegabytes }: Retention): void {
    const now = (this.#prunedAt = Date.now());
    this.#bytesSincePruning = 0;
    const segments = listSegments(this.#folder);
    const documents = this.#listDocuments();
    let bytes = [...segments, ...documents].reduce((sum, file) => sum + blocksOf(file.bytes), 0);
    const remove = (file: { path: string; bytes: number }): void => {
      rmSync(file.path, { force: true });
      bytes -= blocksOf(file.bytes);
    };
    for (const segment of [...segments, undefined]) {
      // With no segment left, a recent document may belong to one that another process is just starting.
      const neededFrom = segment?.startedAt ?? now - 60_000;
      for (let oldest; (oldest = documents.at(-1)) && oldest.touchedAt < neededFrom; documents.pop())
        remove(oldest);
      if (!segment) return;
      const isTooMuch = bytes > keepMegabytes * 2 ** 20 * (1 - SLACK) && segment !== segments.at(-1);
      if (!isTooMuch && now - segment.writtenAt < keepDays * DAY_MS) return;
      remove(segment);
    }
  }

  #segmentFor(now: number, maxBytes: number): OpenSegment {
    const open = this.#segment;
    const isCurrent =
      open && open.bytes < maxBytes && now >= open.startedAt && now < open.startedAt + SEGMENT_MS;
    if (isCurrent && existsSync(open.path)) return open;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    return { path: newSegmentPath(this.#folder, now), startedAt: now, touched: new Set(), bytes: 0 };
  }

  /** False if the document is not there. */
  #touch({ touched }: OpenSegment, sha256: string, now: number): boolean {
    if (touched.has(sha256)) return true;
    const path = documentPath(this.#folder, sha256);
    if (!existsSync(path)) return false;
    return unlessMissing(() => {
      utimesSync(path, now / 1000, now / 1000);
      return Boolean(touched.add(sha256));
    }, false);
  }

  /** Under another name first, so that a kill leaves no half of a document. Containers can have the same pid. */
  #writeDocument(sha256: string, bytes: Uint8Array): void {
    const path = documentPath(this.#folder, sha256);
    const draft = `${path}.${randomUUID()}`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, bytes, { mode: 0o600 });
    // The file system's clock can lag behind ours.
    utimesSync(draft, new Date(), new Date());
    renameSync(draft, path);
  }

  /** Newest first. */
  #listDocuments(): { path: string; bytes: number; touchedAt: number }[] {
    const root = join(this.#folder, 'documents');
    return unlessMissing(() => readdirSync(root, { recursive: true, encoding: 'utf8' }), [])
      .flatMap((name) => {
        const path = join(root, name);
        const stats = statSync(path, { throwIfNoEntry: false });
        return stats?.isFile() ? { path, bytes: stats.size, touchedAt: Math.ceil(stats.mtimeMs) } : [];
      })
      .sort((a, b) => b.touchedAt - a.touchedAt);
  }
}

function blocksOf(bytes: number): number {
  return Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
}
