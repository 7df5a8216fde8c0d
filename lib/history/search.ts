import { createReadStream, readFileSync, statSync } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { AuditRecord } from '../audit/record.js';
import { listSegments, type Segment, SMALL_SEGMENT_BYTES } from './files.js';
import { decompress, splitAtLines } from './gzip.js';
import { type HistoryQuery, type HistoryRecord, lineMatcher, type Match } from './query.js';
import { parseTextSearch } from './text-search.js';

/** Takes a sentence about a file of which all or part could not be read. */
export type OnDamage = (message: string) => void;
export type Cursor = Pick<AuditRecord, 'time' | 'id'>;

/** The `count` newest records, or those next to a cursor. */
export interface Paging {
  readonly count: number;
  readonly before?: Cursor;
  readonly after?: Cursor;
  /** Files that were last written before this time are not read. */
  readonly recordedSince?: string;
}

/** Records that came from a small segment. As one string, a million ids take 37 MB, a third of what a set does. */
interface GivenIds {
  readonly startedAt: number;
  readonly ids: string;
}

const CHUNK_BYTES = 1 << 18;
/** No record is nearly this long, so such a file is not a log. */
const MAX_LINE_LENGTH = 1 << 20;
/** A larger gzip file is read as a stream, and so only up to its first damage. */
const MAX_SALVAGED_BYTES = 8 << 20;

const keyOf = ({ time, id }: Cursor): string => time + id;

/** The matches in an audit file, plain or `.gz`, a chunk at a time. */
export async function* searchFile(
  path: string,
  query: HistoryQuery,
  onDamage: OnDamage,
): AsyncGenerator<Match[]> {
  let others = 0;
  const matchesIn = lineMatcher(query, () => void others++);
  if (path.endsWith('.gz') && statSync(path).size <= MAX_SALVAGED_BYTES) {
    yield* searchGzip(path, readFileSync(path), matchesIn, onDamage);
  } else {
    let rest = '';
    for await (const chunk of openText(path) as AsyncIterable<string>) {
      const lines = (rest + chunk).split('\n');
      rest = (lines.pop() ?? '').slice(0, MAX_LINE_LENGTH);
      yield matchesIn(lines);
    }
    yield matchesIn([rest]);
  }
  if (others > 0)
    onDamage(`${others} of the lines in ${path} are not audit records in UTF-8, and were passed over.`);
}

/** The matches in the history, a chunk at a time and roughly oldest first. */
export function searchHistory(folder: string, query: HistoryQuery, onDamage: OnDamage): Generator<Match[]> {
  return searchSegments(folder, query, onDamage, false);
}

/** Given the record's own `time`, the search starts there, and not at the newest segment. */
export function findRecord(
  folder: string,
  id: string,
  onDamage: OnDamage,
  time?: string,
): HistoryRecord | undefined {
  for (const [match] of searchSegments(folder, { id, since: time, probes: true }, onDamage, !time))
    if (match) return JSON.parse(match.line) as HistoryRecord;
  return undefined;
}

/** One page of the matches, the nearest first: newest first, unless they come `after` a cursor. */
export function findPage(
  folder: string,
  query: HistoryQuery,
  onDamage: OnDamage,
  paging: Paging,
): HistoryRecord[] {
  const { count, after, recordedSince } = paging;
  const soughtId = parseTextSearch(query.text ?? '').id;
  let page: HistoryRecord[] = [];
  const since = (): string | undefined =>
    [query.since, recordedSince, (after ?? page[count - 1])?.time].filter(Boolean).sort().at(-1);
  for (const matches of searchSegments(folder, query, onDamage, !after, since)) {
    const records = matches.map(({ record }) => (record.terms ? { ...record, terms: undefined } : record));
    page = pageOf([...page, ...records], paging);
    const sought = page.find(({ id }) => soughtId !== undefined && id === soughtId);
    if (sought) return [sought];
  }
  return page;
}

export function pageOf<Item extends Cursor>(
  records: readonly Item[],
  { count, before, after }: Paging,
): Item[] {
  const oldestFirst = records
    .filter(
      (record) => (!before || keyOf(record) < keyOf(before)) && (!after || keyOf(record) > keyOf(after)),
    )
    .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return (after ? oldestFirst : oldestFirst.reverse()).slice(0, count);
}

/**
 * Takes no lock, so small segments may be joined while it reads. It then lists the folder again, and in the
 * files that are new it passes over the records that it has already given.
 */
function* searchSegments(
  folder: string,
  query: HistoryQuery,
  onDamage: OnDamage,
  isNewestFirst: boolean,
  since = (): string | undefined => query.since,
): Generator<Match[]> {
  const matchesIn = lineMatcher(query);
  const visited = new Set<string>();
  const given: GivenIds[] = [];
  for (let isFirstList = true; ; isFirstList = false) {
    const segments = listSegments(folder, visited);
    if (segments.length === 0) return;
    if (isNewestFirst) segments.sort((a, b) => b.writtenAt - a.writtenAt);
    for (const segment of segments) {
      visited.add(segment.path);
      if (!mayHoldSince(segment, since())) continue;
      const bytes = readSegment(segment.path, onDamage);
      if (!bytes) break;
      const { startedAt } = segment;
      const repeated = isFirstList ? undefined : idsGivenSince(given, startedAt);
      for (let matches of searchGzip(segment.path, bytes, matchesIn, onDamage)) {
        if (repeated) matches = matches.filter(({ record }) => !repeated.has(record.id));
        if (bytes.length < SMALL_SEGMENT_BYTES && matches.length > 0)
          given.push({ startedAt, ids: matches.map(({ record }) => record.id).join() });
        yield matches;
      }
    }
  }
}

/** A joined segment starts when its first part did. */
function idsGivenSince(given: readonly GivenIds[], time: number): Set<string> {
  return new Set(given.flatMap(({ startedAt, ids }) => (startedAt >= time ? ids.split(',') : [])));
}

/** `undefined` if it has been pruned or joined. */
function readSegment(path: string, onDamage: OnDamage): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    onDamage(`${path} cannot be read (${code}), so its records are missing.`);
    return Buffer.alloc(0);
  }
}

function* searchGzip(
  path: string,
  bytes: Buffer,
  matchesIn: ReturnType<typeof lineMatcher>,
  onDamage: OnDamage,
): Generator<Match[]> {
  const { parts, damagedBytes } = decompress(bytes);
  // A file that has grown since was read in the middle of a write.
  if (damagedBytes > 0 && statSync(path, { throwIfNoEntry: false })?.size === bytes.length)
    onDamage(
      `${path} is damaged: ${damagedBytes} of its ${bytes.length} bytes could not be read in full, so records may be missing.`,
    );
  for (const { lines, isIntact } of parts) {
    for (const chunk of splitAtLines(lines, CHUNK_BYTES)) {
      const texts = chunk.toString().split('\n');
      yield matchesIn(isIntact ? texts : texts.flatMap(markDamaged));
    }
  }
}

/** A line without a well-formed time is past use: it could be neither sorted nor paged from. */
function markDamaged(line: string): string | [] {
  const time = /"time":"([^"]*)"/.exec(line)?.[1] ?? '';
  return line.startsWith('{') && new Date(time).toJSON() === time ? `{"damaged":true,${line.slice(1)}` : [];
}

/** A file's time can be coarser than a record's. */
function mayHoldSince({ writtenAt }: Segment, since: string | undefined): boolean {
  return since === undefined || writtenAt + 2000 >= Date.parse(since);
}

function openText(path: string): Readable {
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  const text = path.endsWith('.gz')
    ? pipeline(file, createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
    : file;
  return text.setEncoding('utf8');
}
