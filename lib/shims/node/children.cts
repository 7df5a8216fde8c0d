import childProcess from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import workerThreads from 'node:worker_threads';
import { behindProxy, NODE_VARIABLE } from './environment.cjs';
import type { ProxyConfig } from './proxy.cjs';
import { isObject, wrap } from './wrap.cjs';

/** What Node hands to `ChildProcess.prototype.spawn`. */
interface SpawnOptions {
  readonly file: string;
  /** The first is the program's name. */
  readonly args?: readonly unknown[];
  readonly envPairs: readonly string[];
  readonly cwd?: string;
}

/** Set for what the launcher starts, which may be a script that starts the real program in turn. */
export const LAUNCHED_VARIABLE = '_GOODGUEST_LAUNCHED';
export const DRIVER = /(chrome|msedge)driver(\.exe)?$/i;
const CHROMIUM =
  /(^|[\\/])((google[ -])?chrom(e|ium)|msedge|microsoft[ -]edge|brave)([ -](browser|stable|beta|dev|unstable|canary|for testing|headless-shell))?(\.exe)?$/i;
const LAUNCHER = join(__dirname, 'browser', 'launcher.cjs');

/** Keeps each child behind the proxy: one that is given an environment of its own, as MCP servers are, and a browser. */
export function followChildren(proxy: ProxyConfig, inherited: Record<string, string>): void {
  // Every asynchronous way to start a process ends here.
  wrap(childProcess.ChildProcess.prototype, 'spawn', ([given], proceed, child) => {
    const options = given as SpawnOptions;
    const pairs = options.envPairs.map((pair) => pair.split(/=(.*)/s, 2) as [string, string]);
    const environment = behindProxy(Object.fromEntries(pairs), inherited);
    const behind = { ...options, envPairs: Object.entries(environment).map((pair) => pair.join('=')) };
    const args = environment[LAUNCHED_VARIABLE]
      ? undefined
      : throughLauncher(options, inherited[NODE_VARIABLE]!, environment.PATH);
    if (!args) return proceed(behind);
    const result = proceed({ ...behind, file: args[0], args });
    // The launcher does this too, but the agent may ask for the port before that has started.
    const [, port] = /--(?:remote-debugging-)?port=([1-9]\d*)/.exec(args.join(' ')) ?? [];
    const { pid } = child as childProcess.ChildProcess;
    if (port && pid) proxy.ownPorts.add(pid, Number(port));
    return result;
  });

  const restore = (arg: unknown): unknown =>
    isObject(arg) && 'env' in arg && isObject(arg.env)
      ? { ...arg, env: behindProxy(flattened(arg.env), inherited) }
      : arg;
  for (const [owner, name] of [
    [childProcess, 'spawnSync'],
    [childProcess, 'execSync'],
    [childProcess, 'execFileSync'],
    [workerThreads, 'Worker'],
  ] as const) {
    wrap(owner, name, (args, proceed) => proceed(...args.map(restore)));
  }
}

/** The command that has the launcher start this program, if it is Chromium or its driver. */
function throughLauncher(
  { file, args = [], cwd = '' }: SpawnOptions,
  node: string,
  path = '',
): string[] | undefined {
  const launcher = [node, LAUNCHER];
  const words = args.slice(1).map(String);
  if (/(^|\/)(ba|da|z)?sh$/.test(file) && words[0] === '-c') {
    const [, script = '', ...rest] = words;
    const [, , quoted, bare] = /^\s*(?:(["'])(.*?)\1|(\S+))/.exec(script) ?? [];
    const prefix = launcher.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
    return isBrowser(quoted ?? bare ?? '') ? [file, '-c', `${prefix} ${script}`, ...rest] : undefined;
  }
  if (words[0] === LAUNCHER || !isBrowser(file, words)) return undefined;
  // A missing program must fail to start, as it does direct.
  const folders = /[\\/]/.test(file) ? [''] : path.split(delimiter);
  const exists = folders.some((folder) => existsSync(resolve(cwd, folder, file)));
  return exists || process.platform === 'win32' ? [...launcher, file, ...words] : undefined;
}

/** Firefox takes `--remote-debugging-port` too, but no `--user-data-dir`. */
function isBrowser(program: string, args: readonly string[] = []): boolean {
  const has = (flag: string): boolean => args.some((arg) => arg.startsWith(flag));
  return (
    CHROMIUM.test(program) ||
    DRIVER.test(program) ||
    has('--remote-debugging-pipe') ||
    (has('--remote-debugging-port') && has('--user-data-dir'))
  );
}

/** Node passes on inherited properties too, as in `Object.create(process.env)`. */
function flattened(environment: object): NodeJS.ProcessEnv {
  const flat: NodeJS.ProcessEnv = {};
  for (const name in environment) flat[name] = (environment as NodeJS.ProcessEnv)[name];
  return flat;
}
