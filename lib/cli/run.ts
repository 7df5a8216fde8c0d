import { UsageError } from '../config/usage-error.js';
import { endAs, runAgent } from '../preload/agent.js';
import { proxyVariables, shimVariables } from '../preload/node/environment.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy } from '../preload/node/proxy.cjs';
import { requireShims } from '../preload/shims.js';
import { type CommonOptions, defineCommand, repeated } from './command.js';

interface Options extends CommonOptions {
  readonly proxy: string;
  readonly direct?: string[];
}

export const command = defineCommand(
  'run',
  "Run an unmodified agent behind the proxy, and exit with the agent's status.",
  'goodguest run -- python agent.py',
)
  .usage('[options] -- <command...>')
  .argument('<command...>', 'the agent, and its arguments')
  .requiredOption('--proxy <url>', 'use this running proxy')
  .option('--direct <host>', 'add a host or CIDR range to NO_PROXY; may be repeated', repeated)
  .passThroughOptions()
  .action(async ([program = '', ...args]: string[], options: Options) => {
    requireShims();
    const proxy = parseProxy(options.proxy.trim());
    if (!proxy) throw new UsageError('--proxy takes a URL such as http://NAME:PASSWORD@127.0.0.1:8080.');
    const bypassList = [firstSet(process.env, BYPASS_VARIABLES), ...(options.direct ?? [])].filter(Boolean);
    const variables = { ...proxyVariables(proxy.url, bypassList.join(',')), ...shimVariables(process.env) };
    endAs(await runAgent(program, args, { ...process.env, ...variables }));
  });
