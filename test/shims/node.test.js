// What the Node shim puts on the wire. A plain site acts as the proxy, and records it.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { run } from '../support/commands.js';
import { folder } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { behind, pythonWith, shims, withCredentials } from './support.js';

const mockProxy = await startSite(t);
const site = await startSite(t, {}, { tls: true });
const proxyUrl = withCredentials(mockProxy.url, 'me:secret');
const AUTHORIZATION = `Basic ${btoa('me:secret')}`;
const page = `${site.url}/a`;

const node = (script, env = behind(proxyUrl)) => run(process.execPath, ['-e', script], { env });
const fetchScript = (url) => `fetch("${url}").then((response) => response.text())`;

t.beforeEach(() => {
  mockProxy.requests.length = site.requests.length = 0;
});

t.test('every way of calling node:http leaves in absolute form', async (t) => {
  const calls = [
    `https.get('${page}', done)`,
    `https.get(new URL('${site.url}/b'), { path: '/a' }, done)`,
    `https.request({ host: '127.0.0.1', port: '${site.port}', path: '/a', agent: false }, done).end()`,
    `https.get('${page}', { createConnection: (options) => tls.connect(options) }, done)`,
    `https.get('${page}', { headers: ['Host', '${site.address}', 'Proxy-Authorization', 'other'] }, done)`,
    `https.request('${page}', { method: 'PUT', headers: { expect: '100-continue' } }, done).on('continue', function () { this.end('x'); })`,
    `new http.ClientRequest('${page}', { agent: new https.Agent() }, done).end()`,
    `import('node:https').then(({ get }) => get('${page}', done))`,
  ];
  const steps = calls.map(
    (call) => `await new Promise((next) => { const done = (r) => r.resume().on('end', next); ${call}; });`,
  );
  t.match(await node(`(async () => { ${steps.join('\n')} })()`), { status: 0, stderr: /^$/ });
  t.strictSame(
    mockProxy.requests.map(({ target, rawHeaders }) => [
      target,
      rawHeaders.filter((text) => /^Basic|^other/.test(text)),
    ]),
    calls.map(() => [page, [AUTHORIZATION]]),
  );
  t.strictSame(site.targets(), []);
});

t.test('a body is sent as it is, even in one write with the head', async (t) => {
  const body = 'x\r\nProxy-Authorization: kept\r\n\r\nGET / HTTP/1.1\r\n';
  await node(`https.request('${page}', { method: 'POST' }, (r) => r.resume()).end(${JSON.stringify(body)})`);
  t.equal(String(mockProxy.last(page).body), body);
});

t.test('requests share a connection, and an idle one does not hold the program up', async (t) => {
  const { stdout } = await node(`
    const get = () => new Promise((next) => https.get('${page}', function (r) { r.resume().on('close', () => next(this.reusedSocket)); }));
    get().then(get).then((reused) => console.log(reused, process.getActiveResourcesInfo().includes('TCPSocketWrap')))`);
  t.equal(stdout, 'true false\n');
});

t.test('requests made at once each keep their own site and scheme', async (t) => {
  const origins = [site.url, `http://${site.address}`, `https://${mockProxy.address}`];
  const urls = Array.from({ length: 60 }, (_, index) => `${origins[index % 3]}/${index}`);
  await node(`const { Agent, ProxyAgent, request } = require('undici');
    const dispatchers = [new Agent({ connections: 2, pipelining: 4 }), new ProxyAgent(process.env.HTTP_PROXY)];
    for (const url of ${JSON.stringify(urls)}) {
      fetch(url).then((response) => response.text());
      (url.startsWith('https') ? https : http).get(url, (response) => response.resume());
      for (const dispatcher of dispatchers) request(url, { dispatcher }).then(({ body }) => body.dump());
    }`);
  t.strictSame(mockProxy.targets().sort(), urls.flatMap((url) => Array(4).fill(url)).sort());
});

t.test("the client sees neither the proxy's credentials nor a changed path", async (t) => {
  const { stdout } = await node(`
    const request = https.get('${page}', (r) => console.log(r.resume().req.path, request._header.includes('Basic')))`);
  t.equal(stdout, '/a false\n');
});

t.test("Node's own proxy support changes nothing", async (t) => {
  const env = behind(proxyUrl, '', { NODE_USE_ENV_PROXY: '1' });
  await node(`${fetchScript(page)}.then(() => https.get('${page}', (r) => r.resume()))`, env);
  t.strictSame(mockProxy.targets(), [page, page]);
});

t.test('NO_PROXY keeps TLS, to the site itself', async (t) => {
  await node(
    `${fetchScript(page)}.then(() => https.get('${page}', (r) => r.resume()))`,
    behind(proxyUrl, site.address),
  );
  t.strictSame([mockProxy.targets(), site.targets()], [[], ['/a', '/a']]);
});

