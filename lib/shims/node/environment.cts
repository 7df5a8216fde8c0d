import { existsSync } from 'node:fs';
import { isIPv4, isIPv6 } from 'node:net';
import { delimiter, join } from 'node:path';
import { bareHost, BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from './proxy.cjs';

/** The folder that holds `node/`, `python/` and `shell/`. */
export const SHIMS = join(__dirname, '..');

/** Set on `globalThis` once the shim is installed. */
export const LOADED = Symbol.for('goodguest.shim');

/** `run` always sets this, for a goodguest that its agent starts: a list, which may be empty, or `all` under `--isolate`. */
export const CLOSED_PORTS_VARIABLE = '_GOODGUEST_CLOSED_PORTS';

/** The Node that runs the launcher of browsers, since the agent may have none on its PATH. */
export const NODE_VARIABLE = '_GOODGUEST_NODE';

/** The programs that have a wrapper, each in its own folder of `shell/`. */
const WRAPPED = ['curl', 'wget', 'git'] as const;

/** Where a shell looks for programs when there is no PATH. */
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** What a program needs in order to load the shims in `shims`, ahead of whatever it loads already. */
export function shimVariables(environment: NodeJS.ProcessEnv, shims = SHIMS): Record<string, string> {
  const { NODE_OPTIONS = '', BUN_OPTIONS = '', PYTHONPATH, PATH = DEFAULT_PATH } = environment;
  const register = join(shims, 'node', 'register.cjs');
  // A wrapper for a program that is not there would mislead a script that looks for one.
  const wrappers = WRAPPED.filter((name) => isOnPath(name, PATH)).map((name) => join(shims, 'shell', name));
  const javaOptions = withJavaProxy(environment);
  return {
    NODE_OPTIONS: withOption(`--require ${quoted(register)}`, NODE_OPTIONS),
    PYTHONPATH: withFolders([join(shims, 'python')], PYTHONPATH),
    // Written with `=`, since Bun would take a path after a space for its subcommand.
    BUN_OPTIONS: withOption(quoted(`--preload=${register}`), BUN_OPTIONS),
    ...(wrappers.length > 0 && { PATH: withFolders(wrappers, PATH) }),
    ...(javaOptions && { JAVA_TOOL_OPTIONS: javaOptions }),
  };
}

function quoted(word: string): string {
  return /[\s"]/.test(word) ? `"${word.replace(/["\\]/g, '\\$&')}"` : word;
}

function withOption(option: string, options: string): string {
  return options.includes(option) ? options : `${option} ${options}`.trim();
}

function withFolders(folders: string[], list?: string): string {
  const others = list ? list.split(delimiter).filter((entry) => !folders.includes(entry)) : [];
  return [...folders, ...others].join(delimiter);
}

function isOnPath(name: string, path: string): boolean {
  return path.split(delimiter).some((folder) => existsSync(join(folder, name)));
}

const JAVA_PROXY = /\s*-Dhttp\.proxyHost=\S+( -Dhttps?\.proxy\w+=\S+){3} -Dhttp\.nonProxyHosts=\S*/g;

/** Java reads system properties, not proxy variables. Ours come last, so that they beat the user's. */
function withJavaProxy(environment: NodeJS.ProcessEnv): string | undefined {
  const proxy = parseProxy(firstSet(environment, PROXY_VARIABLES) ?? '');
  if (!proxy) return undefined;
  // Java knows neither ports nor ranges, so such entries stay behind the proxy.
  const direct = (firstSet(environment, BYPASS_VARIABLES) ?? '').split(/[\s,]+/).flatMap((entry) => {
    const name = bareHost(entry).replace(/^\*?\./, '');
    if (isIPv6(name)) return `[${name}]`;
    if (isIPv4(name)) return name;
    return /^[\w.-]+$/.test(name) ? [name, `*.${name}`] : [];
  });
  return [
    environment.JAVA_TOOL_OPTIONS?.replace(JAVA_PROXY, '') ?? '',
    ...['http', 'https'].map(
      (scheme) => `-D${scheme}.proxyHost=${proxy.host} -D${scheme}.proxyPort=${proxy.port}`,
    ),
    `-Dhttp.nonProxyHosts=${direct.join('|')}`,
  ]
    .join(' ')
    .trim();
}

/** Both letter cases, since curl and wget read only one and other programs only the other. */
export function proxyVariables(url: string, bypassList = ''): Record<string, string> {
  return Object.fromEntries([
    ...PROXY_VARIABLES.map((name) => [name, url] as const),
    ...BYPASS_VARIABLES.map((name) => [name, bypassList] as const),
  ]);
}

/** A child's `environment` with the shims added, and with its parent's proxy variables unless it has its own. */
export function behindProxy(
  environment: NodeJS.ProcessEnv,
  inherited: Record<string, string>,
): NodeJS.ProcessEnv {
  const bypassList = firstSet(environment, BYPASS_VARIABLES);
  const restored = firstSet(environment, PROXY_VARIABLES)
    ? {}
    : { ...inherited, ...(bypassList && { no_proxy: bypassList, NO_PROXY: bypassList }) };
  const withProxy = { ...environment, ...restored };
  return { ...withProxy, ...shimVariables(withProxy) };
}
