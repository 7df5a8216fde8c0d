// node launcher.cjs PROGRAM ARG...
// The Node and Python shims start this in place of Chromium or its driver. It starts the real program, adapts it,
// and ends as that ends.
import '../register.cjs';
import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DRIVER, LAUNCHED_VARIABLE } from '../children.cjs';
import { NODE_VARIABLE } from '../environment.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from '../proxy.cjs';
import { Bridge } from './bridge.cjs';
import { DevToolsPipe } from './devtools.cjs';
import { freePort, listenForDriver } from './driver.cjs';
import type { Exchange } from './exchange.cjs';
import { confined, flagValue } from './flags.cjs';
import { Relay } from './relay.cjs';

const PIPE_FLAG = '--remote-debugging-pipe';
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** How long the last output may take. A program's own children can hold its pipes open for ever. */
const FLUSH_MS = 200;

const [program = '', ...args] = process.argv.slice(2);
const proxy = parseProxy(firstSet(process.env, PROXY_VARIABLES)!, firstSet(process.env, BYPASS_VARIABLES))!;

/** Starts Chromium with no way out but the relay, and with a bridge that leads its pages' requests there. */
async function launchBrowser(): Promise<void> {
  const relay = new Relay<Exchange>();
  const port = flagValue(args, '--remote-debugging-port');
  const agentHasPipe = flagValue(args, PIPE_FLAG) !== undefined;
  const flags = confined(args, await relay.listen(), proxy.bypassEntries);
  // Chromium refuses to debug a command such as --dump-dom.
  if (port === undefined && !agentHasPipe) return void start(flags, 'inherit');

  const choosesPort = Number(port) === 0;
  const profile = flagValue(args, '--user-data-dir');
  if (choosesPort && profile) proxy.ownPorts.addFrom(process.pid, resolve(profile, 'DevToolsActivePort'));
  if (Number(port)) proxy.ownPorts.add(process.pid, Number(port));
  const stdio: StdioOptions = ['inherit', 'inherit', choosesPort ? 'pipe' : 'inherit', 'pipe', 'pipe'];
  const browser = start(agentHasPipe ? flags : [...flags, PIPE_FLAG], stdio);
  browser.stderr?.on('data', (text) => {
    const [, chosen] = /DevTools listening on ws:\/\/\S+:(\d+)\//.exec(String(text)) ?? [];
    if (chosen) proxy.ownPorts.add(process.pid, Number(chosen));
  });
  browser.stderr?.pipe(process.stderr.on('error', () => browser.stderr?.resume()));

  // Chromium reads commands from descriptor 3, and answers on 4.
  const pipe = new DevToolsPipe(browser.stdio[3] as Socket, browser.stdio[4] as Socket);
  // Should this fail, the relay refuses every request.
  await new Bridge(proxy, pipe, relay).attach().catch(() => {});
  if (agentHasPipe)
    pipe.share(new Socket({ fd: 3, writable: false }), new Socket({ fd: 4, readable: false }));
}

/** Starts ChromeDriver on another port, and takes its place on the one that the agent asked for. */
async function launchDriver(): Promise<void> {
  if (args.some((arg) => /^(-v|-h|--version|--help)$/.test(arg))) return void start(args, 'inherit');
  const port = Number(flagValue(args, '--port')) || (await freePort());
  const realPort = await freePort();
  for (const each of [port, realPort]) proxy.ownPorts.add(process.pid, each);
  const kept = args.filter((arg) => !arg.startsWith('--port='));
  const driver = start([...kept, `--port=${realPort}`], ['inherit', 'pipe', 'inherit']);
  await listenForDriver(program, port, realPort, proxy.ownPorts);
  // A client that asked for port 0 reads the port from what the driver prints.
  driver.stdout?.on('data', (text) =>
    process.stdout.write(String(text).replaceAll(`port ${realPort}`, `port ${port}`)),
  );
  process.stdout.on('error', () => {});
}

function start(args: string[], stdio: StdioOptions): ChildProcess {
  const child = spawn(program, args, {
    stdio,
    env: { ...process.env, [LAUNCHED_VARIABLE]: '1', [NODE_VARIABLE]: process.execPath },
  });
  for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
  process.on('exit', () => {
    child.kill();
    proxy.ownPorts.remove(process.pid);
  });
  child.on('error', fail).on('exit', (status, signal) => {
    void Promise.race([once(child, 'close'), sleep(FLUSH_MS)]).then(() =>
      process.exit(status ?? 128 + constants.signals[signal!]),
    );
  });
  return child;
}

function fail({ message }: Error): never {
  console.error(`goodguest: cannot start ${program}: ${message}`);
  process.exit(127);
}

(DRIVER.test(program) ? launchDriver() : launchBrowser()).catch(fail);
