import { randomUUID } from 'node:crypto';
import type { CachedOptions, CacheUse } from '../cache/with-cache.js';
import { nextBatch } from '../concurrency/tick-batch.js';
import { NEEDS_TURN } from '../documents/documents.js';
import { NextStep } from '../pacing/resume-points.js';
import type { Permit } from '../policy/rule.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import type { Target } from '../http/target.js';
import type { IdentityHeaders } from '../outbound/signer.js';
import { quoteIn } from '../payment/quote.js';
import { Refusal } from '../refusal/refusal.js';
import { type Credentials, type CredentialHints, obtainCredentials } from './credentials.js';
import type { FetchPlan } from './authorise.js';
import type { AgentRequest, Context } from './context.js';
import { headersForSite } from './headers.js';
import { probeRecord } from './probes.js';
import type { Runtime } from './runtime.js';

/** One try at a page. Each kind of retry is made once at most, so a request makes only a few. */
export interface Attempt extends CredentialHints {
  readonly target: Target;
  /** The origins that earlier attempts were redirected from. */
  readonly redirectedFrom?: readonly string[];
  readonly isSignedAgain?: boolean;
  /** Ask for the whole page, though the client wants a part. */
  readonly isWhole?: boolean;
  /** An earlier attempt gave its turn to a document that the site had newly named. */
  readonly isRequeued?: boolean;
  /** An earlier attempt found terms in the page that call for a request of its own, or for a token or an account. */
  readonly knowsPageTerms?: boolean;
}

export interface FetchedPage {
  readonly sent: HttpRequest;
  readonly response: HttpResponse;
  /** The one that the request went out under. */
  readonly permit: Permit;
  /** Absent for a page from the cache. */
  readonly identity: IdentityHeaders | undefined;
  readonly sentAt: number;
  readonly telemetryId: string | undefined;
  readonly cacheUse: CacheUse | undefined;
  readonly credentials: Credentials | undefined;
  /** This attempt was charged for. */
  readonly paid: boolean;
}

/** Whether a page's terms let one copy serve several requests. */
export function mayShare({ mayCache, reports, tokens, usedAccount }: Permit): boolean {
  return mayCache && reports.length === 0 && tokens.length === 0 && !usedAccount;
}

/** Gets a page from the cache, or from its site in the host's turn. A request that has waited is judged again. */
export async function fetchPage(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  attempt: Attempt,
  plan: FetchPlan,
): Promise<FetchedPage | Refusal | NextStep<Attempt>> {
  const { cancellation, wait, trace } = context;
  const { query, account, obligations } = plan;
  let { permit } = plan;
  // The quote may have been given to an earlier request, which had no body.
  const hints = request.body ? { ...attempt, price: undefined } : attempt;
  const needsCredentials = account || hints.price || permit.tokens.length > 0;
  const credentials = needsCredentials
    ? await obtainCredentials(runtime, request, context, permit, account, hints)
    : undefined;
  if (credentials instanceof Refusal) {
    trace.payment = quoteIn(credentials) ?? trace.payment;
    return credentials;
  }
  const { bill } = context;
  const isPaid = bill?.isOpen ?? false;

  const telemetryId = obligations.length > 0 ? randomUUID() : undefined;
  trace.telemetryId = telemetryId;
  // A part of a page might have to be asked for again, and would be billed twice.
  const isWhole = attempt.isWhole || isPaid;
  const forwarded = headersForSite(request, {
    isService: false,
    isWhole,
    telemetryId,
    added: credentials?.headers,
  });
  const headers = credentials?.session?.addTo(forwarded, attempt.target) ?? forwarded;
  const sent = { method: request.method, target: attempt.target, body: request.body, headers };
  let identity: IdentityHeaders | undefined;
  let sentAt = 0;
  let cacheUse: CacheUse | undefined;
  const traceIdentity = (sentAs: IdentityHeaders | undefined): void => {
    context.requested = true;
    trace.keyId = sentAs?.keyId;
    trace.nonce = sentAs?.nonce;
  };

  const options: CachedOptions = {
    kind: 'page',
    cancellation,
    protocol: request.protocol,
    // Only a pooled connection can be stale, so a payment is never repeated.
    needsNewConnection: isPaid,
    pace: permit.pace,
    wait,
    mayShare:
      mayShare(permit) &&
      !credentials?.account &&
      !isPaid &&
      !attempt.knowsPageTerms &&
      !runtime.signer.blocked(),
    async afterWait(waitedMs) {
      trace.waitedMs = (trace.waitedMs ?? 0) + Math.round(waitedMs);
      const present = await runtime.gate.rule({ ...query, holdsTurn: true });
      if (present instanceof Refusal) return present;
      permit = present;
      return bill?.renew();
    },
    onSent(sentAs) {
      traceIdentity((identity = sentAs));
      sentAt = Date.now();
      trace.account = credentials?.account?.name;
      trace.cache = undefined;
      bill?.markOffered();
    },
    onShared(use, sentAs) {
      trace.cache = cacheUse = use;
      if (sentAs) traceIdentity(sentAs);
    },
  };
  let response: HttpResponse | Refusal | undefined;
  let paid = false;
  try {
    response = await runtime.sendPage(sent, options);
  } finally {
    if (bill) paid = await bill.settle(response instanceof Refusal ? undefined : response);
  }
  if (!cacheUse) await nextBatch();
  if (response === NEEDS_TURN && !attempt.isRequeued) return new NextStep({ ...attempt, isRequeued: true });
  if (response instanceof Refusal) return response;
  response = credentials?.session?.takeFrom(response, attempt.target) ?? response;
  return { sent, response, permit, identity, sentAt, telemetryId, cacheUse, credentials, paid };
}

/** The site saw an attempt that is now made again, and the request's own record will speak only of the last. */
export function recordAttempt(
  { recordProbe }: Runtime,
  { id }: Context,
  { sent, identity, response, sentAt }: FetchedPage,
): void {
  if (identity) recordProbe({ ...probeRecord('retry', sent, identity, response, sentAt), parent: id });
}

/** The operator has an account there, so no site's terms apply. */
export function fetchService(
  { sendService }: Runtime,
  request: AgentRequest,
  context: Context,
  target: Target,
): Promise<HttpResponse | Refusal> {
  const { method, body, protocol } = request;
  context.trace.service = true;
  return sendService(
    { method, target, body, headers: headersForSite(request, { isService: true }) },
    {
      kind: 'service',
      cancellation: context.cancellation,
      protocol,
      onSent: () => (context.requested = true),
    },
  );
}
