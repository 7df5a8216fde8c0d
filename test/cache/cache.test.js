import t from 'tap';
import { Refusal } from '#lib/refusal/refusal.js';
import { startPipeline as start } from '../support/pipeline.js';
import { html, licence, linkTo } from '../support/terms.js';

// The history would start a thread for each pipeline.
const startPipeline = (t, settings) => start(t, { audit: { keepDays: 0 }, ...settings });
const FRESH = { 'cache-control': 'max-age=600' };
const page = (headers, body = 'page') => ({
  headers: { ...FRESH, 'content-length': body?.length, ...headers },
  body,
});
const after = (ms, answer) => () => new Promise((resolve) => setTimeout(resolve, ms, answer));
const count = (site, target = '/a') => site.targets().filter((sent) => sent === target).length;
const many = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));
const agents = { reader: { password: 'pw' }, trainer: { password: 'pw', use: ['ai-train'] } };
const as = (name, headers) => ({
  headers: { 'proxy-authorization': `Basic ${btoa(`${name}:pw`)}`, ...headers },
});

t.test('fifty agents get twenty pages of a paced site in twenty turns', async (t) => {
  const proxy = await startPipeline(t);
  const pages = Object.fromEntries(
    Array.from({ length: 20 }, (_, n) => [`/${n}`, after(200, page({}, `page ${n}`))]),
  );
  const site = proxy.site({ '/robots.txt': 'User-agent: *\nCrawl-delay: 5', ...pages });
  let wrong = 0;
  await many(50, async (agent) => {
    for (let step = 0; step < 20;) {
      const n = (agent * 7 + step) % 20;
      const { code, problem, text } = await proxy.get(`${site.url}/${n}`);
      if (code === 'crawl-delay') await proxy.sleep(problem.retryAfter * 1000);
      else if (++step && text !== `page ${n}`) wrong++;
    }
  });
  const times = site.requests.slice(1).map(({ at }) => at);
  t.same([wrong, times.length, times.at(-1) - times[0]], [0, 20, 19 * 5000]);
});

t.test('a page is served for its lifetime, then revalidated', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/a': page({ etag: '"1"', age: 100, 'x-old': 'kept' }) });
  const get = (headers) => proxy.get(`${site.url}/a`, { headers });
  await get();
  await proxy.sleep(499_000);
  t.has(await get(), {
    text: 'page',
    headers: { age: '599', 'cache-status': 'goodguest; hit' },
    record: { cache: 'hit' },
  });
  t.has(await get({ 'if-none-match': 'W/"0", W/"1"' }), { status: 304, text: '' });
  t.has(await get({ 'if-none-match': '"0"' }), { status: 200, text: 'page' });
  t.equal(count(site), 1);
  await proxy.sleep(1000);
  site.pages['/a'] = { status: 304, headers: FRESH };
  t.has(await get(), { status: 200, text: 'page', headers: { 'x-old': 'kept' } });
  t.equal(site.last('/a').headers['if-none-match'], '"1"');
  t.equal((await get()).record.cache, 'hit');
  site.pages['/a'] = page({}, 'new');
  for (const headers of [
    { 'cache-control': 'No-Cache' },
    { 'cache-control': 'max-age=0' },
    { pragma: 'no-cache' },
  ])
    t.has(await get(headers), { text: 'new', record: { cache: undefined } });
  t.equal(count(site), 5);
});

