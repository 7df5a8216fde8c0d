/** Header lines by lower-case name, in the order they came. */
export type FieldLines = ReadonlyMap<string, readonly string[]>;

/** What a signature can cover of a request. A saved request may lack any part but its fields. */
export interface RequestMessage {
  readonly fields: FieldLines;
  readonly method?: string;
  readonly scheme: string;
  /** As it was sent: not yet normalised. */
  readonly authority?: string;
  /** Path and query, byte for byte. */
  readonly target?: string;
}

export interface ResponseMessage {
  readonly fields: FieldLines;
  readonly status: number;
  readonly request: RequestMessage;
}

export type Message = RequestMessage | ResponseMessage;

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

export function fieldLines(headers: ReceivedRequest['headers']): FieldLines {
  const fields = new Map<string, string[]>();
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    if (value === undefined || value === null) continue;
    const key = name.trim().toLowerCase();
    const lines = fields.get(key) ?? [];
    for (const line of [value].flat()) lines.push(String(line).trim());
    fields.set(key, lines);
  }
  return fields;
}

/** RFC 9421 §2.1: the lines of one field are joined with a comma and a space. */
export function fieldValue(fields: FieldLines, name: string): string | undefined {
  return fields.get(name)?.join(', ');
}

export function requestMessage({ headers, method, url }: ReceivedRequest): RequestMessage {
  const fields = fieldLines(headers);
  const [, scheme, host, path] = ABSOLUTE_FORM.exec(url ?? '') ?? [];
  const authority = host ?? fieldValue(fields, ':authority') ?? fieldValue(fields, 'host');
  return {
    fields,
    authority,
    method: method ?? fieldValue(fields, ':method'),
    // HTTP/1.1 does not carry the scheme, and TLS often ends before the server that verifies.
    scheme: (scheme ?? fieldValue(fields, ':scheme'))?.toLowerCase() ?? likelyScheme(authority),
    target: path?.replace(/^(?!\/)/, '/') ?? url ?? fieldValue(fields, ':path'),
  };
}

/** RFC 9421 §2.2.3: in lower case, and without the scheme's default port. */
export function normalAuthority(authority: string, scheme: string): string {
  return authority.toLowerCase().replace(DEFAULT_PORTS.get(scheme) ?? '', '');
}

/** Each different host that a request names: in a whole URL, in `:authority` or in `Host`. */
export function hostsNamed({ authority, fields, scheme }: RequestMessage): string[] {
  const named = [authority, fieldValue(fields, ':authority'), fieldValue(fields, 'host')];
  return [...new Set(named.flatMap((host) => (host ? normalAuthority(host, scheme) : [])))];
}

function likelyScheme(authority: string | undefined): string {
  return authority?.endsWith(':80') ? 'http' : 'https';
}
