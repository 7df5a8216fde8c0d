import { Option } from 'commander';
import { UsageError } from '../config/usage-error.js';
import { warn } from '../config/warn.js';
import { type Ending, endAs, runAgent } from '../preload/agent.js';
import { LOADED, proxyVariables, shimVariables } from '../preload/node/environment.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from '../preload/node/proxy.cjs';
import { requireShims } from '../preload/shims.js';
import { type CommonOptions, defineCommand, repeated, settingsFor } from './command.js';

interface Options extends CommonOptions {
  readonly proxy?: string;
  readonly direct?: string[];
  readonly allowPrivate?: string[];
  readonly agent?: string;
  readonly log?: string;
}

export const command = defineCommand(
  'run',
  "Run an unmodified agent behind the proxy, and exit with the agent's status.",
  'goodguest run -- python agent.py',
)
  .usage('[options] -- <command...>')
  .argument('<command...>', 'the agent, and its arguments')
  .option('--proxy <url>', 'use this running proxy, and start no private one')
  .option('--direct <host>', 'a host or range to add to NO_PROXY; repeatable', repeated)
  .addOption(
    privateOption(
      '--allow-private <cidr>',
      'a private range, address or host that may be reached; repeatable',
    ).argParser(repeated),
  )
  .addOption(privateOption('--agent <name>', 'the entry of the setting agents to run as'))
  .addOption(privateOption('--log <file>', 'append the audit log to this file'))
  .passThroughOptions()
  .action(run);

function privateOption(flags: string, description: string): Option {
  return new Option(flags, `private proxy: ${description}`).conflicts('proxy');
}

async function run([program, ...args]: string[], options: Options): Promise<void> {
  if (!program)
    throw new UsageError('The command is empty; name the agent, as in "goodguest run -- python agent.py".');
  requireShims();
  const bypassList = [firstSet(process.env, BYPASS_VARIABLES), ...(options.direct ?? [])].filter(Boolean);
  const runBehind = (url: string): Promise<Ending> =>
    runAgent(program, args, {
      ...process.env,
      ...proxyVariables(url, bypassList.join(',')),
      ...shimVariables(process.env),
    });

  const given = options.proxy ?? outerProxy();
  if (given !== undefined) {
    const proxy = parseProxy(given.trim());
    if (!proxy) throw new UsageError('--proxy takes a URL such as http://NAME:PASSWORD@127.0.0.1:8080.');
    return endAs(await runBehind(proxy.url));
  }

  const settings = settingsFor(options, {
    'network.allowPrivate': options.allowPrivate,
    'audit.file': options.log,
  });
  const { startPrivateProxy } = await import('./private-proxy.js');
  const proxy = await startPrivateProxy(settings, options.agent);
  endAs(await runBehind(proxy.url).finally(proxy.close));
}

/** A private proxy started from behind another would be a way around that one. */
function outerProxy(): string | undefined {
  if (!(LOADED in globalThis)) return undefined;
  warn('This run is already behind a proxy, so it uses that one and its settings.');
  return firstSet(process.env, PROXY_VARIABLES);
}
