import t from 'tap';
import { folder } from '../support/files.js';
import { startPipeline } from '../support/pipeline.js';
import { FORBIDDEN, FREE, gapsAt, html, licensedIn, linkTo, redirect } from '../support/terms.js';

const pacedIn = (pipeline, seconds, pages) =>
  pipeline.site({ '/robots.txt': `User-agent: *\nCrawl-delay: ${seconds}`, ...pages });
const pause = (status, seconds) => ({
  status,
  headers: seconds === undefined ? {} : { 'retry-after': seconds },
});

t.test('requests go in order of arrival, a Crawl-delay apart', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 10 } });
  const site = pacedIn(pipeline, 0.6);
  const answers = [await pipeline.get(`${site.url}/0`)];
  for (const page of [1, 2, 3]) {
    answers.push(pipeline.get(`${site.url}/${page}`));
    await pipeline.sleep(150);
  }
  const last = (await Promise.all(answers)).at(-1);
  t.same(site.targets(), ['/robots.txt', '/0', '/1', '/2', '/3']);
  t.same(
    gapsAt(site).filter((gap) => gap < 500),
    [],
  );
  t.ok(last.record.waitedMs > 500);
});

t.test('a turn too far off is refused with the line and the time, even after a restart', async (t) => {
  const stateDir = folder();
  await t.test('the first process', async (t) => {
    const pipeline = await startPipeline(t, { stateDir });
    t.equal((await pipeline.get(`${pacedIn(pipeline, 86_400).url}/a`)).status, 200);
  });
  const pipeline = await startPipeline(t, { stateDir });
  const { status, problem } = await pipeline.get(`${pacedIn(pipeline, 86_400).url}/b`);
  t.same(
    [status, problem.code, problem.rule],
    [429, 'crawl-delay', { text: 'Crawl-delay: 86400', line: 2, group: '*' }],
  );
  t.ok(problem.retryAfter > 86_300 && problem.retryAfter < 86_410);
});

t.test('a Crawl-delay of any number of digits is honoured', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pacedIn(pipeline, '9'.repeat(400));
  t.equal((await pipeline.get(`${site.url}/a`)).status, 200);
  t.match(String((await pipeline.get(`${site.url}/a`)).problem.retryAfter), /^\d{10}$/);
});

t.test('a client that leaves gives up its turn', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 10 } });
  const site = pacedIn(pipeline, 8);
  await pipeline.get(`${site.url}/a`);
  const leaving = new AbortController();
  const left = pipeline.get(`${site.url}/left`, { signal: leaving.signal });
  await pipeline.sleep(300);
  t.equal((await pipeline.get(`${site.url}/b`)).code, 'crawl-delay', 'the next turn is taken');
  leaving.abort();
  t.equal((await left).record.outcome, 'failed');
  t.equal((await pipeline.get(`${site.url}/b`)).status, 200);
  t.same(site.targets(), ['/robots.txt', '/a', '/b']);
});

t.test('a refused page uses no turn', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 10 } });
  const site = pacedIn(pipeline, '500\nDisallow: /private');
  await pipeline.get(`${site.url}/private`);
  t.equal((await pipeline.get(`${site.url}/a`)).status, 200);
});

t.test('what holds a host back, and for how long', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 0 } });
  for (const [answer, seconds] of [
    [pause(429), 10],
    [pause(429, '200'), 200],
    [pause(503, '200'), 200],
    [pause(429, '999999'), 3600],
    [pause(429, new Date(Date.now() + 600_000).toUTCString()), 600],
    [pause(429, 'later'), 10],
    [pause(429, '0'), 1],
    [pause(429, new Date(0).toUTCString()), 1],
    [pause(403, '200'), 200],
    [pause(403)],
    [pause(503)],
    [pause(500, '200')],
  ]) {
    const site = pipeline.site({ '/busy': answer });
    t.has(await pipeline.get(`${site.url}/busy`), { status: answer.status, code: undefined });
    const { code, problem } = await pipeline.get(`${site.url}/a`);
    t.equal(code, seconds && 'back-off', JSON.stringify(answer));
    if (seconds) t.ok(problem.retryAfter <= seconds && problem.retryAfter > seconds * 0.6);
  }
});

t.test('a site that keeps answering Retry-After: 0 is asked ever more slowly', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pipeline.site({ '/busy': pause(429, '0') });
  for (let tries = 0; tries < 5; tries++) await pipeline.get(`${site.url}/busy`);
  t.same(
    gapsAt(site).map((gap) => Math.floor(gap / 1000)),
    [1, 2, 4, 8],
  );
});

