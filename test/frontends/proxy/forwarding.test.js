import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import t from 'tap';
import { dial, open } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { raw, startHost, startSite } from '../../support/site.js';
import { NO_PRIVATE } from '../../support/terms.js';
import { eventually, sleep } from '../../support/wait.js';

const idn = await startHost(t, 'xn--bcher-kva.site.test');
const proxy = await serve(t, { network: { connectTo: idn.connectTo } });
const site = await startSite(t, { '/robots.txt': NO_PRIVATE });
const valuesOf = (flat, name) => flat.filter((_, at) => at % 2 && flat[at - 1].toLowerCase() === name);
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

t.test('the path and query arrive byte for byte', async (t) => {
  for (const path of ['/a/../b', '//a//b', '/%7e%2F', '/a?', '/a\\b', '/a;b=c?d=%zz&e=[1]', '/a|b^c']) {
    await proxy.get(site.url + path);
    t.equal(site.targets().at(-1), path);
  }
  await proxy.get(`${site.url}?q`);
  t.equal(site.targets().at(-1), '/?q', 'an empty path is /');
});

t.test('a site learns nothing of the client but what it asks for', async (t) => {
  const withheld = {
    'proxy-authorization': 'Basic eDp5',
    'proxy-connection': 'keep-alive',
    'crawler-max-price': 'USD 9',
    'crawler-exact-price': 'USD 9',
    'x-forwarded-for': '10.1.1.1',
    forwarded: 'for=10.1.1.1',
    te: 'trailers',
    'x-hop': 'named by Connection',
  };
  const replaced = { 'user-agent': 'mine', signature: 'mine', 'signature-agent': 'mine', via: 'mine' };
  await proxy.get(`${site.url}/a`, {
    headers: { ...withheld, ...replaced, host: 'mine', connection: 'x-hop', cookie: 'c=1', accept: 'text/x' },
  });
  const { headers, rawHeaders } = site.last('/a');
  t.same(
    Object.keys(withheld).filter((name) => name in headers),
    [],
  );
  t.notMatch(rawHeaders.join(' '), /mine/);
  t.has(headers, { host: site.address, via: '1.1 goodguest', cookie: 'c=1', accept: 'text/x' });
});

t.test('repeated fields and bytes beyond ASCII survive both ways', async (t) => {
  site.pages['/fields'] = raw(
    'HTTP/1.1 200 Fine\r\nContent-Length: 2\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nConnection: close\r\n' +
      'Content-Disposition: attachment; filename="caf\xc3\xa9"\r\nGoodguest-Licence: forged\r\nAlt-Svc: h3=":443"\r\n\r\nok',
  );
  const heard = await dial(t, proxy.url).say(
    `GET ${site.url}/fields HTTP/1.1\r\nX-Name: one\r\nX-Name: tw\xf6\r\n\r\n`,
    /ok$/,
  );
  t.same(valuesOf(site.last('/fields').rawHeaders, 'x-name'), ['one', 'tw\xf6']);
  t.match(heard, /^HTTP\/1.1 200 Fine\r\n/);
  t.match(heard, 'Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n');
  t.match(heard, 'filename="caf\xc3\xa9"');
  t.match(heard, `Goodguest-Url: ${site.url}/fields\r\n`);
  t.notMatch(heard, /forged|alt-svc/i);
});

t.test('a site is offered only codings that the proxy can read', async (t) => {
  for (const [offered, sent] of [
    ['gzip, zstd, br;q=0.5', 'gzip, br;q=0.5'],
    ['zstd', 'identity'],
    ['*', 'identity'],
  ]) {
    await proxy.get(`${site.url}/a`, { headers: { 'accept-encoding': offered } });
    t.equal(site.last('/a').headers['accept-encoding'], sent);
  }
});

t.test('any method, with a body of stated or unstated length', async (t) => {
  const body = randomBytes(300_000);
  for (const method of ['POST', 'PUT', 'PATCH', 'DELETE', 'PROPFIND', 'OPTIONS', 'GET']) {
    for (const headers of [{ 'content-length': body.length }, { 'transfer-encoding': 'chunked' }]) {
      const { status } = await proxy.get(`${site.url}/up`, { method, headers, body });
      const seen = site.last('/up');
      t.same([status, seen.method, digest(seen.body)], [200, method, digest(body)]);
    }
  }
});

