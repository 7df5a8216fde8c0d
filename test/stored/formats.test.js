// What version 0.1.0 stored must open whole, and be used. record.js made the fixtures.
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'iovalkey';
import t from 'tap';
import { directoryAt, signerOf } from '../identity/support.js';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { startHost } from '../support/site.js';
import { eventually } from '../support/wait.js';
import { clockAt, HUB, startHosts, startHub, WRITTEN_AT } from './support.js';

const FIXTURES = join(import.meta.dirname, '0.1.0');
const soonAfter = clockAt(WRITTEN_AT + 120_000);
const read = (name) => JSON.parse(readFileSync(join(FIXTURES, name)));

/** The public key, under its RFC 7638 thumbprint. */
function publicKey({ crv, kty, x }) {
  return {
    crv,
    kty,
    x,
    kid: createHash('sha256').update(JSON.stringify({ crv, kty, x })).digest('base64url'),
  };
}

function stateOf(owner) {
  const stateDir = folder();
  cpSync(join(FIXTURES, owner), stateDir, { recursive: true });
  for (const name of readdirSync(stateDir)) chmodSync(join(stateDir, name), 0o600);
  return stateDir;
}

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

t.test('keys.json, cache.db and outbox.db', async (t) => {
  const { hosts, proxy } = await checkKnowledgeOfSites(t, { stateDir: stateOf('proxy') }, soonAfter);
  const key = publicKey(read('proxy/keys.json').keys[0].key);
  t.ok(isSignedBy(key, hosts.ruled.secure.last('/b')), 'the stored key signs');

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

t.test('the Redis keys goodguest:1:', needsRedis, async (t) => {
  const { url } = await startRedis(t);
  const { writtenAt, keys } = read('redis.json');
  const client = new Redis(url);
  // Turns go by the clock of Redis, which cannot be set back, so each stored time is brought forward.
  const forward = (time) => Number(time) + Date.now() - writtenAt;
  for (const [key, value] of Object.entries(keys))
    await client.set(key, value.replace(/\b\d{13}\b/g, forward));
  client.disconnect();
  await checkKnowledgeOfSites(t, { store: url });
});

t.test('hub.db, enrolment.json and application.json', async (t) => {
  const hubDir = stateOf('hub');
  const hub = await startHub(t, hubDir, soonAfter);
  const command = async (stateDir, ...args) =>
    (await goodguest([...args, '--config', save('a.yaml', { ...hub.settings, stateDir })], soonAfter)).stdout;
  const [enrolled, offered] = ['edge/enrolment.json', 'applicant/application.json'].map((name) =>
    publicKey(read(name).key),
  );
  const published = async () => (await directoryAt(hub.url)).ids.sort();

  t.match(await command(hubDir, 'hub', 'list', '--json'), new RegExp(`${enrolled.kid}[^]*Acme Ltd`));
  t.strictSame(await published(), [enrolled.kid], 'the hub publishes its edge');

  const site = await startHost(t, 'site.test');
  const network = { connectTo: { ...hub.settings.network.connectTo, ...site.connectTo } };
  const edge = await serve(t, { stateDir: stateOf('edge'), network }, soonAfter);
  await edge.get('https://site.test/a');
  t.ok(isSignedBy(enrolled, site.secure.last('/a')), 'the enrolled key signs');
  t.match(site.secure.last('/a').headers, { 'signature-agent': HUB, 'user-agent': 'FernBot' });

  const token = await command(hubDir, 'hub', 'invite', '--org', 'Other Ltd', '--member', 'b@example.com');
  await command(stateOf('applicant'), 'connect', `http://${HUB}`, '--token', token.trim());
  t.strictSame(await published(), [enrolled.kid, offered.kid].sort(), 'the key that was offered is enrolled');
});
