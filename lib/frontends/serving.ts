import { createServer, type RequestListener, type Server } from 'node:http';
import { Activity } from '../audit/activity.js';
import { AuditLog } from '../audit/log.js';
import { type DailySpending, Metrics } from '../audit/metrics.js';
import { type AuditRecord, withLabel } from '../audit/record.js';
import type { Address } from '../config/hosts.js';
import { listen, localUrl } from '../config/listen.js';
import { keepRestartOnlySettings } from '../config/reload.js';
import type { Settings } from '../config/schema.js';
import { VERSION } from '../config/package.js';
import { messageOf, warn } from '../config/errors.js';
import { historyFolder } from '../history/files.js';
import { HistoryRanking } from '../history/ranking.js';
import { HistorySearcher } from '../history/searcher.js';
import type { Description } from '../identity/identity.js';
import { checkUrl } from '../queries/check.js';
import { forgetSite } from '../queries/forget.js';
import { openPipeline, type Runtime } from '../pipeline/runtime.js';
import { adminHandler } from './admin/handler.js';
import { ensureAdminPassword } from './admin/password.js';
import { type Health, spendingToday } from './admin/status.js';
import { ProxyListener } from './proxy/listener.js';

export interface Serving {
  readonly url: string;
  readonly identityUrl: string;
  readonly adminUrl: string;
  readonly adminPassword: () => string;
  /** Those in force, which for an enrolled edge have its hub's name. */
  readonly settings: () => Settings;
  /** An agent's identity, or the general one. */
  readonly describe: (agent?: string) => Description;
  /** For another front end in this process: what it calls `handle` with, and where its records go. */
  readonly runtime: () => Runtime;
  readonly record: (record: AuditRecord) => void;
  /** Throws a UsageError, and keeps the settings in force, if the new ones cannot be read or used. */
  readonly reload: (read: () => Settings) => void;
  /** Lets the requests under way finish, then flushes the log. */
  readonly close: () => Promise<void>;
}

export interface ServingOptions {
  /** Keeps the audit log off stdout. It is still written to `audit.file`, if that is set. */
  readonly quiet?: boolean;
  /** Every client was started by `goodguest run`. */
  readonly isUnderRun?: boolean;
  /** Whether those clients reach an address without the proxy. */
  readonly isDirect?: (host: string, port: number) => boolean;
  /** Marks every record. */
  readonly label?: string;
  readonly onRecord?: (record: AuditRecord) => void;
}

/** Starts the proxy and its two other listeners. If any step fails, those before it are undone. */
export async function startServing(
  settings: Settings,
  { quiet, isUnderRun, isDirect, label, onRecord }: ServingOptions = {},
): Promise<Serving> {
  let reloadError: string | undefined;
  let isStopping = false;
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
    const metrics: Metrics = new Metrics(() => {
      const { notReady, storeAvailable, droppedRecords } = health();
      const { standing, signsPublicSites } = describe();
      return {
        isReady: notReady === undefined,
        standing,
        signsPublicSites,
        storeAvailable,
        hasReloadFailed: reloadError !== undefined,
        spending: spending(),
        outboxDepth: pipeline.outbox.depth,
        connections: runtime().transport.connections,
        droppedAuditLines: log?.dropped ?? 0,
        droppedRecords,
      };
    });

    // The identity names its listener's port, so that is bound first.
    let serveIdentity: RequestListener = (_request, response) => response.writeHead(503).end();
    const identityServer = createServer((request, response) => serveIdentity(request, response));
    const identityUrl = await bind(identityServer, settings.identity.listen, 'identity.listen');
    const onLookup = metrics.cacheLookup.bind(metrics);
    const pipeline = await openPipeline(settings, {
      listenerUrl: identityUrl,
      listeners,
      isLasting: true,
      warn,
      onLookup,
      label,
    });
    const { identities, history, runtime } = pipeline;
    undo.push(() => pipeline.close());
    serveIdentity = identities.handle;

    const describe = (agent?: string): Description => identities.of(agent).describe();
    const record = (unlabelled: AuditRecord): void => {
      const entry = withLabel(unlabelled, label);
      const line = log || history.isOn ? JSON.stringify(entry) : '';
      log?.record(entry, line);
      history.record(entry, line);
      metrics.record(entry);
      activity.record(entry);
      onRecord?.(entry);
    };
    const proxy = new ProxyListener({
      runtime,
      describe: (agent) => ({ name: 'goodguest', version: VERSION, ...describe(agent) }),
      record,
      isUnderRun,
      isDirect,
    });
    const url = await bind(proxy.server, settings.listen, 'listen');

    const health = (): Health => ({
      notReady: isStopping ? 'The proxy is stopping.' : identities.general.signer.blocked()?.detail,
      storeAvailable: runtime().store.isAvailable,
      paymentAlerts: runtime().spending.alerts,
      reloadError,
      droppedRecords: history.dropped,
    });
    const spending = (): DailySpending[] => spendingToday(pipeline.ledger, runtime().settings);
    let adminPassword = ensureAdminPassword(settings, warn);
    const folder = historyFolder(settings.stateDir);
    const searcher = new HistorySearcher(folder, () => history.flush());
    const ranking = new HistoryRanking(folder, (signal) => searcher.refusedSites(signal));
    undo.push(() => ranking.close());
    const admin = adminHandler({
      proxyUrl: url,
      settings: () => runtime().settings,
      password: () => adminPassword,
      metrics,
      activity,
      health,
      spending,
      identity: (agent) => ({ ...describe(agent), ...identities.of(agent).publication() }),
      searcher,
      ranking,
      check: (text, agent) => checkUrl(runtime(), text, agent),
      forget: (site) => forgetSite(runtime(), site),
    });
    // It comes up last, so that a healthy answer means that the proxy takes requests, and it outlasts the drain.
    const adminUrl = await bind(createServer(admin), settings.admin.listen, 'admin.listen');
    undo.push(() => {
      isStopping = true;
      return proxy.drain(runtime().settings.limits.drainSeconds * 1000);
    });
    pipeline.reportSender.dispatch();

    const reload = (read: () => Settings): void => {
      try {
        // First, so that a mistake in the settings does not hold up log rotation.
        log?.reopen();
        const next = keepRestartOnlySettings(settings, read(), warn);
        const password = ensureAdminPassword(next, warn);
        pipeline.reconfigure(next);
        [adminPassword, reloadError] = [password, undefined];
        metrics.reload('success');
      } catch (error) {
        reloadError = messageOf(error);
        metrics.reload('failure');
        throw error;
      }
    };
    return {
      url,
      identityUrl,
      adminUrl,
      adminPassword: () => adminPassword,
      settings: () => runtime().settings,
      describe,
      runtime,
      record,
      reload,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
