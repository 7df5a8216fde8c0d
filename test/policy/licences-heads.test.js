import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:http';
import t from 'tap';
import { Cancellation } from '#lib/concurrency/cancellation.js';
import { Body } from '#lib/http/body.js';
import { HeadMemory } from '#lib/pipeline/head-memory.js';
import { open } from '../support/client.js';
import { serve } from '../support/commands.js';
import { startPipeline } from '../support/pipeline.js';
import { startSite } from '../support/site.js';
import { content, prohibits, rsl } from '../terms/support.js';

const CLOSED = `<script type="application/rsl+xml">${rsl(content('', prohibits('all')))}</script>`;
const page = (head) => `<!doctype html><html><head>${head}</head><body>text`;

t.test('a page is read under any type that a browser would read it under', async (t) => {
  const pipeline = await startPipeline(t);
  const html = [
    undefined,
    '',
    'TEXT/HTML charset=utf-8',
    '"text/html"',
    'html',
    'charset=utf-8',
    '*/*',
    'unknown/unknown',
    'text/xml',
  ];
  for (const type of [...html, 'text/plain', 'text/event-stream', 'application/json; a=text/html']) {
    const site = pipeline.site({ '/a': { headers: { 'content-type': type }, body: page(CLOSED) } });
    t.equal((await pipeline.get(`${site.url}/a`)).status, html.includes(type) ? 403 : 200, String(type));
  }
});

t.test('a head is read to its end in any coding, and one past the limit is refused', async (t) => {
  const pipeline = await startPipeline(t);
  const brotli = (text) => brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } });
  const padded = (bytes, head) => page(`<style>${'A'.repeat(bytes)}</style>${head}`);
  for (const [coding, encode] of Object.entries({ identity: Buffer.from, gzip: gzipSync, br: brotli })) {
    const headers = { 'content-type': 'text/html', 'content-encoding': coding };
    const pages = {
      '/open': { headers, body: encode(padded(1_200_000, '')) },
      '/closed': { headers, body: encode(padded(1_200_000, CLOSED)) },
      '/endless': { headers, body: encode(padded(17 * 2 ** 20, '')) },
    };
    const { url } = pipeline.site(pages);
    t.ok((await pipeline.get(`${url}/open`)).body.equals(pages['/open'].body), coding);
    t.equal((await pipeline.get(`${url}/closed`)).code, 'licence-prohibits');
    t.match((await pipeline.get(`${url}/endless`)).problem, {
      code: 'terms-unreadable',
      detail: 'limits.pageHeadBytes',
    });
  }
});

t.test('on real sockets', async (t) => {
  const proxy = await serve(t, { limits: { pageHeadSeconds: 30 } });
  const HTML = { 'content-type': 'text/html' };

  const stalls = (headers, text) => (_, response) => response.writeHead(200, headers).write(text);
  const streams = {
    '/events': stalls({}, 'data: 1\n\n'),
    '/log': stalls(HTML, 'Step 1'),
  };
  const site = await startSite(t, streams);
  const { hostname, port } = new URL(proxy.url);
  const statusOf = async (path) => {
    const [response] = await once(get({ hostname, port, path: site.url + path }), 'response');
    response.destroy();
    return response.statusCode;
  };
  const pauses = (headers, start) => async (_, response) => {
    response.writeHead(200, headers).write(start);
    response.end(await sleep(1700, `${CLOSED}<body>page`));
  };
  site.pages['/paused'] = pauses(HTML, '<head></head>');
  site.pages['/untyped'] = pauses({}, '');
  t.strictSame(
    await Promise.all(['/events', '/log', '/paused', '/untyped'].map(statusOf)),
    [200, 200, 403, 403],
    'a stream is let through, but a pause before any content hides no terms',
  );

  site.pages['/late'] = async (_, response) => {
    response.writeHead(200, HTML).write('<br />\n<b>Notice</b>: Oh<br />\n');
    response.end(await sleep(50, page(CLOSED)));
  };
  t.equal((await proxy.get(`${site.url}/late`)).code, 'licence-prohibits');

  const style = `<style>${'a{b:c}'.repeat(200_000)}</style>`;
  const answers = Array.from({ length: 24 }, (_, id) => {
    const text = page(style + (id % 2 ? CLOSED : ''));
    site.pages[`/${id}`] =
      id % 3
        ? { headers: HTML, body: text }
        : { headers: { ...HTML, 'content-encoding': 'gzip' }, body: gzipSync(text) };
    return proxy.get(`${site.url}/${id}`);
  });
  t.strictSame(
    (await Promise.all(answers)).map(({ status }) => status),
    answers.map((_, id) => (id % 2 ? 403 : 200)),
    'more large heads than a site may hold',
  );

  await proxy.reloadWith({ limits: { pageHeadSeconds: 0.05 } });
  Object.assign(site.pages, { '/mute': stalls({}, ''), '/flushed': stalls(HTML, '<head></head>') });
  t.strictSame(await Promise.all(['/mute', '/flushed'].map(statusOf)), [200, 200], 'no head is due');
  site.pages['/thinking'] = async (_, response) => {
    response.writeHead(200, HTML).flushHeaders();
    response.end(await sleep(200, page('')));
  };
  t.equal(
    (await proxy.get(`${site.url}/thinking`)).status,
    200,
    'a head that has not begun is not yet silent',
  );
});

t.test('clients that do not read hold up no other page, and lose nothing', async (t) => {
  const proxy = await serve(t);
  // With no <body> a page is searched to its end, and four of these are more than a site's memory for that.
  const body = Buffer.from(randomBytes(6_000_000).toString('hex'));
  const site = await startSite(t, { '/': { headers: { 'content-type': 'text/html' }, body } });
  const stall = async () => (await once(open(proxy.url, `${site.url}/`).end(), 'response'))[0];
  const [leaving, ...stalled] = await Promise.all(Array.from({ length: 4 }, stall));
  leaving.destroy();
  t.ok((await proxy.get(`${site.url}/`)).body.equals(body));
  for (const response of stalled) t.ok(Buffer.concat(await response.toArray()).equals(body));
});

t.test('no site can take the memory for heads from the others, and every page gets its turn', async (t) => {
  const MB = 2 ** 20;
  const memory = new HeadMemory(27 * MB);
  const shares = {};
  const granted = [];
  const grow = async (megabytes, ...names) => {
    for (const name of names) {
      const share = (shares[name] ??= memory.share(name[0], new Body({}), new Cancellation()));
      void Promise.resolve(share.resize(megabytes * MB)).then(() => megabytes > 0 && granted.push(name));
    }
    await setImmediate();
    return granted.splice(0).join(' ');
  };
  t.equal(
    await grow(3, 'a1', 'a2', 'a3', 'a4', 'a5', 'a6'),
    'a1 a2 a3 a4',
    'a third, and one that overflows',
  );
  t.equal(await grow(16, 'a4'), 'a4', 'which can always finish');
  t.equal(await grow(3, 'b1', 'b2', 'b3', 'b4'), 'b1 b2 b3');
  t.equal(await grow(16, 'c1', 'd1'), 'c1', 'three may overflow');
  t.equal(await grow(4, 'e1'), 'e1', 'and a new site still finds room');
  t.equal(await grow(1 / 16, 'a7'), 'a7', 'a small head never waits');
  t.equal(await grow(0, 'a5'), 'a5', 'a page that leaves is not left waiting');
  t.equal(await grow(0, 'a4'), 'a6');
  t.equal(await grow(0, 'c1'), 'd1');
  t.equal(await grow(0, 'b3'), 'b4');
});
