import t from 'tap';
import { WebSocketServer } from 'ws';
import { run, serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { variants } from '../support/variants.js';
import { behind, pythonWith, withCredentials } from './support.js';

const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /private/\n' }, { tls: true });
const handshakes = new Map();
new WebSocketServer({ server: site.server }).on('connection', (socket, { url, headers }) => {
  handshakes.set(url, headers);
  socket.on('error', () => {}).on('message', (message) => socket.send(`heard ${message}`));
});
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { me: { password: 'secret' } },
  network: { connectTo: { 'news.site.test:443': site.address } },
});
const env = behind(withCredentials(proxy.url, 'me:secret'));

// A message that looks like a request must arrive as it was sent.
const MESSAGE = 'GET / HTTP/1.1';

const inNode = (WebSocket) => `
  const socket = new (${WebSocket})(process.argv[1]);
  socket.onopen = () => socket.send('${MESSAGE}');
  socket.onmessage = ({ data }) => { console.log(data); process.exit(); };
  socket.onerror = () => { console.log('refused'); process.exit(); };`;

const IN_AIOHTTP = `import aiohttp, asyncio, sys
async def main():
    async with aiohttp.ClientSession() as session, session.ws_connect(sys.argv[1]) as socket:
        await socket.send_str("${MESSAGE}")
        print(await socket.receive_str())
try: asyncio.run(main())
except aiohttp.WSServerHandshakeError: print("refused")`;

t.jobs = 3;

const [python, needsAiohttp] = pythonWith('aiohttp');
for (const [name, options, program, ...args] of variants(
  [['ws', {}, process.execPath, '-e', inNode('require("ws")')]],
  [
    ['WebSocket', {}, process.execPath, '-e', inNode('globalThis.WebSocket ?? require("undici").WebSocket')],
    ['aiohttp', needsAiohttp, python, '-c', IN_AIOHTTP],
  ],
)) {
  t.test(name, options, async (t) => {
    const talk = async (path) =>
      (await run(program, [...args, `wss://news.site.test${path}`], { env })).stdout;
    t.equal(await talk(`/${name}`), `heard ${MESSAGE}\n`);
    t.ok(handshakes.get(`/${name}`).signature);
    t.equal(await talk('/private/a'), 'refused\n');
    t.notOk(handshakes.has('/private/a'));
  });
}
