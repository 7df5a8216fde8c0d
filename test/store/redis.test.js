import dns from 'node:dns';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import tls from 'node:tls';
import { Redis } from 'iovalkey';
import t from 'tap';
import { RedisStore } from '#lib/store/redis.js';
import { serve } from '../support/commands.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { startSite } from '../support/site.js';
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
    t.equal((await proxy.get(`${site.url}/b`)).code, 'back-off', 'and still holds once Redis is down');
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
  const { port } = new URL((await startRedis(t)).url);
  const relay = createServer((socket) => {
    const upstream = connect(Number(port), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => {})
      .on('close', () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  });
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
