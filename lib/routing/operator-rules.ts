import { matchesHost } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { isService } from '../config/services.js';
import { type Origin, overTls } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import type { Use } from '../terms/uses.js';
import type { RateLimit, RateLimits } from './rate-limits.js';

/** Who is asking. Where the settings list no agents, everyone is the one agent with no name. */
export interface Agent {
  readonly name?: string;
  readonly uses: readonly Use[];
  readonly rules?: Settings['agents'][string]['rules'];
}

export interface RulesResult {
  /** What the rules would have refused the request with, had their mode not been `observe`. */
  readonly observed: Refusal | undefined;
  readonly isService: boolean;
}

/**
 * Applies the operator's general rules, then the agent's own, which can only narrow them. With no `rates`, nothing
 * is counted. The result is a promise only if a rate limit applies.
 */
export function applyRules(
  settings: Settings,
  agent: Agent,
  origin: Origin,
  rates?: RateLimits,
): RulesResult | Refusal | Promise<RulesResult | Refusal> {
  const limits: RateLimit[] = [];
  let observed: Refusal | undefined;
  for (const rules of agent.rules ? [settings.rules, agent.rules] : [settings.rules]) {
    const setting = rules === settings.rules ? 'rules' : `agents.${agent.name}.rules`;
    const isEnforced = (rules.mode ?? settings.rules.mode) === 'enforce';
    const refusal = refuseHost(rules, setting, origin);
    if (refusal && isEnforced) return refusal;
    observed ??= refusal;
    for (const limit of rateLimitsOf(rules, setting, agent, origin)) limits.push({ ...limit, isEnforced });
  }
  const result = { observed, isService: isService(settings.services, origin) };
  if (!rates || limits.length === 0) return result;
  return rates
    .take(limits)
    .then((excess) =>
      excess?.isEnforced ? excess.refusal : { ...result, observed: observed ?? excess?.refusal },
    );
}

function rateLimitsOf(
  rules: NonNullable<Agent['rules']>,
  prefix: string,
  { name }: Agent,
  origin: Origin,
): Omit<RateLimit, 'isEnforced'>[] {
  const limits: Omit<RateLimit, 'isEnforced'>[] = [];
  if (rules.requestsPerMinute) {
    const setting = `${prefix}.requestsPerMinute`;
    limits.push({ setting, key: `${setting} ${name}`, perMinute: rules.requestsPerMinute });
  }
  if (rules.requestsPerHostPerMinute) {
    const setting = `${prefix}.requestsPerHostPerMinute`;
    limits.push({
      setting,
      key: `${setting} ${overTls(origin).authority}`,
      perMinute: rules.requestsPerHostPerMinute,
    });
  }
  return limits;
}

type HostRules = Pick<Settings['rules'], 'allowHosts' | 'denyHosts'>;

/** `setting` is where the rules stand in the settings: `rules`, or `agents.NAME.rules`. */
function refuseHost(
  { allowHosts, denyHosts }: HostRules,
  setting: string,
  { hostname }: Origin,
): Refusal | undefined {
  const denial = denyHosts.find((pattern) => matchesHost(pattern, hostname));
  if (denial) {
    const rule = { text: `${setting}.denyHosts: ${denial}` };
    return new Refusal('host-denied', `The operator of this proxy denies ${hostname}.`, { rule });
  }
  if (allowHosts.length === 0 || allowHosts.some((pattern) => matchesHost(pattern, hostname)))
    return undefined;
  const detail = `The operator of this proxy allows only listed hosts, and ${hostname} is not one.`;
  return new Refusal('host-denied', detail, { rule: { text: `${setting}.allowHosts` } });
}

/**
 * Whether the proxy's own requests must keep away from a host. `allowHosts` lists where agents may go,
 * and an allowed site may keep its licence elsewhere.
 */
export function isOffLimits({ mode, denyHosts }: Settings['rules'], { hostname }: Origin): boolean {
  return mode === 'enforce' && denyHosts.some((pattern) => matchesHost(pattern, hostname));
}
