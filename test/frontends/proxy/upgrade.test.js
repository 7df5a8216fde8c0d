import { randomBytes } from 'node:crypto';
import t from 'tap';
import { WebSocketServer } from 'ws';
import { dial } from '../../support/client.js';
import { needs, run, serve, setLimit } from '../../support/commands.js';
import { startSite } from '../../support/site.js';
import { eventually } from '../../support/wait.js';

const proxy = await serve(t);
const site = await startSite(t, { '/next': 'the next page' });

const OFFER = 'Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n';
const large = randomBytes(1 << 20).toString('hex');

for (const [name, framing, sent, body] of [
  ['small', 'Content-Length: 1', 'x', 'x'],
  ['large', `Content-Length: ${large.length}`, large, large],
  ['chunked', 'Transfer-Encoding: chunked', '2\r\nab\r\n1\r\nc\r\n0\r\n\r\n', 'abc'],
]) {
  t.test(`a POST that offers an upgrade gets through with a ${name} body`, async (t) => {
    const head = `POST ${site.url}/${name} HTTP/1.1\r\nHost: ${site.address}\r\n${OFFER}${framing}\r\n\r\n`;
    const next = `GET ${site.url}/next HTTP/1.1\r\nHost: ${site.address}\r\n\r\n`;
    const { say } = dial(t, proxy.url);
    t.match(await say(head + sent, /hello/), /^HTTP\/1.1 200/);
    t.ok(String(site.last(`/${name}`).body) === body, 'the body is whole');
    t.notOk(site.last(`/${name}`).headers.upgrade);
    t.match(await say(next, /the next page/), /^HTTP\/1.1 200/, 'the connection takes another request');
  });
}

t.test('curl --http2 can post', needs('curl'), async (t) => {
  const flags = ['-q', '-sS', '--max-time', '10', '--noproxy', '', '--http2', '-d', 'x', '-x', proxy.url];
  t.has(await run('curl', [...flags, `${site.url}/curl`]), { status: 0, stdout: 'hello' });
  t.equal(String(site.last('/curl').body), 'x');
});

t.test('WebSockets work again after the first found no file descriptor free', needs('prlimit'), async (t) => {
  const [proxy, site] = [await serve(t), await startSite(t)];
  new WebSocketServer({ server: site.server }).on('connection', (socket) => socket.on('error', () => {}));
  const handshake =
    `GET ${site.url}/chat HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n` +
    `Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${randomBytes(16).toString('base64')}\r\n\r\n`;
  const { say } = dial(t, proxy.url);
  await say(`GET ${site.url}/a HTTP/1.1\r\n\r\n`, /hello/);
  setLimit(proxy.child, 'nofile', 3);
  t.match(await say(handshake), /^HTTP\/1.1 5/);
  setLimit(proxy.child, 'nofile', 256);
  // If the keys were due to be read again meanwhile, every request is refused until the next reading.
  await eventually(async () => (await proxy.get(`${site.url}/a`)).status === 200);
  t.match(await dial(t, proxy.url).say(handshake), /^HTTP\/1.1 101/);
});
