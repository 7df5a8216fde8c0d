import { parseServerUrl } from '../config/hosts.js';
import { mayBePlain } from '../config/services.js';
import { applyRules } from '../routing/operator-rules.js';
import { upgraded } from '../routing/url-resolver.js';
import type { RateLimits } from '../routing/rate-limits.js';
import type { Permit, TermsQuery } from '../policy/rule.js';
import { requiresTls } from '../http/message.js';
import { needsTls } from '../http/secrets.js';
import { overTls, type Target } from '../http/target.js';
import type { Account } from '../payment/accounts.js';
import { Refusal } from '../refusal/refusal.js';
import type { Obligation } from '../telemetry/reporter.js';
import type { AgentRequest, Context } from './context.js';
import type { Runtime } from './runtime.js';

export interface Destination {
  /** The URL that will really be requested. */
  readonly target: Target;
  readonly isService: boolean;
}

export interface FetchPlan {
  readonly query: TermsQuery;
  readonly account: Account | undefined;
  readonly permit: Permit;
  /** The usage reports that a retrieval brings. */
  readonly obligations: readonly Obligation[];
}

const TLS_REMEDY =
  'Retry after the time in Retry-After, or use another source. The proxy used TLS, as it does for a host known to have it, for a request with a body or what may be a secret (a cookie, a header that it does not know, a key in the URL), and under network.tls: require.';

/** Applies the operator's rules, and chooses between TLS and plain HTTP. With no `rateLimits`, nothing is counted. */
export async function route(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  rateLimits?: RateLimits,
): Promise<Destination | Refusal> {
  const { settings, urlResolver, accounts } = runtime;
  const asked = requiresTls(request) ? upgraded(request.target) : request.target;
  context.url = asked.href;
  context.trace.agent = request.agent.name;
  const applying = applyRules(settings, request.agent, request.target.origin, rateLimits);
  const result = applying instanceof Promise ? await applying : applying;
  if (result instanceof Refusal) return result;
  const { observed, isService } = result;
  context.trace.observed = observed?.code;
  const isSensitive = (): boolean =>
    accounts.find(request.agent, overTls(asked.origin))?.secrets !== undefined || needsTls(request);
  let target: Target | Refusal;
  if (!isService) target = await urlResolver.resolve(asked, isSensitive);
  // The operator's keys go over TLS, except to a service in their own network that is listed with `http://`.
  else
    target = mayBePlain(settings.services, asked.origin) ? await urlResolver.secured(asked) : upgraded(asked);
  if (target instanceof Refusal) return target;
  context.url = target.href;
  return { target, isService };
}

/** Applies all of the site's terms that can be known before the page is fetched. */
export async function authorise(
  { settings, gate, reporter, accounts, serverCredentials, paidPages }: Runtime,
  request: AgentRequest,
  context: Context,
  target: Target,
): Promise<FetchPlan | Refusal> {
  const { wait } = context;
  context.url = target.href;
  context.trace.uses = request.agent.uses;
  context.trace.productToken = settings.identity.productToken;
  const account = accounts.find(request.agent, target.origin);
  const entitlements = {
    accountUses: account?.uses ?? [],
    // A token goes over TLS only.
    hasServer: (url: string) => target.origin.secure && serverCredentials.has(parseServerUrl(url) ?? ''),
  };
  const query = { target, uses: request.agent.uses, wait, entitlements };
  let permit = await gate.rule(query);
  if (!(permit instanceof Refusal) && permit.tokens.length > 0 && (await paidPages.restore(target)))
    permit = await gate.rule(query);
  if (permit instanceof Refusal) {
    // A client that asked with `http://` would not know why TLS came into it.
    const wasUpgraded = target.origin.secure && !request.target.origin.secure;
    return wasUpgraded && permit.code === 'robots-unreachable' ? permit.with({ remedy: TLS_REMEDY }) : permit;
  }
  context.tracePermit(permit);
  const obligations = await reporter.plan(permit, wait);
  return obligations instanceof Refusal ? obligations : { query, account, permit, obligations };
}
