import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { DocumentCache } from '#lib/documents/cache.js';
import { robotsKind } from '#lib/documents/kinds.js';
import { WaitBudget } from '#lib/pacing/wait-budget.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { startPipeline } from '../support/pipeline.js';
import { FORBIDDEN, FREE, gapsAt, html, licensedIn, NO_PRIVATE, redirect } from '../support/terms.js';

const TDMREP = '/.well-known/tdmrep.json';
const RESERVED = '[{"location": "/", "tdm-reservation": 1}]';
const ROBOTS = robotsKind('GoodGuestBot');
const URL = 'https://site.test/robots.txt';
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const brief = (body) => ({ body, headers: { 'cache-control': 'max-age=1' } });
const after = (ms, page) => () => new Promise((resolve) => setTimeout(resolve, ms, page));
const ruleOn = ({ pipeline }, url, uses = ['ai-input']) =>
  pipeline.runtime().gate.rule({ target: parseTarget(url), uses, wait: new WaitBudget(30) });

/** A store that keeps JSON, as the real ones do. */
function jsonStore() {
  const values = new Map();
  return {
    values,
    read: async () => undefined,
    load: async (key) => values.has(key) && JSON.parse(values.get(key)),
    save: async (key, value) => void values.set(key, JSON.stringify(value)),
  };
}

const serving =
  (body, url = URL) =>
  async () => ({
    status: 200,
    headers: new HeaderList([]),
    body: Buffer.from(body),
    truncated: false,
    url: parseTarget(url),
  });

t.test('a challenge, a 408 or an empty 202 leaves the last copy of any document in force', async (t) => {
  const pipeline = await startPipeline(t, { use: ['ai-train'], cache: { minSeconds: 1 } });
  for (const blip of [
    { status: 403, headers: { 'cf-mitigated': 'challenge' } },
    { status: 405, headers: { 'x-amzn-waf-action': 'captcha' } },
    { status: 408 },
    { status: 202 },
    { ...html(''), status: 202 },
  ]) {
    for (const [path, body, code, unreadable] of [
      ['/robots.txt', NO_PRIVATE, 'robots-disallow', 'robots-unreachable'],
      ['/rights.xml', FORBIDDEN, 'licence-prohibits', 'licence-unreadable'],
      [TDMREP, RESERVED, 'usage-disallowed', 'terms-unreadable'],
    ]) {
      const [known, unknown] = [licensedIn(pipeline, FREE), licensedIn(pipeline, FREE)];
      known.pages[path] = brief(body);
      await pipeline.get(`${known.url}/private`);
      known.pages[path] = unknown.pages[path] = blip;
      await pipeline.sleep(2000);
      t.has((await pipeline.get(`${known.url}/private`)).problem, { code, source: { stale: true } });
      t.equal((await pipeline.get(`${unknown.url}/private`)).code, unreadable);
    }
  }
});

t.test('rules that vanish are asked for again soon, and then less and less often', async (t) => {
  const pipeline = await startPipeline(t, { cache: { minSeconds: 1 } });
  for (const nothing of [{ status: 403 }, { status: 404 }, '', html('')]) {
    const site = pipeline.site({ '/robots.txt': brief(NO_PRIVATE) });
    const codeLater = () =>
      pipeline.sleep(1100).then(async () => (await pipeline.get(`${site.url}/private`)).code);
    const probes = () => site.targets().filter((target) => target === '/robots.txt').length;
    await codeLater();
    site.pages['/robots.txt'] = nothing;
    t.equal(await codeLater(), undefined);
    site.pages['/robots.txt'] = brief(NO_PRIVATE);
    t.equal(await codeLater(), 'robots-disallow');
    site.pages['/robots.txt'] = nothing;
    for (let count = 0; count < 20; count++) await codeLater();
    t.equal(probes() - 3, 6, 'after 0, 1, 2, 4, 8 and 16 steps');
  }
});

t.test('a redirect loop means no rules, unless a copy is held', async (t) => {
  const pipeline = await startPipeline(t, { cache: { minSeconds: 1 } });
  const loop = redirect('/robots.txt');
  const [unknown, known] = [loop, brief(NO_PRIVATE)].map((robots) =>
    pipeline.site({ '/robots.txt': robots }),
  );
  t.equal((await pipeline.get(`${unknown.url}/private`)).status, 200);
  await pipeline.get(`${known.url}/private`);
  known.pages['/robots.txt'] = loop;
  await pipeline.sleep(2000);
  t.has((await pipeline.get(`${known.url}/private`)).problem, {
    code: 'robots-disallow',
    source: { stale: true },
  });
  const licensed = licensedIn(pipeline, redirect('/rights.xml'));
  t.match((await pipeline.get(`${licensed.url}/a`)).problem.detail, /licence.*more than 5 times/);
});

