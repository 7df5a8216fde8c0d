import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Problem } from '../refusal/problem.js';
import { problemLines } from '../refusal/terminal.js';

const REFUSED_STOPS = [
  ['/private/staff', 'robots.txt disallows it, so the site is never asked'],
  ['/news/..%2Fprivate/staff', 'the same page under another spelling'],
  ['/opinion/today', 'the site rules out this use of it'],
  ['/archive/1999', 'the licence prohibits it'],
  ['/premium/report', 'the licence puts a price on it'],
];

/** Plays the agent: asks for the sample site's pages through the proxy, and prints what comes back. */
export async function tour(proxyUrl: string, siteUrl: string): Promise<void> {
  const get = async (url: string): Promise<string[]> => {
    const [answer] = (await once(request(proxyUrl, { path: url, agent: false }).end(), 'response')) as [
      IncomingMessage,
    ];
    return linesOf(answer, await text(answer));
  };
  show(
    'GET /news/today: allowed, signed by the proxy and verified by the site',
    await get(`${siteUrl}/news/today`),
  );
  for (const [path, comment] of REFUSED_STOPS) show(`GET ${path}: ${comment}`, await get(siteUrl + path));

  const startedAt = performance.now();
  const burst = await Promise.all(
    [1, 2, 3].map(async (page) => {
      const [answer] = await get(`${siteUrl}/news/${page}`);
      return `${answer}, after ${((performance.now() - startedAt) / 1000).toFixed(1)} s`;
    }),
  );
  show(
    'GET three pages at once: they take turns, and one that would wait over 2.5 s is told when to return',
    burst,
  );

  const tunnel = request(proxyUrl, { method: 'CONNECT', path: new URL(siteUrl).host, agent: false }).end();
  const [answer, socket, head] = (await once(tunnel, 'connect')) as [
    IncomingMessage,
    IncomingMessage['socket'],
    Buffer,
  ];
  show('CONNECT: a tunnel would hide the URL', linesOf(answer, head.toString() + (await text(socket))));
}

function linesOf({ statusCode, statusMessage, headers }: IncomingMessage, body: string): string[] {
  if (headers['goodguest-refusal']) return problemLines(JSON.parse(body) as Problem);
  return [
    `Answer   ${statusCode} ${statusMessage}`,
    `Page     ${body}`,
    `Licence  ${String(headers['goodguest-licence'])}`,
  ];
}

export function show(heading: string, lines: readonly string[]): void {
  console.log(`${heading}\n${lines.map((line) => `  ${line}`.trimEnd()).join('\n')}\n`);
}
