import { once } from 'node:events';
import { createServer } from 'node:http';
import { isLoopback } from '../config/hosts.js';
import { listen, localUrl } from '../config/listen.js';
import type { Settings } from '../config/schema.js';
import { UsageError } from '../config/usage-error.js';
import { Registry } from './registry.js';
import { type HubOptions, hubRoutes } from './routes.js';

export interface Hub {
  /** The public origin. */
  readonly url: string;
  readonly listenerUrl: string;
  /** Lets the calls under way finish. */
  close(): Promise<void>;
}

/** Every request is small, so one that is slower than this is only holding a connection. */
const REQUEST_MILLISECONDS = 10_000;

/** Serves a hub. Its name, address and contact are the `identity` settings. */
export async function startHub(settings: Settings, options: HubOptions): Promise<Hub> {
  const { identity } = settings;
  if (identity.url === undefined && !isLoopback(identity.listen.host)) {
    throw new UsageError('A hub needs --url: the public https origin at which edges and sites reach it.');
  }
  const registry = new Registry(settings.stateDir);
  const server = createServer({ requestTimeout: REQUEST_MILLISECONDS, connectionsCheckingInterval: 1000 });
  const close = async (): Promise<void> => {
    const cut = setTimeout(() => server.closeAllConnections(), REQUEST_MILLISECONDS);
    await once(server.close(), 'close');
    clearTimeout(cut);
    registry.close();
  };
  try {
    const listenerUrl = localUrl(await listen(server, identity.listen, '--listen'));
    const url = identity.url ?? listenerUrl;
    registry.claimName({ url, productToken: identity.productToken });
    server.on('request', hubRoutes(registry, settings, url, options));
    return { url, listenerUrl, close };
  } catch (error) {
    await close();
    throw error;
  }
}
