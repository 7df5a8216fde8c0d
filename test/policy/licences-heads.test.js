import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { once } from 'node:events';
import { get } from 'node:http';
import t from 'tap';
import { HeadMemory } from '#lib/pipeline/head-memory.js';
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

t.test('on real sockets', async (t) => {
  const proxy = await serve(t, { limits: { pageHeadSeconds: 30 } });
  const HTML = { 'content-type': 'text/html' };

  const stalls = (headers, text) => (_, response) => response.writeHead(200, headers).write(text);
  const streams = {
    '/events': stalls({}, 'data: 1\n\n'),
    '/mute': stalls({}, ''),
    '/flushed': stalls(HTML, '<head></head>'),
    '/log': stalls(HTML, 'Step 1'),
  };
  const site = await startSite(t, streams);
  const { hostname, port } = new URL(proxy.url);
  const statuses = Object.keys(streams).map(async (path) => {
    const [response] = await once(get({ hostname, port, path: site.url + path }), 'response');
    response.destroy();
    return response.statusCode;
  });
  t.strictSame(
    await Promise.all(statuses),
    [200, 200, 200, 200],
    'a stream that is in no head is let through',
  );

  site.pages['/late'] = async (_, response) => {
    response.writeHead(200, HTML).write('<br />\n<b>Notice</b>: Oh<br />\n');
    response.end(await sleep(50, page(CLOSED)));
  };
  t.equal((await proxy.get(`${site.url}/late`)).code, 'licence-prohibits');

  const style = `<style>${'a{b:c}'.repeat(25_000)}</style>`;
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
});

t.test('one site holds a quarter of the memory for heads at most, and each waiter is served', async (t) => {
  const memory = new HeadMemory(8);
  const granted = [];
  const shares = {};
  const reserve = (...names) => {
    for (const name of names)
      void (shares[name] = memory.reserve(name[0], 1)).granted.then(() => granted.push(name));
  };
  const news = async () => (await setImmediate(), granted.splice(0).join(' '));
  reserve('a1', 'a2', 'a3', 'b1', 'b2', 'c1', 'c2', 'd1', 'e1', 'f1', 'g1', 'h1');
  t.equal(await news(), 'a1 a2 b1 b2 c1 d1 e1 f1');
  shares.g1.release();
  t.equal(await news(), 'g1', 'one that leaves the queue is not left waiting, and frees nothing');
  shares.a1.release();
  shares.a1.release();
  t.equal(await news(), 'h1');
  for (const name of ['a2', 'b1', 'b2', 'c1']) shares[name].release();
  t.equal(await news(), 'a3 c2');
  void memory.reserve('i', 99).granted.then(() => granted.push('large'));
  for (const share of Object.values(shares)) share.release();
  t.equal(await news(), 'large');
});
