import { isCompression } from '../../http/codings.js';
import { HeaderList } from '../../http/headers.js';
import { UpstreamFailure } from '../../refusal/failure.js';

/** Where a body ends: after so many bytes, with its last chunk, or when the connection closes. */
export type Framing = number | 'chunked' | 'close';

/** The head of a response as strict HTTP/1.1. Each character of `text` is one byte. */
export interface Head {
  readonly text: string;
  readonly status: number;
  readonly framing: Framing;
}

type Field = [name: string, value: string];

export const NOT_HTTP = new UpstreamFailure('the answer is not valid HTTP');
const TWO_LENGTHS = new UpstreamFailure('the answer states two different lengths');
const NUL_IN_HEAD = new UpstreamFailure("the answer's head holds a NUL byte");

const TOKEN = "[\\w!#$%&'*+.^`|~-]+";
const TEXT = '[\\t\\x20-\\x7e\\x80-\\xff]*';
const FRAMING_NAMES = '(?:content-length|transfer-encoding)';
const OTHER_FIELDS = `(?:(?!${FRAMING_NAMES}:)${TOKEN}:${TEXT}\\r\\n)*`;
const FRAMING_FIELD = '(?:content-length: *(\\d{1,15}) *|transfer-encoding: *(chunked))\\r\\n';
const WELL_FORMED_HEAD = new RegExp(
  `^HTTP/1\\.[01] (\\d{3})(?: ${TEXT})?\\r\\n${OTHER_FIELDS}(?:${FRAMING_FIELD}${OTHER_FIELDS})?\\r\\n$`,
  'i',
);

// Chromium passes over four bytes before "HTTP", which is room for a byte order mark.
const STATUS_LINE = /^[ \t\r]*.{0,4}?HTTP(?:\/[\w.]{0,8})?[ \t]+([1-9]\d\d)(?!\d)(.*)/is;
const FIELD_LINE = new RegExp(`^(${TOKEN})[ \\t]*:(.*)`, 's');
const FRAMING_NAME = new RegExp(`^${FRAMING_NAMES}$`, 'i');
const LENGTH = /^\+?0*(\d{1,15})(?:\.0+| *;.*| +bytes)?$/i;

const hasNoContent = (status: number): boolean => status < 200 || status === 204 || status === 304;

/** The head, if it needs no repair. `method` is that of the request. */
export function wellFormedHead(text: string, method: string): Head | undefined {
  const match = WELL_FORMED_HEAD.exec(text);
  if (!match || !text.startsWith('HTTP')) return undefined;
  const status = Number(match[1]);
  const framing = match[3] ? 'chunked' : match[2] ? Number(match[2]) : 'close';
  if (status < 100 || status === 101 || (framing === 'chunked' && text[7] === '0')) return undefined;
  if (!hasNoContent(status)) return { text, status, framing: method === 'HEAD' ? 0 : framing };
  return framing === 0 || framing === 'close' ? { text, status, framing: 0 } : undefined;
}

export function isStatusLine(line: string): boolean {
  return STATUS_LINE.test(line);
}

/** Rewrites the lines of a head as curl or Chromium would understand them, with one framing. */
export function repairHead([first = '', ...lines]: string[], method: string): Head | UpstreamFailure {
  const [, code, reason = ''] = STATUS_LINE.exec(first) ?? [];
  if (!code) return NOT_HTTP;
  if (reason.includes('\0') || lines.some((line) => line.includes('\0'))) return NUL_IN_HEAD;
  const status = Number(code);
  const all = readFields(lines);
  const fields = all.filter(([name]) => !FRAMING_NAME.test(name));
  const transferCodings = membersOf(all, 'transfer-encoding').map((coding) => trim(coding.split(';')[0]));

  // The client is sent no transfer coding but chunked, so any other must be named as the content's.
  const contentCodings = membersOf(all, 'content-encoding');
  for (const coding of new Set(transferCodings.filter(isCompression)))
    if (!contentCodings.includes(coding)) fields.push(['Content-Encoding', coding]);

  // RFC 9112 §6.3: chunked overrides a length.
  const stated = transferCodings.includes('chunked') ? 'chunked' : lengthOf(all);
  const hasBody = !hasNoContent(status) && method !== 'HEAD';
  if (stated === undefined && hasBody) return TWO_LENGTHS;
  if (stated === 'chunked' && hasBody) fields.push(['Transfer-Encoding', 'chunked']);
  if (typeof stated === 'number' && !hasNoContent(status)) fields.push(['Content-Length', String(stated)]);
  if (status === 101) {
    if (membersOf(all, 'upgrade').join() !== 'websocket') return NOT_HTTP;
    fields.push(['Connection', 'Upgrade']);
  }

  const written = fields.map(([name, value]) => `${name}: ${value}\r\n`).join('');
  const text = `HTTP/1.1 ${code} ${trim(blankControls(reason))}\r\n${written}\r\n`;
  return { text, status, framing: hasBody ? (stated ?? 0) : 0 };
}

export function headersOf({ text }: Head): HeaderList {
  return new HeaderList(readFields(text.split('\r\n').slice(1)).flat());
}

/** Joins folded lines, and leaves out each line that is no field. */
function readFields(lines: string[]): Field[] {
  const fields: Field[] = [];
  let last: Field | undefined;
  for (const [index, written] of lines.entries()) {
    const line = trim(blankControls(written));
    const isIndented = /^[ \t]/.test(written);
    if (isIndented && index > 0) {
      if (last && line) last[1] += last[1] ? ` ${line}` : line;
      continue;
    }
    const [, name, value] = FIELD_LINE.exec(line) ?? [];
    // An indented first line continues nothing. Clients take no framing from it, but it may state terms.
    last = name && !(isIndented && FRAMING_NAME.test(name)) ? [name, trim(value)] : undefined;
    if (last) fields.push(last);
  }
  return fields;
}

/** Nothing if the lengths differ. What is no number states no length, as in Chromium. */
function lengthOf(fields: Field[]): Framing | undefined {
  const lengths = new Set(
    membersOf(fields, 'content-length').map((member) => Number(LENGTH.exec(member)?.[1])),
  );
  const [length = NaN] = lengths;
  if (lengths.size > 1) return undefined;
  return Number.isNaN(length) ? 'close' : length;
}

function membersOf(fields: Field[], name: string): string[] {
  return fields
    .flatMap((field) => (field[0].toLowerCase() === name ? field[1].toLowerCase().split(',') : []))
    .map(trim)
    .filter(Boolean);
}

/** RFC 9110 §5.5 puts a space in place of a byte that a field may not hold. */
function blankControls(text: string): string {
  return text.replace(/[^\t\x20-\x7e\x80-\xff]/g, ' ');
}

/** `String.trim` would also take 0xA0, which here is a byte of a UTF-8 character. */
function trim(text = ''): string {
  return /[^ \t](?:.*[^ \t])?/s.exec(text)?.[0] ?? '';
}
