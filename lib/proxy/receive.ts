import type { IncomingMessage } from 'node:http';
import { Refusal } from '../refusal/refusal.js';
import { type Origin, parseTarget, type Target, targetAt } from '../terms/path/target.js';

/** What `CONNECT host:80` settled for the requests that follow on its connection. */
export interface Passage {
  readonly origin: Origin;
  readonly authorization: string | undefined;
}

const NOT_FOR_A_PROXY = new Refusal(
  'bad-request',
  'This is a forward proxy, and the request names no site.',
  {
    remedy:
      'Set HTTP_PROXY to this address and ask for a whole URL, or try: curl -x http://PROXY http://example.com/',
  },
);

export function refuseLongUrl(url: string, mostBytes: number): Refusal | undefined {
  if (url.length <= mostBytes) return undefined;
  return new Refusal('bad-request', `The URL is longer than ${mostBytes} bytes (limits.urlBytes).`, {
    status: 414,
  });
}

/** The URL that a request asks for, with its path exactly as sent. */
export function targetOf(
  { url = '', method }: IncomingMessage,
  passage: Passage | undefined,
): Target | Refusal {
  if (method === 'TRACE')
    return badRequest("TRACE is not forwarded, since it would echo the proxy's signature.");
  if (url.includes('#'))
    return badRequest('A request target cannot have a fragment. Write a literal # as %23.');
  if (url.startsWith('/')) return passage ? targetAt(passage.origin, url) : NOT_FOR_A_PROXY;
  const target = parseTarget(url) ?? parseTarget(url.replace(/^ws/i, 'http'));
  if (!target) return badRequest('The request target is not an http or https URL with a valid host.');
  if (passage && target.origin.href !== passage.origin.href) {
    return badRequest(`This connection was opened for ${passage.origin.authority} alone.`);
  }
  return target;
}

export function badRequest(detail: string): Refusal {
  return new Refusal('bad-request', detail);
}
