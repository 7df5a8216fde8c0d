import { createServer, type RequestListener, type Server } from 'node:http';
import { adminHandler } from './admin/handler.js';
import { assemble } from './assemble.js';
import { Activity } from './audit/activity.js';
import { AuditLog } from './audit/log.js';
import { Metrics } from './audit/metrics.js';
import type { Address } from './config/hosts.js';
import { listen, localUrl } from './config/listen.js';
import { keepFixed } from './config/reload.js';
import type { Settings } from './config/schema.js';
import { VERSION } from './config/version.js';
import { warn } from './config/warn.js';
import type { Description } from './identity/identity.js';
import { checkUrl } from './proxy/check.js';
import { ProxyListener } from './proxy/listener.js';

export interface Serving {
  readonly url: string;
  readonly identityUrl: string;
  readonly adminUrl: string;
  /** Those in force, which for an enrolled edge have its hub's name. */
  readonly settings: () => Settings;
  readonly describe: () => Description;
  /** Throws a UsageError, and keeps the settings in force, if the new ones cannot be used. */
  readonly reload: (settings: Settings) => void;
  /** Lets the requests under way finish, then flushes the log. */
  readonly close: () => Promise<void>;
}

export interface ServingOptions {
  /** Keeps the audit log off stdout. It is still written to `audit.file`, if that is set. */
  readonly quiet?: boolean;
}

/** Starts the proxy and its two other listeners. If any step fails, those before it are undone. */
export async function startServing(settings: Settings, { quiet }: ServingOptions = {}): Promise<Serving> {
  const undo: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  const listeners: Address[] = [];
  const bind = async (server: Server, address: Address, setting: string): Promise<string> => {
    const bound = await listen(server, address, setting);
    listeners.push(bound);
    // Running out of descriptors fails one accept, and must not end the process.
    server.on('error', (error) => warn(`The listener at ${setting} met an error: ${error.message}.`));
    undo.push(() => server.close().closeAllConnections());
    return localUrl(bound);
  };

  try {
    const log = quiet && !settings.audit.file ? undefined : new AuditLog(settings.audit.file, warn);
    undo.push(() => log?.close());
    const activity = new Activity();
    const metrics: Metrics = new Metrics({
      outboxDepth: () => assembly.outbox.depth,
      connections: () => visitor().outbound.connections,
      droppedAuditLines: () => log?.dropped ?? 0,
    });

    // The identity names its listener's port, so that is bound first.
    let serveIdentity: RequestListener = (_request, response) => response.writeHead(503).end();
    const identityServer = createServer((request, response) => serveIdentity(request, response));
    const identityUrl = await bind(identityServer, settings.identity.listen, 'identity.listen');
    const onLookup = metrics.cacheLookup.bind(metrics);
    const assembly = await assemble(settings, {
      listenerUrl: identityUrl,
      listeners,
      isLasting: true,
      warn,
      onLookup,
    });
    const { identity, visitor } = assembly;
    undo.push(() => assembly.close());
    serveIdentity = identity.handle;

    const describe = (): Description => identity.describe();
    const proxy = new ProxyListener({
      visitor,
      describe: () => ({ name: 'goodguest', version: VERSION, ...describe() }),
      record(record) {
        log?.record(record);
        metrics.record(record);
        activity.record(record);
      },
      warn,
    });
    const url = await bind(proxy.server, settings.listen, 'listen');
    undo.push(() => proxy.drain(visitor().settings.limits.drainSeconds * 1000));

    // Last up and first down, so that a healthy answer means that the proxy takes requests.
    const admin = adminHandler({
      settings: () => visitor().settings,
      metrics,
      activity,
      identity: describe,
      check: (text, uses) => checkUrl(visitor(), text, uses),
    });
    const adminUrl = await bind(createServer(admin), settings.admin.listen, 'admin.listen');
    assembly.courier.dispatch();

    const reload = (next: Settings): void => {
      log?.reopen();
      assembly.reconfigure(keepFixed(settings, next, warn));
    };
    return { url, identityUrl, adminUrl, settings: () => visitor().settings, describe, reload, close };
  } catch (error) {
    await close();
    throw error;
  }
}
