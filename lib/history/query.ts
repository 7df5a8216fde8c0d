import { type AuditRecord, type Outcome, upgradeRecord } from '../audit/record.js';
import { matchesHost } from '../config/hosts.js';
import { parseTarget } from '../http/target.js';
import { parseJson } from '../http/text.js';
import type { Evidence } from '../refusal/refusal.js';
import { creditOwed } from './licences.js';
import { parseTextSearch } from './text-search.js';

export interface HistoryRecord extends AuditRecord {
  /** It was recovered from bytes that failed their checksum, so any of its fields may be altered. */
  readonly damaged?: true;
}

/** A record must meet every condition that is given. */
export interface HistoryQuery {
  readonly id?: string;
  /** A host, or `*.host`. */
  readonly host?: string;
  readonly agent?: string;
  readonly label?: string;
  readonly outcome?: Outcome;
  readonly keyId?: string;
  readonly nonce?: string;
  /** RFC 3339 in UTC, as records have it. `until` is not included. */
  readonly since?: string;
  readonly until?: string;
  readonly attribution?: boolean;
  /** Include the proxy's own requests. A search by nonce always does. */
  readonly probes?: boolean;
  /** What a person types: see `parseTextSearch`. */
  readonly text?: string;
}

export interface Match {
  /** It may lack its `terms`, which take most of the time to parse. `line` has them, and `termsOf` gives them. */
  readonly record: HistoryRecord;
  readonly line: string;
}

/** Makes a function that picks the matches from JSON lines. `onOther` is called for each line that is no record. */
export function lineMatcher(query: HistoryQuery, onOther?: () => void): (lines: string[]) => Match[] {
  const matches = matcherFor(query);
  // Most lines can be ruled out before they are parsed, but `onOther` must hear of a file that is no log.
  const needle = needleFor(query);
  const matchIn = (line: string): Match | [] => {
    const isRuledOut = !line.includes(needle) && (!onOther || line.includes('"outcome"'));
    const match = isRuledOut || line.trim() === '' ? undefined : (parseLine(line.trim()) ?? onOther?.());
    return match && matches(match.record) ? match : [];
  };
  return (lines) => lines.flatMap(matchIn);
}

export function hostOf({ url }: AuditRecord): string {
  return parseTarget(url)?.origin.hostname ?? '';
}

/** The documents that governed. */
export function termsOf(match: Match): readonly Evidence[] {
  if (match.record.terms) return match.record.terms;
  const { line } = match;
  const start = termsStart(line);
  return start < 0 ? [] : (JSON.parse(line.slice(start + ',"terms":'.length, -1)) as Evidence[]);
}

/** The proxy writes `terms` last, and a quote within a string is escaped, so this can match nothing else. */
function termsStart(line: string): number {
  return line.endsWith(']}') ? line.indexOf(',"terms":[') : -1;
}

/** Every reader of records comes through here, so none sees, or can search for, a secret that an old one holds. */
function parseLine(line: string): Match | undefined {
  const isOld = !line.includes('"version":');
  const termsAt = isOld ? -1 : termsStart(line);
  const record = parseJson(termsAt < 0 ? line : `${line.slice(0, termsAt)}}`) as
    Partial<AuditRecord> | null | undefined;
  if (
    typeof record?.time !== 'string' ||
    typeof record.url !== 'string' ||
    typeof record.outcome !== 'string'
  )
    return undefined;
  try {
    return isOld ? new UpgradedMatch(record as AuditRecord) : { record: record as AuditRecord, line };
  } catch {
    // Its other fields are not those of a record.
    return undefined;
  }
}

/** Most readers never ask for the line, so it is written only on demand. */
class UpgradedMatch implements Match {
  readonly record: HistoryRecord;

  constructor(old: AuditRecord) {
    this.record = upgradeRecord(old);
  }

  get line(): string {
    return JSON.stringify(this.record);
  }
}

/** Text that the line of every match has. */
function needleFor({ id, text = '', nonce, keyId, host, label, agent, outcome }: HistoryQuery): string {
  const name = label ?? agent ?? outcome;
  return (
    id ??
    parseTextSearch(text).id ??
    nonce ??
    keyId ??
    host?.replace(/^\*/, '') ??
    (name ? JSON.stringify(name) : '')
  );
}

export function matcherFor(query: HistoryQuery): (record: AuditRecord) => boolean {
  const { host, since, until, attribution } = query;
  // A publisher who quotes a nonce may well have seen it on a request for robots.txt.
  const probes = query.probes || query.nonce !== undefined;
  const exact = (['id', 'agent', 'label', 'outcome', 'keyId', 'nonce'] as const).filter(
    (name) => query[name] !== undefined,
  );
  const matchesText = query.text ? parseTextSearch(query.text, probes).matches : undefined;
  return (record) =>
    exact.every((name) => record[name] === query[name]) &&
    (since === undefined || record.time >= since) &&
    (until === undefined || record.time < until) &&
    (!attribution || creditOwed(record) !== undefined) &&
    (host === undefined || matchesHost(host, hostOf(record))) &&
    (matchesText ? matchesText(record) : probes || !record.probe);
}
