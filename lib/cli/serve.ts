import { once } from 'node:events';
import { isLoopback } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { messageOf } from '../config/usage-error.js';
import { VERSION } from '../config/version.js';
import { warn } from '../config/warn.js';
import { type Serving, startServing } from '../start.js';
import { defineCommand, settingsFor } from './command.js';
import { tuneHeap } from './heap.js';
import { type VisitOptions, visitSettings, withVisitFlags } from './visit-flags.js';

interface Options extends VisitOptions {
  readonly listen?: string;
}

export const command = withVisitFlags(
  defineCommand(
    'serve',
    'Run the proxy.',
    'goodguest serve --listen 127.0.0.1:8080 --product-token ExampleBot',
  ),
)
  .option('--listen <host:port>', 'where the proxy listens')
  .action(serve);

async function serve(options: Options): Promise<void> {
  const read = (): Settings => settingsFor(options, { listen: options.listen, ...visitSettings(options) });
  const settings = read();
  // Both are listened for from the start, so that neither ends the process half started.
  const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const starting = startServing(settings);
  process.on('SIGHUP', () => void starting.then((serving) => reload(serving, read)));

  const serving = await starting;
  tuneHeap();
  warnIfOpen(settings);
  console.error(greeting(serving));
  await stopped;
  await serving.close();
  // A stdout that nobody reads, or a DNS lookup that hangs, would keep the process alive.
  process.exit(0);
}

function reload(serving: Serving, read: () => Settings): void {
  try {
    const settings = read();
    serving.reload(settings);
    warn('The settings are reloaded.');
    warnIfOpen(settings);
  } catch (error) {
    warn(`The old settings stay in force. ${messageOf(error)}`);
  }
}

function warnIfOpen({ listen, agents }: Settings): void {
  if (isLoopback(listen.host) || Object.keys(agents).length > 0) return;
  warn(
    `Warning: the proxy listens on ${listen.host} with no agents set, so anyone who can reach it can send requests under its name.`,
  );
}

function greeting({ url, identityUrl, adminUrl, settings, describe }: Serving): string {
  const { identity, use, agents } = settings();
  const { keyId, summary } = describe();
  const [agent] = Object.keys(agents);
  return `goodguest ${VERSION}, visiting as ${identity.productToken} for ${use.join(', ')}
  Proxy     ${url}
  Identity  ${identityUrl}
  Admin     ${adminUrl}
  Key       ${keyId}
${summary}
Try: curl -x ${url}${agent ? ` --proxy-user ${agent}` : ''} http://example.com/`;
}
