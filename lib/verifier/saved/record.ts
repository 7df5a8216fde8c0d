import type { IpAddress } from '../../http/address.js';
import { clip } from '../../refusal/refusal.js';
import { inSeconds } from '../../signature/verify/key-set.js';
import { requestMessage, type RequestMessage } from '../../signature/verify/message.js';
import { parseIp } from '../ip-list.js';
import { isObject, type JsonObject } from '../json.js';

export interface SavedRequest {
  readonly request: RequestMessage;
  /** When it arrived, in Unix seconds. */
  readonly at?: number;
  readonly ip?: IpAddress;
}

// Our own name comes first; the others are nginx's variables and the members of Caddy's log.
const TIME = ['time', 'timestamp', '@timestamp', 'ts', 'at', 'time_iso8601', 'msec'];
const IP = ['ip', 'client_ip', 'remote_ip', 'remote_addr'];
const METHOD = ['method', 'request_method'];
const TARGET = ['url', 'request_uri', 'uri', 'path'];

const SIGNATURE_INPUT = /^(http_)?signature[-_]input$/i;
/** Enough for a HAR file, and no record can exhaust the stack. */
const MAX_HEADER_DEPTH = 6;

const RFC_3339 = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d:?\d\d)$/i;
export const TIME_FORMS = 'Unix time, or a date with its zone such as 2026-01-31T12:00:00Z';

/** Unix seconds. A date without a zone is refused: an hour's error turns every signature into an expired one. */
export function parseTime(text: string): number | undefined {
  const time = text.trim();
  if (/^\d{1,13}(\.\d+)?$/.test(time)) return inSeconds(Number(time));
  const ms = RFC_3339.test(time) ? Date.parse(time) : NaN;
  return Number.isNaN(ms) ? undefined : ms / 1000;
}

/** A request saved as JSON. An error's message completes a sentence that starts with where it was found. */
export function readRecord(record: unknown): SavedRequest | Error {
  if (!isObject(record)) return new Error('is not a JSON object');
  const outer = { ...record, ...(isObject(record.request) && record.request) };
  const members = new Map(Object.entries(outer).map(([name, value]) => [name.trim().toLowerCase(), value]));
  const first = (names: readonly string[]): string | undefined =>
    names.map((name) => linesOf(members.get(name))[0]).find((text) => text && text !== '-');

  const [time, address] = [first(TIME), first(IP)];
  const [at, ip] = [time ? parseTime(time) : undefined, address ? parseIp(address) : undefined];
  if (time && at === undefined)
    return new Error(`has the time ${JSON.stringify(clip(time))}; give ${TIME_FORMS}`);

  const nested = members.get('headers');
  if (nested !== undefined && !isObject(nested)) return new Error('has "headers" that are not a JSON object');
  const headers = nested ? nestedHeaders(nested) : flatHeaders(members);
  const isSigned = headers.some(([name]) => name.toLowerCase() === 'signature-input');
  const elsewhere = nested || isSigned ? undefined : memberWithSignature(members);
  if (elsewhere !== undefined) {
    return new Error(
      `has its signature under ${JSON.stringify(clip(elsewhere))}; put the headers under "headers"`,
    );
  }
  const supply = (header: string, value: string | undefined): void => {
    if (value && !headers.some(([name]) => name.toLowerCase() === header)) headers.push([header, value]);
  };
  supply('host', first(['host']));
  supply('user-agent', first(['user_agent']));
  supply(':scheme', first(['scheme']));
  return { request: requestMessage({ headers, method: first(METHOD), url: first(TARGET) }), at, ip };
}

/** A record of a shape that is not read would otherwise pass for an unsigned request. */
function memberWithSignature(members: ReadonlyMap<string, unknown>): string | undefined {
  const namesOne = (value: unknown, depth: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    depth > 0 &&
    Object.entries(value)
      .flat()
      .some((part) => (typeof part === 'string' ? SIGNATURE_INPUT.test(part) : namesOne(part, depth - 1)));
  return [...members].find(([, value]) => namesOne(value, MAX_HEADER_DEPTH))?.[0];
}

function nestedHeaders(headers: JsonObject): [string, string][] {
  return Object.entries(headers).flatMap(([name, value]) =>
    linesOf(value).map((line): [string, string] => [name, line]),
  );
}

/** Members named as headers are, or as nginx names them (`http_signature_input`). */
function flatHeaders(members: ReadonlyMap<string, unknown>): [string, string][] {
  const headers = new Map<string, string[]>();
  for (const [member, value] of members) {
    const isVariable = member.startsWith('http_');
    const name =
      isVariable || member.startsWith('signature_')
        ? member.replace(/^http_/, '').replaceAll('_', '-')
        : member;
    // For a header that was not sent, nginx logs an empty string and Apache a dash.
    const lines = linesOf(value).filter((line) => line !== '-' && (line !== '' || !isVariable));
    // nginx's $host has lost its port, so $http_host wins.
    if (lines.length > 0 && (isVariable || !headers.has(name))) headers.set(name, lines);
  }
  return [...headers].flatMap(([name, lines]) => lines.map((line): [string, string] => [name, line]));
}

function linesOf(value: unknown): string[] {
  return [value]
    .flat()
    .flatMap((line) => (typeof line === 'string' || typeof line === 'number' ? String(line) : []));
}
