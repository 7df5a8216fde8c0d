import { createHash } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { DIRECTORY_PATH, DIRECTORY_TYPE } from '../../signature/base.js';
import { CACHE_SECONDS } from '../../signature/lifetimes.js';
import { contentDigest } from '../../signature/sign.js';
import { botPage } from './bot-page.js';
import { agentCard } from './card.js';
import type { Directory } from './directory.js';
import { BOT_PAGE_PATH, CARD_PATH, type Profile } from './profile.js';

export interface Publication {
  readonly profile: Profile;
  readonly directory: Directory;
}

interface Page {
  readonly body: string;
  readonly fields: OutgoingHttpHeaders;
}

const PAGES: Record<string, (publication: Publication) => Page> = {
  [DIRECTORY_PATH]: ({ directory: { body, proofs } }) => ({
    body,
    fields: { 'Content-Type': DIRECTORY_TYPE, 'Content-Digest': contentDigest(body), ...proofs },
  }),
  [CARD_PATH]: ({ profile }) => ({
    body: agentCard(profile),
    fields: { 'Content-Type': 'application/json' },
  }),
  [BOT_PAGE_PATH]: ({ profile, directory }) => ({
    body: botPage(profile, directory.keyIds),
    fields: {
      'Content-Type': 'text/html; charset=utf-8',
      'Content-Security-Policy': "default-src 'none'; style-src 'unsafe-inline'",
    },
  }),
};

export function pathOf(request: IncomingMessage): string {
  return request.url?.split('?', 1)[0] ?? '';
}

/** Answers for the key directory, the agent card and the bot page, of a standalone proxy or a hub. */
export function servePages(
  request: IncomingMessage,
  response: ServerResponse,
  publish: () => Publication,
): void {
  const path = pathOf(request);
  const render = Object.hasOwn(PAGES, path) ? PAGES[path] : undefined;
  if (path === '/') return sendText(response, 302, `See ${BOT_PAGE_PATH}`, { Location: BOT_PAGE_PATH });
  if (!render) return sendText(response, 404, `Not found. This server has ${Object.keys(PAGES).join(', ')}`);
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return sendText(response, 405, 'Use GET.', { Allow: 'GET, HEAD' });
  }
  const { body, fields } = render(publish());
  // The proofs are part of the tag: a cache that revalidated on the body alone could keep them past their expiry.
  const hash = createHash('sha256').update(body).update(JSON.stringify(fields));
  const tag = `"${hash.digest('base64url')}"`;
  const caching = {
    'Cache-Control': `public, max-age=${CACHE_SECONDS}`,
    ETag: tag,
    'Access-Control-Allow-Origin': '*',
  };
  const held = request.headers['if-none-match'];
  if (held === '*' || held?.includes(tag)) return void response.writeHead(304, caching).end();
  const framing = { 'Content-Length': Buffer.byteLength(body), 'X-Content-Type-Options': 'nosniff' };
  response.writeHead(200, { ...fields, ...caching, ...framing }).end(body);
}

export function sendText(
  response: ServerResponse,
  status: number,
  text: string,
  fields: OutgoingHttpHeaders = {},
): void {
  response
    .writeHead(status, {
      'Content-Type': 'text/plain; charset=utf-8',
      'Cache-Control': 'no-store',
      ...fields,
    })
    .end(`${text}\n`);
}
