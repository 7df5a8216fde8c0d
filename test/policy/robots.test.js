import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { serve } from '../support/commands.js';
import { startPipeline } from '../support/pipeline.js';
import { closedAddress, startSite } from '../support/site.js';
import { NO_PRIVATE, redirect } from '../support/terms.js';
import { sleep } from '../support/wait.js';

const proxy = await serve(t);
const forgetful = await serve(t, { cache: { minSeconds: 0 }, limits: { probeSeconds: 2 } });
const encoded = (coding, body) => ({ headers: { 'content-encoding': coding }, body });
const uncached = (body, headers) => ({ body, headers: { 'cache-control': 'no-cache', ...headers } });

async function verdictsIn(pipeline, robots) {
  const { url } = pipeline.site({ '/robots.txt': robots });
  return [(await pipeline.get(`${url}/open`)).code, (await pipeline.get(`${url}/private`)).code];
}

async function verdicts(t, robots) {
  const site = await startSite(t, { '/robots.txt': robots });
  return [(await proxy.get(`${site.url}/open`)).code, (await proxy.get(`${site.url}/private`)).code];
}

t.test('the file is read however it is served', async (t) => {
  for (const [name, robots] of Object.entries({
    gzip: encoded('gzip', gzipSync(NO_PRIVATE)),
    deflate: encoded('deflate', deflateSync(NO_PRIVATE)),
    brotli: encoded('BR', brotliCompressSync(NO_PRIVATE)),
    twice: encoded('gzip, br', brotliCompressSync(gzipSync(NO_PRIVATE))),
    'UTF-16': Buffer.from(`\uFEFF${NO_PRIVATE}`, 'utf16le'),
    bomb: encoded('gzip', gzipSync(NO_PRIVATE + '\n'.repeat(50e6), { level: 1 })),
    endless: (_, response) => {
      const more = () => response.write('# more\n'.repeat(10_000), (error) => error || more());
      response.write(NO_PRIVATE, more);
    },
  })) {
    t.same(await verdicts(t, robots), [undefined, 'robots-disallow'], name);
  }
});

t.test('only the whole lines of the first 512 KiB count', async (t) => {
  const pipeline = await startPipeline(t);
  const endingAt = (bytes, last) =>
    `${NO_PRIVATE}${'#'.repeat(bytes - NO_PRIVATE.length - last.length - 1)}\n${last}`;
  t.same(await verdictsIn(pipeline, `${endingAt(512 * 1024, 'Disallow: /op')}erations\n`), [
    undefined,
    'robots-disallow',
  ]);
  t.same(await verdictsIn(pipeline, `${endingAt(512 * 1024, 'Disallow: /op\n')}# more`), [
    'robots-disallow',
    'robots-disallow',
  ]);
  t.same(await verdictsIn(pipeline, endingAt(512 * 1024, 'Disallow: /op')), [
    'robots-disallow',
    'robots-disallow',
  ]);
});

t.test('a 4xx other than 408 and 429 means no rules, as does an empty file', async (t) => {
  const pipeline = await startPipeline(t);
  for (const status of [400, 401, 403, 404, 410, 451])
    t.same(await verdictsIn(pipeline, { status, body: NO_PRIVATE }), [undefined, undefined]);
  t.same(await verdictsIn(pipeline, { status: 204 }), [undefined, undefined]);
  t.same(await verdictsIn(pipeline, encoded('gzip', '')), [undefined, undefined]);
});

t.test('a file that cannot be had refuses everything, and says why', async (t) => {
  for (const [robots, cause] of [
    [{ status: 429 }, /status 429/],
    [{ status: 503 }, /status 503/],
    [{ status: 302 }, /status 302/],
    [{ status: 304 }, /status 304/],
    [redirect('ftp://site.test/'), /status 302/],
    [{ status: 408 }, /status 408/],
    [{ status: 202 }, /status 202/],
    [{ status: 403, headers: { 'cf-mitigated': 'challenge' } }, /challenge/],
    [encoded('zstd', 'x'), /content coding/],
    [encoded('gzip', gzipSync(NO_PRIVATE).subarray(0, 20)), /damaged/],
    [
      ({ socket }) => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n'),
      /closed|cut short/,
    ],
    [(_, response) => response.write('User-agent: *\n'), /in time/],
  ]) {
    const site = await startSite(t, { '/robots.txt': robots });
    const { problem, headers } = await forgetful.get(`${site.url}/open`);
    t.match(problem, { code: 'robots-unreachable', detail: cause, requested: false });
    t.ok(headers['retry-after'] >= 1);
    t.notOk(site.last('/open'));
  }
  t.match((await proxy.get(`http://${await closedAddress()}/a`)).problem.detail, /connection was refused/);
});

