import { brotliCompressSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { serve } from '../support/commands.js';
import { startPipeline } from '../support/pipeline.js';
import { startSite } from '../support/site.js';
import { FORBIDDEN, FREE, html, licence, licensedIn, linkTo, redirect } from '../support/terms.js';
import { eventually } from '../support/wait.js';

const proxy = await serve(t, { limits: { pageHeadSeconds: 2 } });
const trainer = await serve(t, { use: ['ai-train'] });
const codeOf = async (url, options) => (await proxy.get(url, options)).code;
const codeIn = async (pipeline, url) => (await pipeline.get(url)).code;
const LINK = '<link rel="license" type="application/rsl+xml" href="/closed.xml">';

t.test('what each answer to a licence probe means', async (t) => {
  const pipeline = await startPipeline(t);
  for (const [rights, code] of [
    [FREE, undefined],
    [FORBIDDEN, 'licence-prohibits'],
    [{ headers: { 'content-encoding': 'gzip' }, body: gzipSync(FORBIDDEN) }, 'licence-prohibits'],
    [{ status: 404 }, undefined],
    [{ status: 410 }, undefined],
    [{ status: 403 }, 'licence-unreadable'],
    [{ status: 429 }, 'licence-unreadable'],
    ['<html>Sign in</html>', 'licence-unreadable'],
    [FREE + ' '.repeat(512 * 1024), 'licence-unreadable'],
  ]) {
    const site = licensedIn(pipeline, rights);
    t.equal(await codeIn(pipeline, `${site.url}/a`), code);
    t.equal(await codeIn(pipeline, `${site.url}/robots.txt`), undefined, 'robots.txt is under no licence');
    t.same(site.targets(), ['/robots.txt', '/rights.xml', ...(code ? [] : ['/a']), '/robots.txt']);
  }
});

t.test('every License line binds', async (t) => {
  const pipeline = await startPipeline(t);
  const pages = { '/free.xml': FREE, '/closed.xml': FORBIDDEN };
  const many = Array.from({ length: 17 }, (_, index) => `License: /free.xml?${index}`).join('\n');
  for (const [robots, code] of [
    ['License: /free.xml\nLicense: /closed.xml', 'licence-prohibits'],
    ['License: /free.xml\n'.repeat(100), undefined],
    ['License: mailto:rights@site.test', 'licence-unreadable'],
    [many, 'licence-unreadable'],
  ]) {
    t.equal(await codeIn(pipeline, `${pipeline.site({ ...pages, '/robots.txt': robots }).url}/a`), code);
  }
});

t.test('an attribution duty reaches the agent and the log', async (t) => {
  const pipeline = await startPipeline(t);
  const site = licensedIn(
    pipeline,
    licence('<payment type="attribution"><standard>https://site.test/by</standard></payment>'),
  );
  const answer = await pipeline.get(`${site.url}/a`);
  t.equal(
    answer.headers['goodguest-licence'],
    `"${site.url}/rights.xml";attribution;standard="https://site.test/by"`,
  );
  t.same(answer.record.licences, [`${site.url}/rights.xml`]);
});

t.test('while a licence fails, its last good copy governs', async (t) => {
  const pipeline = await startPipeline(t, { cache: { minSeconds: 0 } });
  const site = licensedIn(pipeline, { body: FORBIDDEN, headers: { 'cache-control': 'max-age=0' } });
  await pipeline.get(`${site.url}/a`);
  site.pages['/rights.xml'] = { status: 502 };
  t.has((await pipeline.get(`${site.url}/a`)).problem, {
    code: 'licence-prohibits',
    source: { stale: true },
  });
});

t.test("a stranger's link does not spoil the owner's licence, nor borrow its exception", async (t) => {
  const pipeline = await startPipeline(t);
  const owner = licensedIn(pipeline, FREE, 'Disallow: /rights.xml');
  const stranger = pipeline.site({ '/a': { headers: linkTo(`${owner.url}/rights.xml`) } });
  t.equal(await codeIn(pipeline, `${stranger.url}/a`), 'licence-unreadable');
  t.notOk(owner.last('/rights.xml'));
  t.equal(await codeIn(pipeline, `${owner.url}/a`), undefined);
  t.equal(await codeIn(pipeline, `${stranger.url}/a`), 'licence-unreadable');
});

t.test('each hop of a probe is judged at its own origin', async (t) => {
  const pipeline = await startPipeline(t);
  const hop = licensedIn(pipeline, redirect('/legal/rights.xml'), 'Disallow: /legal/');
  t.equal(await codeIn(pipeline, `${hop.url}/a`), 'licence-unreadable');
  const other = licensedIn(pipeline, FREE, 'Disallow: /rights.xml');
  const moved = pipeline.site({ '/robots.txt': redirect(`${other.url}/robots.txt`) });
  t.equal(
    await codeIn(pipeline, `${moved.url}/a`),
    'licence-unreadable',
    'robots.txt redirected to another origin',
  );
  t.same([hop.last('/legal/rights.xml'), other.last('/rights.xml')], [undefined, undefined]);
});

t.test("sites that name each other's licences do not deadlock", async (t) => {
  const pipeline = await startPipeline(t);
  const [one, two] = [pipeline.site({ '/l.xml': FREE }), pipeline.site({ '/l.xml': FREE })];
  one.pages['/robots.txt'] = `License: ${two.url}/l.xml`;
  two.pages['/robots.txt'] = `License: ${one.url}/l.xml`;
  t.same(await Promise.all([codeIn(pipeline, `${one.url}/a`), codeIn(pipeline, `${two.url}/a`)]), [
    undefined,
    undefined,
  ]);
});

t.test('terms that come with a page withhold it, and refuse the next request unsent', async (t) => {
  const packed = (coding, pack) => ({
    ...html(LINK, { 'content-encoding': coding }),
    body: pack(html(LINK).body),
  });
  const site = await startSite(t, { '/closed.xml': FORBIDDEN });
  for (const [name, page, code] of [
    ['usage', { headers: { 'content-usage': 'ai-use=n' }, body: 'the text' }, 'usage-disallowed'],
    ['field', { headers: linkTo('/closed.xml'), body: 'the text' }, 'licence-prohibits'],
    ['paywall', { status: 402, headers: linkTo('/closed.xml'), body: 'the text' }, 'licence-prohibits'],
    ['head', html(LINK), 'licence-prohibits'],
    ['late-in-head', html(`<style>${'a{}'.repeat(150_000)}</style>${LINK}`), 'licence-prohibits'],
    ['gzip', packed('gzip', gzipSync), 'licence-prohibits'],
    ['brotli', packed('br', brotliCompressSync), 'licence-prohibits'],
    ['inline', html(`<script type="application/rsl+xml">${FORBIDDEN}</script>`), 'licence-prohibits'],
  ]) {
    site.pages[`/${name}`] = page;
    const first = await proxy.get(`${site.url}/${name}`);
    t.has(first.problem, { code, requested: true }, name);
    t.notMatch(first.text, /the text/);
    for (const options of [{}, { method: 'HEAD' }, { headers: { range: 'bytes=80-' } }])
      t.equal(await codeOf(`${site.url}/${name}`, options), code);
    t.equal(site.targets().filter((target) => target === `/${name}`).length, 1);
  }
});

t.test('a page that was looked into arrives byte for byte', async (t) => {
  const body = gzipSync(
    html(`<style>${Array.from({ length: 90_000 }, (_, index) => index * 7919)}</style>`).body,
  );
  const site = await startSite(t, { '/a': { ...html('', { 'content-encoding': 'gzip' }), body } });
  t.ok(
    (await proxy.get(`${site.url}/a`, { headers: { 'accept-encoding': 'zstd, gzip;q=0.5, *' } })).body.equals(
      body,
    ),
  );
  t.equal(site.last('/a').headers['accept-encoding'], 'gzip;q=0.5');
});

t.test('Range cannot skip the head of a page, and still works for other files', async (t) => {
  const ranged =
    ({ headers, body }) =>
    (request, response) =>
      request.headers.range
        ? response.writeHead(206, headers).end(body.slice(-20))
        : response.writeHead(200, headers).end(body);
  const video = { headers: { 'content-type': 'video/mp4' }, body: 'x'.repeat(99) };
  const site = await startSite(t, {
    '/closed.xml': FORBIDDEN,
    '/a': ranged(html(LINK)),
    '/b': ranged(html('')),
    '/c': ranged(video),
  });
  const options = { headers: { range: 'bytes=-20' } };
  t.equal(await codeOf(`${site.url}/a`, options), 'licence-prohibits');
  t.has(await proxy.get(`${site.url}/b`, options), { status: 200, text: html('').body });
  t.equal((await proxy.get(`${site.url}/c`, options)).status, 206);
});

t.test('a head that cannot be read is not passed on', async (t) => {
  const site = await startSite(t, {
    '/zstd': html('', { 'content-encoding': 'zstd' }),
    '/slow': (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).write('<html><head>'),
  });
  t.same(
    [await codeOf(`${site.url}/zstd`), await codeOf(`${site.url}/slow`)],
    ['terms-unreadable', 'upstream-timeout'],
  );
});

t.test('terms that a page has dropped are forgotten', async (t) => {
  const pipeline = await startPipeline(t);
  const site = pipeline.site({ '/free.xml': FREE, '/a': { headers: linkTo('/free.xml') } });
  t.ok((await pipeline.get(`${site.url}/a`)).headers['goodguest-licence']);
  site.pages['/a'] = 'plain';
  t.notOk((await pipeline.get(`${site.url}/a`)).headers['goodguest-licence']);
});

t.test('the TDMRep file is asked for only when it matters, and only if robots.txt allows', async (t) => {
  const PATH = '/.well-known/tdmrep.json';
  const reserved = '[{"location": "/essays/", "tdm-reservation": 1}]';
  const site = await startSite(t, { [PATH]: reserved });
  t.same([await codeOf(`${site.url}/essays/1`), site.last(PATH)], [undefined, undefined]);
  t.equal((await trainer.get(`${site.url}/essays/1`)).code, 'usage-disallowed');
  t.equal((await trainer.get(`${site.url}/other`)).code, undefined);

  for (const [pages, code] of [
    [{ [PATH]: { status: 500 } }, 'terms-unreadable'],
    [{ [PATH]: reserved + ' '.repeat(600_000) }, 'terms-unreadable'],
    [{ [PATH]: html('<!-- -->'.repeat(100_000)) }, undefined],
    [{ [PATH]: reserved, '/robots.txt': 'User-agent: *\nDisallow: /.well-known/' }, undefined],
  ]) {
    t.equal((await trainer.get(`${(await startSite(t, pages)).url}/essays/1`)).code, code);
  }
});

t.test('a licence that is denied to us, or was only ever missing, has no copy to fall back on', async (t) => {
  const pipeline = await startPipeline(t, { cache: { minSeconds: 0 } });
  const headers = { 'cache-control': 'max-age=0' };
  for (const [before, status] of [
    [{ body: FREE, headers }, 403],
    [{ status: 404, headers }, 503],
  ]) {
    const site = licensedIn(pipeline, before);
    t.equal((await pipeline.get(`${site.url}/a`)).status, 200);
    site.pages['/rights.xml'] = { status };
    t.equal((await pipeline.get(`${site.url}/a`)).code, 'licence-unreadable');
  }
});

t.test('a part with no stated type, or a redirect to nowhere, does not skip the terms', async (t) => {
  const { headers, body } = html(`<script type="application/rsl+xml">${FORBIDDEN}</script>`);
  const site = await startSite(t, {
    '/part': (request, response) =>
      response.writeHead(...(request.headers.range ? [206] : [200, headers])).end(body),
    '/nowhere': { status: 302, headers, body },
  });
  const request = { headers: { range: 'bytes=0-', 'if-range': '"a"' } };
  t.equal((await proxy.get(`${site.url}/part`, request)).code, 'licence-prohibits');
  t.equal((await proxy.get(`${site.url}/nowhere`)).code, 'licence-prohibits');
});

t.test("a page's terms are remembered past another agent's visit, and past a reload", async (t) => {
  const agents = { reader: { password: 'a' }, trainer: { password: 'a', use: ['ai-train'] } };
  const shared = await serve(t, { agents });
  const site = await startSite(t, { '/a': html('<meta name="robots" content="noai">') });
  const as = (name) =>
    shared.get(`${site.url}/a`, { headers: { 'proxy-authorization': `Basic ${btoa(`${name}:a`)}` } });
  t.has((await as('trainer')).problem, { code: 'usage-disallowed', requested: true });
  t.equal((await as('reader')).status, 200);
  shared.child.kill('SIGHUP');
  await eventually(() => /reloaded/.test(shared.output.stderr));
  t.has((await as('trainer')).problem, { code: 'usage-disallowed', requested: false });
});

t.test('a TDMRep file that redirects to a disallowed page states nothing', async (t) => {
  const pipeline = await startPipeline(t, { use: ['ai-train'] });
  const site = pipeline.site({
    '/robots.txt': 'User-agent: *\nDisallow: /login',
    '/.well-known/tdmrep.json': redirect('/login'),
  });
  t.equal((await pipeline.get(`${site.url}/a`)).status, 200);
});
