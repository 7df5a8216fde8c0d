import { createHash } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { contentDigest, DIRECTORY_PATH, DIRECTORY_TYPE } from '../../signature/base.js';
import { directoryBody, proofFields, prove } from '../../signature/directory.js';
import { CACHE_SECONDS, DAY_SECONDS, SKEW_SECONDS } from '../../signature/lifetimes.js';
import { type KeyRing, listedAt, notBeforeOf } from '../keys/ring.js';
import { botPage } from './bot-page.js';
import { agentCard, BOT_PAGE_PATH, type BotProfile, CARD_PATH } from './profile.js';

export interface PublishedDirectory {
  readonly keyIds: readonly string[];
  readonly body: string;
  /** The fields that carry its proofs. */
  readonly proofs: Record<string, string>;
}

/** A short life would protect nothing, and when proofs lapse every verifier drops the keys at once. */
export const PROOF_DAYS = 365;

/** A standalone proxy holds its keys, so each can vouch for the whole body. */
export function ownDirectory(
  ring: KeyRing,
  url: string,
  now: number,
  days = PROOF_DAYS,
): PublishedDirectory & { readonly proofsExpire: number } {
  const keys = listedAt(ring, now).map((entry) => ({
    key: entry.key,
    jwk: entry.key.jwk,
    notBefore: notBeforeOf(entry),
  }));
  const body = directoryBody(keys);
  const scope = { authority: new URL(url).host, digest: contentDigest(body) };
  // Proofs change on the hour, so that replicas give the same answer and its ETag is of some use.
  const hour = now - (now % CACHE_SECONDS);
  const expires = hour + days * DAY_SECONDS;
  const proved = keys.map(({ key, jwk, notBefore = 0 }) => {
    const created = Math.min(Math.max(hour - SKEW_SECONDS, notBefore), now);
    return { jwk, proof: prove(key, scope, { created, expires }) };
  });
  return {
    keyIds: keys.map(({ key }) => key.id),
    body,
    proofs: proofFields(scope, proved),
    proofsExpire: expires,
  };
}

export interface Publication {
  readonly profile: BotProfile;
  readonly directory: PublishedDirectory;
}

interface PublishedPage {
  readonly body: string;
  readonly fields: Record<string, string>;
}

export const CACHING = {
  'Cache-Control': `public, max-age=${CACHE_SECONDS}`,
  'Access-Control-Allow-Origin': '*',
};

export const PAGES: Record<string, (publication: Publication) => PublishedPage> = {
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
  basePath = '',
): void {
  // A server in front may or may not have taken the base path off.
  const asked = pathOf(request);
  const path = asked.startsWith(`${basePath}/`) ? asked.slice(basePath.length) : asked;
  const render = Object.hasOwn(PAGES, path) ? PAGES[path] : undefined;
  if (path === '/')
    return sendText(response, 302, `See ${BOT_PAGE_PATH}`, { Location: basePath + BOT_PAGE_PATH });
  if (!render) return sendText(response, 404, `Not found. This server has ${Object.keys(PAGES).join(', ')}`);
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return sendText(response, 405, 'Use GET.', { Allow: 'GET, HEAD' });
  }
  const { body, fields } = render(publish());
  // The proofs are part of the tag: a cache that revalidated on the body alone could keep them past their expiry.
  const hash = createHash('sha256').update(body).update(JSON.stringify(fields));
  const tag = `"${hash.digest('base64url')}"`;
  const caching = { ...CACHING, ETag: tag };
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
  const plain = { 'Content-Type': 'text/plain; charset=utf-8', 'Cache-Control': 'no-store' };
  response.writeHead(status, { ...plain, ...fields }).end(`${text}\n`);
}