t.test('answers that have no body keep the connection in step', async (t) => {
  site.pages['/sized'] = { headers: { 'content-length': 5 }, body: 'hello' };
  site.pages['/304'] = { status: 304 };
  site.pages['/204'] = { status: 204 };
  const { say } = dial(t, proxy.url);
  t.match(await say(`HEAD ${site.url}/sized HTTP/1.1\r\n\r\n`), /content-length: 5\r\n/i);
  t.match(await say(`HEAD ${site.url}/private HTTP/1.1\r\n\r\n`), /^HTTP\/1.1 403 [^{]*$/);
  for (const status of [304, 204])
    t.match(await say(`GET ${site.url}/${status} HTTP/1.1\r\n\r\n`), RegExp(`^HTTP/1.1 ${status}`));
});

t.test('an event stream is passed on as it comes', async (t) => {
  let stream;
  site.pages['/events'] = (_request, response) =>
    (stream = response.writeHead(200, { 'content-type': 'text/event-stream' })).flushHeaders();
  const [response] = await once(open(proxy.url, `${site.url}/events`).end(), 'response');
  for (const event of ['data: 1\n\n', 'data: 2\n\n']) {
    stream.write(event);
    t.equal(String(await once(response, 'data')), event);
  }
  stream.end();
});

/** Writes until the stream has taken nothing more for a while, and returns how much that was. */
async function fill(stream, most) {
  const chunk = Buffer.alloc(1 << 20);
  for (let written = 0; written < most; written += chunk.length) {
    stream.write(chunk);
    if (await Promise.race([once(stream, 'drain').then(() => false), sleep(500, true)])) return written;
  }
  return most;
}

t.test('whoever does not read holds back whoever writes', async (t) => {
  const most = 256 << 20;
  let download;
  site.pages['/endless'] = (_request, response) => (download = fill(response, most));
  const [response] = await once(open(proxy.url, `${site.url}/endless`).end(), 'response');
  t.ok((await download) < most / 2, 'a client that does not read');
  response.destroy();

  site.pages['/deaf'] = () => {};
  const upload = open(proxy.url, `${site.url}/deaf`, { method: 'PUT' }).on('error', () => {});
  t.ok((await fill(upload, most)) < most / 2, 'a site that does not read');
  upload.destroy();
});

t.test('a client that expects 100 is told to go on only if its request is allowed', async (t) => {
  const head = (path) =>
    `PUT ${site.url}${path} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n`;
  t.match(await dial(t, proxy.url).say(head('/private')), /^HTTP\/1.1 403/);
  const { say } = dial(t, proxy.url);
  t.match(await say(head('/put')), /^HTTP\/1.1 100/);
  t.match(await say('data'), /^HTTP\/1.1 200/);
  t.equal(String(site.last('/put').body), 'data');
});

t.test('pipelined requests are each judged, and answered in order', async (t) => {
  site.pages['/slow'] = (_request, response) => setTimeout(() => response.end('first'), 200);
  site.pages['/quick'] = 'last';
  const requests = ['/slow', '/private', '/quick'].map((path) => `GET ${site.url}${path} HTTP/1.1\r\n\r\n`);
  t.match(await dial(t, proxy.url).say(requests.join(''), /last/), /first[^]*robots-disallow[^]*last/);
});

t.test('a refused upload does not spoil the next request on its connection', async (t) => {
  const smuggled = `GET ${site.url}/smuggled HTTP/1.1\r\n\r\n`;
  const { say } = dial(t, proxy.url);
  await say(`POST ${site.url}/private HTTP/1.1\r\nContent-Length: ${smuggled.length}\r\n\r\n`, /\}\n$/);
  t.match(await say(`${smuggled}GET ${site.url}/a HTTP/1.1\r\n\r\n`), `Goodguest-Url: ${site.url}/a\r\n`);
  t.notOk(site.last('/smuggled'));
});

t.test('an offer of h2c is ignored, and HTTP/1.0 is served', async (t) => {
  const offer = 'Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk';
  const post = `POST ${site.url}/h2c HTTP/1.1\r\n${offer}\r\nContent-Length: 2\r\n\r\nhi`;
  t.match(await dial(t, proxy.url).say(post, /hello/), /^HTTP\/1.1 200/);
  t.same([site.last('/h2c').headers.upgrade, String(site.last('/h2c').body)], [undefined, 'hi']);

  const old = dial(t, proxy.url);
  t.match(await old.say(`GET ${site.url}/a HTTP/1.0\r\n\r\n`, /hello/), /\r\n\r\nhello$/);
  await eventually(() => old.socket.destroyed);
});

t.test('an international name, in any spelling, is one host', async (t) => {
  for (const host of ['xn--bcher-kva.site.test', 'B%C3%BCcher.Site.Test', 'xn--bcher-kva.site.test:80']) {
    t.equal(
      (await proxy.get(`http://${host}/a`)).headers['goodguest-url'],
      'https://xn--bcher-kva.site.test/a',
    );
  }
  t.same(idn.secure.targets(), ['/robots.txt', '/a', '/a', '/a']);
});

const hasIpv6 = Object.values(networkInterfaces()).some((all) =>
  all.some(({ address }) => address === '::1'),
);

t.test('an IPv6 literal', { skip: !hasIpv6 && 'there is no IPv6 loopback' }, async (t) => {
  for (const tls of [false, true]) {
    const six = await startSite(t, {}, { host: '::1', tls });
    t.equal((await proxy.get(`${six.url}/a`)).status, 200);
    t.equal(six.last('/a').headers.host, six.address);
  }
});

t.test('each request has one audit record, which holds no secret', async (t) => {
  const headers = { authorization: 'Bearer secret', cookie: 'a=secret' };
  const allowed = await proxy.get(`http://me:secret@${site.address}/a`, { headers });
  const refused = await proxy.get(`http://me:secret@${site.address}/private`, { headers });
  t.match(await proxy.recordOf(allowed), { url: `${site.url}/a`, outcome: 'allowed', keyId: /./, bytes: 5 });
  t.match(await proxy.recordOf(refused), { outcome: 'refused', status: 403, code: 'robots-disallow' });
  t.notMatch(proxy.output.stdout + refused.text, /secret/);
  const ids = proxy.records().map(({ id }) => id);
  t.equal(new Set(ids).size, ids.length);
});
