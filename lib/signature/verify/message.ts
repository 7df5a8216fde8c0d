import { ParseError } from 'structured-headers';
import { HeaderList } from '../../http/headers.js';

/** What a signature can cover of a request. A saved request may lack any part but its fields. */
export interface RequestMessage {
  readonly fields: HeaderList;
  readonly method?: string;
  readonly scheme: string;
  /** As it was sent: not yet normalised. */
  readonly authority?: string;
  /** Path and query, byte for byte. */
  readonly target?: string;
}

export interface ResponseMessage {
  readonly fields: HeaderList;
  readonly status: number;
  readonly request: RequestMessage;
}

export type SignedMessage = RequestMessage | ResponseMessage;

/** A request as Node's `IncomingMessage` or the Fetch API's `Request` holds it. */
export interface ReceivedRequest {
  /** Names in any letter case. */
  readonly headers:
    | Readonly<Record<string, string | readonly string[] | undefined>>
    | Iterable<readonly [name: string, value: string]>;
  /** Needed only where a signature covers it. */
  readonly method?: string | undefined;
  /** A path with its query, or a whole URL, whose host must then agree with any `Host`. */
  readonly url?: string | undefined;
}

const ABSOLUTE_FORM = /^(https?):\/\/([^/?#]*)([^#]*)/i;
const DEFAULT_PORTS = new Map([
  ['http', /:(80)?$/],
  ['https', /:(443)?$/],
]);

/** RFC 9421 §2.1: the space around each line is no part of its value. */
export function headerListOf(headers: ReceivedRequest['headers']): HeaderList {
  const raw: string[] = [];
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    for (const line of [value ?? []].flat()) raw.push(name.trim(), String(line).trim());
  }
  return new HeaderList(raw);
}

export function requestMessage({ headers, method, url }: ReceivedRequest): RequestMessage {
  const fields = headerListOf(headers);
  const [, scheme, host, path] = ABSOLUTE_FORM.exec(url ?? '') ?? [];
  const authority = host ?? fields.get(':authority') ?? fields.get('host');
  return {
    fields,
    authority,
    method: method ?? fields.get(':method'),
    // HTTP/1.1 does not carry the scheme, and TLS often ends before the server that verifies.
    scheme: (scheme ?? fields.get(':scheme'))?.toLowerCase() ?? likelyScheme(authority),
    target: path?.replace(/^(?!\/)/, '/') ?? url ?? fields.get(':path'),
  };
}

/** RFC 9421 §2.2.3: in lower case, and without the scheme's default port. */
export function normalAuthority(authority: string, scheme: string): string {
  return authority.toLowerCase().replace(DEFAULT_PORTS.get(scheme) ?? '', '');
}

/** Each different host that a request names: in a whole URL, in `:authority` or in `Host`. */
export function hostsNamed({ authority, fields, scheme }: RequestMessage): string[] {
  const named = [authority, fields.get(':authority'), fields.get('host')];
  return [...new Set(named.flatMap((host) => (host ? normalAuthority(host, scheme) : [])))];
}

function likelyScheme(authority: string | undefined): string {
  return authority?.endsWith(':80') ? 'http' : 'https';
}

const MAX_FIELD_LENGTH = 8192;

/** Runs one of the RFC 9651 parsers on untrusted text. */
export function parseField<T>(
  parse: (text: string) => T,
  text: string,
  maxLength = MAX_FIELD_LENGTH,
): T | Error {
  if (text.length > maxLength) return new Error(`it is over ${maxLength} characters long`);
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof ParseError) return new Error(error.message.replace('Parse error: ', ''));
    throw error;
  }
}
