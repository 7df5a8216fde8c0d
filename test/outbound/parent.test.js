import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import t from 'tap';
import { WebSocketServer } from 'ws';
import { open } from '../support/client.js';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startHost, startSite } from '../support/site.js';
import { NO_PRIVATE } from '../support/terms.js';
import { listening, startParent } from './support.js';

const PARENTS = /^The parent proxy \(network\.parentProxy\)/;
const routes = {};
let count = 0;
async function newHost(ports) {
  const name = `s${++count}.site.test`;
  const host = await startHost(t, name, ports);
  Object.assign(routes, host.connectTo);
  return { ...host, name };
}

const parent = await startParent(t, routes);
const network = { parentProxy: `http://corp:s%40cret%@${parent.address}`, parentResolves: true };
// The sites have public names, for which a proxy with no public identity sends unsigned requests.
const proxy = await serve(t, { network: { ...network, allowPrivate: [] } });
t.afterEach(() => (parent.refuse = () => undefined));

t.test('https goes through a tunnel, and plain http is relayed, both under their robots.txt', async (t) => {
  const pages = { '/robots.txt': NO_PRIVATE };
  const { name, plain, secure } = await newHost({ plain: pages, secure: pages });
  routes[`${name}:8080`] = plain.address;
  for (const [origin, site] of [
    [`http://${name}`, secure],
    [`http://${name}:8080`, plain],
  ]) {
    t.equal((await proxy.get(`${origin}/a//b?`, { method: 'POST', body: 'x' })).text, 'hello');
    t.equal(String(site.last('/a//b?').body), 'x');
    t.equal((await proxy.get(`${origin}/private`)).code, 'robots-disallow');
    t.notOk(site.requests.some(({ headers }) => headers['proxy-authorization']));
  }
  t.ok(parent.seen.includes(`CONNECT ${name}:443`));
  t.ok(parent.seen.includes(`POST http://${name}:8080/a//b?`));
  t.same([...parent.credentials], [`Basic ${btoa('corp:s@cret%')}`]);
});

t.test(
  "the parent's refusal is named as its own, is not remembered, and never leads to plain http",
  async (t) => {
    for (const status of [403, 407, 500, 502, 503, 504]) {
      const { name, plain } = await newHost({ plain: { '/robots.txt': NO_PRIVATE } });
      routes[`${name}:8080`] = plain.address;
      parent.refuse = () => `${status} No\r\nRetry-After: 600`;
      for (const origin of [`http://${name}`, `https://${name}`, `http://${name}:8080`]) {
        const { problem } = await proxy.get(`${origin}/private`);
        t.match(problem, { code: 'upstream-failed', detail: PARENTS }, origin);
        t.match(problem.detail, `answered ${status}`);
      }
      parent.refuse = () => undefined;
      t.equal((await proxy.get(`http://${name}/a`)).headers['goodguest-url'], `https://${name}/a`);
      t.equal((await proxy.get(`http://${name}:8080/private`)).code, 'robots-disallow');
    }
  },
);

t.test('a site goes plain when the parent says that its port 443 is closed', async (t) => {
  for (const mark of [
    'X-Squid-Error: ERR_CONNECT_FAIL 111',
    'Proxy-Status: corp; error=connection_refused',
  ]) {
    const { name } = await newHost();
    parent.refuse = ({ url }) => (url.endsWith(':443') ? `503 No\r\n${mark}` : undefined);
    t.equal((await proxy.get(`http://${name}/a`)).headers['goodguest-url'], `http://${name}/a`);
  }
});

t.test("a site's own errors are relayed as the site's", async (t) => {
  const { name, plain } = await newHost({ plain: { '/robots.txt': { status: 403 }, '/a': { status: 403 } } });
  routes[`${name}:8080`] = plain.address;
  const ask = () => proxy.get(`http://${name}:8080/a`);
  t.has(await ask(), { status: 403, code: undefined });
  parent.refuse = () => '403 No';
  t.match((await ask()).problem.detail, PARENTS, 'no Via, from a parent that adds it');
  parent.refuse = () => '404 No\r\nVia: 1.1 squid\r\nX-Squid-Error: ERR_ACCESS_DENIED 0';
  t.match((await ask()).problem.detail, PARENTS);
  parent.refuse = () => undefined;
  parent.via = {};
  await proxy.get(`http://${name}:8080/b`);
  t.has(await ask(), { status: 403, code: undefined }, 'no Via, from a parent that never adds it');
});

t.test('a WebSocket takes a tunnel, and is refused where the parent opens none', async (t) => {
  const { name, plain, secure } = await newHost();
  new WebSocketServer({ server: secure.server }).on('connection', (socket) => socket.close());
  const headers = {
    connection: 'upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': btoa('sixteen bytes ok'),
  };
  const [response, socket] = await once(open(proxy.url, `https://${name}/ws`, { headers }).end(), 'upgrade');
  socket.destroy();
  t.equal(response.statusCode, 101);
  routes[`${name}:8080`] = plain.address;
  parent.via = { via: '1.1 parent' };
  t.match(
    (await proxy.get(`http://${name}:8080/ws`, { headers })).problem.detail,
    /403 when asked for a tunnel/,
  );
});

t.test('the guard still holds, and the password is shown nowhere', async (t) => {
  const site = await startSite(t);
  const before = parent.seen.length;
  for (const host of ['127.0.0.1', 'localhost', 'a.localhost'])
    t.equal((await proxy.get(`http://${host}:${site.port}/a`)).code, 'private-address', host);
  t.equal(parent.seen.length, before);
  const { text: status } = await proxy.admin('/status');
  t.notMatch(
    status + proxy.output.stdout + proxy.output.stderr,
    new RegExp(`cret|${btoa('corp:s@cre').slice(0, 12)}`),
  );
});

t.test('a parent that is down, silent or no proxy at all is named', async (t) => {
  const fakes = [() => {}, (socket) => socket.end(), (socket) => socket.end('SSH-2.0\r\n')];
  const addresses = [await closedAddress()];
  for (const fake of fakes)
    addresses.push(
      await listening(
        t,
        createServer((socket) => fake(socket.on('error', () => {}))),
      ),
    );
  const behind = await serve(t, { limits: { connectSeconds: 0.3, probeSeconds: 0.1 } });
  for (const address of addresses) {
    const settings = { ...behind.settings, network: { ...network, parentProxy: `http://${address}` } };
    writeFileSync(behind.configFile, JSON.stringify(settings));
    await behind.reload();
    for (const origin of ['http://a.site.test', 'https://a.site.test', 'http://a.site.test:8080'])
      t.match((await behind.get(`${origin}/a`)).problem.detail, PARENTS, origin);
  }
});

t.test('the commands that fetch use the parent too', async (t) => {
  const { name, secure } = await newHost();
  const config = ['--config', save('s.yaml', { stateDir: folder(), network })];
  await goodguest(['directory', name, ...config]);
  await goodguest(['connect', `https://${name}`, '--token', 'ggi_' + 'a'.repeat(43), ...config]);
  t.match(secure.targets(), [/signatures-directory/, /enrol/]);
  parent.refuse = () => '407 No';
  const { stderr } = await goodguest([
    'connect',
    `https://${name}`,
    '--token',
    'ggi_' + 'a'.repeat(43),
    ...config,
  ]);
  t.match(stderr, /Cannot reach the hub .* The parent proxy .* 407/);
  t.notMatch(stderr, 'cret');
});
