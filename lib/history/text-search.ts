// What a person types or pastes to find a request.
import { unescape } from 'node:querystring';
import { domainToUnicode } from 'node:url';
import { type AuditRecord, recordedUrl } from '../audit/record.js';
import { parseOrigin, parseTarget } from '../http/target.js';

export interface TextSearch {
  readonly matches: (record: AuditRecord) => boolean;
  /** The whole text, if it has the form of a request's id. */
  readonly id?: string;
}

const ID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;
/** Anything shorter would turn up in random ids by chance. */
const MIN_PART_OF_ID = 6;

/**
 * Each word must be found in a record. A `Signature-Input` header stands for its nonce, or else its key.
 * A probe matches only by its id or its nonce, unless `probes` is set.
 */
export function parseTextSearch(text: string, probes = false): TextSearch {
  const parameter = (name: string): string | undefined =>
    new RegExp(String.raw`(?:^|[\s;])${name}=\\?"([^"\\]+)`, 'i').exec(text)?.[1];
  const words = (parameter('nonce') ?? parameter('keyid') ?? text).split(/\s+/).map(unquote).filter(Boolean);
  const tests = words.map(wordTest);
  const isNamed = ({ id, nonce = '' }: AuditRecord): boolean =>
    words.some((word) => word === nonce || word.toLowerCase() === id);
  const whole = words.join(' ').toLowerCase();
  return {
    id: ID.test(whole) ? whole : undefined,
    matches: (record) => {
      if (record.probe && !probes && !isNamed(record)) return false;
      const readable = readableText(record);
      return tests.every((test) => test(record, readable));
    },
  };
}

/** A URL that is pasted whole must find its record, which has no secrets, and must put none into a report. */
export function redactSearch(text: string, services: readonly string[] = []): string {
  return text.replace(/[^\s"<>]+/g, (word) => (/:\/\/|\?/.test(word) ? recordedUrl(word, services) : word));
}

/** As a value is copied from JSON, a header or a sentence. */
export function unquote(text: string): string {
  return text.replace(/^[\s\\"'`“”‘’<]+|[\s\\"'`“”‘’>,;]+$/g, '');
}

/** The host, and the port unless it is the scheme's own. */
export function siteOf({ url }: AuditRecord): string | undefined {
  return parseTarget(url)?.origin.authority;
}

function wordTest(typed: string): (record: AuditRecord, readable: string) => boolean {
  if (/^site:./i.test(typed)) {
    const name = typed.slice('site:'.length);
    const sites = [true, false].map((secure) => parseOrigin(secure, name)?.authority ?? name);
    return (record) => sites.includes(siteOf(record) ?? '');
  }
  if (/^[1-5]\d\d$/.test(typed)) {
    const number = new RegExp(String.raw`\b${typed}\b`);
    return ({ status }, readable) => status === Number(typed) || number.test(readable);
  }
  // A record has no fragment, and the proxy may have changed the scheme.
  const url = /^https?:(\/\/[^#]+)/i.exec(typed)?.[1];
  const word = fold(url ?? typed);
  const isPartOfId = (id: string | undefined): boolean =>
    word.length < MIN_PART_OF_ID ? id === typed : String(id).toLowerCase().includes(word);
  return ({ id, nonce, keyId, method, outcome }, readable) =>
    readable.includes(word) ||
    word === outcome ||
    typed === method ||
    [id, nonce, keyId].some((each) => each && isPartOfId(each));
}

function readableText({ url, agent, label, code, rule, detail }: AuditRecord): string {
  // A tunnel's or a service's record has an origin alone.
  const withPath = url.includes('/', 'https://'.length) ? url : `${url}/`;
  const inUnicode = url.includes('xn--') ? withPath.replace(/xn--[\w-]+/g, domainToUnicode) : '';
  return fold([withPath, inUnicode, agent, label, code, rule?.text ?? detail].join('\n'));
}

function fold(text: string): string {
  return (text.includes('%') ? unescape(text) : text).normalize().toLowerCase();
}
