// What the listener does for particular clients: curl's raw UTF-8, git, shell wrappers, model SDKs.
import { once } from 'node:events';
import net from 'node:net';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { dial } from '../../support/client.js';
import { run, serve } from '../../support/commands.js';
import { startHost, startSite } from '../../support/site.js';
import { FREE, NO_PRIVATE, redirect } from '../../support/terms.js';
import { sleep } from '../../support/wait.js';

const api = await startHost(t, 'api.site.test', {
  secure: { '/robots.txt': 'User-agent: *\nDisallow: /', '/l.xml': FREE },
});
const wiki = await startSite(t);
const settings = { network: { connectTo: api.connectTo }, limits: { clientHeadSeconds: 1 } };
const proxy = await serve(t, settings);

t.test('raw UTF-8 in a target is judged, and sent as it came', async (t) => {
  const lines = [];
  const site = net.createServer((socket) =>
    socket.once('data', async (bytes) => {
      const [line] = bytes.toString().split('\r\n');
      lines.push(line);
      if (line.includes('slow')) await sleep(1600);
      socket.end(
        `HTTP/1.0 200 OK\r\n\r\n${line.includes('robots') ? 'User-agent: *\nDisallow: /*søk' : 'page'}`,
      );
    }),
  );
  await once(site.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => site.close());
  const url = `http://127.0.0.1:${site.address().port}`;
  const curl = async (...args) => (await run('curl', ['-s', '-x', proxy.url, ...args])).stdout;
  t.equal(await curl(`${url}/a`, `${url}/?q=møse$&`, '-d', 'ø', `${url}/?slow=ø`), 'pagepagepage');
  t.same(lines.slice(2), ['POST /?q=møse$& HTTP/1.1', 'POST /?slow=ø HTTP/1.1']);
  t.has(JSON.parse(await curl(`${url}/?q=søk`)), { code: 'robots-disallow', url: `${url}/?q=s%C3%B8k` });
  for (const target of ['http://\xc3\xb8.test/', `${url}/\xc3\xb8\x01`])
    t.match(await dial(t, proxy.url).say(`GET ${target} HTTP/1.1\r\nHost: a\r\n\r\n`), /^HTTP\/1.1 400/);
});

t.test("OPTIONS that may go no further is the proxy's to answer, and can ask for a check", async (t) => {
  const site = await startSite(t, { '/robots.txt': NO_PRIVATE });
  const options = (path, headers) => proxy.get(site.url + path, { method: 'OPTIONS', headers });
  t.has(JSON.parse((await options('/a', { 'max-forwards': '0' })).text), {
    name: 'goodguest',
  });
  t.same(site.targets(), []);
  const checked = await options('/private', { 'max-forwards': '0', 'goodguest-check': '1' });
  t.has(JSON.parse(checked.text), { allowed: false, refusal: { code: 'robots-disallow' } });
  await options('/a', { 'max-forwards': '3' });
  t.same([site.targets(), site.last('/a').headers['max-forwards']], [['/robots.txt', '/a'], '2']);
});

t.test('Goodguest-Tls means https on any port, and nothing less', async (t) => {
  const [secure, plain] = [await startSite(t, {}, { tls: true }), await startSite(t)];
  secure.pages['/down'] = redirect(`http://${secure.address}/down`);
  secure.pages['/go'] = redirect(`${secure.url}/a`);
  const get = (address, path) =>
    proxy.get(`http://${address}${path}`, { headers: { 'goodguest-tls': 'required' } });
  t.equal((await get(secure.address, '/a')).headers['goodguest-url'], `${secure.url}/a`);
  t.equal(secure.last('/a').headers['goodguest-tls'], undefined);
  t.equal((await get(secure.address, '/go')).headers.location, `http://${secure.address}/a`);
  t.equal((await get(secure.address, '/down')).code, 'redirect-loop');
  t.same([(await get(plain.address, '/a')).status, plain.targets()], [403, []]);
});

t.test('a refusal reaches a model SDK, git and the operator', async (t) => {
  const get = (headers) => proxy.get('http://api.site.test/v1', { headers });
  const plain = await get({});
  t.match(plain.problem.error.message, /robots-disallow.*robots\.txt.*Use another source/);
  t.equal(plain.problem.fix, undefined);
  const call = await get({ 'x-api-key': 'k' });
  const fix = '--service api.site.test';
  t.same(
    [call.problem.fix, call.headers['goodguest-fix'], (await proxy.recordOf(call)).fix],
    [fix, fix, fix],
  );
  t.notMatch(call.problem.remedy, /another source/);
  const heard = await dial(t, proxy.url).say(
    'GET http://api.site.test/ HTTP/1.1\r\nUser-Agent: git/2.39\r\n\r\n',
    /Remedy/,
  );
  t.match(heard, /Content-Type: text\/plain[^]*Rule +Disallow: \//);
  const tunnel = await dial(t, proxy.url).say(
    'CONNECT a.test:443 HTTP/1.1\r\nUser-Agent: Go-http-client/1.1\r\n\r\n',
    /\}\n$/,
  );
  t.notMatch(tunnel, /goodguest run/);
});

t.test("services take wildcards and private plain hosts, and never see the bot's name", async (t) => {
  const proxy = await serve(t, { ...settings, services: ['*.site.test', `http://${wiki.address}`] });
  for (const [url, site] of [
    ['http://api.site.test/v1', api.secure],
    [`${wiki.url}/v1`, wiki],
  ]) {
    t.equal((await proxy.get(url)).status, 200);
    t.equal(site.last('/v1').headers.signature, undefined);
  }
  const keyed = await proxy.get('http://api.site.test/v1?a=1&key=k');
  t.equal((await proxy.recordOf(keyed)).url, 'https://api.site.test');
  api.secure.pages['/robots.txt'] = '';
  const site = await startSite(t, { '/robots.txt': 'License: https://api.site.test/l.xml' });
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
  t.ok(site.last('/a').headers.signature, 'another port of the same address is a site');
  t.match(api.secure.last('/l.xml').headers, { 'user-agent': /^goodguest\//, signature: undefined });
  t.same(parseSettings({ services: [' @Models', 'HTTP://Wiki.corp/', '*.corp'] }).services, [
    '@models',
    'http://wiki.corp',
    '*.corp',
  ]);
  for (const entry of ['*.com', '*.co.uk', '@other', '*', 'https://a.test/v1'])
    t.throws(() => parseSettings({ services: [entry] }), /services takes/);
});
