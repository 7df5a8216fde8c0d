import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { pipeline, Readable, type Transform } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import zlib from 'node:zlib';

export interface PageRequest {
  readonly url: URL;
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Buffer;
}

export interface PageResponse {
  readonly status: number;
  readonly reason: string;
  /** Less those that describe the connection, or a coding that has been undone. */
  readonly headers: readonly (readonly [name: string, value: string])[];
  readonly fields: http.IncomingHttpHeaders;
  readonly body: Readable;
  /** In seconds, where the proxy says only that the request must wait. */
  readonly retryAfter?: number;
}

// Like Chromium, these accept a body that lacks its last block, or is empty.
const gunzip = (): Transform => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
const DECODERS = new Map([
  ['gzip', gunzip],
  ['x-gzip', gunzip],
  ['deflate', gunzip],
  ['br', () => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH })],
]);

const IDEMPOTENT = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];

/** Makes a page's request with node:http, which the shim leads to the proxy. */
export async function send(
  { url, method, headers, body }: PageRequest,
  signal: AbortSignal,
): Promise<PageResponse> {
  const request = (url.protocol === 'https:' ? https : http).request(url.origin, {
    path: targetOf(url),
    method,
    headers: {
      // Chromium adds these two after the point at which a request is paused.
      'Accept-Language': 'en-US,en;q=0.9',
      'Accept-Encoding': 'gzip, br',
      ...Object.fromEntries(Object.entries(headers).map(asBytes)),
      ...(body && { 'Content-Length': body.length }),
    },
    maxHeaderSize: 256 * 1024,
    signal,
  });
  // After the head, an error reaches the reader of the body.
  request.on('error', () => {}).end(body);
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];

  const { statusCode: status = 502, statusMessage: reason = '', headers: fields, rawHeaders } = response;
  const decoder = DECODERS.get(fields['content-encoding']?.toLowerCase() ?? '');
  const dropped = ['connection', 'keep-alive', 'transfer-encoding'];
  if (decoder) dropped.push('content-encoding', 'content-length');
  const head = {
    status,
    reason,
    fields,
    headers: rawHeaders.flatMap((name, index) =>
      index % 2 || dropped.includes(name.toLowerCase()) ? [] : [[name, rawHeaders[index + 1]!] as const],
    ),
  };
  if (status !== 429 || !fields['goodguest-refusal']) {
    return { ...head, body: decoder ? pipeline(response, decoder(), () => {}) : response };
  }

  const problem = await buffer(response);
  // The proxy may have asked for the page, and then found that its licence needs a turn too.
  const mayRepeat = IDEMPOTENT.includes(method) || !(JSON.parse(String(problem)) as Problem).requested;
  const retryAfter = mayRepeat ? Number(fields['retry-after']) || 1 : undefined;
  return { ...head, body: Readable.from([problem]), retryAfter };
}

/** The path and query. `pathname + search` would lose an empty query. */
export function targetOf({ href, protocol }: URL): string {
  return href.slice(href.indexOf('/', `${protocol}//`.length));
}

/** The protocol decodes a value that is valid UTF-8, as cookies are, and Node writes one byte for a character. */
function asBytes([name, value]: [string, string]): [string, string] {
  const isUtf8 = name === 'Cookie' || /[\u0100-\uffff]/.test(value);
  return [name, isUtf8 ? Buffer.from(value).toString('latin1') : value];
}

interface Problem {
  readonly requested: boolean;
}