t.test('a short pause is waited out', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 10 } });
  const site = pipeline.site({ '/busy': pause(429, '1') });
  await pipeline.get(`${site.url}/busy`);
  const answers = await Promise.all([1, 2, 3].map(() => pipeline.get(`${site.url}/a`)));
  t.same(
    answers.map(({ status }) => status),
    [200, 200, 200],
  );
  t.ok(gapsAt(site)[0] > 900);
});

t.test('a pause also holds back those already in line', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 10 } });
  const site = pacedIn(pipeline, 1, { '/busy': pause(429, '300') });
  await pipeline.get(`${site.url}/a`);
  const busy = pipeline.get(`${site.url}/busy`);
  await pipeline.sleep(200);
  t.equal((await pipeline.get(`${site.url}/b`)).code, 'back-off');
  t.equal((await busy).code, undefined);
});

t.test('a paced site with licences that may not be cached is not refused for ever', async (t) => {
  const pipeline = await startPipeline(t, {
    pacing: { maxWaitSeconds: 0, maxRetryWaitSeconds: 0 },
    cache: { minSeconds: 0 },
  });
  const uncached = (body) => ({ body, headers: { 'cache-control': 'no-store' } });
  const site = licensedIn(pipeline, uncached(FREE), 'Crawl-delay: 1');
  site.pages['/a'] = {
    body: 'text',
    headers: { ...linkTo(`${site.url}/own.xml`), 'cache-control': 'no-store' },
  };
  site.pages['/own.xml'] = uncached(FORBIDDEN);
  t.equal((await pipeline.get(`${site.url}/b`)).code, 'crawl-delay');
  const retry = async (path) => {
    for (let tries = 0; tries < 50; tries++, await pipeline.sleep(200)) {
      const answer = await pipeline.get(site.url + path);
      if (answer.code !== 'crawl-delay') return answer;
    }
  };
  t.has(await retry('/b'), { status: 200 });
  t.has(await retry('/a'), { code: 'licence-prohibits' });
  t.same(site.targets(), ['/robots.txt', '/rights.xml', '/b', '/a', '/own.xml']);
  t.same(
    gapsAt(site).filter((gap) => gap < 900),
    [],
  );
});

const after = (ms, page) => () => new Promise((resolve) => setTimeout(resolve, ms, page));
const getMany = (pipeline, site, count, answer) =>
  Promise.all(
    Array.from({ length: count }, (_, index) => {
      site.pages[`/${index}`] = answer;
      return pipeline.get(`${site.url}/${index}`);
    }),
  );

for (const limits of [{ connectionsPerHost: 2 }, { connections: 3 }]) {
  t.test(`a pause also holds back those that wait for limits.${Object.keys(limits)}`, async (t) => {
    const pipeline = await startPipeline(t, { limits });
    const site = pipeline.site();
    const answers = await getMany(pipeline, site, 10, after(500, pause(429, 600)));
    t.equal(answers.filter(({ code }) => code === 'back-off').length, 8);
    t.same(site.targets(), ['/robots.txt', '/0', '/1']);
  });
}

t.test('more new sites than limits.connections are all reached, that many at a time', async (t) => {
  const pipeline = await startPipeline(t, { limits: { connections: 2 } });
  const sites = [1, 2, 3, 4].map(() => pipeline.site({ '/robots.txt': after(1000, '') }));
  const answers = await Promise.all(sites.map(({ url }) => pipeline.get(`${url}/a`)));
  t.same(new Set(answers.map(({ status }) => status)), new Set([200]));
  t.same(
    sites.map(({ requests }) => requests[0].at),
    [0, 0, 1000, 1000],
  );
});

t.test('900 requests at once to one slow host all arrive, 64 at a time', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pipeline.site();
  const answers = await getMany(pipeline, site, 900, after(10_000, 'image'));
  t.same(new Set(answers.map(({ status }) => status)), new Set([200]));
  t.same(
    site.requests.slice(1).map(({ target, at }) => [target, at]),
    answers.map((_, index) => [`/${index}`, Math.floor(index / 64) * 10_000]),
  );
});

