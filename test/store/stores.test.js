// One suite for both stores. Two handles on one store stand for two replicas.
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { openStore } from '#lib/store/open.js';
import { serve } from '../support/commands.js';
import { folder } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { startSite } from '../support/site.js';
import { FREE, licensedSite, NO_PRIVATE, redirect } from '../support/terms.js';
import { eventually, sleep } from '../support/wait.js';

for (const [name, options, share] of [
  ['SQLite', {}, async () => ({ stateDir: folder() })],
  ['Redis', needsRedis, async (t) => ({ store: (await startRedis(t)).url })],
]) {
  t.test(`${name}: the interface`, options, async (t) => {
    const settings = parseSettings(await share(t));
    const [one, two] = [await openStore(settings, () => {}), await openStore(settings, () => {})];
    t.teardown(() => Promise.all([one.close(), two.close()]));

    t.equal(await one.load('a'), undefined);
    await one.save('a', { text: 'nul \0, é and 😀' }, 60_000);
    t.same(await two.load('a'), { text: 'nul \0, é and 😀' });
    t.equal(await two.read('a'), undefined, 'documents and records are apart');
    t.same([await two.remove('a'), await one.load('a'), one.isAvailable], [true, undefined, true]);
    const heard = [];
    two.watch((key) => heard.push(key));
    t.equal(await two.read('watched'), undefined);
    await one.update('watched', () => ({ value: 1, keepMs: 60_000 }));
    await eventually(() => heard.includes('watched'));
    t.equal(await two.update('watched', (value) => ({ result: value })), 1);
    t.equal(await two.read('watched'), 1, 'a result alone changes nothing');

    const increment = (store) => store.update('n', (n = 0) => ({ value: n + 1, keepMs: 60_000, result: n }));
    const seen = await Promise.all(
      Array.from({ length: 40 }, (_, index) => increment(index % 2 ? one : two)),
    );
    t.equal(new Set(seen).size, 40, 'no update is lost');
    t.ok(await eventually(async () => (await one.read('n')) === 40 && (await two.read('n')) === 40));

    const clock = await one.update('brief', (_, now) => ({ value: 1, keepMs: 50, result: now }));
    t.ok(Math.abs(clock - Date.now()) < 10_000, 'the clock is in milliseconds');
    await one.save('brief', 1, 50);
    await sleep(80);
    t.same([await one.read('brief'), await one.load('brief')], [undefined, undefined]);
  });

  t.test(`${name}: replicas are one visitor`, options, async (t) => {
    const shared = await share(t);
    const replicas = [await serve(t, shared), await serve(t, shared)];

    await t.test('robots.txt and licences are fetched once', async (t) => {
      const site = await licensedSite(t, FREE, 'Disallow: /private');
      for (const replica of replicas) {
        t.equal((await replica.get(`${site.url}/a`)).status, 200);
        t.equal((await replica.get(`${site.url}/private`)).code, 'robots-disallow');
      }
      t.same(site.targets(), ['/robots.txt', '/rights.xml', '/a', '/a']);
    });

    await t.test('one Crawl-delay', async (t) => {
      const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 0.4' });
      const began = performance.now();
      const answers = await Promise.all(
        [0, 1, 1, 0, 1, 0].map((index, page) => replicas[index].get(`${site.url}/${page}`)),
      );
      t.same(new Set(answers.map(({ status }) => status)), new Set([200]));
      // Counted from the start, since a request that the site notices late would shorten the next gap.
      const pages = site.requests.filter(({ target }) => target !== '/robots.txt');
      t.same(
        pages.map(({ at }, turn) => at - began >= turn * 390),
        answers.map(() => true),
      );
    });

    await t.test('one back-off', async (t) => {
      const site = await startSite(t, { '/busy': { status: 429, headers: { 'retry-after': '300' } } });
      await replicas[0].get(`${site.url}/busy`);
      await t.resolves(eventually(async () => (await replicas[1].get(`${site.url}/a`)).code === 'back-off'));
    });

    await t.test('one list of TLS-only hosts', async (t) => {
      const secure = await startSite(t, {}, { tls: true });
      const plain = await startSite(t, { '/go': redirect(`${secure.url}/b`) });
      const { location } = (await replicas[0].get(`${plain.url}/go`)).headers;
      const urlUsed = async () => (await replicas[1].get(location)).headers['goodguest-url'];
      await t.resolves(eventually(async () => (await urlUsed()) === `${secure.url}/b`));
    });

    await t.test('the turns of a replica that dies lapse', async (t) => {
      const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 1' });
      await replicas[0].get(`${site.url}/a`);
      for (let count = 0; count < 10; count++) replicas[0].get(`${site.url}/lost/${count}`).catch(() => {});
      await sleep(300);
      await replicas[0].stop();
      t.equal((await replicas[1].get(`${site.url}/b`)).status, 200);
    });
  });
}

t.test(
  'with Redis down or hung, turns are refused, other pages go on, and service resumes',
  needsRedis,
  async (t) => {
    const redis = await startRedis(t);
    const proxy = await serve(t, { store: redis.url });
    const paced = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 0.01' });
    const held = await startSite(t, { '/busy': { status: 429, headers: { 'retry-after': '300' } } });
    await proxy.get(`${held.url}/busy`);
    for (const [fail, recover, path] of [
      [() => redis.signal('SIGSTOP'), () => redis.signal('SIGCONT'), '/a'],
      [redis.stop, redis.start, '/b'],
    ]) {
      await fail();
      const unpaced = await startSite(t, { '/robots.txt': NO_PRIVATE });
      t.has(await proxy.get(`${paced.url}/lost`), { status: 503, code: 'store-unavailable' });
      t.equal((await proxy.get(`${unpaced.url}/a`)).status, 200);
      t.equal((await proxy.get(`${unpaced.url}/private`)).code, 'robots-disallow');
      t.equal(
        (await proxy.get(held.url + path)).code,
        'back-off',
        'a pause that this replica saw still holds',
      );
      await recover();
      await eventually(async () => (await proxy.get(`${paced.url}/a`)).status === 200);
    }
    t.notOk(paced.last('/lost'));
    t.match(proxy.output.stderr, /The store at 127\S+ is unavailable[^]*available again/);
  },
);

t.test("the proxy starts before its Redis, and never prints the store's password", needsRedis, async (t) => {
  const redis = await startRedis(t);
  await redis.stop();
  const proxy = await serve(t, { store: redis.url.replace('//', '//default:hush-hush@') });
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 0.01' });
  t.equal((await proxy.get(`${site.url}/a`)).code, 'store-unavailable');
  await redis.start();
  await eventually(async () => (await proxy.get(`${site.url}/a`)).status === 200);
  t.notMatch(proxy.output.stderr, /hush/);
});
