import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import type { AuditRecord, Outcome } from '../audit/record.js';
import { matchesHost } from '../config/hosts.js';
import { parseTarget } from '../http/target.js';
import { parseJson } from '../http/text.js';
import { listSegments } from './files.js';

/** All that is given must hold. */
export interface HistoryQuery {
  readonly id?: string;
  /** A host, or `*.host`. */
  readonly host?: string;
  readonly agent?: string;
  readonly outcome?: Outcome;
  readonly keyId?: string;
  readonly nonce?: string;
  /** RFC 3339 in UTC, as records have it. `until` is not included. */
  readonly since?: string;
  readonly until?: string;
  readonly attribution?: boolean;
  /** Include the proxy's own requests. A search by nonce always does. */
  readonly probes?: boolean;
  /** Part of the id, the URL, the agent's name or the code, in any letter case. */
  readonly text?: string;
}

export interface Match {
  /** Without its `terms`, which take most of the time to parse. `line` has them. */
  readonly record: AuditRecord;
  readonly line: string;
}

const CHUNK_BYTES = 1 << 18;
/** No record is nearly this long, so such a file is not a log. */
const MAX_LINE_LENGTH = 1 << 20;

/** The matches in a file of JSON lines, a chunk at a time. A file named `*.gz` may end in the middle. */
export async function* searchFile(
  path: string,
  query: HistoryQuery,
  onOther?: () => void,
): AsyncGenerator<Match[]> {
  const matches = matcherFor(query);
  // Most lines can be ruled out before they are parsed, but `onOther` must hear of a file that is no log.
  const needle =
    query.id ?? query.nonce ?? query.keyId ?? query.host?.replace(/^\*/, '') ?? query.agent ?? '';
  const matchIn = (line: string): Match | [] => {
    const isRuledOut = !line.includes(needle) && (!onOther || line.includes('"outcome"'));
    const record = isRuledOut || line.trim() === '' ? undefined : (parseRecord(line) ?? onOther?.());
    return record && matches(record) ? { record, line: line.trim() } : [];
  };
  let rest = '';
  for await (const chunk of openText(path) as AsyncIterable<string>) {
    const lines = (rest + chunk).split('\n');
    rest = (lines.pop() ?? '').slice(0, MAX_LINE_LENGTH);
    yield lines.flatMap(matchIn);
  }
  yield [rest].flatMap(matchIn);
}

/** Segment by segment, oldest first or newest first. */
export async function* searchHistory(
  folder: string,
  query: HistoryQuery,
  order: 'oldest' | 'newest' = 'oldest',
): AsyncGenerator<Match[]> {
  const segments = listSegments(folder).filter(({ writtenAt }) => mayHoldSince(writtenAt, query.since));
  for (const { path } of order === 'oldest' ? segments : segments.reverse())
    yield* searchSegment(path, query);
}

/** Given the record's own `time`, the search starts there, and not at the newest segment. */
export async function findRecord(
  folder: string,
  id: string,
  time?: string,
): Promise<AuditRecord | undefined> {
  const query = { id, since: time, probes: true };
  for await (const [match] of searchHistory(folder, query, time ? 'oldest' : 'newest'))
    if (match) return JSON.parse(match.line) as AuditRecord;
  return undefined;
}

/** The newest `count` matches, newest first, that come before the record `before`, if that is given. */
export async function newestRecords(
  folder: string,
  query: HistoryQuery,
  count: number,
  before?: Pick<AuditRecord, 'time' | 'id'>,
): Promise<AuditRecord[]> {
  const keyOf = ({ time, id }: Pick<AuditRecord, 'time' | 'id'>): string => time + id;
  let newest: AuditRecord[] = [];
  for (const { path, writtenAt } of listSegments(folder).sort((a, b) => b.writtenAt - a.writtenAt)) {
    if (!mayHoldSince(writtenAt, newest[count - 1]?.time ?? query.since)) break;
    for await (const matches of searchSegment(path, query)) {
      const records = matches
        .map(({ record }) => record)
        .filter((record) => !before || keyOf(record) < keyOf(before));
      newest = [...newest, ...records].sort((a, b) => (keyOf(a) < keyOf(b) ? 1 : -1)).slice(0, count);
    }
  }
  return newest;
}

export function hostOf({ url }: AuditRecord): string {
  return parseTarget(url)?.origin.hostname ?? '';
}

/** A segment may have been pruned meanwhile, and a power cut may have left rubbish at its end. */
async function* searchSegment(path: string, query: HistoryQuery): AsyncGenerator<Match[]> {
  try {
    yield* searchFile(path, query);
  } catch (error) {
    if (!/^(ENOENT$|Z_)/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}

/** A file's time can be coarser than a record's. */
function mayHoldSince(writtenAt: number, since: string | undefined): boolean {
  return since === undefined || writtenAt + 2000 >= Date.parse(since);
}

function openText(path: string): Readable {
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  if (!path.endsWith('.gz')) return file.setEncoding('utf8');
  const gunzip = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: CHUNK_BYTES });
  return pipeline(file, gunzip, () => {}).setEncoding('utf8');
}

function parseRecord(line: string): AuditRecord | undefined {
  // The proxy writes `terms` last, and a quote within a string is escaped, so this can match nothing else.
  const termsAt = line.endsWith(']}') ? line.indexOf(',"terms":[') : -1;
  const record = parseJson(termsAt < 0 ? line : `${line.slice(0, termsAt)}}`) as
    Partial<AuditRecord> | null | undefined;
  const isRecord =
    typeof record?.time === 'string' && typeof record.url === 'string' && typeof record.outcome === 'string';
  return isRecord ? (record as AuditRecord) : undefined;
}

function matcherFor(query: HistoryQuery): (record: AuditRecord) => boolean {
  const { host, since, until, attribution } = query;
  // A publisher who quotes a nonce may well have seen it on a request for robots.txt.
  const probes = query.probes || query.nonce !== undefined;
  const exact = (['id', 'agent', 'outcome', 'keyId', 'nonce'] as const).filter(
    (name) => query[name] !== undefined,
  );
  const text = query.text?.toLowerCase();
  return (record) =>
    (probes || !record.probe) &&
    exact.every((name) => record[name] === query[name]) &&
    (since === undefined || record.time >= since) &&
    (until === undefined || record.time < until) &&
    (!attribution || record.attribution === true) &&
    (host === undefined || matchesHost(host, hostOf(record))) &&
    (!text ||
      [record.id, record.url, record.agent, record.code].some((field) =>
        field?.toLowerCase().includes(text),
      ));
}
