import dns from 'node:dns';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import tls from 'node:tls';
import { Redis } from 'iovalkey';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { parseStoreUrl } from '#lib/config/store-url.js';
import { RedisStore } from '#lib/store/redis.js';
import { serve } from '../support/commands.js';
import { save } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { closedAddress, startSite } from '../support/site.js';
import { eventually, sleep } from '../support/wait.js';

async function startWithClient(t) {
  const redis = await startRedis(t);
  const client = new Redis(redis.url).on('error', () => {});
  t.teardown(() => client.disconnect());
  return { ...redis, client };
}

async function open(t, url) {
  const warnings = [];
  const store = await RedisStore.open(url, (line) => warnings.push(line));
  t.teardown(() => store.close());
  return { store, warnings };
}

const relayTo = (port) =>
  createServer((socket) => {
    const upstream = connect(Number(port()), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => {})
      .on('close', () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  });

t.test('a proxy on Redis', needsRedis, async (t) => {
  const redis = await startWithClient(t);
  const proxy = await serve(t, { store: redis.url });
  const pacedSite = (seconds) => startSite(t, { '/robots.txt': `User-agent: *\nCrawl-delay: ${seconds}` });

  await t.test("a warm request makes no command, yet a plain writer's pause is seen", async (t) => {
    const site = await startSite(t);
    await proxy.get(`${site.url}/a`);
    await redis.client.config('RESETSTAT');
    for (let count = 0; count < 5; count++) t.equal((await proxy.get(`${site.url}/${count}`)).status, 200);
    t.notMatch(await redis.client.info('commandstats'), /cmdstat_(?!config)/);

    const held = {
      lastSentAt: 0,
      lastGapMs: 0,
      heldUntil: Date.now() + 600_000,
      strikes: 1,
      tickets: [],
      seenAt: {},
    };
    await redis.client.set(`goodguest:1:turns:${new URL(site.url).host}`, JSON.stringify(held));
    await eventually(async () => (await proxy.get(`${site.url}/b`)).code === 'back-off');
    await redis.stop();
    t.equal((await proxy.get(`${site.url}/c`)).code, 'back-off', 'and still holds once Redis is down');
    await redis.start();
    const key = `goodguest:1:turns:${new URL(site.url).host}`;
    t.ok(await eventually(() => redis.client.get(key)), 'and is put back when Redis restarts empty');
  });

  await t.test('a gap outlasts the loss of its record', async (t) => {
    const site = await pacedSite(600);
    await eventually(async () => (await proxy.get(`${site.url}/a`)).status === 200);
    await redis.client.del(`goodguest:1:turns:${new URL(site.url).host}`);
    t.equal((await proxy.get(`${site.url}/b`)).code, 'crawl-delay');
  });

  await t.test('a waiter outlasts a stall that covers its turn', async (t) => {
    const site = await pacedSite(1.5);
    await proxy.get(`${site.url}/a`);
    const waiting = proxy.get(`${site.url}/b`);
    const key = `goodguest:1:turns:${new URL(site.url).host}`;
    const isPlaced = async () =>
      JSON.parse(await redis.client.get(key)).tickets.some(({ isCalled }) => !isCalled);
    await eventually(async () => site.last('/b') ?? (await isPlaced()));
    await sleep(100);
    await redis.client.client('PAUSE', 3000, 'ALL');
    t.equal((await waiting).status, 200);
  });
});

t.test('a server that is set up badly', needsRedis, async (t) => {
  const { url, client } = await startWithClient(t);
  await client.config('SET', 'maxmemory', '100mb');
  t.same((await open(t, url)).warnings, []);

  await client.config('SET', 'maxmemory-policy', 'volatile-lru');
  await client.acl('SETUSER', 'default', '-client');
  const { store, warnings } = await open(t, url);
  await eventually(() => warnings.length === 2);
  t.match(warnings.sort(), [/does not announce its changes/, /maxmemory-policy is volatile-lru.*noeviction/]);
  t.equal(await store.read('n'), undefined);
  await client.set('goodguest:1:n', '1');
  t.equal(await store.read('n'), 1, 'without announcements, nothing is read from memory');

  await client.config('SET', 'maxmemory-policy', 'noeviction');
  await client.config('SET', 'maxmemory', '1');
  t.has(await store.update('n', () => ({ value: 2, keepMs: 1000 })), { code: 'store-unavailable' });
  t.equal(store.isAvailable, false);
  await client.config('SET', 'maxmemory', '0');
  t.ok(await eventually(() => store.isAvailable), 'it is found to work again with no request to show it');
});

t.test('a server that can never work is refused at the start, with the cause', needsRedis, async (t) => {
  const [cluster, sentinel] = await Promise.all([
    // The port for the other nodes would otherwise be 10,000 higher, which may not exist.
    startRedis(t, '--cluster-enabled', 'yes', '--cluster-port', (await closedAddress()).split(':')[1]),
    startRedis(t, save('sentinel.conf', ''), '--sentinel'),
  ]);
  await t.rejects(open(t, cluster.url), { name: 'UsageError', message: /a node of a Redis Cluster/ });
  await t.rejects(open(t, sentinel.url), { name: 'UsageError', message: /redis\+sentinel:/ });
});

t.test('after a READONLY answer, a new connection finds the new primary', needsRedis, async (t) => {
  const [old, next] = await Promise.all([startWithClient(t), startWithClient(t)]);
  let primary = old;
  const relay = relayTo(() => primary.port).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  t.teardown(() => void relay.close());
  const { store } = await open(t, `redis://127.0.0.1:${relay.address().port}`);
  const write = () => store.update('n', () => ({ value: 1, keepMs: 60_000, result: 'written' }));
  await old.client.replicaof('127.0.0.1', next.port);
  primary = next;
  t.has(await write(), { code: 'store-unavailable' });
  await eventually(async () => (await write()) === 'written');
  t.equal(await next.client.get('goodguest:1:n'), '1');
});

t.test("a store's URL is read, and its password is in no message", async (t) => {
  t.same(parseStoreUrl('redis+sentinel://:p%40ss@a.test:1,[::1]/main'), {
    label: 'a.test:1,[::1]/main',
    username: undefined,
    password: 'p@ss',
    sentinel: {
      name: 'main',
      sentinels: [
        { host: 'a.test', port: 1 },
        { host: '::1', port: 26379 },
      ],
    },
  });
  for (const store of [
    'redis+sentinel://:secret@a.test:1',
    'redis+sentinel://:secret@a.test:1,/main',
    'redis://user:1/secret@a.test',
    'redis://:secret%zz@a.test',
    'http://:secret@a.test',
  ])
    t.throws(() => parseSettings({ store }), /^The setting store takes a redis[^]*percent-encoded\.$/, store);

  await t.test('not even if the server quotes it', needsRedis, async (t) => {
    const { port } = await startRedis(t, '--rename-command', 'AUTH', '');
    const { warnings } = await open(t, `redis://:secret@127.0.0.1:${port}`);
    t.match(warnings, [/unknown command.*'\*\*\*'/]);
  });
});

t.test('rediss:// names the server in its handshake', async (t) => {
  let name;
  const SNICallback = (servername, done) => done(new Error((name = servername)));
  const server = tls.createServer({ SNICallback }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  await open(t, `rediss://localhost:${server.address().port}`);
  t.equal(await eventually(() => name), 'localhost');
});

t.test('a name with only an IPv6 address is reached', needsRedis, async (t) => {
  const { port } = await startRedis(t);
  const relay = relayTo(() => port);
  const hasIpv6 = await once(relay.listen(0, '::1'), 'listening').catch(() => false);
  if (!hasIpv6) return t.pass('this machine has no IPv6 loopback', { skip: true });
  t.teardown(() => void relay.close());
  const { lookup } = dns;
  t.teardown(() => (dns.lookup = lookup));
  dns.lookup = (name, options, done) => {
    if (name !== 'six.test') return lookup(name, options, done);
    if (options.family === 4) return process.nextTick(done, new Error('six.test has no IPv4 address'));
    return lookup('::1', options, done);
  };
  const { store, warnings } = await open(t, `redis://six.test:${relay.address().port}`);
  t.same([store.isAvailable, warnings], [true, []]);
});