t.test('what is private or not meant to be kept is never shared, and does not queue', async (t) => {
  const proxy = await startPipeline(t);
  const reporting =
    '<reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur" endpoint="https://127.0.0.1:1/">{"conformance_level":"retrieval"}</reporting>';
  for (const [name, answer, headers, robots = ''] of [
    ['no lifetime', { headers: { 'last-modified': 'Mon, 01 Jan 2001 00:00:00 GMT' } }],
    ['Private', page({ 'cache-control': 'Private, Max-Age=600' })],
    ['an old Date', page({ date: 'Mon, 01 Jan 2001 00:00:00 GMT' })],
    ['private after a semicolon', page({ 'cache-control': 'max-age=600; private' })],
    ['two lifetimes', page({ 'cache-control': ['max-age=0', 'max-age=600'] })],
    ['an Expires that is no date', { headers: { expires: '3600' } }],
    ['an Age past its lifetime', page({ age: 700 })],
    ['paid by its agent with x402', page(), { 'payment-signature': 'e30=' }],
    ['paid by its agent with x402, version 1', page(), { 'x-payment': 'e30=' }],
    ['a receipt', page({ 'payment-receipt': 'e30=' })],
    ['a signed request', page(), { 'x-api-signature': 's' }],
    ['a stream among other types', page(), { accept: 'application/json, text/event-stream' }],
    ['sets a cookie', page({ 'cache-control': 'public, max-age=600', 'set-cookie': 'a=1' })],
    ['Vary: *', page({ vary: 'accept, *' })],
    ['an event stream', page({ 'content-type': 'text/event-stream' })],
    ['too large', page({}, Buffer.alloc(2 ** 21 + 1))],
    ['a cookie', page(), { cookie: 'a=1' }],
    ['a key', page(), { 'x-auth-token': 'k' }],
    ['a header that says who is asking', page(), { 'x-user-id': 'ann' }],
    ['a token under any name', page(), { 'x-thing': `ghp_${'a'.repeat(36)}` }],
    ['noarchive', page({ 'x-robots-tag': 'noarchive' })],
    ['nocache in the head', html('<meta name="robots" content="nocache">', FRESH)],
    ['use=immediate', page(), {}, 'User-agent: *\nContent-Signal: use=immediate\nAllow: /'],
    ["a report that the page's licence demands", page(linkTo('/l'))],
  ]) {
    await t.test(name, async (t) => {
      const rights = licence(`<permits type="usage">all</permits>${reporting}`);
      const site = proxy.site({ '/robots.txt': robots, '/a': after(1000, answer), '/l': rights });
      const get = () => proxy.get(`${site.url}/a`, { headers });
      const answers = [...(await many(4, get)), await get()];
      t.same(
        answers.map(({ status, record }) => [status, record.cache, record.ms <= 2000]),
        Array(5).fill([200, undefined, true]),
      );
      t.equal(count(site), 5);
    });
  }
});

t.test('variants are kept apart, stated or not', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({
    '/a': ({ headers }) => after(100, page({ vary: 'Accept-Language' }, headers['accept-language']))(),
    '/b': ({ headers }) => page(headers['accept-encoding'] && { 'content-encoding': 'gzip' }),
  });
  const languages = ['de', 'en', 'fr', 'de', 'en', 'fr'];
  const answers = await many(6, (n) =>
    proxy.get(`${site.url}/a`, { headers: { 'accept-language': languages[n] } }),
  );
  t.same([answers.map(({ text }) => text), count(site)], [languages, 3]);
  for (const list of ['de, en', 'en, de']) {
    const { text } = await proxy.get(`${site.url}/a`, { headers: { 'accept-language': list } });
    t.equal(text, list, 'sites choose by the order of languages');
  }
  await proxy.get(`${site.url}/b`, { headers: { 'accept-encoding': 'gzip' } });
  const weighted = { headers: { 'accept-encoding': 'gzip;q=1.0,deflate;q=0.6' } };
  t.equal((await proxy.get(`${site.url}/b`, weighted)).record.cache, 'hit');
  const declined = { headers: { 'accept-encoding': 'gzip; q=0, br' } };
  t.equal((await proxy.get(`${site.url}/b`, declined)).record.cache, undefined);
  t.equal((await proxy.get(`${site.url}/b`)).headers['content-encoding'], undefined);
});

t.test('Accept counts without Vary, and so does every header that the proxy does not know', async (t) => {
  const proxy = await startPipeline(t);
  const typeFor = (accept = '') => (accept.includes('markdown') ? 'text/markdown' : 'text/html');
  const site = proxy.site({ '/a': ({ headers }) => page({ 'content-type': typeFor(headers.accept) }) });
  for (const [headers, use] of [
    [{ accept: 'text/html, text/markdown' }],
    [{}],
    [{ accept: 'text/html,*/*;q=0.8' }, 'hit'],
    [{ accept: 'text/markdown' }, 'hit'],
    [{ 'x-correlation-id': '1' }, 'hit'],
    [{ 'x-shop': '1' }],
    [{ 'x-shop': '2' }],
    [{ 'X-Shop': '1' }, 'hit'],
  ]) {
    const { record, headers: got } = await proxy.get(`${site.url}/a`, { headers });
    t.same([record.cache, got['content-type']], [use, typeFor(headers.accept)], JSON.stringify(headers));
  }
});

