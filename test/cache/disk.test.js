import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { CLIENT_LEFT, Context } from '#lib/pipeline/context.js';
import { handle } from '#lib/pipeline/handle.js';
import { openPipeline } from '#lib/pipeline/runtime.js';
import { forgetSite, forgetTerms } from '#lib/queries/forget.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { folder } from '../support/files.js';
import { startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';

const FRESH = { 'cache-control': 'max-age=600' };
const BINARY = { 'content-type': 'application/octet-stream' };
const count = (site, target) => site.targets().filter((sent) => sent === target).length;

/** A pipeline on real sockets and a real clock. Each stands for one process on the state folder. */
async function start(t, stateDir, settings = {}) {
  const warnings = [];
  const network = { allowPrivate: ['127.0.0.0/8'] };
  const pipeline = await openPipeline(
    parseSettings({ stateDir, audit: { keepDays: 0 }, network, ...settings }),
    {
      listenerUrl: 'http://127.0.0.1:1',
      listeners: [],
      isLasting: true,
      warn: (line) => warnings.push(line),
    },
  );
  let closing;
  const close = () => (closing ??= pipeline.close());
  t.teardown(close);

  /** The response, unread. */
  async function open(url, { method = 'GET', headers = {} } = {}) {
    const runtime = pipeline.runtime();
    const context = new Context(runtime, method);
    const list = new HeaderList(Object.entries(headers).flat());
    const request = { agent: runtime.agents.identify(), method, target: parseTarget(url), headers: list };
    const leave = () => context.cancellation.cancel(CLIENT_LEFT);
    return { response: await handle(runtime, request, context), trace: context.trace, leave };
  }
  async function get(url, options) {
    const { response, trace } = await open(url, options);
    if (response instanceof Refusal) return { code: response.code };
    const chunks = [];
    const failure = await new Promise((end) =>
      response.body.pipe({ write: (chunk) => chunks.push(chunk) > 0, end }),
    );
    const body = Buffer.concat(chunks);
    return {
      status: response.status,
      body,
      failure,
      use: trace.cache ?? (trace.revalidated && 'revalidated'),
    };
  }
  const flush = () => pipeline.runtime().pageCache.flush();
  return { pipeline, warnings, open, get, flush, close };
}

/** One short run. */
async function run(t, stateDir, urls, settings, options) {
  const proxy = await start(t, stateDir, settings);
  const answers = await Promise.all(urls.map((url) => proxy.get(url, options)));
  await proxy.close();
  return answers;
}

function pageFiles(stateDir) {
  const root = join(stateDir, 'page-cache');
  const names = fs.existsSync(root) ? fs.readdirSync(root, { recursive: true }) : [];
  return names.filter((name) => name.includes('.')).map((name) => join(root, name));
}

/** A page with a validator. Its `body` and `headers` may be changed. */
function tagged(body, headers = {}) {
  const page = (request, response) => {
    const etag = `"${page.body.length}"`;
    if (request.headers['if-none-match'] === etag) response.writeHead(304, { etag, ...page.headers }).end();
    else response.writeHead(200, { ...BINARY, etag, ...page.headers }).end(page.body);
  };
  return Object.assign(page, { body: Buffer.from(body), headers });
}

t.test('a later run gets whole pages of every size, and the site sends only what changed', async (t) => {
  const sizes = [0, 1, 65_535, 65_536, 65_537, 131_072, 300_000, 3_000_000];
  const pages = Object.fromEntries(
    sizes.flatMap((size) => {
      const body = randomBytes(size);
      const withLength = { ...FRESH, 'content-length': size };
      return [
        [`/fresh/${size}`, tagged(body, withLength)],
        [
          `/tagged/${size}`,
          tagged(body, { 'cache-control': 'no-cache', 'permissions-policy': 'otp-credentials=()' }),
        ],
      ];
    }),
  );
  const [stateDir, site] = [folder(), await startSite(t, pages)];
  const targets = Object.keys(pages);
  const urls = targets.map((target) => site.url + target);
  await run(t, stateDir, urls);
  pages['/tagged/1'].body = Buffer.from('changed');
  for (const changed of ['/tagged/1', undefined]) {
    const answers = await run(t, stateDir, urls);
    t.same(
      answers.map(({ status, use, body }, n) => [status, use, body.equals(pages[targets[n]].body)]),
      targets.map((to) => [
        200,
        to === changed ? undefined : to.includes('fresh') ? 'hit' : 'revalidated',
        true,
      ]),
    );
  }
  const modes = fs
    .readdirSync(stateDir, { recursive: true })
    .map((name) => fs.statSync(join(stateDir, name)).mode);
  t.same(
    modes.filter((mode) => mode & 0o077),
    [],
  );
});

t.test('nothing that may not be kept reaches the disk, even as a draft', async (t) => {
  const body = `<!doctype html><head><meta name="robots" content="noarchive"></head>${'x'.repeat(300_000)}`;
  const cases = [
    ['/head', tagged(body, { ...FRESH, 'content-type': 'text/html' })],
    ['/gzip', tagged(gzipSync(body), { ...FRESH, 'content-type': 'text/html', 'content-encoding': 'gzip' })],
    ['/header', tagged(body, { 'x-robots-tag': 'noarchive' })],
    ['/immediate', tagged(body, { 'content-signal': 'use=immediate' })],
    ['/private', tagged(body, { 'cache-control': 'private' })],
    ['/no-store', tagged(body, { 'cache-control': 'no-store' })],
    ['/cookie', tagged(body, { 'set-cookie': 'a=1' })],
    ['/charged', tagged(body, { 'crawler-charged': 'USD 0.01' })],
    ['/token', tagged(body, { ...FRESH, 'x-csrf-token': 'abc' })],
    ['/link', tagged(body, { ...FRESH, link: '</next?access_token=abc>; rel=next' })],
    ['/a?api_key=abc', tagged(body, FRESH)],
    ['/known', tagged(body, FRESH), { cookie: 'a=1' }],
    ['/unknown', tagged(body, FRESH), { 'x-shibboleth': 'abc' }],
    ['/unframed', (_, { socket }) => socket.end('HTTP/1.0 200 OK\r\nETag: "1"\r\n\r\nperhaps cut')],
  ];
  const [stateDir, site] = [folder(), await startSite(t, Object.fromEntries(cases))];
  const proxy = await start(t, stateDir);
  for (const [target, , headers] of cases)
    t.equal((await proxy.get(site.url + target, { headers })).status, 200);
  await proxy.close();
  t.notOk(fs.existsSync(join(stateDir, 'page-cache')));
});

t.test('a page goes from the disk when it may no longer be kept, is gone, or is written to', async (t) => {
  for (const [name, change, options] of [
    ['noarchive', (pages) => (pages['/a'].headers = { 'x-robots-tag': 'noarchive' })],
    ['private', (pages) => (pages['/a'].headers = { 'cache-control': 'private' })],
    ['404', (pages) => (pages['/a'] = { status: 404 })],
    ['PUT', () => {}, { method: 'PUT' }],
  ]) {
    const pages = { '/a': tagged('page') };
    const [stateDir, site] = [folder(), await startSite(t, pages)];
    await run(t, stateDir, [`${site.url}/a`]);
    t.equal(pageFiles(stateDir).length, 1);
    change(site.pages);
    await run(t, stateDir, [`${site.url}/a`], {}, options);
    t.same(pageFiles(stateDir), [], name);
  }
});

t.test('a page goes from the disk once robots.txt allows only immediate use', async (t) => {
  const [stateDir, site] = [folder(), await startSite(t, { '/a': tagged('page', FRESH) })];
  const proxy = await start(t, stateDir);
  await proxy.get(`${site.url}/a`).then(proxy.flush);
  site.pages['/robots.txt'] = 'User-agent: *\nContent-Signal: use=immediate\nAllow: /';
  await forgetTerms(proxy.pipeline.runtime(), site.url);
  t.equal(pageFiles(stateDir).length, 1);
  await proxy.get(`${site.url}/a`).then(proxy.flush);
  t.same([pageFiles(stateDir), count(site, '/a')], [[], 2]);
});

t.test('terms that came with a 304 stay with the page', async (t) => {
  const page = tagged('page');
  const [stateDir, site] = [folder(), await startSite(t, { '/a': page })];
  for (page.headers of [{}, { 'content-usage': 'train-ai=n' }]) await run(t, stateDir, [`${site.url}/a`]);
  page.headers = {};
  t.same(await run(t, stateDir, [`${site.url}/a`], { use: ['ai-train'] }), [{ code: 'usage-disallowed' }]);
});

t.test('a copy serves only the name, the variant and the network that it was fetched for', async (t) => {
  const [stateDir, site] = [folder(), await startSite(t, { '/a': tagged('page', FRESH) })];
  const use = async (settings, headers) => {
    const [{ use, code }] = await run(t, stateDir, [`${site.url}/a`], settings, { headers });
    return code ?? use;
  };
  for (const expected of [undefined, 'hit']) {
    t.equal(await use(), expected);
    t.equal(await use({ identity: { productToken: 'Fern' } }), expected);
    t.equal(await use({}, { accept: 'text/markdown' }), expected);
  }
  t.equal(await use({ network: { allowPrivate: ['127.0.0.1'] } }), 'hit');
  t.equal(await use({ network: {} }), 'private-address');
  t.equal(await use({ cache: { pagesDiskMegabytes: 0 } }), undefined);
  t.equal(await use({ cache: { pagesMegabytes: 0 } }), undefined);
});

t.test('a page from the disk enters memory when it is asked for a second time', async (t) => {
  const page = { headers: FRESH, body: 'page' };
  const [site, stateDir] = [await startSite(t, { '/once': page, '/twice': page }), folder()];
  const [once, twice] = [`${site.url}/once`, `${site.url}/twice`];
  await run(t, stateDir, [once, twice]);
  const proxy = await start(t, stateDir);
  for (const url of [once, twice, twice]) t.equal((await proxy.get(url)).use, 'hit');
  for (const file of pageFiles(stateDir)) fs.rmSync(file);
  t.strictSame([(await proxy.get(once)).use, (await proxy.get(twice)).use], [undefined, 'hit']);
});

t.test('a damaged file costs a refetch, and is replaced', async (t) => {
  const flip = (at) => (bytes) =>
    bytes.map((byte, n) => (n === (at + bytes.length) % bytes.length ? ~byte : byte));
  const damages = [...[0, 5, 11, 14, 60, -1].map(flip), (bytes) => bytes.subarray(0, -1), () => ''];
  const pages = Object.fromEntries(
    [1000, 200_000].flatMap((size) => [
      [`/fresh/${size}`, tagged(randomBytes(size), FRESH)],
      [`/tagged/${size}`, tagged(randomBytes(size))],
    ]),
  );
  const [stateDir, site] = [folder(), await startSite(t, pages)];
  const urls = Object.keys(pages).map((target) => site.url + target);
  await run(t, stateDir, urls);
  for (const damage of damages) {
    for (const file of pageFiles(stateDir)) fs.writeFileSync(file, damage(fs.readFileSync(file)));
    const answers = await run(t, stateDir, urls);
    t.ok(Object.values(pages).every(({ body }, n) => answers[n].body.equals(body) && !answers[n].use));
  }
  t.ok((await run(t, stateDir, urls)).every(({ use }) => use));
});

t.test('a page that is cut or left leaves no file', async (t) => {
  const responses = [];
  const begin = (_, response) => {
    responses.push(response);
    response.writeHead(200, { ...FRESH, ...BINARY, 'content-length': 9e6 }).write(Buffer.alloc(200_000));
  };
  const [stateDir, site] = [folder(), await startSite(t, { '/cut': begin, '/left': begin })];
  const proxy = await start(t, stateDir);
  const cut = proxy.get(`${site.url}/cut`);
  await eventually(() => pageFiles(stateDir).length === 1);
  responses[0].destroy();
  t.ok((await cut).failure);
  (await proxy.open(`${site.url}/left`)).leave();
  await proxy.close();
  t.same(pageFiles(stateDir), []);
});

t.test('a disk that cannot be written costs one warning and no page', async (t) => {
  const body = randomBytes(300_000);
  const [stateDir, site] = [folder(), await startSite(t, { '/a': tagged(body), '/b': tagged('page') })];
  fs.writeFileSync(join(stateDir, 'page-cache'), '');
  const proxy = await start(t, stateDir);
  t.ok((await proxy.get(`${site.url}/a`)).body.equals(body));
  t.equal(String((await proxy.get(`${site.url}/b`)).body), 'page');
  await proxy.close();
  t.match(proxy.warnings, [/Cannot keep pages/]);
  t.equal(proxy.warnings.length, 1);
});

t.test('runs together stay within the bound, and the oldest pages go first', async (t) => {
  const pages = Object.fromEntries(
    Array.from({ length: 24 }, (_, n) => [`/${n}`, tagged(Buffer.alloc(100_000))]),
  );
  const [stateDir, site] = [folder(), await startSite(t, { ...pages, '/large': tagged(Buffer.alloc(2e6)) })];
  const settings = { cache: { pagesDiskMegabytes: 1 } };
  const urls = Object.keys(pages).map((target) => site.url + target);
  for (let n = 0; n < urls.length; n += 6) {
    const proxy = await start(t, stateDir, settings);
    for (const url of [...urls.slice(n, n + 6), `${site.url}/large`]) await proxy.get(url).then(proxy.flush);
    await proxy.close();
    t.ok(pageFiles(stateDir).reduce((sum, file) => sum + fs.statSync(file).size, 0) <= 2 ** 20);
  }
  t.match(await run(t, stateDir, [urls[0], urls[23]], settings), [
    { use: undefined },
    { use: 'revalidated' },
  ]);
});

t.test('running processes share pages, and all forget a site together', async (t) => {
  const stateDir = folder();
  const [site, other] = await Promise.all([1, 2].map(() => startSite(t, { '/a': tagged('page', FRESH) })));
  const [first, second] = [await start(t, stateDir), await start(t, stateDir)];
  for (const { url } of [site, other]) await first.get(`${url}/a`);
  await first.flush();
  t.equal((await second.get(`${site.url}/a`)).use, 'hit');
  await forgetSite(first.pipeline.runtime(), site.url);
  t.equal(pageFiles(stateDir).length, 1);
  await eventually(async () => (await second.get(`${site.url}/a`)).use === undefined);
  t.equal((await second.get(`${other.url}/a`)).use, 'hit');
});

t.test('a site that stalls within 40 pages does not stop the caching of others', async (t) => {
  const stall = (_, response) =>
    response.writeHead(200, { ...FRESH, ...BINARY, 'content-length': 2e6 }).write(Buffer.alloc(1_990_000));
  const stalled = await startSite(
    t,
    Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`/${n}`, stall])),
  );
  const site = await startSite(t, { '/a': tagged(Buffer.alloc(2e6), FRESH) });
  const proxy = await start(t, folder(), { cache: { pagesDiskMegabytes: 0 } });
  const stalls = Array.from({ length: 40 }, async (_, n) => {
    const { response, leave } = await proxy.open(`${stalled.url}/${n}`);
    let bytes = 0;
    await new Promise((resolve) =>
      response.body.pipe({ write: ({ length }) => (bytes += length) < 1_990_000 || resolve(), end() {} }),
    );
    return leave;
  });
  const leaves = await Promise.all(stalls);
  for (let n = 0; n < 3; n++) await proxy.get(`${site.url}/a`);
  t.equal(count(site, '/a'), 1);

  for (const leave of leaves) leave();
  stalled.pages['/whole'] = tagged(Buffer.alloc(2e6), FRESH);
  await proxy.get(`${stalled.url}/whole`);
  t.equal((await proxy.get(`${stalled.url}/whole`)).use, 'hit', 'its share is free again');
});
