import t from 'tap';
import { startPipeline } from '../support/pipeline.js';
import { FREE, gapsAt, licensedIn, redirect } from '../support/terms.js';

const agents = { reader: { password: 'pw' }, crawler: { password: 'pw' } };
const as = (name) => ({ headers: { 'proxy-authorization': `Basic ${btoa(`${name}:pw`)}` } });
const many = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const pagesAt = (site) => site.targets().slice(1).join(' ');

/** A site under a Crawl-delay whose first turn has just been used. */
async function startPaced(t, seconds, settings, pages) {
  const pipeline = await startPipeline(t, settings);
  const site = pipeline.site({ '/robots.txt': `User-agent: *\nCrawl-delay: ${seconds}`, ...pages });
  const get = (path, options) => pipeline.get(site.url + path, options);
  await get('/first', settings?.agents && as('crawler'));
  return { pipeline, site, get };
}

function timeout(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms);
  return { signal: controller.signal };
}

t.test('a request is refused at once, and its repeat is held until its turn', async (t) => {
  const { get } = await startPaced(t, 100);
  t.match((await get('/a')).problem, { code: 'crawl-delay', fix: '--max-wait 120', remedy: 'wait 20 s' });
  t.equal(performance.now(), 0);
  t.match(await get('/a'), { status: 200, record: { waitedMs: 100_000 } });
  t.equal((await get('/a')).code, 'crawl-delay', 'once it has had the page, the client starts afresh');
});

t.test('another page, method or agent is no repeat', async (t) => {
  const { get } = await startPaced(t, 100, { agents });
  await get('/a', as('crawler'));
  t.equal((await get('/a?2', as('crawler'))).code, 'crawl-delay');
  t.equal((await get('/a', { ...as('crawler'), method: 'HEAD' })).code, 'crawl-delay');
  const held = get('/a', as('crawler'));
  t.equal((await get('/a', as('reader'))).code, 'crawl-delay', 'nor does it wait for the repeat');
  t.equal(performance.now(), 0);
  t.equal((await held).status, 200);
});

for (const [name, pacing, headers] of [
  ['pacing.maxRetryWaitSeconds', { maxRetryWaitSeconds: 99 }],
  ['0 for pacing.maxRetryWaitSeconds', { maxRetryWaitSeconds: 0 }],
  ['Goodguest-Retry-Wait', {}, { 'goodguest-retry-wait': '50' }],
  [
    'the setting, whatever Goodguest-Retry-Wait says',
    { maxRetryWaitSeconds: 99 },
    { 'goodguest-retry-wait': '500' },
  ],
]) {
  t.test(`a repeat is refused at once past ${name}`, async (t) => {
    const { get } = await startPaced(t, 100, { pacing });
    await get('/a');
    t.equal((await get('/a', { headers })).code, 'crawl-delay');
    t.equal(performance.now(), 0);
  });
}

t.test('a repeat waits out a back-off, and the next one that the site begins', async (t) => {
  const busy = { status: 429, headers: { 'retry-after': '300' } };
  const { site, get } = await startPaced(t, 0, {}, { '/first': busy, '/a': busy });
  t.match((await get('/a')).problem, { code: 'back-off', fix: '--max-wait 360' });
  t.has(await get('/a'), { status: 429, code: undefined });
  site.pages['/a'] = 'page';
  t.equal((await get('/a')).status, 200);
  t.same(
    gapsAt(site).map((gap) => Math.floor(gap / 1000)),
    [300, 300],
  );
});

t.test("a repeat waits for its licence's turn and for its own", async (t) => {
  const pipeline = await startPipeline(t);
  const site = licensedIn(pipeline, redirect('/moved.xml'), 'Crawl-delay: 100');
  site.pages['/moved.xml'] = FREE;
  t.equal((await pipeline.get(`${site.url}/a`)).code, 'crawl-delay');
  const answers = await Promise.all(['/new', '/a'].map((path) => pipeline.get(site.url + path)));
  t.match(answers, [{ code: 'crawl-delay' }, { status: 200 }], 'though a first request began the fetch');
  t.equal(pagesAt(site), '/rights.xml /moved.xml /a');
});

t.test('the redirect of a repeat is held too', async (t) => {
  const { get } = await startPaced(t, 100, {}, { '/a': redirect('/b') });
  await get('/a');
  await get('/a');
  t.equal((await get('/b')).status, 200);
});

t.test('repeats go in the order in which they came, and one that times out keeps its place', async (t) => {
  const { pipeline, site, get } = await startPaced(t, 100);
  for (const path of ['/d', '/c', '/b', '/a']) await get(path);
  const persist = async (path, ms) => {
    while ((await get(path, timeout(ms))).status !== 200);
  };
  const clients = [];
  for (const [path, ms] of Object.entries({ '/a': 900_000, '/b': 30_000, '/c': 900_000, '/d': 70_000 })) {
    clients.push(persist(path, ms));
    await pipeline.sleep(10);
  }
  await Promise.all(clients);
  t.equal(pagesAt(site), '/first /a /b /c /d');
  t.same(new Set(gapsAt(site)), new Set([100_000]));
});

t.test('so does a first request that times out', async (t) => {
  const { pipeline, site, get } = await startPaced(t, 8);
  const impatient = get('/a', timeout(3000)).then(() => get('/a'));
  await pipeline.sleep(10);
  await Promise.all([impatient, get('/b')]);
  t.equal(pagesAt(site), '/first /a /b');
});

t.test('behind more repeats than have tickets, a first request is still refused at once', async (t) => {
  const { pipeline, get } = await startPaced(t, 1, { agents, pacing: { maxWaitSeconds: 0 } });
  await many(300, (index) => get(`/${index}`, as('crawler')));
  const leaving = { ...as('crawler'), ...timeout(1500) };
  const held = many(300, (index) => get(`/${index}`, leaving));
  await pipeline.sleep(10);
  t.match((await get('/late', as('crawler'))).problem, { code: 'crawl-delay', retryAfter: 301 });
  t.equal(performance.now(), 10);
  await get('/read', as('reader'));
  t.equal((await get('/read', as('reader'))).status, 200);
  t.equal(performance.now(), 1000, 'and another agent gets the next turn');
  await held;
});
