import http from 'node:http';
import { adminHandler } from '#lib/admin/handler.js';
import { Activity } from '#lib/audit/activity.js';
import { Metrics } from '#lib/audit/metrics.js';
import { listen } from '#lib/config/listen.js';
import { parseSettings } from '#lib/config/load.js';

/** The audit record of an allowed request, or with `code` of a refused one. */
export const recordWith = (fields = {}) => ({
  time: '2026-01-01T10:00:00.000Z',
  id: 'one',
  method: 'GET',
  url: 'https://site.test/a',
  ...(fields.code ? { outcome: 'refused', status: 403 } : { outcome: 'allowed', status: 200 }),
  bytes: 0,
  ms: 3,
  ...fields,
});

/** The admin listener with no proxy behind it. `state` may be changed while it runs. */
export async function startAdmin(t, settings = {}) {
  const state = {
    settings: parseSettings(settings),
    identity: {
      keyId: 'key-one',
      standing: 'standalone',
      agentUrl: 'https://bots.site.test',
      signsPublicSites: true,
      summary: 'Every request is signed.',
    },
    check: async (url) => ({ url, allowed: true }),
  };
  const checks = [];
  const activity = new Activity();
  const server = http.createServer(
    adminHandler({
      settings: () => state.settings,
      identity: () => state.identity,
      metrics: new Metrics({ outboxDepth: () => 7, connections: () => 0, droppedAuditLines: () => 0 }),
      activity,
      check: (url, uses) => {
        checks.push({ url, uses });
        return state.check(url);
      },
    }),
  );
  const { port } = await listen(server, { host: '127.0.0.1', port: 0 }, 'admin.listen');
  const stop = () => server.close().closeAllConnections();
  t.teardown(stop);
  return { url: `http://127.0.0.1:${port}`, port, server, state, checks, activity, stop };
}
