// What each release stored must open whole, and be used. record.js made the fixtures.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'iovalkey';
import t from 'tap';
import { directoryAt, signerOf } from '../identity/support.js';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { startHost } from '../support/site.js';
import { eventually } from '../support/wait.js';
import { BUDGET, clockAt, HUB, startHosts, startHub, WRITTEN_AT } from './support.js';

const soonAfter = clockAt(WRITTEN_AT + 120_000);
const read = (name) => JSON.parse(readFileSync(join(import.meta.dirname, name)));

/** The public key, under its RFC 7638 thumbprint. */
function publicKey({ crv, kty, x }) {
  return {
    crv,
    kty,
    x,
    kid: createHash('sha256').update(JSON.stringify({ crv, kty, x })).digest('base64url'),
  };
}

// On the machine that made the fixtures, its monotonic clock would show how old the turns and pauses really are.
const fromAnotherBoot = (text) => text.replace(/(?<="boot":")[\w-]{13}/g, '00000000-0000');

function stateOf(owner) {
  const stateDir = folder();
  cpSync(join(import.meta.dirname, owner), stateDir, { recursive: true });
  const store = join(stateDir, 'cache.db');
  if (existsSync(store)) writeFileSync(store, fromAnotherBoot(readFileSync(store, 'latin1')), 'latin1');
  return stateDir;
}

const openToOthers = (stateDir) =>
  readdirSync(stateDir, { recursive: true }).filter((name) => statSync(join(stateDir, name)).mode & 0o077);

function isSignedBy(key, { headers }) {
  return signerOf(headers, { '@authority': headers.host }, [key]) === key.kid;
}

/** The sites now forbid nothing and ask for nothing, so whatever governs comes from the store. */
async function checkKnowledgeOfSites(t, settings, options) {
  const hosts = await startHosts(t, {
    marked: { secure: false },
    reports: { secure: { '/events': { status: 202 } } },
  });
  const below = await startHost(t, 'below.marked.site.test', { secure: false });
  Object.assign(hosts.settings.network.connectTo, below.connectTo);
  const proxy = await serve(t, { ...hosts.settings, ...settings }, options);
  const refusal = async (name, path = '/b') => (await proxy.get(`http://${name}.site.test${path}`)).problem;

  t.has(await refusal('ruled', '/private'), { code: 'robots-disallow', rule: { line: 2 } }, 'robots.txt');
  t.equal(await refusal('ruled'), undefined);
  t.strictSame(hosts.ruled.secure.targets(), ['/b'], 'which is not fetched again');
  for (const [name, code] of Object.entries({ paced: 'crawl-delay', busy: 'back-off' })) {
    const problem = await refusal(name);
    t.equal(problem?.code, code);
    t.ok(problem?.retryAfter > 2600 && problem.retryAfter <= 3001, 'with the time that is left');
  }
  t.equal((await refusal('marked'))?.code, 'upstream-failed', 'the TLS mark');
  t.equal((await refusal('below.marked'))?.code, 'robots-unreachable', 'HSTS for subdomains');
  t.strictSame([hosts.marked.plain.targets(), below.plain.targets()], [[], []]);
  return { hosts, proxy };
}

for (const release of ['0.1.0', '0.2.0']) {
  t.test(`${release}: keys.json, cache.db and outbox.db`, async (t) => {
    const { hosts, proxy } = await checkKnowledgeOfSites(
      t,
      { stateDir: stateOf(`${release}/proxy`) },
      soonAfter,
    );
    const key = publicKey(read(`${release}/proxy/keys.json`).keys[0].key);
    t.ok(isSignedBy(key, hosts.ruled.secure.last('/b')), 'the stored key signs');
    t.strictSame(openToOthers(proxy.settings.stateDir), []);

    const report = JSON.parse(await eventually(() => hosts.reports.secure.last('/events')?.body));
    t.has(
      report,
      { agent_id: key.kid, events: [{ content_url: 'https://licensed.site.test/a' }] },
      'the unsent report',
    );

    const { headers } = await proxy.get('http://licensed.site.test/b');
    t.match(headers['goodguest-licence'], 'https://licensed.site.test/rights.xml', 'the stored licence');
    t.strictSame(hosts.licensed.secure.targets(), ['/b']);
  });

  t.test(`${release}: the Redis keys goodguest:1:`, needsRedis, async (t) => {
    const { url } = await startRedis(t);
    const { writtenAt, keys } = read(`${release}/redis.json`);
    const client = new Redis(url);
    // Turns go by the clock of Redis, which cannot be set back, so each stored time is brought forward.
    const forward = (time) => Number(time) + Date.now() - writtenAt;
    for (const [key, value] of Object.entries(keys))
      await client.set(key, fromAnotherBoot(value).replace(/\b\d{13}\b/g, forward));
    client.disconnect();
    await checkKnowledgeOfSites(t, { store: url });
  });

  t.test(`${release}: hub.db, enrolment.json and application.json`, async (t) => {
    const hubDir = stateOf(`${release}/hub`);
    const hub = await startHub(t, hubDir, soonAfter);
    const command = async (stateDir, ...args) =>
      (await goodguest([...args, '--config', save('a.yaml', { ...hub.settings, stateDir })], soonAfter))
        .stdout;
    const [enrolled, offered] = ['edge/enrolment.json', 'applicant/application.json'].map((name) =>
      publicKey(read(`${release}/${name}`).key),
    );
    const { ring = [] } = read(`${release}/edge/enrolment.json`);
    const listed = [enrolled.kid, ...ring.slice(1).map(({ key }) => publicKey(key).kid)].sort();
    const published = async () => (await directoryAt(hub.url)).ids.sort();

    t.match(await command(hubDir, 'hub', 'list', '--json'), new RegExp(`${enrolled.kid}[^]*Acme Ltd`));
    t.strictSame(await published(), listed, 'the hub publishes its edge');
    t.strictSame(openToOthers(hubDir), []);

    const site = await startHost(t, 'site.test');
    const network = { connectTo: { ...hub.settings.network.connectTo, ...site.connectTo } };
    const edge = await serve(t, { stateDir: stateOf(`${release}/edge`), network }, soonAfter);
    await edge.get('https://site.test/a');
    t.ok(isSignedBy(enrolled, site.secure.last('/a')), 'the enrolled key signs');
    t.match(site.secure.last('/a').headers, { 'signature-agent': HUB, 'user-agent': 'FernBot' });

    const token = await command(hubDir, 'hub', 'invite', '--org', 'Other Ltd', '--member', 'b@example.com');
    await command(stateOf(`${release}/applicant`), 'connect', `http://${HUB}`, '--token', token.trim());
    t.strictSame(await published(), [...listed, offered.kid].sort(), 'the key that was offered is enrolled');
  });
}

t.test("0.2.0: an edge's rotated keys, and the events that the hub had yet to log", async (t) => {
  const stateDir = stateOf('0.2.0/hub');
  const hub = await startHub(t, stateDir, soonAfter);
  const { edges } = JSON.parse(
    (await goodguest(['hub', 'list', '--json', '--state-dir', stateDir], soonAfter)).stdout,
  );
  t.strictSame(
    edges.map(({ edgeId, state }) => [edgeId, state]),
    ['retired', 'listed', 'listed'].map((state) => [edges[0].keyId, state]),
  );
  t.match((await hub.stop('SIGTERM')).stdout, /"invite".*unlogged@example\.com/);
});

t.test('0.2.0: public-keys.json, ledger.db and history/v1', async (t) => {
  const hosts = await startHosts(t, {});
  const proxy = await serve(
    t,
    { ...hosts.settings, stateDir: stateOf('0.2.0/buyer'), budget: BUDGET },
    soonAfter,
  );
  await proxy.get('http://ruled.site.test/b');
  await proxy.stop('SIGTERM');
  t.strictSame(openToOthers(proxy.settings.stateDir), []);
  const command = async (...args) =>
    (await goodguest([...args, '--config', proxy.configFile], soonAfter)).stdout;
  const [log, keys, spend] = await Promise.all([
    command('log', '--json'),
    command('keys', 'export'),
    command('spend', '--json'),
  ]);

  const records = log
    .trim()
    .split('\n')
    .map(JSON.parse)
    .sort((a, b) => a.time.localeCompare(b.time));
  t.strictSame(
    records.map(({ url }) => url.replace(/^https?:\/\//, '')),
    ['ruled.site.test/a', 'priced.site.test/a', 'ruled.site.test/b'],
  );
  t.match(JSON.parse(await command('why', records[0].id, '--json')).terms, [{ text: 'Disallow: /private' }]);
  t.strictSame(
    JSON.parse(keys).keys.map(({ kid }) => kid),
    [records[0].keyId, records[2].keyId],
    'the revoked key, and the stored one that took its place',
  );
  t.match(JSON.parse(spend), { today: /^0\.01$/, payments: [{ url: 'https://priced.site.test/a' }] });
});
