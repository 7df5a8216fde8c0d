import { createHash } from 'node:crypto';
import type { Quote } from '../audit/record.js';
import { tailor } from '../cache/conditional.js';
import type { SaveToDisk } from '../cache/page-cache.js';
import type { Body } from '../http/body.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import { respell } from '../http/redirect.js';
import { tee } from '../http/tee.js';
import type { Target } from '../http/target.js';
import { quoteField } from '../payment/quote.js';
import type { Permit } from '../policy/rule.js';
import type { Refusal } from '../refusal/refusal.js';
import type { AgentRequest, AgentResponse, Context } from './context.js';
import { headersForClient, licenceField, urlField } from './headers.js';
import type { HeadSpool } from './head-spool.js';
import type { Runtime } from './runtime.js';

/** A response that the agent may have. */
export interface Delivery {
  readonly permit: Permit;
  /** It comes from the cache. */
  readonly isCopy?: boolean;
  /** Present if the cache wants it on disk, and its own terms allow that. */
  readonly saveToDisk?: SaveToDisk;
  /** What the site asks for, if this is a 402, or why pay per crawl failed. */
  readonly quote?: Quote;
}

/** Gives a response that has been judged the headers that its agent gets. A service's has no `accepted`. */
export async function present(
  { settings: { limits, audit }, hsts, headSpool }: Runtime,
  request: AgentRequest,
  context: Context,
  requested: Target,
  response: HttpResponse,
  accepted?: Delivery,
): Promise<AgentResponse | Refusal> {
  const { target: asked } = request;
  let content = response.body;
  if (context.headShare?.isLarge) content = await spool(headSpool, context, requested, content);
  if (accepted?.saveToDisk) content = accepted.saveToDisk(content);
  const whole = content === response.body ? response : { ...response, body: content };
  const { status, reason, headers, body } = accepted?.isCopy ? tailor(request, whole) : whole;
  const location = asked.origin.secure ? undefined : headers.first('location');
  const respelled = location === undefined ? undefined : respell(location, asked, requested);
  // That the host has TLS must be in the store before the client, at once and perhaps at another replica, follows.
  if (respelled?.standsFor) await hsts.named(respelled.standsFor);
  if (body.failure && !takesCutBody(request.headers)) return context.refusalFor(body.failure);

  const own = ['Goodguest-Id', context.id, 'Goodguest-Url', urlField(requested.href)];
  const { permit, quote } = accepted ?? {};
  const paid = context.bill?.total;
  if (respelled) own.push('Goodguest-Location', respelled.meant);
  if (context.trace.waitedMs) own.push('Goodguest-Waited', String(context.trace.waitedMs));
  if (paid) own.push('Goodguest-Paid', quoteField(paid));
  if (quote) own.push('Goodguest-Payment', quoteField(quote));
  if (permit?.mayCache === false) own.push('Goodguest-No-Store', '1');
  if (permit) context.tracePermit(permit);
  const hasContent = status < 300 || status === 304;
  if (hasContent && permit?.licences.some(({ attribution }) => attribution)) context.trace.attribution = true;
  if (permit?.licences.length) {
    own.push('Goodguest-Licence', licenceField(permit.licences));
    context.trace.licences = permit.licences.map(({ url }) => url);
    context.trace.standards = permit.standards;
  }
  return {
    status,
    reason,
    headers: headersForClient(headers, own, respelled?.location),
    body: audit.hashBodies && status !== 101 ? hashing(body, context) : body,
    idleSeconds: permit ? limits.idleSeconds : limits.serviceSeconds,
  };
}

/** The same body, which no longer holds memory that other pages wait for. */
async function spool(
  headSpool: HeadSpool,
  { headShare, cancellation }: Context,
  { origin }: Target,
  source: Body,
): Promise<Body> {
  const body = await headSpool.take(origin.href, source);
  if (!body) return source;
  void headShare?.resize(0);
  cancellation.onCancel((reason) => body.cancel(reason));
  return body;
}

/** Whether a client wants what there is of a body that is known to be cut, in place of a refusal. */
export function takesCutBody(requestHeaders: HeaderList): boolean {
  return requestHeaders.has('goodguest-partial');
}

/** The same body, whose hash goes into the trace if it arrives whole. */
function hashing(source: Body, { trace }: Context): Body {
  const hash = createHash('sha256');
  return tee(source, 0, {
    write(chunk) {
      hash.update(chunk);
      return true;
    },
    finish(isWhole) {
      if (isWhole) trace.sha256 = hash.digest('hex');
    },
  });
}
