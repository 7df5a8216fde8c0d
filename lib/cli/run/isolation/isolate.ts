import { type AddressInfo, connect, type Socket } from 'node:net';
import { messageOf, UsageError } from '../../../config/errors.js';
import type { Address } from '../../../config/hosts.js';
import type { ProxyConfig } from '../../../shims/node/proxy.cjs';
import { openNamespace } from './namespace.js';
import { directRoutes, type RelayRoute } from './routes.js';

/** How long bytes that the agent sent just before it ended may take to leave. */
const LINGER_MS = 1000;

export interface Isolation {
  /** The proxy's URL as the agent must use it. */
  readonly proxyUrl: string;
  /** The command that runs `agent` in isolation. */
  commandFor(agent: readonly string[]): [string, ...string[]];
  close(): void;
}

/** Prepares a network whose only ways out lead to `proxy` and the `direct` hosts. */
export async function isolate(proxy: ProxyConfig, direct: readonly string[]): Promise<Isolation> {
  if (process.platform !== 'linux') {
    throw new UsageError(
      '--isolate needs the network namespaces of Linux. Elsewhere, run the agent in a container: see docs/deploy.md.',
    );
  }
  const { routes, names } = directRoutes(direct);
  // The proxy's comes last, so that the free port which it takes is none that a direct host needs.
  const all: RelayRoute[] = [...routes, { inside: { host: '127.0.0.1', port: 0 }, outside: proxy }];
  const namespace = await openNamespace({ listeners: all.map(({ inside }) => inside), names }).catch(
    (error: unknown) => {
      throw new UsageError(`Cannot isolate the agent: ${explain(error)}`);
    },
  );

  const sockets = new Set<Socket>();
  for (const [index, { outside }] of all.entries()) {
    // Running out of descriptors fails one accept, and must not end the run.
    const server = namespace.servers.get(index)?.on('error', () => {});
    server?.on('connection', (client) => relay(client, outside, sockets));
  }
  const { port } = namespace.servers.get(routes.length)?.address() as AddressInfo;
  return {
    proxyUrl: proxy.url.replace(/[^/@]+$/, `127.0.0.1:${port}`),
    commandFor: (agent) => ['nsenter', ...namespace.entry, ...agent],
    close() {
      namespace.close();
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
