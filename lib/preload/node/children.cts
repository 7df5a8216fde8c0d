import childProcess from 'node:child_process';
import workerThreads from 'node:worker_threads';
import { behindProxy } from './environment.cjs';
import { isObject, wrap } from './wrap.cjs';

/** Keeps behind the proxy a child that is given an environment of its own, as MCP servers are. */
export function followChildren(inherited: Record<string, string>): void {
  // Every asynchronous way to start a process ends here.
  wrap(childProcess.ChildProcess.prototype, 'spawn', ([given], proceed) => {
    const options = given as { envPairs: string[] };
    const pairs = options.envPairs.map((pair) => pair.split(/=(.*)/s, 2) as [string, string]);
    const environment = behindProxy(Object.fromEntries(pairs), inherited);
    return proceed({ ...options, envPairs: Object.entries(environment).map((pair) => pair.join('=')) });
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

/** Node passes on inherited properties too, as in `Object.create(process.env)`. */
function flattened(environment: object): NodeJS.ProcessEnv {
  const flat: NodeJS.ProcessEnv = {};
  for (const name in environment) flat[name] = (environment as NodeJS.ProcessEnv)[name];
  return flat;
}
