import type { Quote } from '../audit/record.js';
import { warn } from '../config/errors.js';
import { localUrl } from '../config/listen.js';
import type { Settings } from '../config/schema.js';
import type { Agent } from '../routing/operator-rules.js';
import { HeaderList } from '../http/headers.js';
import { parseUrl, type Target } from '../http/target.js';
import { purchasesFor } from '../payment/bill.js';
import type { Purchase } from '../payment/caps.js';
import { quoteOf } from '../payment/quote.js';
import type { Problem } from '../refusal/problem.js';
import {
  badRequest,
  type Evidence,
  Refusal,
  refuseLongUrl,
  type Rule,
  type Source,
} from '../refusal/refusal.js';
import { describeRule } from '../terms/robots/match.js';
import { quoteKey } from '../pipeline/accept.js';
import { buyerOf, presentsAccount } from '../pipeline/credentials.js';
import { authorise, type Destination, route } from '../pipeline/authorise.js';
import { type AgentRequest, Context } from '../pipeline/context.js';
import { openPipeline, type Runtime } from '../pipeline/runtime.js';
import { refusedTrainingBots } from './other-bots.js';

/** What the proxy would do with a URL. Terms that come with the page itself are not known until it is fetched. */
export interface Verdict {
  readonly url: string;
  readonly allowed: boolean;
  readonly refusal?: Problem;
  /** The URL that would really be requested. */
  readonly requestUrl?: string;
  /** The host is one of `services`, so no site's terms were consulted. */
  readonly service?: true;
  /** The robots.txt that governs, and its Allow line if one decided. */
  readonly source?: Source;
  readonly rule?: Rule;
  /** The training bots to which robots.txt refuses this URL by name. */
  readonly refusedBots?: readonly string[];
  readonly crawlDelaySeconds?: number;
  /** What is left of a pause that the site asked for. A request would wait it out, or be refused as `back-off`. */
  readonly pausedSeconds?: number;
  readonly licences?: readonly {
    readonly url: string;
    readonly attribution: boolean;
    readonly standard?: string;
  }[];
  /** The endpoints that a retrieval would be reported to. */
  readonly reports?: readonly string[];
  /** The account that the page would be fetched under. */
  readonly account?: string;
  /** What the page would cost, by its licence or by the site's last quote. */
  readonly price?: Quote;
}

/** A URL as a person types it, who may leave out the scheme. */
export function parseTypedUrl(text: string): Target | undefined {
  return parseUrl(/^\s*[a-z][a-z\d+.-]*:(?!\d+(?:[/?#]|\s*$))/i.test(text) ? text : `http://${text.trim()}`);
}

/** Runs the first two phases of a request, and stops before the page is asked for. */
export async function checkUrl(
  general: Runtime,
  text: string,
  agent: Agent = { uses: general.settings.use },
  context = new Context(general, 'GET'),
): Promise<Verdict> {
  const runtime = general.forAgent(agent);
  const asked = parseTypedUrl(text);
  // What cannot be parsed is not echoed, since it may hold a password.
  const url = asked?.href ?? '';
  const refuse = (refusal: Refusal): Verdict => {
    context.trace.terms = refusal.terms ?? context.trace.terms;
    return { url, allowed: false, refusal: context.problemOf(refusal) };
  };
  if (!asked) return refuse(badRequest('That is not an http or https URL with a valid host.'));

  const destination = await destinationOf(runtime, asked, agent, context);
  if (destination instanceof Refusal) return refuse(destination);
  const { target, isService } = destination;
  if (isService) return { url, allowed: true, requestUrl: target.href, service: true };

  await runtime.paidPages.restore(target);
  const plan = await authorise(runtime, requestFor(asked, agent), context, target);
  if (plan instanceof Refusal) return refuse(plan);
  const { account, permit, obligations } = plan;
  const purchases = purchasesFor(buyerOf(context, agent, permit), permit.tokens);
  if (purchases instanceof Refusal) return refuse(purchases);
  let offered: Purchase | undefined;
  for (const purchase of purchases) {
    const due = await runtime.spending.preview(purchase);
    if (due instanceof Refusal) return refuse(due);
    offered ??= due;
  }
  const refusedBots = await refusedTrainingBots(runtime, target);
  const pausedMs = await runtime.scheduler.pausedMs(target.origin);
  return {
    url,
    allowed: true,
    requestUrl: target.href,
    source: permit.pace.source,
    rule: permit.access && describeRule(permit.access.rule),
    refusedBots: refusedBots.length > 0 ? refusedBots : undefined,
    crawlDelaySeconds: permit.pace.crawlDelay?.seconds,
    pausedSeconds: pausedMs > 0 ? Math.ceil(pausedMs / 1000) : undefined,
    licences: permit.licences,
    reports: obligations.map(({ endpoint }) => endpoint),
    account: presentsAccount(agent, permit, account) ? account?.name : undefined,
    price: offered ? quoteOf('rsl', offered) : await runtime.store.load<Quote>(quoteKey(target.href)),
  };
}

/** A verdict, and the documents that governed it. Only the operator is shown those. */
export async function checkWithEvidence(
  runtime: Runtime,
  text: string,
  agent: Agent,
): Promise<{ readonly verdict: Verdict; readonly terms: readonly Evidence[] | undefined }> {
  const context = new Context(runtime, 'GET');
  const verdict = await checkUrl(runtime, text, agent, context);
  return { verdict, terms: context.trace.terms };
}

/** Where a URL would really be requested; or the refusal that comes before any site's terms. */
export async function destinationOf(
  runtime: Runtime,
  asked: Target,
  agent: Agent,
  context: Context,
): Promise<Destination | Refusal> {
  const { settings, signer, transport } = runtime;
  context.url = asked.href;
  const routed =
    refuseLongUrl(asked.href, settings.limits.urlBytes) ??
    (await route(runtime, requestFor(asked, agent), context));
  if (routed instanceof Refusal) return routed;
  // With robots.txt cached nothing is sent, so the signer and the address guard are asked directly.
  const blocked = routed.isService ? undefined : signer.blocked();
  if (blocked) return blocked;
  const found = await transport.route(routed.target.origin);
  return found instanceof Refusal && found.code === 'private-address' ? found : routed;
}

function requestFor(target: Target, agent: Agent): AgentRequest {
  return { method: 'GET', target, headers: new HeaderList(), agent };
}

/** Runs `work` with the runtime of a proxy that has these settings, but opens no listener. */
export async function withRuntime<T>(settings: Settings, work: (runtime: Runtime) => Promise<T>): Promise<T> {
  const { listen, identity, admin } = settings;
  const listeners = [listen, identity.listen, admin.listen];
  const pipeline = await openPipeline(settings, {
    listenerUrl: localUrl(identity.listen),
    listeners,
    isLasting: false,
    warn,
  });
  return work(pipeline.runtime()).finally(() => pipeline.close());
}
