import { gzipSync } from 'node:zlib';
import t from 'tap';
import { startPipeline } from '../support/pipeline.js';
import { FORBIDDEN, FREE, html, linkTo } from '../support/terms.js';

const paced = (seconds) => `User-agent: *\nCrawl-delay: ${seconds}\n`;
const count = (site, target) => site.targets().filter((sent) => sent === target).length;

t.test('a path with too many readings is refused before any request', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site();
  const { status, code } = await proxy.get(
    `${site.url}/a//..%2F;b/c%3B/..;/.%5C/d//../;/..%2F%2F;e/f/g/..%3B//..`,
  );
  t.same([status, code, site.targets()], [403, 'path-ambiguous', []]);
});

t.test('maxWaitSeconds covers all the waits of one request', async (t) => {
  for (const [name, page] of Object.entries({
    "a page's own licences": { headers: { link: ['/1', '/2', '/3'].map((path) => linkTo(path).link) } },
    'a retry': { status: 403, headers: { 'accept-signature': 'sig1=("@method")' } },
  })) {
    await t.test(name, async (t) => {
      const proxy = await startPipeline(t, { pacing: { maxWaitSeconds: 2.2 } });
      const site = proxy.site({ '/robots.txt': paced(2), '/a': page, '/1': FREE, '/2': FREE, '/3': FREE });
      await proxy.get(`${site.url}/first`);
      const { code, record } = await proxy.get(`${site.url}/a`);
      t.same([code, record.ms], ['crawl-delay', 2000]);
    });
  }
});

t.test("a slow site does not use up a request's wait", async (t) => {
  const proxy = await startPipeline(t, { pacing: { maxWaitSeconds: 2 } });
  const headers = { link: ['/1', '/2'].map((path) => linkTo(path).link) };
  const slow = () => new Promise((resolve) => setTimeout(resolve, 30_000, { headers }));
  const site = proxy.site({ '/robots.txt': paced(1), '/a': slow, '/1': FREE, '/2': FREE });
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
});

t.test('a request that waited is judged again', async (t) => {
  const no = { headers: { 'content-signal': 'ai-input=no' } };
  for (const [name, settings, robots, page, code] of [
    ['for a turn', {}, paced(1), no, 'usage-disallowed'],
    ['for a slot', { limits: { connectionsPerHost: 1 } }, '', no, 'usage-disallowed'],
    [
      'by a licence that needs a turn of its own',
      {},
      paced(1),
      { headers: linkTo('/l') },
      'licence-prohibits',
    ],
  ]) {
    await t.test(name, async (t) => {
      const proxy = await startPipeline(t, settings);
      const site = proxy.site({ '/robots.txt': robots, '/a': page, '/l': FORBIDDEN });
      const answers = await Promise.all([1, 2, 3, 4].map(() => proxy.get(`${site.url}/a`)));
      t.same(
        answers.map((answer) => answer.code),
        [code, code, code, code],
      );
      t.equal(count(site, '/a'), 1);
    });
  }

  await t.test('by a robots.txt that changed meanwhile', async (t) => {
    const proxy = await startPipeline(t, { cache: { minSeconds: 1 } });
    const site = proxy.site({ '/robots.txt': { headers: { 'cache-control': 'max-age=1' }, body: paced(5) } });
    await proxy.get(`${site.url}/a`);
    site.pages['/robots.txt'] = `${paced(5)}Disallow: /b`;
    t.same([(await proxy.get(`${site.url}/b`)).code, count(site, '/b')], ['robots-disallow', 0]);
  });
});

t.test("an exception of the proxy's own is an internal error, and is logged", async (t) => {
  const fault = new TypeError('a fault of ours');
  for (const [name, pages] of Object.entries({
    'in sending a page': { '/a': () => Promise.reject(fault) },
    "in reading a page's head": { '/a': { ...html(''), body: '<html><head>', failure: fault } },
    'in a body': { '/a': { body: 'text', failure: fault } },
    'in reading robots.txt': {
      '/robots.txt': { headers: { 'content-encoding': 'gzip' }, body: gzipSync('#'), failure: fault },
    },
  })) {
    await t.test(name, async (t) => {
      const proxy = await startPipeline(t);
      const site = proxy.site(pages);
      const { status, code, record } = await proxy.get(`${site.url}/a`);
      t.same([status, code], [500, 'internal-error']);
      t.match(proxy.warnings.at(-1), new RegExp(`${record.id}.*a fault of ours`));
      for (const target of Object.keys(pages)) delete site.pages[target];
      t.equal((await proxy.get(`${site.url}/a`)).status, 200, 'it is not remembered against the site');
    });
  }
});

t.test('a document that asks for a pause holds back its whole host', async (t) => {
  for (const status of [429, 503]) {
    await t.test(String(status), async (t) => {
      const proxy = await startPipeline(t);
      const busy = { status, headers: { 'retry-after': '300' } };
      const site = proxy.site({ '/a': { headers: linkTo('/l') }, '/l': busy });
      t.equal((await proxy.get(`${site.url}/a`)).code, 'licence-unreadable');
      t.has((await proxy.get(`${site.url}/b`)).problem, { code: 'back-off', retryAfter: 300 });
      await proxy.sleep(300_000);
      t.equal((await proxy.get(`${site.url}/b`)).status, 200);
    });
  }
});

t.test('paced work goes on from where it stopped, after a reload too', async (t) => {
  const settings = { pacing: { maxWaitSeconds: 1, maxRetryWaitSeconds: 0 } };
  const proxy = await startPipeline(t, settings);
  const moved = { status: 302, headers: { location: '/m' } };
  const site = proxy.site({ '/robots.txt': `License: /l\n${paced(10)}`, '/l': moved, '/m': FREE });
  const statuses = [];
  for (let retry = 0; retry < 3; retry++) {
    statuses.push((await proxy.get(`${site.url}/a`)).status);
    proxy.reload(settings);
    await proxy.sleep(10_000);
  }
  t.same(
    [statuses, site.targets()],
    [
      [429, 429, 200],
      ['/robots.txt', '/l', '/m', '/a'],
    ],
  );
});

t.test('a refused call to a service is recorded by its origin, and as https if it asked so', async (t) => {
  const proxy = await startPipeline(t, {
    services: ['api.site.test'],
    rules: { allowHosts: ['other.test'] },
  });
  for (const [host, path] of [
    ['api.site.test', ''],
    ['site.test', '/v1?key=REDACTED'],
  ]) {
    const { record, problem } = await proxy.get(`http://${host}/v1?key=k`, {
      headers: { 'goodguest-tls': 'required' },
    });
    for (const shown of [record, problem])
      t.has(shown, { code: 'host-denied', url: `https://${host}${path}` });
  }
});
