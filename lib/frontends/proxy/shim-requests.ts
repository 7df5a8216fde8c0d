// A client built on libcurl, or wget, would ask for a tunnel if it saw https://, so its shim respells each URL with
// http://. The client then treats cookies, `Referer` and `Location` as plain HTTP's, and this file puts that right.
import type { HeaderList } from '../../http/headers.js';
import { type Origin, overTls, parseOrigin, parseTarget } from '../../http/target.js';
import type { AgentRequest, AgentResponse } from '../../pipeline/context.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { badRequest, type Refusal } from '../../refusal/refusal.js';

/** Whether the agents reach an address without the proxy. */
export type IsDirect = (host: string, port: number) => boolean;

/**
 * What a shim asks for in `Goodguest-Shim`:
 * - `https-locations`: its client can be given an https `Location`.
 * - `http-locations`: its client sends every hop to the proxy, so each `Location` is respelled.
 * - `cookies`: `Secure` cookies are masked, since its client would neither keep nor send them.
 * - `referer`: its client makes `Referer` from a respelled URL.
 */
const FIELD = 'goodguest-shim';

/** Begins the value of a masked cookie. The shims write and read the same mark in cookie jars. */
const MASK = '~secure~';

/** The request as the client would have sent it over TLS. */
export async function restoreRequest(
  { hsts }: Runtime,
  request: AgentRequest,
): Promise<AgentRequest | Refusal> {
  const { origin } = request.target;
  let { headers } = request;
  const asked = headers.tokens(FIELD);
  if (namesOtherHost(headers.first('host'), origin)) {
    return badRequest('The Host header names another host than the URL, and a proxy must go by the URL.', {
      remedy: `Leave that header out, or have the operator pass --direct ${origin.hostname} to run.`,
    });
  }
  if (origin.secure) return request;

  if (!coversHost(headers.tokens('goodguest-tls'), origin)) headers = headers.without('goodguest-tls');

  const cookies = asked.includes('cookies') ? headers.first('cookie') : undefined;
  if (cookies?.includes(MASK)) {
    const isTls = headers.has('goodguest-tls') || (await hsts.isTlsOnly(overTls(origin)));
    const pairs = cookies.split('; ').filter((pair) => isTls || !pair.includes(`=${MASK}`));
    // At localhost, curl keeps a Secure cookie as well as its masked copy.
    const unmasked = new Set(
      pairs.map((pair) => pair.replace(new RegExp(`^(?:~(?=__))?([^=]*=)${MASK}`), '$1')),
    );
    headers = headers.without('cookie');
    if (unmasked.size > 0) headers = headers.with('Cookie', [...unmasked].join('; '));
    if (isTls) headers = headers.with('Goodguest-Tls', 'required');
  }

  const referer = asked.includes('referer') ? parseTarget(headers.first('referer') ?? '') : undefined;
  if (referer && (await hsts.isTlsOnly(overTls(referer.origin))))
    headers = headers.without('referer').with('Referer', overTls(referer.origin).href + referer.path);
  return { ...request, headers };
}

export function isFromShim(headers: HeaderList): boolean {
  return headers.has(FIELD);
}

/** A client that was written for a proxy may name the proxy in `Host`, which shows in the port. */
function namesOtherHost(field: string | undefined, origin: Origin): boolean {
  const named = field === undefined ? undefined : parseOrigin(origin.secure, field);
  if (!named || named.hostname === origin.hostname) return false;
  return named.port === origin.port || named.authority === named.hostname;
}

/** `Goodguest-Tls: only=a.example, only=b.example:8443` leaves a redirect to any other host free to be plain. */
function coversHost(tokens: readonly string[], origin: Origin): boolean {
  return tokens.some((token) => {
    const named = token.startsWith('only=') ? parseOrigin(true, token.slice('only='.length)) : undefined;
    return !named || named.href === overTls(origin).href;
  });
}

/** The response as this client needs it. */
export function adaptResponse(
  request: HeaderList,
  response: AgentResponse,
  isDirect?: IsDirect,
): AgentResponse {
  const asked = request.tokens(FIELD);
  let { headers } = response;

  const meant = headers.first('goodguest-location');
  const to =
    meant === undefined || asked.includes('http-locations')
      ? undefined
      : parseTarget(meant.replace(/#.*/s, ''));
  // Respelled, the URL of a host that skips the proxy would be fetched in the clear.
  const keepsHttps =
    to?.origin.secure &&
    (asked.includes('https-locations') || isDirect?.(to.origin.hostname, to.origin.port));
  if (meant && keepsHttps && /^(?:http:)?\/\//i.test(headers.first('location') ?? ''))
    headers = headers.without('location').with('Location', meant);

  if (asked.includes('cookies') && headers.first('goodguest-url')?.startsWith('https:')) {
    for (const [name, value] of headers.entries()) {
      const copy = name === 'set-cookie' && maskedCopy(value);
      if (copy) headers = headers.with('Set-Cookie', copy);
    }
  }
  return headers === response.headers ? response : { ...response, headers };
}

/** A name such as `__Host-id` is masked too, since clients take such a cookie only with `Secure`. */
function maskedCopy(setCookie: string): string | undefined {
  const [pair = '', ...attributes] = setCookie.split(';');
  const kept = attributes.filter((attribute) => !/^\s*secure\s*(?:=|$)/i.test(attribute));
  if (kept.length === attributes.length) return undefined;
  return [pair.replace(/^__/, '~__').replace(/=\s*/, `=${MASK}`), ...kept].join(';');
}