t.test('a pause that begins while a request is connecting holds it back too', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pipeline.site({ '/busy': after(100, pause(429, 5)) });
  const busy = pipeline.get(`${site.url}/busy`);
  await pipeline.sleep(50);
  site.connectMs = 1000;
  t.equal((await pipeline.get(`${site.url}/a`, { method: 'POST', body: 'once' })).status, 200);
  await busy;
  t.same(
    site.requests.slice(1).map(({ target, at }) => [target, at]),
    [
      ['/busy', 0],
      ['/a', 6100],
    ],
  );
});

t.test('robots.txt that has expired during a pause is read again before the page', async (t) => {
  const pipeline = await startPipeline(t, { cache: { minSeconds: 0 } });
  const site = pipeline.site({
    '/robots.txt': { headers: { 'cache-control': 'max-age=0' } },
    '/a': pause(429, 1),
  });
  await pipeline.get(`${site.url}/a`);
  site.pages['/robots.txt'] = 'User-agent: *\nDisallow: /';
  t.equal((await pipeline.get(`${site.url}/b`)).code, 'robots-disallow');
});

t.test('with a Crawl-delay longer than the wait, each retry gets one step further', async (t) => {
  const pipeline = await startPipeline(t, {
    network: { tls: 'as-asked' },
    pacing: { maxRetryWaitSeconds: 0 },
  });
  async function retry(url, request) {
    for (let tries = 0; tries < 3; tries++, await pipeline.sleep(30_000))
      if ((await pipeline.get(url, request)).status === 200) return;
    t.fail(`${url} never came`);
  }

  const moved = licensedIn(pipeline, redirect('/moved.xml'), 'Crawl-delay: 30');
  moved.pages['/moved.xml'] = FREE;
  await retry(`${moved.url}/a`);
  t.same(moved.targets(), ['/robots.txt', '/rights.xml', '/moved.xml', '/a']);

  const ranged = pacedIn(pipeline, 30, {
    '/a': ({ headers }) => ({ ...html(''), status: headers.range ? 206 : 200 }),
  });
  await retry(`${ranged.url}/a`, { headers: { range: 'bytes=9-' } });
  t.same(ranged.targets(), ['/robots.txt', '/a', '/a']);

  const robots = { '/robots.txt': 'User-agent: *\nCrawl-delay: 30' };
  const plain = pipeline.site({ ...robots, '/up': redirect('https://site.test/up') }, { host: 'site.test' });
  const secure = pipeline.site(robots, { host: 'site.test', tls: true });
  await retry('http://site.test/up');
  for (const site of [plain, secure]) t.same(site.targets(), ['/robots.txt', '/up']);
});

t.test('a licence that found no turn gets the next one, before another page does', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 0 } });
  const linking = { headers: linkTo('/rights.xml') };
  const site = pacedIn(pipeline, 30, { '/rights.xml': FREE, '/a': linking, '/b': linking, '/c': linking });
  for (const path of ['/a', '/b']) {
    const { code, problem } = await pipeline.get(site.url + path);
    t.equal(code, 'crawl-delay');
    await pipeline.sleep(problem.retryAfter * 1000);
  }
  t.equal((await pipeline.get(`${site.url}/c`)).status, 200);
  t.same(site.targets(), ['/robots.txt', '/a', '/rights.xml', '/c']);
});

t.test('a licence that a page links goes before the pages that are waiting', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pacedIn(pipeline, 6, { '/rights.xml': FREE });
  const answers = await getMany(pipeline, site, 3, after(100, { headers: linkTo('/rights.xml') }));
  t.same(
    answers.map(({ status }) => status),
    [200, 200, 200],
  );
  t.same(site.targets(), ['/robots.txt', '/0', '/rights.xml', '/1', '/2']);
});

t.test('a licence that found no turn goes before any of several pages that come at once', async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 0 } });
  const site = pacedIn(pipeline, 30, { '/rights.xml': FREE, '/a': { headers: linkTo('/rights.xml') } });
  await pipeline.get(`${site.url}/a`);
  await pipeline.sleep(30_000);
  await getMany(pipeline, site, 5, 'text');
  t.same(site.targets(), ['/robots.txt', '/a', '/rights.xml']);
});

t.test("a request's licences share its one wait", async (t) => {
  const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 0.7 } });
  const names = ['/1', '/2', '/3', '/4', '/5'];
  const site = pipeline.site({
    '/robots.txt': `${names.map((name) => `License: ${name}\n`).join('')}User-agent: *\nCrawl-delay: 0.5`,
    ...Object.fromEntries(names.map((name) => [name, FREE])),
  });
  t.equal((await pipeline.get(`${site.url}/a`)).code, 'crawl-delay');
  t.notOk(site.last('/3'));
});
