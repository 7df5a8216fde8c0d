import { once } from 'node:events';
import net from 'node:net';
import t from 'tap';
import { dial, open } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { startSite } from '../../support/site.js';
import { html } from '../../support/terms.js';
import { eventually } from '../../support/wait.js';

const silent = () => {};
const stalled = (_request, response) => response.write('part');

const proxy = await serve(t);
const limit = (limits) => proxy.reloadWith({ limits });

t.test('what is not a proxy request is refused with the cause', async (t) => {
  const site = await startSite(t);
  for (const [head, status, cause] of [
    ['GET /a HTTP/1.1', 400, 'goodguest env'],
    [`GET ${site.url}/a#b HTTP/1.1`, 400, 'fragment'],
    [`TRACE ${site.url}/a HTTP/1.1`, 400, 'signature'],
    [`GET ftp://${site.address}/a HTTP/1.1`, 400, 'not an http or https URL'],
    ['GET http://127.0.0.1:99999/a HTTP/1.1', 400, 'valid host'],
    ['hello there', 400, 'not valid HTTP'],
    [`GET ${site.url}/${'a'.repeat(33_000)} HTTP/1.1`, 414, 'limits.urlBytes'],
    [`GET ${site.url}/a HTTP/1.1\r\nA: ${'a'.repeat(66_000)}`, 431, 'limits.headBytes'],
  ]) {
    const [, body] = (await dial(t, proxy.url).say(`${head}\r\n\r\n`, /\}\n$/)).split('\r\n\r\n');
    t.has(JSON.parse(body), { code: 'bad-request', status }, head.slice(0, 40));
    t.match(body, cause);
  }
  t.same(site.targets(), []);
  const long = await proxy.get(`${site.url}/${'a'.repeat(30_000)}`, { headers: { a: 'a'.repeat(30_000) } });
  t.equal(long.status, 200, 'just within both limits');
});

t.test("the wait for a request's head has an end", async (t) => {
  const proxy = await serve(t, { limits: { clientHeadSeconds: 0.2 } });
  t.match(await dial(t, proxy.url).say('GET http:', /\}\n$/), 'limits.clientHeadSeconds');
});

t.test('each wait for a site has an end', async (t) => {
  const site = await startSite(t, {
    '/silent': silent,
    '/stalled': stalled,
    '/headless': (_request, response) => response.writeHead(200, html('').headers).write('<head>'),
  });
  const mute = net.createServer((socket) => socket.on('error', silent).resume());
  await once(mute.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => mute.close());

  // robots.txt is read first, and one limit is short at a time, so that a slow machine trips no other.
  await proxy.get(`${site.url}/a`);
  await limit({ connectSeconds: 0.2 });
  t.match((await proxy.get(`https://127.0.0.1:${mute.address().port}/a`)).problem.detail, 'timed out');
  await limit({ firstByteSeconds: 0.2 });
  t.has(await proxy.get(`${site.url}/silent`), { status: 504, code: 'upstream-timeout' });
  await limit({ pageHeadSeconds: 0.2 });
  t.match((await proxy.get(`${site.url}/headless`)).problem, { status: 504, detail: '<head>' });
  await limit({ idleSeconds: 0.2 });
  await t.rejects(proxy.get(`${site.url}/stalled`));
  await eventually(() => proxy.records().some(({ detail }) => /stalled/.test(detail)));
});

async function occupy(t, proxy, site) {
  const [response] = await once(open(proxy.url, `${site.url}/stalled`).on('error', silent).end(), 'response');
  t.teardown(() => response.destroy());
  return response.on('error', silent);
}

t.test('one host gets only its share of connections and of waiting requests', async (t) => {
  await limit({ connectionsPerHost: 1, waitingPerHost: 1 });
  const [busy, other] = [await startSite(t, { '/stalled': stalled }), await startSite(t)];
  const holder = await occupy(t, proxy, busy);
  // Two requests for one page would share a fetch, and so a place in the queue.
  const two = [proxy.get(`${busy.url}/a`), proxy.get(`${busy.url}/b`)];
  t.match((await Promise.race(two)).problem, { code: 'overloaded', detail: 'limits.waitingPerHost' });
  t.equal((await proxy.get(`${other.url}/a`)).status, 200);
  holder.destroy();
  t.same((await Promise.all(two)).map(({ status }) => status).sort(), [200, 503]);
});

t.test('at the limit of all connections an idle one makes way, and a busy one is waited for', async (t) => {
  const proxy = await serve(t, { limits: { connections: 1 } });
  const [first, second] = [await startSite(t), await startSite(t, { '/stalled': stalled })];
  await proxy.get(`${first.url}/a`);
  const holder = await occupy(t, proxy, second);
  const waiting = proxy.get(`${first.url}/b`);
  holder.destroy();
  t.equal((await waiting).status, 200);
});

t.test('a client that hangs up while it waits is logged as 499', async (t) => {
  await limit({});
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 15' });
  await proxy.get(`${site.url}/a`);
  const leaving = new AbortController();
  const both = [1, 2].map((page) =>
    proxy.get(`${site.url}/${page}`, { signal: leaving.signal }).catch(silent),
  );
  t.equal((await Promise.race(both)).code, 'crawl-delay', 'so the other is waiting');
  leaving.abort();
  const isIt = ({ url, status }) => url.startsWith(site.url) && status === 499;
  t.has(await eventually(() => proxy.records().find(isIt)), { outcome: 'failed' });
});

t.test('rules that take too much work refuse the page unsent', async (t) => {
  await limit({ decisionWork: 1000 });
  const rules = Array.from({ length: 200 }, (_, index) => `Disallow: /*a*a*${index}b`);
  const site = await startSite(t, { '/robots.txt': `User-agent: *\n${rules.join('\n')}` });
  const digits = Array.from({ length: 200 }, (_, index) => `${index}b`).join('');
  t.equal((await proxy.get(`${site.url}/${digits}${'a'.repeat(2000)}`)).code, 'terms-too-costly');
  t.same(site.targets(), ['/robots.txt']);
});