t.test('a failure is remembered, for longer if the site says so', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pipeline.site({ '/robots.txt': { status: 503, headers: { 'retry-after': '900' } } });
  await pipeline.get(`${site.url}/a`);
  t.ok((await pipeline.get(`${site.url}/a`)).problem.retryAfter > 800);
  t.equal(site.requests.length, 1);
  t.equal(
    (await pipeline.get(`${site.url}/robots.txt`)).code,
    'back-off',
    'the pause holds for the file too',
  );
  const failing = pipeline.site({ '/robots.txt': { status: 503 } });
  t.has(
    await pipeline.get(`${failing.url}/robots.txt`),
    { status: 503, code: undefined },
    'the file itself may be asked for',
  );
});

t.test(
  'under the last copy, a page gets its turn after the pause that a failing file asks for',
  async (t) => {
    const pipeline = await startPipeline(t, { pacing: { maxWaitSeconds: 300 } });
    const site = pipeline.site({ '/robots.txt': uncached(NO_PRIVATE) });
    await pipeline.get(`${site.url}/a`);
    site.pages['/robots.txt'] = { status: 503, headers: { 'retry-after': '120' } };
    await pipeline.sleep(61_000);
    t.equal((await pipeline.get(`${site.url}/b`)).status, 200);
    t.same(site.targets(), ['/robots.txt', '/a', '/robots.txt', '/b']);
  },
);

t.test('five redirects are followed, and the result governs the first origin alone', async (t) => {
  const pipeline = await startPipeline(t);
  const hops = Object.fromEntries([0, 1, 2, 3, 4].map((hop) => [`/${hop}`, redirect(`/${hop + 1}`)]));
  const elsewhere = pipeline.site({ ...hops, '/5': NO_PRIVATE });
  t.same(await verdictsIn(pipeline, redirect(`${elsewhere.url}/1`)), [undefined, 'robots-disallow']);
  t.same(await verdictsIn(pipeline, redirect(`${elsewhere.url}/0`)), [undefined, undefined]);
  t.equal((await pipeline.get(`${elsewhere.url}/private`)).status, 200);
});

t.test('one fetch serves all who wait, even if the first of them leaves', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': (_, response) => setTimeout(() => response.end(NO_PRIVATE), 500),
  });
  proxy.get(`${site.url}/left`, { signal: AbortSignal.timeout(100) }).catch(() => {});
  await sleep(50);
  const answers = await Promise.all(Array.from({ length: 20 }, () => proxy.get(`${site.url}/private`)));
  t.same(new Set(answers.map(({ code }) => code)), new Set(['robots-disallow']));
  t.same(site.targets(), ['/robots.txt']);
});

t.test('a copy is revalidated when HTTP says so, but kept for cache.minSeconds', async (t) => {
  const validators = { etag: '"v1"', 'last-modified': 'Tue, 01 Jan 2030 00:00:00 GMT' };
  const site = await startSite(t, { '/robots.txt': uncached(NO_PRIVATE, validators) });
  for (const through of [proxy, proxy, forgetful]) await through.get(`${site.url}/private`);
  t.equal(site.requests.length, 2);

  site.pages['/robots.txt'] = { status: 304 };
  t.has((await forgetful.get(`${site.url}/private`)).problem, {
    code: 'robots-disallow',
    source: { stale: false },
  });
  t.has(site.last('/robots.txt').headers, {
    'if-none-match': '"v1"',
    'if-modified-since': validators['last-modified'],
  });
  site.pages['/robots.txt'] = uncached('');
  t.equal((await forgetful.get(`${site.url}/private`)).status, 200);
});

t.test('while the site fails, the last copy governs, across a kill', async (t) => {
  const settings = { cache: { minSeconds: 0 } };
  const site = await startSite(t, { '/robots.txt': uncached(NO_PRIVATE) });
  const first = await serve(t, settings);
  const { fetchedAt } = (await first.get(`${site.url}/private`)).problem.source;
  await first.stop();
  site.pages['/robots.txt'] = ({ socket }) => socket.resetAndDestroy();
  const second = await serve(t, { ...settings, stateDir: first.settings.stateDir });
  t.equal((await second.get(`${site.url}/open`)).status, 200);
  t.has((await second.get(`${site.url}/private`)).problem.source, { stale: true, fetchedAt });
});

t.test('a redirect from robots.txt is guarded like any request', async (t) => {
  const guarded = await serve(t, {
    network: { allowPrivate: ['127.0.0.1'] },
    rules: { denyHosts: ['denied.site.test'] },
  });
  const inner = await startSite(t, {}, { host: '127.0.0.2' });
  for (const [location, cause] of [
    [`${inner.url}/robots.txt`, /private address/],
    [`${guarded.adminUrl}/healthz`, /private address/],
    ['http://denied.site.test/robots.txt', /rules deny/],
  ]) {
    const site = await startSite(t, { '/robots.txt': redirect(location) });
    t.match((await guarded.get(`${site.url}/a`)).problem, { code: 'robots-unreachable', detail: cause });
  }
  t.same(inner.requests, []);
});
