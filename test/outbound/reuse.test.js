import { once } from 'node:events';
import t from 'tap';
import { open } from '../support/client.js';
import { preloading, serve } from '../support/commands.js';
import { startHost, startSite } from '../support/site.js';
import { eventually, sleep } from '../support/wait.js';

// Under `Keep-Alive: timeout=3` undici closes an idle connection after a second. Stalling the proxy for
// longer, between handing a request over and its being written, makes certain what is otherwise a race.
const stallingOnce = preloading(`
  import { subscribe } from 'node:diagnostics_channel';
  const stalled = new Set();
  subscribe('undici:request:create', ({ request: { origin, path } }) => {
    if (path !== '/late' || stalled.has(String(origin))) return;
    stalled.add(String(origin));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
  });`);

const shared = await serve(t);

t.test('a POST of which nothing was sent takes another connection', async (t) => {
  const hosts = { 'news.site.test': undefined, 'api.site.test': undefined };
  for (const name in hosts) hosts[name] = await startHost(t, name);
  const connectTo = Object.assign({}, ...Object.values(hosts).map((host) => host.connectTo));
  const proxy = await serve(t, { services: ['api.site.test'], network: { connectTo } }, stallingOnce);
  for (const [name, { secure }] of Object.entries(hosts)) {
    secure.pages['/first'] = { headers: { connection: 'keep-alive', 'keep-alive': 'timeout=3' } };
    await proxy.get(`https://${name}/first`, { method: 'POST', body: 'one' });
    const answer = await proxy.get(`https://${name}/late`, { method: 'POST', body: 'two' });
    t.has(answer, { status: 200, text: 'hello' }, name);
    const bodies = secure.requests.filter(({ method }) => method === 'POST').map(({ body }) => String(body));
    t.strictSame(bodies, ['one', 'two'], 'each arrived whole, once');
  }
});

t.test('a request that the site began to answer is not repeated', async (t) => {
  const [proxy, site] = [shared, await startSite(t)];
  for (const method of ['DELETE', 'GET']) {
    for (const answer of ['HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\n', 'HTTP/1.1 200 OK\r\nA: b']) {
      await proxy.get(`${site.url}/a`);
      let arrivals = 0;
      site.pages['/broken'] = ({ socket }) => {
        arrivals++;
        socket.end(answer);
      };
      const { code } = await proxy.get(`${site.url}/broken`, { method });
      t.strictSame([code, arrivals], ['upstream-failed', 1], `${method}, ${JSON.stringify(answer)}`);
    }
  }
});

t.test('what is left of an earlier answer fails no GET, and repeats nothing else', async (t) => {
  const site = await startSite(t);
  const payment = { headers: { 'payment-signature': 'e30=' } };
  for (const [stray, options, status, arrivals] of [
    ['</html>\n', {}, 200, 2],
    ['\0'.repeat(200_000), {}, 200, 2],
    ['HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n', {}, 200, 2],
    ['</html>\n', { method: 'DELETE' }, 502, 1],
    ['</html>\n', { method: 'POST', body: 'one' }, 502, 1],
    ['</html>\n', payment, 502, 1],
  ]) {
    await shared.get(`${site.url}/a`);
    const sockets = [];
    site.pages['/next'] = ({ socket }, response) => {
      if (sockets.push(socket) === 1) socket.write(stray);
      response.end('page');
    };
    const answer = await shared.get(`${site.url}/next`, options);
    t.strictSame([answer.status, new Set(sockets).size], [status, arrivals], JSON.stringify(options));
  }
});

t.test('idle connections leave descriptors for new sites', async (t) => {
  const limited = { wrapper: ['sh', '-c', 'ulimit -n 96 && exec "$@"', 'sh'] };
  const proxy = await serve(t, {}, limited);
  const statuses = new Set();
  for (let count = 0; count < 120; count++)
    statuses.add((await proxy.get(`${(await startSite(t)).url}/a`)).status);
  t.strictSame([...statuses], [200]);
});

for (const limit of ['connectionsPerHost', 'connections']) {
  t.test(`requests from before a reload still count against limits.${limit}`, async (t) => {
    const proxy = await shared.reloadWith({ limits: { [limit]: 2 } });
    const held = [];
    const site = await startSite(t, { '/held': (_request, response) => held.push(response) });
    const start = () => once(open(proxy.url, `${site.url}/held`).end(), 'response');
    const first = [start(), start()];
    await eventually(() => held.length === 2);
    await proxy.reload();
    const third = proxy.get(`${site.url}/third`);
    await Promise.race([third, sleep(300)]);
    t.notOk(site.last('/third'), 'a third has not gone out');
    for (const response of held) response.end();
    await Promise.all(first);
    t.equal((await third).status, 200);
  });
}
