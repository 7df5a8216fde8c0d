import type { HeaderList } from '../http/headers.js';
import {
  hasOwnPayment,
  type HttpRequest,
  type HttpResponse,
  isRepeatable,
  requiresTls,
} from '../http/message.js';
import { isRedirect, redirectTarget, schemeChange } from '../http/redirect.js';
import { isSensitive, needsTls } from '../http/secrets.js';
import { overTls } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import { mayBeHtml } from '../terms/page/media-type.js';
import type { Attempt, Retry } from './attempt.js';
import type { AgentRequest } from './context.js';
import type { FetchedPage } from './fetch.js';
import type { Runtime } from './runtime.js';

/** Requests with one key would make the same retries, so one can resume another's. */
export function retryKey(request: AgentRequest): string {
  return `page ${request.agent.name} ${request.method} ${request.target.href} ${isSensitive(request)} ${needsTls(request)} ${requiresTls(request)}`;
}

/** The retry that a response's status and headers call for, if any. */
export async function retryFor(
  runtime: Runtime,
  request: HttpRequest,
  attempt: Attempt,
  { sent, receipt: { identity }, response, credentials, paid }: FetchedPage,
): Promise<Retry | Refusal | undefined> {
  const { status, headers } = response;
  if (status === 401 && credentials?.token && !attempt.rejectedToken && !attempt.price && isRepeatable(sent))
    return { retry: 'token', rejectedToken: credentials.token };
  // A payment, whether the proxy's or the agent's own, is never sent twice.
  const mayRepeat = (): boolean => !attempt.price && !paid && isRepeatable(sent);
  const wanted = headers.get('accept-signature');
  const willSignAsWanted = wanted && identity && runtime.signer.adapt(sent, identity, wanted);
  if (willSignAsWanted && status >= 400 && !attempt.isSignedAgain && mayRepeat())
    return { retry: 'signature' };
  // A part of an HTML page may lack the head, and with it the terms. RFC 9110 §14.2 lets Range be ignored.
  if (status === 206 && mayBePartOfHtml(headers)) {
    if (!attempt.isWhole && mayRepeat()) return { retry: 'range' };
    return new Refusal(
      'terms-unreadable',
      'The site sent only part of the page, which may leave out its terms.',
    );
  }
  return isRedirect(status) && !attempt.price ? followScheme(runtime, request, attempt, response) : undefined;
}

/** A response with several ranges has its true type within its body. */
function mayBePartOfHtml(part: HeaderList): boolean {
  const type = part.get('content-type') ?? '';
  // XML is seldom a page, and a large download of it must be able to resume.
  return (mayBeHtml(type) && !/^\w+\/xml\b/i.test(type)) || /^multipart\/byteranges/i.test(type);
}

/** Of all redirects the proxy follows only those between http and https: the client's base URL stays right. */
async function followScheme(
  { settings, hsts }: Runtime,
  request: HttpRequest,
  attempt: Attempt,
  { status, headers }: HttpResponse,
): Promise<Retry | Refusal | undefined> {
  const { target: asked, method, body } = request;
  const { target: from, redirectedFrom = [] } = attempt;
  const to = redirectTarget(status, headers, from);
  const change = to && schemeChange(from, to);
  if (!to || !change) return undefined;
  const isPlainRead = (method === 'GET' || method === 'HEAD') && !body;
  const next: Retry = { retry: 'scheme', target: to };
  const refuse = (cause: string): Refusal => new Refusal('redirect-loop', `The site redirects ${cause}.`);

  if (redirectedFrom.includes(to.origin.href) || redirectedFrom.length > 1)
    return refuse('this page from http to https and back');
  if (change === 'upgrade') {
    // Another port is another service, which credentials were not meant for.
    const isSameService = overTls(from.origin).port === to.origin.port;
    return isPlainRead && !hasOwnPayment(request) && (isSameService || !isSensitive(request))
      ? next
      : undefined;
  }
  // A client that asked for https is never given plain HTTP, and one told "see other" will ask anew.
  if (asked.origin.secure || asked.origin.port === 443 || (status === 303 && !isPlainRead)) return undefined;
  if (requiresTls(request)) return refuse('this https page to plain http, and the client requires TLS');
  if (needsTls(request) || !isPlainRead) {
    return refuse(
      'this https page to plain http, where the proxy repeats only a GET or HEAD with no body and nothing that may be a secret',
    );
  }
  const isForbidden =
    (to.origin.port === 80 && settings.network.tls === 'require') || (await hsts.isStrict(from.origin));
  return isForbidden
    ? refuse('this https page to plain http, which its HSTS policy or network.tls forbids')
    : next;
}
