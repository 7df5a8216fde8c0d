import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import t from 'tap';
import { WebSocket, WebSocketServer } from 'ws';
import { dial } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { raw, startSite } from '../../support/site.js';
import { NO_PRIVATE } from '../../support/terms.js';
import { eventually } from '../../support/wait.js';

const proxy = await serve(t);

async function echoSite(t, tls) {
  const site = await startSite(t, { '/robots.txt': NO_PRIVATE }, { tls });
  const server = new WebSocketServer({ server: site.server });
  const peers = [];
  server.on('connection', (socket, request) => {
    peers.push({ socket, request });
    socket.on('error', () => {}).on('message', (message) => socket.send(message));
  });
  return { ...site, sockets: server, peers };
}

function connect(t, target, protocols) {
  const finishRequest = (request) => Object.assign(request, { path: target }).end();
  const socket = new WebSocket(proxy.url, protocols, { finishRequest, headers: { 'user-agent': 'mine' } });
  t.teardown(() => socket.terminate());
  return socket.on('error', () => {});
}

const handshake = (url) =>
  `GET ${url} HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n` +
  `Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}\r\n\r\n`;

for (const tls of [false, true]) {
  t.test(`a handshake is signed, and frames pass both ways ${tls ? 'over TLS' : 'in plain'}`, async (t) => {
    const site = await echoSite(t, tls);
    const socket = connect(t, `${site.url}//a/../b?`, ['chat']);
    const [[answer]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')]);
    const message = randomBytes(3 << 20);
    socket.send(message);
    t.ok((await once(socket, 'message'))[0].equals(message));
    t.equal(socket.protocol, 'chat');
    const [{ request, socket: peer }] = site.peers;
    t.equal(request.url, '//a/../b?');
    t.match(request.headers, { signature: /./, 'user-agent': /GoodGuestBot/, host: site.address });
    peer.close(4000);
    t.equal((await once(socket, 'close'))[0], 4000);
    t.has(await proxy.recordOf(answer), { outcome: 'allowed', status: 101 });
  });
}

t.test('robots.txt, and terms that come with the 101, refuse a handshake', async (t) => {
  const site = await echoSite(t);
  t.match(await dial(t, proxy.url).say(handshake(`ws://${site.address}/private`)), 'robots-disallow');
  t.same(site.peers, []);
  site.sockets.on('headers', (lines) => lines.push('Content-Signal: ai-input=no'));
  t.match(await dial(t, proxy.url).say(handshake(`${site.url}/a`)), /^HTTP\/1.1 403 [^]*usage-disallowed/);
  await eventually(() => site.peers[0].socket.readyState === WebSocket.CLOSED);
});

t.test('an answer other than 101 is judged like any page, and opens no way through', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': NO_PRIVATE,
    '/ruled': { headers: { 'content-signal': 'ai-input=no' }, body: 'the text' },
  });
  t.notMatch(await dial(t, proxy.url).say(handshake(`${site.url}/ruled`), /\}\n$/), /the text/);
  const { socket, say } = dial(t, proxy.url);
  const smuggled = `GET /private HTTP/1.1\r\nHost: ${site.address}\r\n\r\n`;
  t.match(await say(handshake(`${site.url}/a`) + smuggled, /hello/), /^HTTP\/1.1 200/);
  await eventually(() => socket.destroyed);
  t.same(site.targets(), ['/robots.txt', '/ruled', '/a']);
});

t.test('when either side vanishes, the other is closed', async (t) => {
  const site = await echoSite(t);
  const [first, second] = [connect(t, `${site.url}/1`), connect(t, `${site.url}/2`)];
  await Promise.all([once(first, 'open'), once(second, 'open')]);
  const peerOf = (path) => site.peers.find(({ request }) => request.url === path);
  first.terminate();
  peerOf('/2').request.socket.resetAndDestroy();
  const codes = await Promise.all([once(peerOf('/1').socket, 'close'), once(second, 'close')]);
  t.same(
    codes.map(([code]) => code),
    [1006, 1006],
  );
});

t.test('an malformed 101 is repaired, its terms bind, and the frames behind it are left alone', async (t) => {
  const frame = '\x81\x04\n\n\x01a';
  const switching = (field) =>
    raw(
      `HTTP/1.1 100 Continue\n\nHTTP/1.1 101\nUpgrade : WebSocket\nContent-Length: 2\n${field}\n\n${frame}`,
    );
  const site = await startSite(t, {
    '/a': switching(`Set-Cookie: a=b\x01c\nNot A Token: d\nX-Long: ${'e'.repeat(20_000)}`),
    '/ruled': switching('Content-Signal :\n ai-input=no'),
  });
  const heard = await dial(t, proxy.url).say(handshake(`${site.url}/a`), /\r\n\r\n[^]{6}/);
  t.match(heard, /^HTTP\/1.1 101 [^]*\r\nset-cookie: a=b c\r\n/i);
  t.notMatch(heard, /token|content-length/i);
  t.equal(heard.split('\r\n\r\n')[1], frame);
  t.match(await dial(t, proxy.url).say(handshake(`${site.url}/ruled`)), 'usage-disallowed');
});

t.test('any other malformed answer to a handshake is repaired too, or refused by name', async (t) => {
  const site = await startSite(t);
  for (const [answer, expected] of [
    ['401 No\nA b: c\nContent-Length: 6, 6\n\nlog in', /^HTTP\/1.1 401 [^]*log in/],
    ['200 OK\r\nContent-Length: 1, 2\r\n\r\n', /^HTTP\/1.1 502 [^]*two different lengths/],
    ['101 Other\r\nUpgrade: h2c\r\nConnection: upgrade\r\n\r\n', /^HTTP\/1.1 502 [^]*not valid HTTP/],
  ]) {
    site.pages['/a'] = raw(`HTTP/1.1 ${answer}`);
    t.match(await dial(t, proxy.url).say(handshake(`${site.url}/a`), /log in|\}\n$/), expected);
  }
});

t.test('a handshake that is not answered, and a WebSocket that falls silent, are closed', async (t) => {
  const impatient = await serve(t, { limits: { idleSeconds: 1 } });
  const [mute, echo] = [await startSite(t, { '/a': () => {} }), await echoSite(t)];
  const silent = dial(t, impatient.url);
  t.match(await silent.say(handshake(`${echo.url}/a`)), /^HTTP\/1.1 101/);
  await eventually(() => silent.socket.destroyed);
  // robots.txt is read before the limit is short, so that only the handshake can run into it.
  await impatient.get(`${mute.url}/b`);
  await impatient.reloadWith({ limits: { firstByteSeconds: 0.2 } });
  t.match(await dial(t, impatient.url).say(handshake(`${mute.url}/a`)), 'upstream-timeout');
});
