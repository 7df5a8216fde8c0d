import { delimiter, join } from 'node:path';
import { BYPASS_VARIABLES, firstSet, PROXY_VARIABLES } from './proxy.cjs';

/** The folder that holds `node/` and `python/`. */
export const SHIMS = join(__dirname, '..');

/** Set on `globalThis` once the shim has taken hold. */
export const LOADED = Symbol.for('goodguest.shim');

/** What a program needs in order to load the shims in `shims`, ahead of whatever it loads already. */
export function shimVariables(environment: NodeJS.ProcessEnv, shims = SHIMS): Record<string, string> {
  const register = join(shims, 'node', 'register.cjs');
  const option = `--require ${/[\s"]/.test(register) ? `"${register.replace(/["\\]/g, '\\$&')}"` : register}`;
  const python = join(shims, 'python');
  const { NODE_OPTIONS = '', PYTHONPATH } = environment;
  const others = PYTHONPATH ? PYTHONPATH.split(delimiter).filter((entry) => entry !== python) : [];
  return {
    NODE_OPTIONS: NODE_OPTIONS.includes(option) ? NODE_OPTIONS : `${option} ${NODE_OPTIONS}`.trim(),
    PYTHONPATH: [python, ...others].join(delimiter),
  };
}

/** Both letter cases, since curl and wget read only one and other programs only the other. */
export function proxyVariables(url: string, bypassList = ''): Record<string, string> {
  return Object.fromEntries([
    ...PROXY_VARIABLES.map((name) => [name, url] as const),
    ...BYPASS_VARIABLES.map((name) => [name, bypassList] as const),
  ]);
}

/** `environment` with the shims, and with `inherited` unless it names a proxy of its own. */
export function behindProxy(
  environment: NodeJS.ProcessEnv,
  inherited: Record<string, string>,
): NodeJS.ProcessEnv {
  const bypassList = firstSet(environment, BYPASS_VARIABLES);
  const restored = firstSet(environment, PROXY_VARIABLES)
    ? {}
    : { ...inherited, ...(bypassList && { no_proxy: bypassList, NO_PROXY: bypassList }) };
  return { ...environment, ...restored, ...shimVariables(environment) };
}