t.test('licences and the TDMRep file are fetched together, and read in a fixed order', async (t) => {
  const pipeline = await startPipeline(t, { use: ['ai-train'] });
  const robots = `License: /1\nLicense: /2\n${NO_PRIVATE}`;
  const open = pipeline.site({
    '/robots.txt': robots,
    '/1': after(200, FREE),
    '/2': after(200, FREE),
    [TDMREP]: after(200, '[]'),
  });
  await pipeline.get(`${open.url}/private`);
  t.same(open.targets(), ['/robots.txt']);
  await pipeline.get(`${open.url}/a`);
  t.same(gapsAt(open), [0, 0, 200]);

  const paced = pipeline.site({ '/robots.txt': `${robots}Crawl-delay: 2`, '/1': FREE, '/2': FREE });
  await pipeline.get(`${paced.url}/a`);
  t.same(
    gapsAt(paced).map((ms) => ms >= 2000),
    [true, true, true],
  );

  for (const ms of [0, 500]) {
    const others = { '/robots.txt': robots, '/2': after(200, { status: 403 }) };
    const reserved = pipeline.site({ ...others, '/1': FREE, [TDMREP]: after(ms, RESERVED) });
    t.equal((await pipeline.get(`${reserved.url}/a`)).code, 'usage-disallowed');
    const broken = pipeline.site({ ...others, '/1': after(ms, 'not XML') });
    t.equal((await pipeline.get(`${broken.url}/a`)).problem.source.url, `${broken.url}/1`);
  }
});

t.test('a yes and a no both name the documents that governed', async (t) => {
  const pipeline = await startPipeline(t);
  const site = licensedIn(
    pipeline,
    { headers: { 'content-encoding': 'gzip' }, body: gzipSync(FREE) },
    'Disallow: /private\nContent-Signal: /live use=immediate',
  );
  const permit = await ruleOn(pipeline, `${site.url}/a`, ['ai-train']);
  const fetchedAt = new Date().toISOString();
  const evidence = (kind, path, status, text) => ({
    kind,
    url: site.url + path,
    status,
    ...(text && { sha256: sha256(text) }),
    fetchedAt,
    stale: false,
  });
  t.strictSame(permit.terms, [
    evidence('robots', '/robots.txt', 200, site.pages['/robots.txt']),
    evidence('tdmrep', TDMREP, 404),
    evidence('licence', '/rights.xml', 200, FREE),
  ]);
  t.same([permit.mayCache, (await ruleOn(pipeline, `${site.url}/live`)).mayCache], [true, false]);
  const refusal = await ruleOn(pipeline, `${site.url}/private`);
  t.equal(refusal.with({ requested: true }).terms[0], permit.terms[0], 'one object for each document');
  t.notMatch(JSON.stringify((await pipeline.get(`${site.url}/private`)).problem), /sha256/);

  for (const text of [FORBIDDEN, 'not XML']) {
    const { terms } = await ruleOn(pipeline, `${licensedIn(pipeline, text).url}/a`);
    t.has(terms[1], { kind: 'licence', status: 200, sha256: sha256(text) });
  }
  const failing = pipeline.site({ '/robots.txt': { status: 500 } });
  t.has((await ruleOn(pipeline, `${failing.url}/a`)).terms, [{ kind: 'robots', status: 500 }]);
});

t.test('a document comes back byte for byte, from the site and from the store', async (t) => {
  const text = `${NO_PRIVATE}# café\n`.repeat(100);
  for (const [bytes, isOrdinary] of [
    [Buffer.from(text), true],
    [Buffer.from(`\uFEFF${text}`), true],
    [Buffer.from(`\uFEFF\uFEFF${text}`), true],
    [Buffer.alloc(0), true],
    [Buffer.from(`\uFEFF${text}`, 'utf16le'), false],
    [Buffer.from(text, 'latin1'), false],
  ]) {
    const [store, heard] = [jsonStore(), []];
    for (const fetch of [serving(bytes), () => t.fail('the copy is fresh')])
      await new DocumentCache(store, 1e6, (...document) => heard.push(document)).obtain(
        ROBOTS,
        parseTarget(URL),
        0,
        fetch,
      );
    t.strictSame(heard, Array(2).fill([sha256(bytes), bytes]));
    t.equal(store.values.get(`robots:${URL}`).length < 1.2 * text.length, isOrdinary);
  }
});

t.test('a copy with no status and no bytes still opens', async (t) => {
  const store = jsonStore();
  await store.save(`robots:${URL}`, {
    url: URL,
    text: NO_PRIVATE,
    truncated: false,
    fetchedAt: 0,
    freshSeconds: 1,
  });
  const { value, evidence } = await new DocumentCache(store, 1e6).recall(ROBOTS, parseTarget(URL));
  t.equal(value.txt.access.size, 1);
  t.has(evidence, { status: 200, sha256: sha256(NO_PRIVATE) });
});

t.test('eight sites with 500 KB of rules each fit in a third of the default memory', async (t) => {
  const cache = new DocumentCache({ load: async () => undefined, save: async () => {} }, 16 * 2 ** 20);
  const shapes = [
    (id) => `/${id}`,
    (id) => `/*a${id}`,
    (id) => `/*/x${id}/*.pdf$`,
    (id) => `/section-${id}/private/`,
  ];
  const urls = [...shapes, ...shapes].map((_, index) => `https://${index}.site.test/robots.txt`);
  for (const [index, url] of urls.entries()) {
    let text = 'User-agent: *\n';
    for (let id = 0; text.length < 500_000; id++) text += `Disallow: ${shapes[index % 4](id)}\n`;
    await cache.obtain(ROBOTS, parseTarget(url), 0, serving(text, url));
  }
  t.same(
    urls.filter((url) => !cache.fresh(ROBOTS, url)),
    [],
  );
});
