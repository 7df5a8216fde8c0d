import { isIP } from 'node:net';
import { parseProxy, PROXY_VARIABLES, type ProxyConfig } from '../shims/node/proxy.cjs';
import { inheritedBypassList, inheritedBypassWords } from './bypass-list.js';
import { UsageError } from './errors.js';
import type { Settings } from './schema.js';

/** The variables that may name the network's proxy. The first that is set counts. */
export const INHERITED_PROXY_VARIABLES = [...PROXY_VARIABLES, 'all_proxy', 'ALL_PROXY'];

export type Network = Settings['network'] & {
  /**
   * The parent comes from the environment, so nobody has fitted the other settings to it. Loopback then bypasses
   * it, and a name that this machine cannot look up is left to it.
   */
  readonly isParentInherited?: boolean;
};

function variableSet(environment: NodeJS.ProcessEnv): string | undefined {
  return INHERITED_PROXY_VARIABLES.find((name) => environment[name]?.trim());
}

/** The HTTP proxy that the environment names. */
export function inheritedProxy(environment: NodeJS.ProcessEnv): ProxyConfig | undefined {
  const name = variableSet(environment);
  return name ? parseProxy(environment[name]?.trim() ?? '') : undefined;
}

/** Makes the environment's proxy the parent, and `NO_PROXY` its bypass list, unless the settings name a parent. */
export function withInheritedParent(settings: Settings, environment: NodeJS.ProcessEnv): Settings {
  const name = variableSet(environment);
  if (!name || settings.network.parentProxy || inheritedBypassWords(environment).includes('*'))
    return settings;
  const parent = inheritedProxy(environment);
  if (!parent) {
    // Going direct instead would show sites an address that the user may mean to hide.
    throw new UsageError(
      `${name} names no proxy that goodguest can go through. Give it a URL such as http://proxy.example.com:3128, or unset it; SOCKS and https:// are not supported.`,
    );
  }
  const bypassed = inheritedBypassList(environment).flatMap(({ host }) =>
    isIP(host) || host.includes('/') ? host : [host, `*.${host}`],
  );
  const network: Network = {
    ...settings.network,
    parentProxy: parent.url,
    parentBypass: [...settings.network.parentBypass, ...bypassed],
    isParentInherited: true,
  };
  return { ...settings, network };
}
