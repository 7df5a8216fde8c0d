import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import t from 'tap';
import { WebSocket, WebSocketServer } from 'ws';
import { dial } from '../support/client.js';
import { serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { NO_PRIVATE } from '../support/terms.js';
import { eventually } from '../support/wait.js';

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