t.test('a page with only a validator is asked about each time, and given whole', async (t) => {
  const proxy = await startPipeline(t);
  const modified = 'Mon, 01 Jan 2001 00:00:00 GMT';
  const whole = (etag, text) => page({ 'cache-control': [], etag, 'last-modified': modified }, text);
  const site = proxy.site({ '/a': whole('W/"1-gzip"', 'one') });
  const get = (headers) => proxy.get(`${site.url}/a`, { headers });
  await get();
  site.pages['/a'] = { status: 304, headers: { etag: '"1"' } };
  t.has(await get(), { status: 200, text: 'one', record: { cache: undefined, revalidated: true } });
  t.has(site.last('/a').headers, { 'if-none-match': 'W/"1-gzip"', 'if-modified-since': modified });
  t.has(await get({ 'if-none-match': '"1"' }), { status: 304, record: { revalidated: undefined } });
  site.pages['/a'] = { status: 500, headers: FRESH };
  t.equal((await get()).status, 500);
  site.pages['/a'] = ({ headers }) =>
    headers['if-none-match'] ? { status: 304, headers: { etag: '"2"' } } : whole('"2"', 'two');
  t.equal((await get()).text, 'two', 'a 304 for another tag confirms nothing');
  t.equal(count(site), 6);
});

t.test('a failure is kept for ten seconds at most', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/a': { status: 500, ...page() } });
  for (const [ms, requests] of [
    [0, 1],
    [9000, 1],
    [1000, 2],
  ]) {
    await proxy.sleep(ms);
    t.same([(await proxy.get(`${site.url}/a`)).status, count(site)], [500, requests]);
  }
});

t.test('ranges are cut from a whole copy', async (t) => {
  const proxy = await startPipeline(t);
  const body = '0123456789'.repeat(20_000);
  const site = proxy.site({ '/a': page({ etag: '"1"' }, body) });
  await proxy.get(`${site.url}/a`);
  for (const [range, ifRange, status, text, contentRange] of [
    ['2-4', '"1"', 206, '234', 'bytes 2-4/200000'],
    ['65535-131073', [], 206, body.slice(65_535, 131_074), 'bytes 65535-131073/200000'],
    ['-2', [], 206, '89', 'bytes 199998-199999/200000'],
    ['199999-300000', [], 206, '9', 'bytes 199999-199999/200000'],
    ['200000-', [], 416, '', 'bytes */200000'],
    ['2-4', '"0"', 200, body],
    ['0-1,3-4', [], 200, body],
  ]) {
    const got = await proxy.get(`${site.url}/a`, {
      headers: { range: `bytes=${range}`, 'if-range': ifRange },
    });
    t.same(
      [got.status, got.text === text, got.headers['content-range'], got.headers['content-length']],
      [status, true, contentRange, String(text.length)],
    );
  }
  t.equal(count(site), 1);
});

t.test('only-if-cached never reaches the site', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/a': page({ etag: '"1"' }) });
  const get = async (headers) => {
    const { code, text } = await proxy.get(`${site.url}/a`, {
      headers: { 'cache-control': 'only-if-cached', ...headers },
    });
    return code ?? text;
  };
  t.equal(await get(), 'not-cached');
  await proxy.get(`${site.url}/a`);
  t.same([await get(), await get({ cookie: 'a=1' })], ['page', 'not-cached']);
  await proxy.sleep(600_000);
  t.same([await get(), count(site)], ['not-cached', 1]);
});

