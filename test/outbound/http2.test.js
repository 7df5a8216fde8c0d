import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import tls from 'node:tls';
import t from 'tap';
import { credentials } from '../support/certificate.js';
import { open } from '../support/client.js';
import { serve } from '../support/commands.js';
import { eventually, sleep } from '../support/wait.js';
import { listening, startParent } from './support.js';

const { NGHTTP2_REFUSED_STREAM } = http2.constants;
const LARGE = Buffer.from(Array.from({ length: 600_000 }, (_, index) => index % 251));

const pages = {
  '/robots.txt': (_, response) => response.end('User-agent: *\nDisallow: /shut\n'),
  '/page': ({ httpVersion }, response) => response.end(httpVersion),
};
const requests = [];
function answer(request, response) {
  requests.push(request);
  request.stream?.on('error', () => {});
  response.setHeader('content-type', 'text/plain');
  (pages[request.url] ?? (() => response.writeHead(404).end()))(request, response);
}

const proxy = await serve(t);
const address = await listening(t, http2.createSecureServer(credentials, answer));
const get = (path, options) => proxy.get(`https://${address}${path}`, options);
const start = (path, options) => open(proxy.url, `https://${address}${path}`, options).on('error', () => {});

t.test('a site that has only HTTP/2 is judged and signed like any other', async (t) => {
  t.has(await get('/page', { headers: { 'x-many': ['a', 'b'] } }), { status: 200, text: '2.0' });
  t.match(requests.at(-1).headers, { ':authority': address, 'x-many': 'a, b', signature: /./ });
  t.equal((await get('/shut')).code, 'robots-disallow');
  pages['/bytes'] = (_, response) =>
    response.writeHead(200, { 'x-name': 'caf\xe9', 'set-cookie': ['a=1', 'b=2'] }).end();
  t.has((await get('/bytes')).headers, { 'x-name': 'caf\xe9', 'set-cookie': ['a=1', 'b=2'] });
  t.equal((await get('/page', { method: 'HEAD' })).status, 200);
  t.equal(new Set(requests.map(({ socket }) => socket.remotePort)).size, 1, 'one connection served them all');
});

t.test('HTTP/2 is used only where HTTP/1.1 is refused, however that is done', async (t) => {
  const both = { ...credentials, allowHTTP1: true };
  const rejecting = (request, response) =>
    request.stream ? answer(request, response) : response.writeHead(505).end();
  // Like many servers, it names no protocol to a client that offers none of its own. Node would send an alert.
  const [unnamed, named] = [tls.createServer(credentials), http2.createSecureServer(credentials, answer)];
  unnamed.on('secureConnection', (socket) => socket.on('error', () => {}).end('\0\0\0\x04\0\0\0\0\0'));
  const withoutAlert = net.createServer((socket) =>
    socket.once('readable', () => {
      const hello = socket.read();
      socket.unshift(hello);
      (hello.includes('\x02h2\x08') ? named : unnamed).emit('connection', socket);
    }),
  );
  for (const [server, expected] of [
    [http2.createSecureServer(both, answer), { status: 200, text: '1.1' }],
    [http2.createSecureServer(both, rejecting), { status: 200, text: '2.0' }],
    [withoutAlert, { status: 200, text: '2.0' }],
  ]) {
    const url = `https://${await listening(t, server)}/page`;
    for (const answered of await Promise.all([1, 2, 3].map(() => proxy.get(url, { method: 'POST' }))))
      t.has(answered, expected);
  }
});

t.test('it is reached through a parent proxy', async (t) => {
  const parent = await startParent(t, { [address]: address }, { tunnelsAnywhere: true });
  const behind = await serve(t, { network: { parentProxy: `http://${parent.address}` } });
  t.has(await behind.get(`https://${address}/page`), { status: 200, text: '2.0' });
  t.strictSame([...new Set(parent.seen)], [`CONNECT ${address}`]);
});

t.test('a whole response arrives whole, whatever follows it', async (t) => {
  for (const [name, page] of Object.entries({
    trailers: (_, response) => (response.addTrailers({ a: 'b' }), response.end(LARGE)),
    'GOAWAY before it': ({ stream }, response) => (stream.session.close(), response.end(LARGE)),
    'an early hint': ({ stream }, response) => (
      stream.additionalHeaders({ ':status': 103 }),
      response.end(LARGE)
    ),
  })) {
    pages['/whole'] = page;
    t.ok((await get('/whole')).body.equals(LARGE), name);
  }
});

t.test('a cut response is never passed off as whole', async (t) => {
  for (const [name, cut] of Object.entries({
    'a reset with no error': (stream) => stream.destroy(),
    'a reset with an error': (stream) => stream.destroy(new Error()),
    'a closed connection': (stream) => stream.session.destroy(),
  })) {
    let stream;
    pages['/cut'] = (request, response) => ((stream = request.stream), response.write('part'));
    const [response] = await once(start('/cut').end(), 'response');
    cut(stream);
    await t.rejects(response.toArray(), name);
  }
});

t.test('a refused stream is repeated only if that is safe', async (t) => {
  for (const [options, status, expected] of [
    [{}, 200, 2],
    [{ method: 'POST', body: 'one' }, 502, 1],
  ]) {
    await get('/page');
    let arrivals = 0;
    pages['/busy'] = ({ stream }, response) =>
      ++arrivals === 1 ? stream.close(NGHTTP2_REFUSED_STREAM) : response.end();
    t.strictSame([(await get('/busy', options)).status, arrivals], [status, expected]);
  }
});

t.test('uploads', async (t) => {
  pages['/echo'] = (request, response) => request.pipe(response);
  for (const method of ['POST', 'DELETE']) {
    const headers = { 'content-length': LARGE.length };
    t.ok((await get('/echo', { method, headers, body: LARGE })).body.equals(LARGE), method);
  }

  pages['/early'] = (_, response) => response.writeHead(413).end('too large');
  t.has(await get('/early', { method: 'POST', body: LARGE }), { status: 413, text: 'too large' });

  let [site, wasEnded] = [undefined, false];
  pages['/left'] = ({ stream }) => (site = stream).on('end', () => (wasEnded = !stream.closed)).resume();
  const upload = start('/left', { method: 'POST' });
  upload.write('part');
  await eventually(() => site);
  upload.destroy();
  await eventually(() => site.destroyed);
  t.notOk(wasEnded, 'an upload that its client left does not pass for whole');
});

t.test('a client that stops reading slows the site, and one that leaves stops it', async (t) => {
  let [site, written] = [undefined, 0];
  pages['/endless'] = ({ stream }, response) => {
    site = stream;
    const write = (error) =>
      error || response.write(LARGE, (failure) => write(failure, (written += LARGE.length)));
    write();
  };
  const [response] = await once(start('/endless').end(), 'response');
  for (let before; before !== written && written < 100e6; await sleep(100)) before = written;
  t.ok(written < 100e6);
  response.destroy();
  await eventually(() => site.destroyed);
});

t.test('silence has its limits, and a WebSocket is refused by name', async (t) => {
  pages['/silent'] = () => {};
  pages['/stalled'] = (_, response) => response.write('part');
  await proxy.reloadWith({ limits: { firstByteSeconds: 0.2 } });
  t.equal((await get('/silent')).code, 'upstream-timeout');
  await proxy.reloadWith({ limits: { idleSeconds: 0.2 } });
  await t.rejects(get('/stalled'));
  const headers = { connection: 'upgrade', upgrade: 'websocket' };
  t.match((await get('/page', { headers })).problem.detail, 'only HTTP/2');
});
