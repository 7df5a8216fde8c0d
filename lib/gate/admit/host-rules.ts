import { matchesHost } from '../../config/hosts.js';
import type { Settings } from '../../config/schema.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Origin } from '../../terms/path/target.js';

type HostRules = Pick<Settings['rules'], 'allowHosts' | 'denyHosts'>;

/** `setting` is where the rules stand in the settings: `rules`, or `agents.NAME.rules`. */
export function refuseHost(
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
