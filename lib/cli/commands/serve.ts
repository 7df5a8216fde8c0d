import { once } from 'node:events';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { formatAddress, isLoopback } from '../../config/hosts.js';
import { aboutIdentity, ownIdentities } from '../../config/identities.js';
import { inheritedProxy } from '../../config/inherited-proxy.js';
import { VERSION } from '../../config/package.js';
import type { Settings } from '../../config/schema.js';
import { signInLink } from '../../frontends/admin/password.js';
import { type Serving, startServing } from '../../frontends/serving.js';
import { defineCommand, type ServingFlags, servingSettings, withServingFlags } from '../command.js';
import { tuneHeap } from '../heap.js';
import { isBehindProxy } from '../proxy-flags.js';
import { TunnelNotes } from '../tunnel-notes.js';

interface ServeOptions extends ServingFlags {
  readonly listen?: string;
}

export const command = withServingFlags(
  defineCommand(
    'serve',
    'Run the proxy.',
    'goodguest serve --listen 127.0.0.1:8080 --product-token ExampleBot',
  ),
)
  .option('--listen <host:port>', 'where the proxy listens')
  .action(serve);

async function serve(options: ServeOptions): Promise<void> {
  // The shims would divert this proxy's own connections, perhaps back to itself.
  if (isBehindProxy())
    throw new UsageError('This shell is behind a goodguest, by "env" or "run". Start serve in another one.');
  const read = (): Settings => servingSettings(options, { listen: options.listen });
  const settings = read();
  // Both are listened for from the start, so that neither ends the process half started.
  const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const notes = new TunnelNotes();
  const starting = startServing(settings, { onRecord: (record) => notes.add(record) });
  process.on('SIGHUP', () => void starting.then((serving) => reload(serving, read)));

  const serving = await starting;
  tuneHeap();
  warnIfOpen(settings);
  warnIfParentUnused(settings);
  console.error(startupMessage(serving));
  await stopped;
  await serving.close();
  // A stdout that nobody reads, or a DNS lookup that hangs, would keep the process alive.
  process.exit(0);
}

function reload(serving: Serving, read: () => Settings): void {
  try {
    serving.reload(read);
    warn('The settings are reloaded.');
    warnIfOpen(serving.settings());
  } catch (error) {
    warn(`The old settings stay in force. ${messageOf(error)}`);
  }
}

function warnIfOpen({ listen, agents }: Settings): void {
  if (!isLoopback(listen.host) && Object.keys(agents).length === 0) {
    warn(
      `Warning: the proxy listens on ${listen.host} with no agents set, so anyone who can reach it can send requests under its name.`,
    );
  }
}

/** A shell's variables often name this very proxy, so `serve` takes a parent only from its settings. */
function warnIfParentUnused({ listen, network }: Settings): void {
  const inherited = inheritedProxy(process.env);
  if (inherited && inherited.port !== listen.port && !network.parentProxy) {
    warn(
      `The proxy variables name ${formatAddress(inherited)}, but serve connects to sites itself. To go through that proxy, set network.parentProxy.`,
    );
  }
}

function startupMessage({ url, identityUrl, adminUrl, adminPassword, settings, describe }: Serving): string {
  const { identity, use, agents } = settings();
  const { keyId, summary } = describe();
  const others = [...ownIdentities(settings()).values()].map((name) =>
    aboutIdentity(settings(), name, describe(name).summary),
  );
  const [agent] = Object.keys(agents);
  // What is not a terminal may well be a log.
  const admin = process.stderr.isTTY
    ? signInLink(adminUrl, adminPassword())
    : `${adminUrl} ("goodguest status" prints a link that signs you in)`;
  return `goodguest ${VERSION}, visiting as ${identity.productToken} for ${use.join(', ')}
  Proxy     ${url}
  Identity  ${identityUrl}
  Admin     ${admin}
  Key       ${keyId}
${[summary, ...others].join('\n')}
Put a shell's programs behind it: eval "$(goodguest env --proxy ${agent ? url.replace('//', `//${agent}:PASSWORD@`) : url})"
Try: curl -x ${url}${agent ? ` --proxy-user ${agent}` : ''} http://example.com/`;
}
