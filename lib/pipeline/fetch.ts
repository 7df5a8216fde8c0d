import { randomUUID } from 'node:crypto';
import type { SaveToDisk } from '../cache/page-cache.js';
import type { CacheUse } from '../cache/with-cache.js';
import { nextBatch } from '../concurrency/tick-batch.js';
import type { Permit } from '../policy/rule.js';
import { hasOwnPayment, type HttpRequest, type HttpResponse, isRepeatable } from '../http/message.js';
import type { Target } from '../http/target.js';
import { Receipt, STALE_CONNECTION } from '../outbound/send.js';
import { quoteIn } from '../payment/quote.js';
import { Refusal } from '../refusal/refusal.js';
import type { Attempt, Retry } from './attempt.js';
import type { FetchPlan } from './authorise.js';
import type { AgentRequest, AgentResponse, Context } from './context.js';
import { type Credentials, obtainCredentials } from './credentials.js';
import { headersForSite } from './headers.js';
import { present } from './present.js';
import { recordSend } from './probes.js';
import type { Runtime } from './runtime.js';

export interface FetchedPage {
  readonly sent: HttpRequest;
  readonly response: HttpResponse;
  /** The permit that the request went out under. */
  readonly permit: Permit;
  /** Blank for a page from the cache. */
  readonly receipt: Receipt;
  readonly telemetryId: string | undefined;
  readonly cacheUse: CacheUse | undefined;
  readonly saveToDisk: SaveToDisk | undefined;
  readonly credentials: Credentials | undefined;
  /** This attempt was charged for. */
  readonly paid: boolean;
}

/** Whether a page's terms let one copy serve several requests. */
export function mayShare({ mayCache, reports, tokens, usedAccount }: Permit): boolean {
  return mayCache && reports.length === 0 && tokens.length === 0 && !usedAccount;
}

/** Gets a page from the cache, or from its site in the host's turn. */
export async function fetchPage(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  attempt: Attempt,
  plan: FetchPlan,
): Promise<FetchedPage | Refusal | Retry> {
  const { cancellation, wait, trace } = context;
  const { query, permit, account, obligations } = plan;
  const { waits: waitsAtPermit, spentMs: spentBeforeMs } = wait;
  const paysItself = hasOwnPayment(request);
  // A resumed attempt may carry a price that was quoted for another request.
  const hints = request.body || paysItself ? { ...attempt, price: undefined } : attempt;
  const needsCredentials = account || hints.price || permit.tokens.length > 0;
  const credentials = needsCredentials
    ? await obtainCredentials(runtime, request, context, permit, account, hints)
    : undefined;
  if (credentials instanceof Refusal) {
    trace.payment = quoteIn(credentials) ?? trace.payment;
    return credentials;
  }
  const { bill } = context;
  const isPaid = paysItself || (bill?.isOpen ?? false);

  const telemetryId = obligations.length > 0 ? randomUUID() : undefined;
  trace.telemetryId = telemetryId;
  // A part of a page might have to be asked for again, and would be billed twice.
  const isWhole = attempt.isWhole || isPaid;
  const added = credentials?.headers;
  const forwarded = headersForSite(request, { isService: false, isWhole, telemetryId, added });
  const headers = credentials?.session?.addTo(forwarded, attempt.target) ?? forwarded;
  const sent = { method: request.method, target: attempt.target, body: request.body, headers };
  const { productToken, url } = runtime.settings.identity;
  const receipt = new Receipt();
  context.sends.push({ receipt, account: credentials?.account?.name });
  bill?.offerWith(receipt);

  const mustAskSite = credentials?.account !== undefined || isPaid || attempt.knowsPageTerms;
  let result: Awaited<ReturnType<Runtime['sendPage']>> | undefined;
  let paid = false;
  try {
    result = await runtime.sendPage(sent, {
      kind: 'page',
      signer: runtime.signer,
      cancellation,
      protocol: request.protocol,
      onInterim: request.onInterim,
      // Only a pooled connection can be stale, and a payment could not be sent again.
      needsNewConnection: isPaid || attempt.needsNewConnection,
      receipt,
      agent: request.agent.name,
      gate: runtime.gate,
      query,
      permit,
      waitsAtPermit,
      bill,
      wait,
      isPaced: permit.pace.crawlDelay !== undefined,
      identity: `${productToken} ${url ?? ''}`,
      mayShare: mayShare(permit) && !mustAskSite && !runtime.signer.blocked(),
    });
  } finally {
    if (bill) paid = await bill.settle(result instanceof Refusal ? undefined : result);
  }
  const hasWaited = wait.waits > waitsAtPermit;
  if (hasWaited) trace.waitedMs = (trace.waitedMs ?? 0) + Math.round(wait.spentMs - spentBeforeMs);
  if (result === STALE_CONNECTION && isRepeatable(sent) && !attempt.needsNewConnection) {
    recordSend(runtime.recordProbe, sent, receipt, result, { probe: 'retry', parent: context.id });
    return { retry: 'connection' };
  }
  if (result instanceof Refusal) return result;

  const { cacheUse, sharedReceipt, saveToDisk } = result;
  if (!cacheUse) await nextBatch();
  // A request that waited for another client's response is judged again, like one that waited for its turn.
  const current = cacheUse && hasWaited ? await runtime.gate.rule(query) : (result.permit ?? permit);
  if (current instanceof Refusal) return current;
  trace.cache = cacheUse;
  trace.revalidated = result.isRevalidated;
  if (sharedReceipt) context.sends.push({ receipt: sharedReceipt });
  const response = credentials?.session?.takeFrom(result, attempt.target) ?? result;
  return { sent, response, permit: current, receipt, telemetryId, cacheUse, saveToDisk, credentials, paid };
}

/** The operator has an account there, so no site's terms apply. */
export async function callService(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  target: Target,
): Promise<AgentResponse | Refusal> {
  const { method, body, protocol, onInterim, agent } = request;
  const { cancellation } = context;
  const receipt = new Receipt();
  context.trace.service = true;
  context.sends.push({ receipt });
  const sent = { method, target, body, headers: headersForSite(request, { isService: true }) };
  const options = { cancellation, protocol, onInterim, receipt, agent: agent.name };
  const response = await runtime.sendService(sent, { kind: 'service', ...options });
  return response instanceof Refusal ? response : present(runtime, request, context, target, response);
}
