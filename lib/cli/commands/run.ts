import type { Command } from 'commander';
import { type BypassEntry, inheritedBypassList, parseDirect } from '../../config/bypass-list.js';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { formatAddress } from '../../config/hosts.js';
import { agentBypassList, agentEnvironment } from '../../frontends/agent-environment.js';
import { parseBypassList, parseProxy, type ProxyConfig } from '../../shims/node/proxy.cjs';
import { CLOSED_PORTS_VARIABLE } from '../../shims/node/environment.cjs';
import { NOTES_VARIABLE } from '../../shims/node/notes.cjs';
import { defineCommand, repeated } from '../command.js';
import { tuneHeap } from '../heap.js';
import {
  isBehindProxy,
  privateProxySettings,
  type ProxyFlags,
  runningProxy,
  withProxyFlags,
} from '../proxy-flags.js';
import { type AgentCommand, type ExitStatus, exitWith, superviseAgent } from '../run/agent-process.js';
import { type Launcher, launcherClosing } from '../run/launcher.js';
import { type Destination, portsToClose, refuseReopening } from '../run/ports.js';
import { followRefusalFile, type RefusalFile } from '../run/refusal-file.js';
import { isNotice, RefusalNotes } from '../run/refusal-notes.js';
import { requireShims } from './shims.js';

interface RunOptions extends ProxyFlags {
  readonly direct?: string[];
  readonly allowBypass?: boolean;
  readonly isolate?: boolean;
  readonly quiet?: boolean;
}

/** Runs the agent to its end behind `proxy`. */
type RunAgent = (proxy: ProxyConfig) => Promise<ExitStatus>;

export const command = withProxyFlags(
  defineCommand(
    'run',
    "Run an unmodified agent behind the proxy, and exit with the agent's status.",
    'goodguest run --service @models -- python agent.py',
  ),
)
  .usage('[options] -- <command...>')
  .argument('<command...>', 'the agent, and its arguments')
  .option('--direct <host>', 'a host or range that skips the proxy; repeatable', repeated)
  .option('--allow-bypass', 'leave TCP ports 80 and 443 open to the agent, and let sudo work')
  .option('--isolate', "Linux: make the proxy and the --direct hosts the agent's only network")
  .option('--quiet', 'print no notes on refusals')
  .passThroughOptions()
  .action(run);

async function run([program, ...args]: string[], options: RunOptions, self: Command): Promise<void> {
  if (!program)
    throw new UsageError('The command is empty; name the agent, as in "goodguest run -- python agent.py".');
  if (options.isolate && options.allowBypass)
    throw new UsageError('--isolate closes every way around the proxy, so --allow-bypass cannot go with it.');
  if (options.quiet && hasOuterNotes(options))
    throw new UsageError('Cannot apply --quiet: an outer run prints the notes. Give the flag to that run.');
  requireShims();
  const direct = directHosts(options);
  const running = await runningProxy(self);
  const launcher = await launcherFor([program, ...args], direct, running, options);
  const notes = options.quiet ? undefined : new RefusalNotes({ isPrivate: !running });
  const isNested = running && hasOuterNotes(options);
  const file = notes && !isNested ? followShims(notes, !running) : undefined;
  const runAgent: RunAgent = async (proxy) => {
    const launch = await launcher.prepare(proxy);
    const env = agentEnvironment(process.env, launch.proxyUrl, direct);
    if (!isNested) env[NOTES_VARIABLE] = file?.path;
    return superviseAgent(program, () => launch.start(env));
  };

  const status = await (
    running ? runAgent(running) : runBehindPrivate(runAgent, direct, options, notes)
  ).finally(() => {
    file?.close();
    return launcher.close();
  });
  notes?.end();
  exitWith(status);
}

/** Whether an outer `run` sees this agent's refusals. */
function hasOuterNotes({ proxy }: RunOptions): boolean {
  return proxy === undefined && CLOSED_PORTS_VARIABLE in process.env;
}

/** The hosts of `--direct`, and those of an outer `run`, to which an isolated agent would have no route. */
function directHosts({ direct = [], isolate }: RunOptions): Destination[] {
  const outer = isBehindProxy() && !isolate ? inheritedBypassList(process.env) : [];
  return [...outer, ...parseDirect(direct).map((entry) => ({ ...entry, flag: '--direct' }))];
}

async function launcherFor(
  agent: AgentCommand,
  direct: readonly BypassEntry[],
  running: ProxyConfig | undefined,
  options: RunOptions,
): Promise<Launcher> {
  const destinations: Destination[] = [...direct];
  if (running) {
    const flag = options.proxy === undefined ? 'the proxy at' : '--proxy';
    destinations.push({ host: running.host, port: running.port, text: formatAddress(running), flag });
  }
  refuseReopening(destinations, options.allowBypass);
  if (options.isolate) {
    const { isolatingLauncher } = await import('../run/isolation/isolate.js');
    return isolatingLauncher(agent, direct, options);
  }
  const isSettled = options.allowBypass || process.env[CLOSED_PORTS_VARIABLE];
  return launcherClosing(isSettled ? [] : portsToClose(destinations), agent);
}

async function runBehindPrivate(
  runAgent: RunAgent,
  direct: readonly BypassEntry[],
  options: RunOptions,
  notes?: RefusalNotes,
): Promise<ExitStatus> {
  const settings = privateProxySettings(options);
  const { startPrivateProxy } = await import('../run/private-proxy.js');
  const proxy = await startPrivateProxy(settings, options.agent, {
    isUnderRun: true,
    label: options.label,
    isDirect: parseBypassList(agentBypassList(process.env, direct)),
    onRecord({ code, url, fix, detail, status }) {
      if (status < 400) notes?.addDelivery(url);
      // The agent has the right password, but some clients send it only once they are challenged.
      if (code && code !== 'proxy-auth-required') notes?.add({ code, url, fix, detail });
    },
  });
  tuneHeap();
  return runAgent(parseProxy(proxy.url) as ProxyConfig).finally(proxy.close);
}

/** A private proxy reports its refusals by itself, so the shims then add only what they see of browsers. */
function followShims(notes: RefusalNotes, isPrivate: boolean): RefusalFile | undefined {
  try {
    return followRefusalFile((seen) => (!isPrivate || isNotice(seen)) && notes.add(seen));
  } catch (error) {
    if (!isPrivate)
      warn(`There will be no notes on refusals, as they need a temporary file: ${messageOf(error)}.`);
    return undefined;
  }
}
