import { messageOf, UsageError, warn } from '../../config/errors.js';
import { proxyVariables, shimVariables } from '../../shims/node/environment.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, type ProxyConfig } from '../../shims/node/proxy.cjs';
import { type ExitStatus, exitWith, runAgent } from '../run/agent-process.js';
import { defineCommand, repeated } from '../command.js';
import { openPrivateProxy, type ProxyFlags, runningProxy, withProxyFlags } from '../proxy-flags.js';
import { followRefusalFile, type RefusalFile } from '../run/refusal-file.js';
import { RefusalNotes } from '../run/refusal-notes.js';
import { requireShims } from './shims.js';

interface RunOptions extends ProxyFlags {
  readonly direct?: string[];
  readonly isolate?: boolean;
  readonly quiet?: boolean;
}

type AgentCommand = readonly [program: string, ...args: string[]];

export const command = withProxyFlags(
  defineCommand(
    'run',
    "Run an unmodified agent behind the proxy, and exit with the agent's status.",
    'goodguest run --service @models -- python agent.py',
  ),
)
  .usage('[options] -- <command...>')
  .argument('<command...>', 'the agent, and its arguments')
  .option('--direct <host>', 'a host or range to add to NO_PROXY; repeatable', repeated)
  .option('--isolate', "Linux: make the proxy and the --direct hosts the agent's only network")
  .option('--quiet', 'print no notes on refusals')
  .passThroughOptions()
  .action(run);

async function run([program, ...args]: string[], options: RunOptions): Promise<void> {
  if (!program)
    throw new UsageError('The command is empty; name the agent, as in "goodguest run -- python agent.py".');
  requireShims();
  const agent = [program, ...args] as const;
  const running = runningProxy(options);
  const notes = options.quiet ? undefined : new RefusalNotes({ isPrivate: !running });
  const status = await (running
    ? runBehindRunning(running, agent, options, notes)
    : runBehindPrivate(agent, options, notes));
  notes?.end();
  exitWith(status);
}

async function runBehindPrivate(
  agent: AgentCommand,
  options: RunOptions,
  notes?: RefusalNotes,
): Promise<ExitStatus> {
  const proxy = await openPrivateProxy(options, {
    isUnderRun: true,
    onRecord({ code, url, fix, detail }) {
      // The agent has the right password, but some clients send it only once they are challenged.
      if (code && code !== 'proxy-auth-required') notes?.add({ code, url, fix, detail });
    },
  });
  return runBehind(parseProxy(proxy.url) as ProxyConfig, agent, options).finally(proxy.close);
}

async function runBehindRunning(
  proxy: ProxyConfig,
  agent: AgentCommand,
  options: RunOptions,
  notes?: RefusalNotes,
): Promise<ExitStatus> {
  // Inside another run, that one prints the notes.
  if (options.proxy === undefined) return runBehind(proxy, agent, options);
  let file: RefusalFile | undefined;
  try {
    file = notes && followRefusalFile((refusal) => notes.add(refusal));
  } catch (error) {
    warn(`There will be no notes on refusals, as they need a temporary file: ${messageOf(error)}.`);
  }
  return runBehind(proxy, agent, options, { _GOODGUEST_REFUSALS: file?.path }).finally(() => file?.close());
}

async function runBehind(
  proxy: ProxyConfig,
  agent: AgentCommand,
  { direct = [], isolate }: RunOptions,
  variables?: NodeJS.ProcessEnv,
): Promise<ExitStatus> {
  const isolation = isolate
    ? await (await import('../run/isolation/isolate.js')).isolate(proxy, direct)
    : undefined;
  try {
    const bypassList = [firstSet(process.env, BYPASS_VARIABLES), ...direct].filter(Boolean).join(',');
    const env = {
      ...process.env,
      ...variables,
      ...proxyVariables(isolation?.proxyUrl ?? proxy.url, bypassList),
    };
    const [program, ...args] = isolation?.commandFor(agent) ?? agent;
    return await runAgent(program, args, { ...env, ...shimVariables(env) });
  } finally {
    isolation?.close();
  }
}
