import { hash, randomUUID } from 'node:crypto';
import http from 'node:http';
import { adminHandler } from '#lib/frontends/admin/handler.js';
import { Activity } from '#lib/audit/activity.js';
import { Metrics } from '#lib/audit/metrics.js';
import { listen } from '#lib/config/listen.js';
import { parseSettings } from '#lib/config/load.js';
import { historyFolder } from '#lib/history/files.js';
import { History } from '#lib/history/history.js';
import { HistoryRanking } from '#lib/history/ranking.js';
import { HistorySearcher } from '#lib/history/searcher.js';
import { folder } from './files.js';

/** The audit record of an allowed request, or with `code` of a refused one. */
export const recordWith = (fields = {}) => ({
  version: 2,
  time: '2026-01-01T10:00:00.000Z',
  id: 'one',
  method: 'GET',
  url: 'https://site.test/a',
  ...(fields.code ? { outcome: 'refused', status: 403 } : { outcome: 'allowed', status: 200 }),
  bytes: 0,
  ms: 3,
  ...fields,
});

export const GAUGES = {
  isReady: true,
  standing: 'enrolled',
  signsPublicSites: true,
  storeAvailable: true,
  hasReloadFailed: false,
  spending: [],
  outboxDepth: 7,
  connections: 2,
  droppedAuditLines: 1,
  droppedRecords: 3,
};

const MADE_PASSWORD = 'made';

/**
 * The admin listener and a history, with no proxy behind them. `state` may be changed while it runs.
 * Unless `settings` has a password, every request is signed in.
 */
export async function startAdmin(t, settings = {}) {
  const stateDir = folder();
  const state = {
    settings: parseSettings({ stateDir, ...settings }),
    identity: {
      keyId: 'key-one',
      standing: 'standalone',
      agentUrl: 'https://bots.site.test',
      signsPublicSites: true,
      summary: 'Every request is signed.',
    },
    health: { storeAvailable: true, paymentAlerts: [], droppedRecords: 0 },
    spending: [],
    check: async (url) => ({ url, allowed: true }),
    /** Each search of the history waits for this. */
    flush: () => history.flush(),
  };
  const [checks, forgotten, activity] = [[], [], new Activity()];
  const history = new History({
    stateDir,
    bounds: () => state.settings.audit,
    recover: async () => undefined,
    warn: t.fail,
  });
  t.teardown(() => history.close());
  const searcher = new HistorySearcher(historyFolder(stateDir), () => state.flush());
  const ranking = new HistoryRanking(historyFolder(stateDir), (signal) => searcher.refusedSites(signal));
  t.teardown(() => ranking.close());
  const server = http.createServer(
    adminHandler({
      proxyUrl: 'http://127.0.0.1:8080',
      settings: () => state.settings,
      password: () => state.settings.admin.password ?? MADE_PASSWORD,
      identity: () => state.identity,
      health: () => state.health,
      spending: () => state.spending,
      metrics: new Metrics(() => GAUGES),
      activity,
      searcher,
      ranking,
      check: (url, agent) => {
        checks.push({ url, ...agent });
        return state.check(url, agent);
      },
      forget: async (site) => {
        forgotten.push(site);
        return site.includes(' ') ? undefined : { site };
      },
    }),
  );
  if (!state.settings.admin.password)
    server.prependListener(
      'request',
      ({ headers }) => (headers.authorization = `Basic ${btoa(`:${MADE_PASSWORD}`)}`),
    );
  const { port } = await listen(server, { host: '127.0.0.1', port: 0 }, 'admin.listen');
  const stop = () => server.close().closeAllConnections();
  t.teardown(stop);

  let count = 0;
  /** A record that only the history has, as after a restart. Each is a second newer than the last. */
  const recordEarlier = (fields) => {
    const time = new Date(Date.parse('2026-01-01T10:00:00Z') + count++ * 1000).toISOString();
    const entry = recordWith({ id: randomUUID(), time, ...fields });
    history.record(entry, JSON.stringify(entry));
    return entry;
  };
  const record = (fields) => {
    const entry = recordEarlier(fields);
    activity.record(entry);
    return entry;
  };
  /** The `terms` of a record that this robots.txt governed. */
  const termsOf = (text) => {
    const sha256 = hash('sha256', text);
    history.keepDocument(sha256, Buffer.from(text));
    const fetchedAt = '2026-01-01T09:00:00.000Z';
    return [
      { kind: 'robots', url: 'https://site.test/robots.txt', status: 200, sha256, fetchedAt, stale: false },
    ];
  };
  const url = `http://127.0.0.1:${port}`;
  return { url, port, server, state, checks, forgotten, record, recordEarlier, termsOf, stop };
}
