import { UsageError, warn } from '../../config/errors.js';
import { localUrl } from '../../config/listen.js';
import { agentVariables } from '../../frontends/agent-environment.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { inheritedGoodguest, parseProxyFlag } from '../proxy-flags.js';
import { requireShims } from './shims.js';

interface EnvOptions extends CommonOptions {
  readonly proxy?: string;
}

export const command = defineCommand(
  'env',
  "Print the export lines that put this shell's programs behind a running proxy.",
  'eval "$(goodguest env)"',
)
  .option('--proxy <url>', 'the running proxy (default: the one that this shell or the setting listen names)')
  .action(async (options: EnvOptions) => {
    requireShims();
    const url = await proxyUrl(options);
    const variables = agentVariables(process.env, url);
    const additions = agentVariables({ no_proxy: variables.no_proxy }, url);
    for (const [name, value] of Object.entries(variables)) {
      const addition = name.endsWith('_OPTIONS') ? additions[name] : undefined;
      const word = addition && addition !== value ? extended(name, value, addition) : quoted(value);
      console.log(`export ${name}=${word}`);
    }
  });

async function proxyUrl(options: EnvOptions): Promise<string> {
  if (options.proxy !== undefined) return parseProxyFlag(options.proxy).url;
  const inherited = options.config === undefined && (await inheritedGoodguest());
  if (inherited) return inherited.url;
  const { listen, agents } = settingsFor(options);
  if (listen.port === 0)
    throw new UsageError('The setting listen names no fixed port; give the URL of the proxy with --proxy.');
  const url = localUrl(listen);
  if (Object.keys(agents).length > 0)
    warn(`The proxy asks for a password: add --proxy ${url.replace('//', '//NAME:PASSWORD@')}.`);
  return url;
}

/**
 * The user's own options may hold a password, so the shell puts them in and they are not printed. It first strips
 * the addition, so that a second evaluation changes nothing.
 */
function extended(name: string, value: string, addition: string): string {
  const [prefix, suffix] = [quoted(`${addition} `), quoted(` ${addition}`)];
  return value.endsWith(addition) ? `"\${${name}%${suffix}}"${suffix}` : `${prefix}"\${${name}#${prefix}}"`;
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
