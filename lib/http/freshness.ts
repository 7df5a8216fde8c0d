import type { HeaderList } from './headers.js';

/** Sites also part directives with semicolons or spaces. */
const DIRECTIVE = /([^\s,;=]+)(?:=(?:"((?:[^"\\]|\\.)*)"|([^\s,;]*)))?/g;
/** RFC 9110 §5.6.7: the preferred form, RFC 850's and that of C's `asctime`. */
const HTTP_DATES = [
  /^[a-z]{3}, (?<day>\d\d) (?<month>[a-z]{3}) (?<year>\d{4}) (?<time>\d\d:\d\d:\d\d) GMT$/i,
  /^[a-z]{3,6}day, (?<day>\d\d)-(?<month>[a-z]{3})-(?<year>\d\d) (?<time>\d\d:\d\d:\d\d) GMT$/i,
  /^[a-z]{3} (?<month>[a-z]{3}) (?<day>[ \d]\d) (?<time>\d\d:\d\d:\d\d) (?<year>\d{4})$/i,
];
const NO_DIRECTIVES: Directives = new Map();

/** The directives of `Cache-Control`, by lower-case name, each with its argument as a number of seconds. */
export type Directives = ReadonlyMap<string, number>;

/** RFC 9111 §4.2.1: of conflicting values the least counts, and an invalid one is 0. */
export function directivesOf(headers: HeaderList): Directives {
  const field = headers.get('cache-control');
  if (field === undefined) return NO_DIRECTIVES;
  const directives = new Map<string, number>();
  for (const [, name = '', quoted, bare = ''] of field.toLowerCase().matchAll(DIRECTIVE))
    directives.set(name, Math.min(wholeSeconds(quoted ?? bare), directives.get(name) ?? Infinity));
  return directives;
}

/** How much longer the proxy may itself use an answer (RFC 9111 §4.2); `undefined` if it does not say. */
export function freshnessSeconds(headers: HeaderList, nowMs: number): number | undefined {
  const directives = directivesOf(headers);
  if (directives.has('no-store')) return 0;
  const lifetime = lifetimeSeconds(headers, directives, nowMs);
  if (lifetime === undefined) return undefined;
  return Math.max(0, Math.min(lifetime, directives.get('max-age') ?? Infinity) - statedAgeSeconds(headers));
}

/** The lifetime that an answer states for a shared cache, if any. None is guessed. */
export function lifetimeSeconds(
  headers: HeaderList,
  directives: Directives,
  nowMs: number,
): number | undefined {
  if (directives.has('no-cache')) return 0;
  const stated = directives.get('s-maxage') ?? directives.get('max-age');
  if (stated !== undefined || !headers.has('expires')) return stated;
  return secondsUntil(parseHttpDate(headers.get('expires')) ?? 0, headers, nowMs);
}

/** RFC 9111 §4.2.3. `Date` is rounded down to a second, which is not counted. */
export function ageSeconds(headers: HeaderList, nowMs: number): number {
  const sinceDateMs = nowMs - (parseHttpDate(headers.first('date')) ?? nowMs) - 1000;
  return Math.max(sinceDateMs / 1000, statedAgeSeconds(headers));
}

/** `Retry-After`, as seconds or as a date (RFC 9110 §10.2.3). A site that asks for a pause is read leniently. */
export function retryAfterSeconds(headers: HeaderList, nowMs: number): number | undefined {
  const value = headers.first('retry-after')?.trim();
  if (value === undefined) return undefined;
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value);
  const until = parseAnyDate(value);
  return until === undefined ? undefined : secondsUntil(until, headers, nowMs);
}

/** In milliseconds; `undefined` for anything but the three forms that HTTP allows. */
export function parseHttpDate(text = ''): number | undefined {
  for (const form of HTTP_DATES) {
    const { day, month, year = '', time } = form.exec(text)?.groups ?? {};
    if (!time) continue;
    const century = year.length === 4 ? '' : year < '70' ? '20' : '19';
    return parseAnyDate(`${day} ${month} ${century}${year} ${time} GMT`);
  }
  return undefined;
}

function parseAnyDate(text = ''): number | undefined {
  // Date.parse finds a date in nearly anything, and takes one with no zone to be local.
  if (!/\d\d:\d\d:\d\d/.test(text)) return undefined;
  const time = Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text);
  return Number.isNaN(time) ? undefined : time;
}

/** Measured on the site's own clock where it gives one, so that a wrong clock changes nothing. */
function secondsUntil(untilMs: number, headers: HeaderList, nowMs: number): number {
  return Math.max(0, untilMs - (parseAnyDate(headers.first('date')) ?? nowMs)) / 1000;
}

function statedAgeSeconds(headers: HeaderList): number {
  return wholeSeconds(headers.tokens('age')[0] ?? '');
}

/** RFC 9111 §1.2.2. */
function wholeSeconds(text: string): number {
  return /^\d+$/.test(text) ? Math.min(Number(text), 2 ** 31) : 0;
}
