import type { ResponseTerms } from '../policy/gate.js';
import type { Permit } from '../policy/rule.js';
import { isRedirect } from '../http/redirect.js';
import { WaitBudget } from '../pacing/wait-budget.js';
import { Refusal } from '../refusal/refusal.js';
import { HeadReader } from '../terms/page/head.js';
import { readHeaderTerms } from '../terms/page/headers.js';
import { mayBeHtml, saysHtml } from '../terms/page/media-type.js';
import type { Stated } from '../terms/page/stated.js';
import { mergePageTerms } from '../terms/page/terms.js';
import type { FetchPlan } from './authorise.js';
import type { AgentRequest, Context } from './context.js';
import type { FetchedPage } from './fetch.js';
import { readHead, refuseHead } from './read-head.js';
import type { Runtime } from './runtime.js';

const BODILESS_STATUSES = [101, 204, 304];
const PAID_WAIT_SECONDS = 600;

/** Judges a response by the terms that came with it, and files its reports, before any of its body is released. */
export async function inspect(
  runtime: Runtime,
  { method }: AgentRequest,
  context: Context,
  plan: FetchPlan,
  fetched: FetchedPage,
): Promise<Permit | Refusal> {
  const { gate, reporter } = runtime;
  const { status, headers } = fetched.response;
  const { target } = fetched.sent;
  // These carry no content to have terms, and the client needs them as they are.
  if ((isRedirect(status) && headers.first('location')) || status === 429 || status >= 500)
    return fetched.permit;

  const terms = await readResponseTerms(runtime, context, fetched);
  if (terms instanceof Refusal) return terms;
  // A paid page that was refused for want of its licence's turn would be paid for again.
  const query = fetched.paid ? { ...plan.query, wait: new WaitBudget(PAID_WAIT_SECONDS) } : plan.query;
  const permit = await gate.review(query, fetched.permit, headers, terms);
  if (permit instanceof Refusal) return permit;
  const obligations = permit === plan.permit ? plan.obligations : await reporter.plan(permit, query.wait);
  if (obligations instanceof Refusal) return obligations;
  reporter.discover(target.origin);

  // Content Telemetry §4.3: only a response with content is a retrieval.
  const isRetrieval = status < 300 && method !== 'HEAD';
  if (!isRetrieval || obligations.length === 0) return permit;
  return (
    (await reporter.file(obligations, permit, fetched.receipt.identity?.keyId, fetched.telemetryId)) ?? permit
  );
}

/** The terms in a response's headers and, for HTML, in its head. None of the body is used up. */
async function readResponseTerms(
  { settings: { identity, limits }, agents, headMemory }: Runtime,
  context: Context,
  { sent: { method, target }, response }: FetchedPage,
): Promise<ResponseTerms | Refusal> {
  const { status, headers } = response;
  const { cancellation, trace } = context;
  const stated: Stated = (trace.statements = []);
  const fromHeaders = readHeaderTerms(headers, target, identity.productToken, stated);
  const isWhole = status === 200 && method === 'GET';
  const readBytes = fromHeaders ? headers.raw.reduce((sum, text) => sum + text.length, 0) : 0;
  const type = headers.get('content-type') ?? '';
  const options = { isHtml: saysHtml(type), maxBytes: limits.pageHeadBytes, stated };
  if (method === 'HEAD' || BODILESS_STATUSES.includes(status) || !(options.isHtml || mayBeHtml(type)))
    return { terms: fromHeaders, isWhole, readBytes };

  // What is remembered of a page serves every agent, so it is read for all their uses.
  const reader = new HeadReader(target, identity.productToken, agents.uses, options);
  const whole = headers.has('content-encoding') ? undefined : response.body.whole;
  if (whole) reader.write(whole);
  else {
    const share = (context.headShare = headMemory.share(target.origin.href, response.body, cancellation));
    const failure = await readHead(response, reader, { limits, share, cancellation });
    if (failure) return failure;
  }
  if (reader.unreadable) return refuseHead(reader.unreadable);
  const terms = mergePageTerms(fromHeaders, reader.end());
  return { terms, isWhole, readBytes: readBytes + reader.keptLength };
}
