import childProcess from 'node:child_process';
import workerThreads from 'node:worker_threads';
import type * as Launch from './browser/launch.cjs';
import { behindProxy } from './environment.cjs';
import { isObject, wrap } from './wrap.cjs';

type SpawnOptions = Launch.SpawnOptions;

const CHROMIUM =
  /(^|[\\/])((google[ -])?chrom(e|ium)|msedge|microsoft[ -]edge|brave)([ -](browser|stable|beta|dev|unstable|canary|for testing|headless-shell))?(\.exe)?$/i;

/** Keeps behind the proxy a child that is given an environment of its own, as MCP servers are. */
export function followChildren(inherited: Record<string, string>): void {
  // Every asynchronous way to start a process ends here.
  wrap(childProcess.ChildProcess.prototype, 'spawn', ([given], proceed, child) => {
    const options = given as SpawnOptions;
    const pairs = options.envPairs.map((pair) => pair.split(/=(.*)/s, 2) as [string, string]);
    const environment = behindProxy(Object.fromEntries(pairs), inherited);
    const behind = { ...options, envPairs: Object.entries(environment).map((pair) => pair.join('=')) };
    if (!isChromium(options)) return proceed(behind);
    // Loaded only now, so that a program with no browser does not pay for it.
    const { launchBrowser } = module.require('./browser/launch.cjs') as typeof Launch;
    return launchBrowser(child as childProcess.ChildProcess, behind, proceed, inherited);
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

/** Firefox takes `--remote-debugging-port` too, but no `--user-data-dir`. */
function isChromium({ file, args = [] }: SpawnOptions): boolean {
  const has = (flag: string): boolean => args.some((arg) => String(arg).startsWith(flag));
  return (
    CHROMIUM.test(file) ||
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
