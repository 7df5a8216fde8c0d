// Makes the fixtures of formats.test.js by running a built release: node test/stored/record.js CHECKOUT OUT
// Those in 0.1.0/ come from commit c612bdd, and must never be made again with a later one.
import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Redis } from 'iovalkey';
import Database from 'libsql';
import t from 'tap';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startRedis } from '../support/redis.js';
import { licence, NO_PRIVATE } from '../support/terms.js';
import { eventually } from '../support/wait.js';
import { clockAt, HUB, startHosts, startHub, WRITTEN_AT } from './support.js';

const [checkout, out] = process.argv.slice(2);
const bin = resolve(checkout, 'dist/bin/goodguest.js');
const options = { bin, ...clockAt(WRITTEN_AT) };

const DEMAND = licence(`<permits type="usage">all</permits>
  <reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur" endpoint="https://reports.site.test/events">
    {"conformance_level": "retrieval"}
  </reporting>`);

function keep(stateDir, owner, ...names) {
  for (const name of names) {
    // The last writes may still be in the write-ahead log.
    if (name.endsWith('.db')) new Database(join(stateDir, name)).exec('PRAGMA wal_checkpoint(TRUNCATE)');
    cpSync(join(stateDir, name), join(out, owner, name));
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
  const hub = await startHub(t, hubDir, options);
  const invite = ['hub', 'invite', '--org', 'Acme Ltd', '--member', 'a@example.com', '--state-dir', hubDir];
  const connect = (stateDir, token) =>
    goodguest(
      [
        'connect',
        `http://${HUB}`,
        '--token',
        token,
        '--config',
        save('a.yaml', { ...hub.settings, stateDir }),
      ],
      options,
    );
  t.equal((await connect(edge, (await goodguest(invite, options)).stdout.trim())).status, 0);
  t.equal((await connect(applicant, 'mistyped')).status, 1);
  await hub.stop('SIGTERM');
  keep(hubDir, 'hub', 'hub.db');
  keep(edge, 'edge', 'enrolment.json');
  keep(applicant, 'applicant', 'application.json');
});
