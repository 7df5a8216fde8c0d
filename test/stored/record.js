// Makes the fixtures of formats.test.js by running a built release: node test/stored/record.js CHECKOUT OUT
// Those in 0.1.0/ come from commit c612bdd, and those in 0.2.0/ from 85846b8. Never make them with a later one.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Redis } from 'iovalkey';
import Database from 'libsql';
import t from 'tap';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startRedis } from '../support/redis.js';
import { licence, NO_PRIVATE } from '../support/terms.js';
import { eventually } from '../support/wait.js';
import { BUDGET, clockAt, HUB, startHosts, startHub, WRITTEN_AT } from './support.js';

const [checkout, out] = process.argv.slice(2);
const bin = resolve(checkout, 'dist/bin/goodguest.js');
const options = { bin, ...clockAt(WRITTEN_AT) };

// 0.1.0 had no history, no payments, no record of former keys and no rotation on an edge.
const isFirstRelease = JSON.parse(readFileSync(join(checkout, 'package.json'))).version === '0.1.0';

const DEMAND = licence(`<permits type="usage">all</permits>
  <reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur" endpoint="https://reports.site.test/events">
    {"conformance_level": "retrieval"}
  </reporting>`);

function keep(stateDir, owner, ...names) {
  for (const name of names) {
    // The last writes may still be in the write-ahead log.
    if (name.endsWith('.db')) new Database(join(stateDir, name)).exec('PRAGMA wal_checkpoint(TRUNCATE)');
    cpSync(join(stateDir, name), join(out, owner, name), { recursive: true });
  }
}

t.test('record', async (t) => {
  const hosts = await startHosts(t, {
    ruled: { secure: { '/robots.txt': NO_PRIVATE } },
    paced: { secure: { '/robots.txt': 'User-agent: *\nCrawl-delay: 3000' } },
    busy: { secure: { '/a': { status: 429, headers: { 'retry-after': 3000 } } } },
    marked: {
      secure: { '/a': { headers: { 'strict-transport-security': 'max-age=86400; includeSubDomains' } } },
    },
    licensed: { secure: { '/robots.txt': 'License: /rights.xml', '/rights.xml': DEMAND } },
    priced: {
      secure: {
        '/a': (request, response) =>
          request.headers['crawler-exact-price']
            ? response.writeHead(200, { 'crawler-charged': 'USD 0.01' }).end('page')
            : response.writeHead(402, { 'crawler-price': 'USD 0.01' }).end(),
      },
    },
    reports: { secure: { '/events': { status: 500 } } },
  });
  const visit = async (proxy, names) => {
    for (const name of names) assert.equal((await proxy.get(`http://${name}.site.test/a`)).code, undefined);
  };

  const proxy = await serve(t, hosts.settings, options);
  await visit(proxy, ['ruled', 'paced', 'busy', 'marked', 'licensed']);
  await eventually(() => hosts.reports.secure.last('/events'));
  await proxy.stop('SIGTERM');
  keep(proxy.settings.stateDir, 'proxy', 'keys.json', 'cache.db', 'outbox.db');
  if (!isFirstRelease) {
    const stateDir = folder();
    const buyer = await serve(t, { ...hosts.settings, stateDir, budget: BUDGET }, options);
    await visit(buyer, ['ruled', 'priced']);
    await buyer.stop('SIGTERM');
    const { kid } = JSON.parse((await goodguest(['keys', 'export', '--state-dir', stateDir], options)).stdout)
      .keys[0];
    t.equal((await goodguest(['keys', 'revoke', '--state-dir', stateDir, '--', kid], options)).status, 0);
    keep(stateDir, 'buyer', 'keys.json', 'public-keys.json', 'ledger.db', 'history');
  }

  const redis = await startRedis(t);
  const replica = await serve(t, { ...hosts.settings, store: redis.url }, { bin });
  await visit(replica, ['ruled', 'paced', 'busy', 'marked']);
  await replica.stop('SIGTERM');
  const client = new Redis(redis.url);
  const keys = {};
  for (const key of (await client.keys('*')).sort()) keys[key] = await client.get(key);
  client.disconnect();
  writeFileSync(join(out, 'redis.json'), `${JSON.stringify({ writtenAt: Date.now(), keys }, null, 2)}\n`);

  const [hubDir, edge, applicant] = [folder(), folder(), folder()];
  let clock = { bin, ...clockAt(WRITTEN_AT - 3_600_000) };
  let hub = await startHub(t, hubDir, clock);
  const command = (stateDir, ...args) =>
    goodguest([...args, '--config', save('a.yaml', { ...hub.settings, stateDir })], clock);
  const invite = (member) => command(hubDir, 'hub', 'invite', '--org', 'Acme Ltd', '--member', member);
  const connect = (stateDir, token) => command(stateDir, 'connect', `http://${HUB}`, '--token', token);
  t.equal((await connect(edge, (await invite('a@example.com')).stdout.trim())).status, 0);
  t.equal((await connect(applicant, 'mistyped')).status, 1);
  if (!isFirstRelease) {
    // The edge ends with a retired key, one that signs, and one that waits to.
    t.equal((await command(edge, 'keys', 'rotate', '--now')).status, 0);
    await hub.stop('SIGTERM');
    hub = await startHub(t, hubDir, (clock = options));
    t.equal((await command(edge, 'status')).status, 0);
    t.equal((await command(edge, 'keys', 'rotate')).status, 0);
  }
  await hub.stop('SIGTERM');
  if (!isFirstRelease) await invite('unlogged@example.com');
  keep(hubDir, 'hub', 'hub.db');
  keep(edge, 'edge', 'enrolment.json');
  keep(applicant, 'applicant', 'application.json');
});
