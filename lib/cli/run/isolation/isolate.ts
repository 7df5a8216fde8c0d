import { type AddressInfo, connect, type Socket } from 'node:net';
import type { BypassEntry } from '../../../config/bypass-list.js';
import { messageOf, UsageError } from '../../../config/errors.js';
import type { Address } from '../../../config/hosts.js';
import { CLOSED_PORTS_VARIABLE } from '../../../shims/node/environment.cjs';
import type { CommonOptions } from '../../command.js';
import { type AgentCommand, spawnAgent } from '../agent-process.js';
import type { Launcher } from '../launcher.js';
import { type Namespace, openNamespace } from './namespace.js';
import { directRoutes, type RelayRoute } from './routes.js';
import { secretPaths } from './secret-paths.js';

/** How long bytes that the agent sent just before it ended may take to leave. */
const LINGER_MS = 1000;

/** Starts the agent where the proxy and the `direct` hosts are its only network, and the operator's secrets are hidden. */
export function isolatingLauncher(
  agent: AgentCommand,
  direct: readonly BypassEntry[],
  options: CommonOptions,
): Launcher {
  if (process.platform !== 'linux') {
    throw new UsageError(
      '--isolate needs the network namespaces of Linux. Elsewhere, run the agent in a container: see docs/deploy.md.',
    );
  }
  const { routes, names } = directRoutes(direct);
  const sockets = new Set<Socket>();
  let namespace: Namespace | undefined;
  return {
    async prepare(proxy) {
      // The proxy's route comes last, so that the free port which it takes is none that a direct host needs.
      const all: RelayRoute[] = [...routes, { inside: { host: '127.0.0.1', port: 0 }, outside: proxy }];
      const request = { listeners: all.map(({ inside }) => inside), names, hidden: secretPaths(options) };
      namespace = await openNamespace(request).catch((error: unknown) => {
        throw new UsageError(`Cannot isolate the agent: ${explain(error)}`);
      });
      const { servers, entry } = namespace;
      for (const [index, { outside }] of all.entries()) {
        // Running out of descriptors fails one accept, and must not end the run.
        const server = servers.get(index)?.on('error', () => {});
        server?.on('connection', (client) => relay(client, outside, sockets));
      }
      const { port } = servers.get(routes.length)?.address() as AddressInfo;
      return {
        proxyUrl: proxy.url.replace(/[^/@]+$/, `127.0.0.1:${port}`),
        start: (env) =>
          spawnAgent(['nsenter', ...entry, ...agent], { ...env, [CLOSED_PORTS_VARIABLE]: 'all' }),
      };
    },
    close() {
      namespace?.close();
      setTimeout(() => sockets.forEach((socket) => socket.destroy()), LINGER_MS).unref();
    },
  };
}

/** Passes on bytes, half-closes and resets, so that an answer which was cut does not look whole. */
function relay(client: Socket, { host, port }: Address, sockets: Set<Socket>): void {
  const server = connect({ host, port });
  for (const [from, to] of [
    [client, server],
    [server, client],
  ] as const) {
    sockets.add(from);
    from.allowHalfOpen = true;
    from.setNoDelay().pipe(to);
    from.on('error', () => (to.connecting || to.writableEnded ? to.destroy() : to.resetAndDestroy()));
    from.on('close', () => sockets.delete(from));
  }
}

function explain(error: unknown): string {
  const { code, syscall, path } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT' && syscall?.startsWith('spawn'))
    return `it needs the program ${path}, from util-linux.`;
  const cause = `${messageOf(error).trim().split('\n')[0]?.replace(/\.$/, '')}.`;
  if (cause.includes('keep-caps')) return 'it needs util-linux 2.35 or later.';
  return /not permitted|denied|no space/i.test(cause)
    ? `${cause} This system seems to forbid user namespaces; docs/reference/commands.md says how to allow them.`
    : cause;
}