t.test('an unsafe method drops the copy, and the one that is on its way', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({
    '/a': page(),
    '/form': { status: 303, headers: { location: '/a' } },
    '/b': after(1000, page()),
  });
  for (const [path, method] of [
    ['/a', 'DELETE'],
    ['/form', 'POST'],
  ]) {
    await proxy.get(`${site.url}/a`);
    await proxy.get(site.url + path, { method });
    t.equal((await proxy.get(`${site.url}/a`)).record.cache, undefined, method);
  }
  const old = proxy.get(`${site.url}/b`);
  await proxy.sleep(100);
  site.pages['/b'] = page({}, 'new');
  await proxy.get(`${site.url}/b`, { method: 'PUT' });
  await old;
  t.equal((await proxy.get(`${site.url}/b`)).text, 'new');

  site.pages['/b'] = after(1000, page({}, 'newer'));
  const leaving = new AbortController();
  void proxy.get(`${site.url}/b`, { method: 'PUT', signal: leaving.signal });
  await proxy.sleep(100);
  leaving.abort();
  await proxy.sleep(100);
  t.equal((await proxy.get(`${site.url}/b`)).text, 'newer', 'though its client left');
});

t.test('each copy is judged for its own agent', async (t) => {
  const proxy = await startPipeline(t, { agents });
  const site = proxy.site({ '/a': after(100, html('<meta name="tdm-reservation" content="1">', FRESH)) });
  await proxy.get(`${site.url}/warm`, as('trainer'));
  const answers = await many(3, (n) => proxy.get(`${site.url}/a`, as(n === 1 ? 'reader' : 'trainer')));
  t.same(
    answers.map(({ code }) => code),
    ['usage-disallowed', undefined, 'usage-disallowed'],
  );
  t.same([(await proxy.get(`${site.url}/a`, as('reader'))).record.cache, count(site)], ['hit', 1]);
});

t.test('a fetch outlives the client that began it, and ends with the last', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/robots.txt': 'User-agent: *\nCrawl-delay: 5', '/a': page(), '/b': page() });
  await proxy.get(`${site.url}/first`);
  const leaving = new AbortController();
  const { signal } = leaving;
  const all = [['/a', { signal }], ['/a'], ['/b', { signal }], ['/b', { signal }]].map(([path, options]) =>
    proxy.get(site.url + path, options),
  );
  await proxy.sleep(1000);
  leaving.abort();
  t.has((await Promise.all(all))[1], { text: 'page', record: { cache: 'collapsed' } });
  await proxy.sleep(20_000);
  t.same(site.targets(), ['/robots.txt', '/first', '/a']);
});

t.test('nobody waits long behind a long poll', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/a': after(60_000, 'news') });
  await many(4, (n) => proxy.sleep(n < 3 ? 0 : 7000).then(() => proxy.get(`${site.url}/a`)));
  t.same(
    site.requests.slice(1).map(({ at }) => at - site.requests[1].at),
    [0, 5000, 5000, 7000],
  );
});

t.test("a refusal of the proxy's own is not waited for by one client after another", async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({ '/a': after(3000, new Refusal('overloaded', 'No connection came free.')) });
  const answers = await many(4, () => proxy.get(`${site.url}/a`));
  t.same(
    answers.map(({ record }) => record.ms),
    [3000, 6000, 6000, 6000],
  );
});

t.test('a fetch that terms now refuse to its first client still serves the others', async (t) => {
  const proxy = await startPipeline(t, { agents });
  const site = proxy.site({
    '/robots.txt': 'User-agent: *\nCrawl-delay: 2',
    '/a': after(100, page({ 'content-usage': 'train-ai=n' })),
  });
  await proxy.get(`${site.url}/warm`, as('reader'));
  const first = proxy.get(`${site.url}/a`, as('trainer', { cookie: 'a=1' }));
  await proxy.sleep(100);
  const answers = await many(4, (n) => proxy.get(`${site.url}/a`, as(n === 0 ? 'trainer' : 'reader')));
  t.same(
    [(await first).code, ...answers.map(({ code, text }) => code ?? text), count(site)],
    ['usage-disallowed', 'usage-disallowed', 'page', 'page', 'page', 2],
  );
});

t.test('the cache is bounded, and can be switched off', async (t) => {
  const proxy = await startPipeline(t, { cache: { pagesMegabytes: 1 } });
  const site = proxy.site(
    Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`/${n}`, page({}, Buffer.alloc(60_000))])),
  );
  const useOf = async (n) => (await proxy.get(`${site.url}/${n}`)).record.cache;
  for (let n = 0; n < 20; n++) await useOf(n);
  t.same([await useOf(19), await useOf(0)], ['hit', undefined]);
  proxy.reload({ cache: { pagesMegabytes: 0 } });
  t.same([await useOf(19), await useOf(19)], [undefined, undefined]);
});
