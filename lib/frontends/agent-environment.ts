import {
  type BypassEntry,
  coversOnlyLoopback,
  formatBypassList,
  inheritedBypassList,
} from '../config/bypass-list.js';
import { INHERITED_PROXY_VARIABLES } from '../config/inherited-proxy.js';
import { NODE_VARIABLE, proxyVariables, shimVariables } from '../shims/node/environment.cjs';
import { parseProxy } from '../shims/node/proxy.cjs';

/** Settings, which may hold secrets, and variables that tell some clients of another proxy or a way around it. */
const WITHHELD = /^GOODGUEST_|^(all|ftp|https?|wss?|no)_proxy$|^npm_config_no_?proxy$/i;
const JAVA_PROXY_CREDENTIALS = /\s*-Dhttps?\.proxy(User|Password)=\S*/g;

/**
 * The whole environment of a program behind the proxy at `proxyUrl`, made from the one that it would have had.
 * Only the `direct` hosts, and loopback names in the inherited `NO_PROXY`, skip the proxy.
 */
export function agentEnvironment(
  inherited: NodeJS.ProcessEnv,
  proxyUrl: string,
  direct: readonly BypassEntry[] = [],
): NodeJS.ProcessEnv {
  const revealsParent = parentTest(inherited);
  const kept = Object.entries(inherited).flatMap(([name, value = '']) =>
    WITHHELD.test(name) || revealsParent(name, value)
      ? []
      : [[name, value.replace(JAVA_PROXY_CREDENTIALS, '')] as const],
  );
  const bypassList = agentBypassList(inherited, direct);
  const environment = { ...Object.fromEntries(kept), ...proxyVariables(proxyUrl, bypassList) };
  return { ...environment, ...shimVariables(environment), [NODE_VARIABLE]: process.execPath };
}

/**
 * Only what must be set on top of `inherited`, for an environment that stays the user's own, such as a shell's.
 * A variable that names another proxy, or a way around this one, is set to nothing.
 */
export function agentVariables(inherited: NodeJS.ProcessEnv, proxyUrl: string): Record<string, string> {
  const environment = agentEnvironment(inherited, proxyUrl);
  const dropped = Object.keys(inherited).filter(
    (name) => /^(?!GOODGUEST_)[a-z]\w*proxy$/i.test(name) && !(name in environment),
  );
  return {
    ...Object.fromEntries(dropped.map((name) => [name, ''])),
    ...proxyVariables(proxyUrl, environment.no_proxy),
    ...shimVariables(environment),
  };
}

/** The agent's `NO_PROXY`. */
export function agentBypassList(inherited: NodeJS.ProcessEnv, direct: readonly BypassEntry[]): string {
  return formatBypassList([...inheritedBypassList(inherited).filter(coversOnlyLoopback), ...direct]);
}

/** Finds a tool's own copy of the network's proxy, such as `PIP_PROXY`, and any other copy of its URL with credentials. */
function parentTest(inherited: NodeJS.ProcessEnv): (name: string, value: string) => boolean {
  const urls = [...INHERITED_PROXY_VARIABLES, 'GOODGUEST_NETWORK_PARENT_PROXY'].map(
    (name) => inherited[name] ?? '',
  );
  const credentials = urls.flatMap((url) => /[^/\s]+@[^/:\s]+/.exec(url) ?? []);
  const addressOf = (url: string): string | undefined => parseProxy(url.trim())?.url.replace(/.*[/@]/, '');
  const addresses = new Set(urls.flatMap((url) => addressOf(url) ?? []));
  return (name, value) =>
    credentials.some((secret) => value.includes(secret)) ||
    (/_proxy$/i.test(name) && addresses.has(addressOf(value) ?? ''));
}
