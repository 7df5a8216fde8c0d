// A client built on libcurl, or wget, would ask for a tunnel if it saw https://, so its shim respells each URL with
// http://. The client then treats cookies, `Referer` and `Location` as plain HTTP's, and this file puts that right.
import type { HeaderList } from '../../http/headers.js';
import { SHIM_FIELD } from '../../http/message.js';
import { type Origin, overTls, parseOrigin, parseTarget } from '../../http/target.js';
import type { AgentRequest, AgentResponse } from '../../pipeline/context.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { badRequest, type Refusal } from '../../refusal/refusal.js';

/** Whether the agents reach an address without the proxy. */
export type IsDirect = (host: string, port: number) => boolean;

/** Begins the value of a masked cookie. The shims write and read the same mark in cookie jars. */
const MASK = '~secure~';

/** The request as the client would have sent it over TLS. */
export async function restoreRequest(
  { hsts }: Runtime,
  request: AgentRequest,
): Promise<AgentRequest | Refusal> {
  const { origin } = request.target;
  let { headers } = request;
  const asked = headers.tokens(SHIM_FIELD);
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
    const sent = unmaskedCookies(cookies, isTls);
    headers = headers.without('cookie');
    if (sent) headers = headers.with('Cookie', sent);
    if (isTls) headers = headers.with('Goodguest-Tls', 'required');
  }

  const referer = asked.includes('referer') ? parseTarget(headers.first('referer') ?? '') : undefined;
  if (referer && (await hsts.isTlsOnly(overTls(referer.origin))))
    headers = headers.without('referer').with('Referer', overTls(referer.origin).href + referer.path);
  return { ...request, headers };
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
  const asked = request.tokens(SHIM_FIELD);
  if (asked.length === 0 && !isDirect) return response;
  let { headers } = response;

  const meant = headers.first('goodguest-location');
  // A relative Location stays, since a change of origin would make the client drop its credentials.
  const isAbsolute = meant && /^(?:http:|[/\\]{2})/i.test(headers.first('location') ?? '');
  if (isAbsolute && wantsRealLocation(asked, meant, isDirect))
    headers = headers.without('location').with('Location', meant);

  if (asked.includes('cookies') && headers.first('goodguest-url')?.startsWith('https:')) {
    const copies = headers
      .entries()
      .flatMap(([name, value]) => (name === 'set-cookie' && maskedCopy(value)) || []);
    headers = headers.with(...copies.flatMap((copy) => ['Set-Cookie', copy]));
  }
  return headers === response.headers ? response : { ...response, headers };
}

/** Respelled, the URL of a host that skips the proxy would be fetched in the clear. */
function wantsRealLocation(asked: readonly string[], meant: string, isDirect?: IsDirect): boolean {
  if (!/^https:/i.test(meant) || asked.includes('http-locations')) return false;
  if (asked.includes('https-locations')) return true;
  const url = URL.parse(meant);
  return Boolean(url && isDirect?.(url.hostname, Number(url.port || 443)));
}

/** A `Cookie` field with its masked cookies restored, or left out if the request may be plain. */
function unmaskedCookies(field: string, isTls: boolean): string {
  const pairs = field.split('; ').filter((pair) => isTls || !pair.includes(`=${MASK}`));
  const restored = pairs.map((pair) => pair.replace(/^~__/, '__').replace(`=${MASK}`, '='));
  // At localhost, curl keeps a Secure cookie as well as its masked copy.
  return [...new Set(restored)].join('; ');
}

/** A name such as `__Host-id` is masked too, since clients take such a cookie only with `Secure`. */
function maskedCopy(setCookie: string): string | undefined {
  const [pair = '', ...attributes] = setCookie.split(';');
  const kept = attributes.filter((attribute) => !/^\s*secure\s*(?:=|$)/i.test(attribute));
  if (kept.length === attributes.length) return undefined;
  return [pair.replace(/^__/, '~__').replace(/=\s*/, `=${MASK}`), ...kept].join(';');
}
