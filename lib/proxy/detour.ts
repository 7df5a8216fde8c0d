import { isRedirect, redirectTarget, schemeChange } from '../gate/locate/redirect.js';
import type { Answer } from '../outbound/answer.js';
import type { Fields } from '../outbound/fields.js';
import { isRepeatable, type OutgoingRequest } from '../outbound/request.js';
import { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
import { overTls, type Target } from '../terms/path/target.js';
import type { Errand } from './errand.js';
import { isHtml } from './page-terms.js';
import type { Visitor } from './visitor.js';

/** One try at a page. Each kind of detour is taken once at most, so a request makes only a few. */
export interface Attempt {
  readonly target: Target;
  /** The origins that earlier attempts were redirected from. */
  readonly left?: readonly string[];
  readonly isSignedAgain?: boolean;
  /** Ask for the whole page, though the client wants a part. */
  readonly isWhole?: boolean;
}

/** The attempt that an answer calls for in its own place, if it does. */
export function detour(
  visitor: Visitor,
  errand: Errand,
  attempt: Attempt,
  request: OutgoingRequest,
  answer: Answer,
): Soon<Attempt | Refusal | undefined> {
  const { status, fields, introduction } = answer;
  const wanted = fields.get('accept-signature');
  const willSignAsWanted = wanted && introduction && visitor.signer.adapt(request, introduction, wanted);
  if (willSignAsWanted && status >= 400 && !attempt.isSignedAgain && isRepeatable(request)) {
    return { ...attempt, isSignedAgain: true };
  }
  // A part of an HTML page may lack the head, and with it the terms. RFC 9110 §14.2 lets Range be ignored.
  if (status === 206 && mayBeHtml(fields)) {
    if (!attempt.isWhole && isRepeatable(request)) return { ...attempt, isWhole: true };
    return new Refusal(
      'terms-unreadable',
      'The site sent only part of the page, which may leave out its terms.',
    );
  }
  return isRedirect(status) ? followScheme(visitor, errand, attempt, answer) : undefined;
}

/** RFC 9110 §15.3.7: an answer to If-Range may leave out the type. */
function mayBeHtml(part: Fields): boolean {
  return isHtml(part) || /^(?:multipart\/byteranges|$)/i.test(part.first('content-type') ?? '');
}

/** Of all redirects the proxy follows only those between http and https: the client's base URL stays right. */
async function followScheme(
  { settings, marks }: Visitor,
  { asked, method, body, isSensitive }: Errand,
  attempt: Attempt,
  { status, fields }: Answer,
): Promise<Attempt | Refusal | undefined> {
  const { target: from, left = [] } = attempt;
  const to = redirectTarget(status, fields, from);
  const change = to && schemeChange(from, to);
  if (!to || !change) return undefined;
  const isPlainRead = (method === 'GET' || method === 'HEAD') && !body;
  const next = { ...attempt, target: to, left: [...left, from.origin.href] };
  const refuse = (cause: string): Refusal => new Refusal('redirect-loop', `The site redirects ${cause}.`);

  if (left.includes(to.origin.href) || left.length > 1)
    return refuse('this page from http to https and back');
  if (change === 'upgrade') {
    // Another port is another service, which credentials were not meant for.
    const isSameService = overTls(from.origin).port === to.origin.port;
    return isPlainRead && (isSameService || !isSensitive) ? next : undefined;
  }
  // A client that asked for https is never given plain HTTP, and one told "see other" will ask anew.
  if (asked.origin.secure || asked.origin.port === 443 || (status === 303 && !isPlainRead)) return undefined;
  if (isSensitive || !isPlainRead) {
    return refuse(
      'this https page to plain http, where the proxy repeats only a GET or HEAD with no credentials or body',
    );
  }
  const isForbidden =
    (to.origin.port === 80 && settings.network.tls === 'require') || (await marks.isStrict(from.origin));
  return isForbidden
    ? refuse('this https page to plain http, which its HSTS policy or network.tls forbids')
    : next;
}
