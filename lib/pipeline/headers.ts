import { canDecode } from '../http/codings.js';
import { HeaderList } from '../http/headers.js';
import type { HttpRequest } from '../http/message.js';
import type { Conditions } from '../terms/decide.js';

// RFC 9110 §7.6.1. Trailers are not relayed, so nor is the field that announces them.
const HOP_BY_HOP = ['connection', 'keep-alive', 'te', 'trailer', 'transfer-encoding', 'upgrade'];

const KEPT_FROM_SITES = new Set([
  ...HOP_BY_HOP,
  ...['host', 'expect', 'http2-settings', 'via'],
  // Only the proxy speaks for the bot.
  ...['signature', 'signature-input', 'signature-agent'],
  // These give a client's address away.
  ...['forwarded', 'x-real-ip', 'x-client-ip', 'true-client-ip', 'cf-connecting-ip'],
]);

// A price under the proxy's signature would spend the operator's money.
const FAMILIES_KEPT_FROM_SITES = /^(?:proxy-|goodguest-|x-forwarded-|crawler-.*price$)/;

// Alt-Svc would lead a client around the proxy.
const KEPT_FROM_CLIENTS = new Set([...HOP_BY_HOP, 'alt-svc']);
const FAMILIES_KEPT_FROM_CLIENTS = /^(?:proxy-|goodguest-)/;

const VIA = '1.1 goodguest';

export interface Forwarding {
  readonly isService: boolean;
  /** Ask for the whole page, though the client wants a part. */
  readonly isWhole?: boolean;
  readonly telemetryId?: string;
  /** They replace any of the client's with the same names. */
  readonly added?: HeaderList;
}

/** A client's headers as the site gets them, less `Host` and the identity. */
export function headersForSite(
  { method, headers }: HttpRequest,
  { isService, isWhole, telemetryId, added }: Forwarding,
): HeaderList {
  const named = headers.tokens('connection');
  const sent: string[] = [];
  headers.forEach((name, value, written) => {
    if (KEPT_FROM_SITES.has(name) || FAMILIES_KEPT_FROM_SITES.test(name) || named.includes(name)) return;
    if ((name === 'user-agent' && !isService) || added?.has(name)) return;
    if (name === 'content-telemetry-id' && telemetryId) return;
    if (isWhole && (name === 'range' || name === 'if-range')) return;
    if (name === 'accept-encoding' && !isService) sent.push(written, decodable(value));
    else sent.push(written, name === 'max-forwards' && method === 'OPTIONS' ? oneHopFewer(value) : value);
  });
  if (added) sent.push(...added.raw);
  if (telemetryId) sent.push('Content-Telemetry-ID', telemetryId);
  // A client's own Via names hosts inside the operator's network.
  sent.push('Via', VIA);
  return new HeaderList(sent);
}

/** RFC 9110 §7.6.2. */
function oneHopFewer(maxForwards: string): string {
  return /^0*[1-9]\d*$/.test(maxForwards) ? String(BigInt(maxForwards) - 1n) : maxForwards;
}

/** A page's head is read for terms, so a site is offered only codings that the proxy can undo. */
function decodable(acceptEncoding: string): string {
  const offers = acceptEncoding.split(',');
  const kept = offers.filter((offer) => canDecode(offer.split(';', 1)[0]?.trim().toLowerCase() ?? ''));
  return kept.join(',').trim() || 'identity';
}

/** A site's headers as the client gets them, after `own`, which are the proxy's. */
export function headersForClient(
  headers: HeaderList,
  own: string[],
  location: string | undefined,
): HeaderList {
  const named = headers.tokens('connection');
  let length: string | undefined;
  headers.forEach((name, value, written) => {
    if (KEPT_FROM_CLIENTS.has(name) || FAMILIES_KEPT_FROM_CLIENTS.test(name) || named.includes(name)) return;
    if (name === 'content-length') length = value;
    else own.push(written, name === 'location' ? (location ?? value) : value);
  });
  own.push('Via', VIA);
  // Node garbles a Content-Disposition beyond ASCII if it has already seen the length.
  if (length !== undefined) own.push('Content-Length', length);
  return new HeaderList(own);
}

// Clients limit a head to 16 KiB or so, and a site chooses its licence's URL.
const MAX_URL_LENGTH = 8000;
const MAX_LICENCE_FIELD_LENGTH = 2000;

export function urlField(href: string): string {
  return href.length > MAX_URL_LENGTH ? `${href.slice(0, MAX_URL_LENGTH)}...` : href;
}

/** An RFC 9651 List: `"https://example.com/license.xml";attribution`. */
export function licenceField(licences: Conditions['licences']): string {
  const room = Math.floor(MAX_LICENCE_FIELD_LENGTH / licences.length);
  const quote = (url: string): string => `"${url.slice(0, room).replace(/["\\]/g, '\\$&')}"`;
  const members = licences.map(
    ({ url, attribution, standard }) =>
      `${quote(url)}${attribution ? ';attribution' : ''}${standard ? `;standard=${quote(standard)}` : ''}`,
  );
  return members.join(', ');
}
