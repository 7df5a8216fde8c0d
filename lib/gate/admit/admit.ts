import type { Settings } from '../../config/schema.js';
import type { Refusal } from '../../refusal/refusal.js';
import { type Origin, overTls } from '../../terms/path/target.js';
import type { Use } from '../../terms/uses.js';
import { refuseHost } from './host-rules.js';
import type { RateLimit, RateLimits } from './rate-limits.js';

/** Who is asking. Where the settings list no agents, everyone is the one agent with no name. */
export interface Agent {
  readonly name?: string;
  readonly uses: readonly Use[];
  readonly rules?: Settings['agents'][string]['rules'];
}

export interface Admission {
  /** What the rules would have refused the request with, had their mode not been `observe`. */
  readonly observed: Refusal | undefined;
  readonly isService: boolean;
}

/** The operator's rules. An agent's own narrow the general ones. With no `rates`, nothing is counted. */
export function admit(
  settings: Settings,
  agent: Agent,
  origin: Origin,
  rates?: RateLimits,
): Admission | Refusal {
  const now = performance.now();
  const counted: RateLimit[] = [];
  let observed: Refusal | undefined;
  for (const rules of agent.rules ? [settings.rules, agent.rules] : [settings.rules]) {
    const setting = rules === settings.rules ? 'rules' : `agents.${agent.name}.rules`;
    let refusal = refuseHost(rules, setting, origin);
    for (const limit of rateLimitsOf(rules, setting, agent, origin)) {
      refusal ??= rates?.refuse(limit, now);
      counted.push(limit);
    }
    if (refusal && (rules.mode ?? settings.rules.mode) === 'enforce') return refusal;
    observed ??= refusal;
  }
  // A request that is refused uses up no allowance, so the observed ones are those that enforcing would refuse.
  for (const limit of counted) if (!rates?.refuse(limit, now)) rates?.count(limit, now);
  return { observed, isService: settings.services.includes(origin.hostname) };
}

function rateLimitsOf(
  rules: NonNullable<Agent['rules']>,
  prefix: string,
  { name }: Agent,
  origin: Origin,
): RateLimit[] {
  const limits: RateLimit[] = [];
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
