// Which requests one stored page may answer.
import { canDecode } from '../http/codings.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpRequest } from '../http/message.js';
import { isPersonal, unknownHeaders } from '../http/secrets.js';
import type { Target } from '../http/target.js';

/** A request, as the cache sees it. */
export interface PageKey {
  readonly target: Target;
  readonly headers: HeaderList;
  /** The name that the proxy asks under. A site may answer each bot differently. */
  readonly identity: string;
  /** The headers that the proxy does not know, with their values. Any of them may say who is asking. */
  readonly unknown: string;
}

/** What a stored page remembers of the request that it answered. */
export interface Variant {
  /** The names of the request headers that choose between a URL's variants. */
  readonly vary: readonly string[];
  /** As `selectorOf` gives it. */
  readonly selector: string;
  readonly accept: string;
}

const ACCEPTED_CODING = /^\s*([\w-]+)\s*(?:$|;\s*q=(?:1|0\.0*[1-9]))/i;

/** `undefined` if the answer to this request is for its own client alone. */
export function keyOf(request: HttpRequest, identity: string): PageKey | undefined {
  const { method, target, headers } = request;
  if (method !== 'GET' || headers.has('if-match') || headers.has('if-unmodified-since')) return undefined;
  const unknown = unknownHeaders(headers);
  if (isPersonal(request, unknown) || headers.get('accept')?.includes('text/event-stream')) return undefined;
  const names = [...new Set(unknown)].sort();
  return { target, headers, identity, unknown: names.map((name) => fieldOf(headers, name)).join('') };
}

export function variantOf(key: PageKey, response: HeaderList): Variant {
  const vary = response.tokens('vary');
  return { vary, selector: selectorOf(key, vary), accept: acceptOf(key) };
}

/** The same for all requests for a URL that differ in none of the headers in `vary` (RFC 9111 §4.1). */
export function selectorOf({ headers, identity, unknown }: PageKey, vary: readonly string[]): string {
  return vary.reduce((selector, name) => selector + fieldOf(headers, name), identity + unknown);
}

/** Many sites choose by `Accept` or `Accept-Encoding` and do not say so in `Vary`, so those always count. */
export function fits(key: PageKey, { vary, selector, accept }: Variant, response: HeaderList): boolean {
  return (
    selectorOf(key, vary) === selector &&
    (acceptOf(key) === accept || prefersType(key, response)) &&
    response.tokens('content-encoding').every((coding) => acceptsCoding(key, coding))
  );
}

function fieldOf(headers: HeaderList, name: string): string {
  const members = headers.get(name)?.split(',');
  return members ? `\n${name}:${members.map((member) => member.trim()).join()}` : `\n${name}`;
}

function acceptOf({ headers }: PageKey): string {
  return headers.get('accept') ?? '*/*';
}

/** Whether the response has the type that the request names first. One that names none expects HTML. */
function prefersType(key: PageKey, response: HeaderList): boolean {
  const first = acceptOf(key).split(',', 1)[0]?.trim().toLowerCase();
  const type = response.get('content-type')?.split(';', 1)[0]?.trim().toLowerCase();
  return type === (first === '*/*' ? 'text/html' : first);
}

function acceptsCoding({ headers }: PageKey, coding: string): boolean {
  if (coding === 'identity' || !canDecode(coding)) return true;
  const offers = (headers.get('accept-encoding') ?? '').split(',');
  return offers.some((offer) => ACCEPTED_CODING.exec(offer)?.[1]?.toLowerCase() === coding);
}