t.test('Unix sockets and other protocols are left alone', async (t) => {
  const socketPath = join(folder(), 's');
  const local = http.createServer((request, response) => response.end(request.url)).listen(socketPath);
  const database = net.createServer((socket) => socket.end('ready')).listen(0, '127.0.0.1');
  t.teardown(() => [local, database].forEach((server) => server.close()));
  await once(database, 'listening');
  const { stdout } = await node(`(async () => {
    const { Client } = require('undici');
    const client = new Client('http://localhost', { socketPath: '${socketPath}' });
    console.log(await (await client.request({ path: '/one', method: 'GET' })).body.text());
    await client.close();
    const [response] = await events.once(http.get({ socketPath: '${socketPath}', path: '/two' }), 'response');
    console.log(String(await response.toArray()));
    console.log(String(await net.connect(${database.address().port}, '127.0.0.1').toArray()));
    const secure = tls.connect(${site.port}, '127.0.0.1', () => console.log(secure.end().authorized));
  })()`);
  t.equal(stdout, '/one\n/two\nready\ntrue\n');
  t.strictSame(mockProxy.targets(), []);
});

t.test('what cannot pass the proxy fails, and says why', async (t) => {
  const cases = [
    [
      `http2.connect('${site.url}').request({ ':path': '/a' }).end()`,
      /goodguest: HTTP\/2 to 127\.0\.0\.1:\d+ cannot pass/,
    ],
    [
      `const connect = (_, done) => { const s = tls.connect(${site.port}, '127.0.0.1', () => done(null, s)); };
      require('undici').request('https://news.site.test/a', { dispatcher: new (require('undici').Agent)({ connect }) })`,
      /goodguest: a custom connector went around the proxy to news\.site\.test:443/,
    ],
    [fetchScript(page), /ECONNREFUSED/, behind(`http://${await closedAddress()}`)],
    [fetchScript(page), /^goodguest: HTTPS_PROXY or HTTP_PROXY must name the proxy/, behind('')],
    [
      fetchScript(page),
      /^goodguest: HTTPS_PROXY or HTTP_PROXY must name/,
      behind('socks5://me:secret@127.0.0.1:1'),
    ],
  ];
  for (const [script, message, env] of cases) {
    const { status, stderr } = await node(script, env);
    t.not(status, 0);
    t.match(stderr, message);
    t.notMatch(stderr, 'secret');
  }
  t.strictSame(site.targets(), []);
});

t.test('a 407, which fetch would hide, is explained', async (t) => {
  mockProxy.pages[`${site.url}/locked`] = { status: 407 };
  t.match((await node(fetchScript(`${site.url}/locked`))).stderr, /goodguest: the proxy answered 407/);
});

t.test('children and workers stay behind the proxy, whatever environment they are given', async (t) => {
  const child = (name) => `process.execPath, ['-e', '${fetchScript(`${site.url}/${name}`)}']`;
  const worker = (name, options) =>
    `new worker_threads.Worker('${fetchScript(`${site.url}/${name}`)}', ${options})`;
  const { status, stderr } = await node(`
    child_process.spawnSync(${child('inherits')});
    child_process.execFileSync(${child('sync')}, { env: {} });
    child_process.spawn(${child('own-options')}, { env: { NODE_OPTIONS: '--no-warnings' } });
    util.promisify(child_process.execFile)(${child('promise')}, { env: { A: 'b=c' } }).then(() => {
      ${worker('worker', '{ eval: true }')};
      ${worker('bare-worker', '{ eval: true, env: {} }')};
    })`);
  t.equal(status, 0, 'ends well', { stderr });
  const names = ['bare-worker', 'inherits', 'own-options', 'promise', 'sync', 'worker'];
  t.strictSame(
    mockProxy.targets().sort(),
    names.map((name) => `${site.url}/${name}`),
  );
  t.strictSame(site.targets(), []);
});

t.test("a child's own variables are kept", async (t) => {
  const { stdout } = await node(`
    const env = { A: 'b=c', NO_PROXY: 'own.test', PYTHONPATH: '/own' };
    for (const start of [child_process.spawnSync, child_process.spawn]) {
      start('/bin/sh', ['-c', 'echo "$A $no_proxy $PYTHONPATH"'], { env: Object.create(env), stdio: 'inherit' });
    }`);
  t.equal(stdout, `b=c own.test ${shims}/python:/own\n`.repeat(2));
});

const [python, needsPython] = pythonWith('urllib');
t.test('a Python child gets its shim too', needsPython, async (t) => {
  await node(`child_process.spawn('${python}', ['-c', 'import urllib.request as u; u.urlopen("${page}")'],
    { env: { PATH: process.env.PATH } })`);
  t.strictSame(mockProxy.targets(), [page]);
});

t.test('a second copy of the shim stands aside', async (t) => {
  const { NODE_OPTIONS } = behind(proxyUrl);
  const copy = import.meta.resolve('#lib/shims/node/register.cjs').replace('file://', '');
  await node(fetchScript(page), { ...behind(proxyUrl), NODE_OPTIONS: `${NODE_OPTIONS} --require "${copy}"` });
  t.strictSame(mockProxy.targets(), [page]);
});
