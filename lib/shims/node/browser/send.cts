import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { notice } from '../notes.cjs';
import { type Header, targetOf } from './stand-in.cjs';

export interface PageRequest {
  readonly url: URL;
  readonly method: string;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Buffer;
  /** Whether it loads the page of a tab. */
  readonly isNavigation: boolean;
}

export interface PageResponse {
  readonly status: number;
  readonly reason: string;
  readonly headers: readonly Header[];
  readonly fields: http.IncomingHttpHeaders;
  readonly body: Readable;
}

export const MAX_HEADER_BYTES = 256 * 1024;

/** A shorter wait for a turn is not worth a note. */
const SLOW_MS = 1000;
const IDEMPOTENT = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];
const FOR_ONE_HOP = /^(connection|keep-alive|transfer-encoding|proxy-.*)$/i;

/** An asset waits for its turn however long. A navigation does not, since its agent can read why. */
export async function send(request: PageRequest, signal: AbortSignal): Promise<PageResponse> {
  for (;;) {
    const response = await sendOnce(request, signal);
    const { status, fields } = response;
    if (request.isNavigation) return response;
    const isTooSoon = status === 429 && 'goodguest-refusal' in fields;
    if (isTooSoon || Number(fields['goodguest-waited']) >= SLOW_MS) notice('slow-assets', request.url.host);
    if (!isTooSoon) return response;

    // The proxy may have asked for the page, and then found that its licence needs a turn too.
    if (!IDEMPOTENT.includes(request.method) && 'goodguest-requested' in fields) return response;
    response.body.on('error', () => {}).resume();
    await sleep((Number(fields['retry-after']) || 1) * 1000, undefined, { signal });
  }
}

/** Uses node:http, which the shim leads to the proxy. */
async function sendOnce(
  { url, method, headers, body }: PageRequest,
  signal: AbortSignal,
): Promise<PageResponse> {
  const request = (url.protocol === 'https:' ? https : http).request(url.origin, {
    path: targetOf(url),
    method,
    headers: Object.fromEntries(
      Object.entries(headers).filter(([name, value]) => value !== undefined && !FOR_ONE_HOP.test(name)),
    ),
    maxHeaderSize: MAX_HEADER_BYTES,
    signal,
  });
  // After the head, an error reaches the reader of the body.
  request.on('error', () => {}).end(body);
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];
  const { statusCode: status = 502, statusMessage: reason = '', headers: fields, rawHeaders } = response;
  const pairs = rawHeaders.flatMap((name, index): Header[] =>
    index % 2 || FOR_ONE_HOP.test(name) ? [] : [[name, rawHeaders[index + 1]!]],
  );
  return { status, reason, fields, headers: pairs, body: response };
}
