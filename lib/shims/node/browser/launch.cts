import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { resolve } from 'node:path';
import { BYPASS_VARIABLES, debuggingPorts, firstSet, parseProxy, PROXY_VARIABLES } from '../proxy.cjs';
import { wrap } from '../wrap.cjs';
import { Bridge } from './bridge.cjs';
import { DevToolsPipe } from './devtools.cjs';
import { confined, flagValue } from './flags.cjs';
import { Relay } from './relay.cjs';

/** What Node hands to `ChildProcess.prototype.spawn`. */
export interface SpawnOptions {
  readonly file: string;
  /** The first is the program's name. */
  readonly args?: readonly string[];
  readonly envPairs: readonly string[];
  readonly cwd?: string;
  readonly stdio?: string | readonly unknown[];
}

const PIPE_FLAG = '--remote-debugging-pipe';
/** Marks a browser that has a relay. Chromium ignores flags that it does not know. */
const RELAY_FLAG = '--goodguest-relay';

/** Starts Chromium with no way out of its own, and with a bridge that makes its pages' requests. */
export function launchBrowser(
  child: ChildProcess,
  options: SpawnOptions,
  spawn: (options: SpawnOptions) => unknown,
  variables: Record<string, string>,
): unknown {
  const args = (options.args ?? [options.file]).map(String);
  // A launcher written in Node passes on the arguments of a browser that has its bridge already.
  if (args.includes(RELAY_FLAG)) return spawn(options);

  const proxy = parseProxy(firstSet(variables, PROXY_VARIABLES)!, firstSet(variables, BYPASS_VARIABLES))!;
  const stdio = stdioOf(options);
  const pipe = flagValue(args, PIPE_FLAG);
  const port = flagValue(args, '--remote-debugging-port');
  // Chromium reads commands from descriptor 3, and answers on 4.
  const sharesPipe = pipe === '' && [3, 4].every((fd) => stdio[fd] === 'pipe' || stdio[fd] === 'overlapped');
  const addsPipe = pipe === undefined && port !== undefined && stdio.length === 3;

  const relay = new Relay((error) => {
    process.emitWarning(`goodguest: cannot listen for the browser, so it was stopped: ${error.message}`);
    child.kill('SIGKILL');
  });
  try {
    return spawn({
      ...options,
      args: confined(args, relay.url, proxy.bypassEntries, addsPipe ? [RELAY_FLAG, PIPE_FLAG] : [RELAY_FLAG]),
      stdio: addsPipe ? [...stdio, 'pipe', 'pipe'] : stdio,
    });
  } finally {
    if (child.pid === undefined) relay.close();
    else {
      child.once('exit', () => relay.close());
      if (port !== undefined) allowDebuggingPort(child, Number(port), profileOf(args, options));
      if (sharesPipe || addsPipe) void new Bridge(proxy, relay).attach(takePipe(child, sharesPipe));
    }
  }
}

function stdioOf({ stdio }: SpawnOptions): unknown[] {
  if (!Array.isArray(stdio)) return Array<unknown>(3).fill(stdio ?? 'pipe');
  return Array.from({ length: Math.max(3, stdio.length) }, (_, fd) => stdio[fd] as unknown);
}

function profileOf(args: readonly string[], { cwd }: SpawnOptions): string {
  return resolve(cwd ?? '', flagValue(args, '--user-data-dir') ?? '');
}

/** Leaves in `child.stdio` what the agent asked for, and no more. */
function takePipe(child: ChildProcess, isShared: boolean): DevToolsPipe {
  const stdio: unknown[] = child.stdio;
  const [commands, answers] = stdio.splice(3, 2) as [Socket, Socket];
  const pipe = new DevToolsPipe(commands, answers);
  if (isShared) stdio.splice(3, 0, ...pipe.share());
  else for (const socket of [commands, answers]) socket.unref();
  return pipe;
}

/** Given port 0, Chromium chooses one, and names it on stderr and then in its profile. Agents read either. */
function allowDebuggingPort(child: ChildProcess, asked: number, profile: string): void {
  let known = asked;
  let printed = '';
  // A 'data' listener would start the stream flowing before the agent reads it.
  if (child.stderr) {
    wrap(child.stderr, 'push', (args, proceed) => {
      if (!known) {
        printed = printed.slice(-200) + String(args[0]);
        known = Number(/DevTools listening on ws:\/\/\S+:(\d+)\//.exec(printed)?.[1]);
      }
      return proceed(...args);
    });
  }
  const isIt = (port: number): boolean => port === (known || portInProfile(profile));
  debuggingPorts.add(isIt);
  child.once('exit', () => debuggingPorts.delete(isIt));
}

function portInProfile(profile: string): number | undefined {
  try {
    return parseInt(readFileSync(resolve(profile, 'DevToolsActivePort'), 'utf8'));
  } catch {
    return undefined;
  }
}
