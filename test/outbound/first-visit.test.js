import { once } from 'node:events';
import net from 'node:net';
import t from 'tap';
import { serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { FREE } from '../support/terms.js';
import { listening } from './support.js';

const TWO_LICENCES = 'License: /one.xml\nLicense: /two.xml';
const TDMREP = '/.well-known/tdmrep.json';
const LAST_ANSWER = { status: 404, headers: { connection: 'close' } };

const shared = await serve(t);
let visits = 0;

/**
 * Asks for the first page of a TLS site. `admit` gets each connection with its number, and a function that
 * lets it through to the site.
 */
async function visit(t, site, settings, admit = (_socket, _number, pass) => pass()) {
  const sockets = [];
  const front = net.createServer((socket) => {
    socket.on('error', () => {});
    admit(socket, sockets.push(socket), () => {
      const onward = net.connect(site.port, '127.0.0.1').on('error', () => socket.destroy());
      socket.on('close', () => onward.destroy());
      return once(socket.pipe(onward).pipe(socket), 'close').catch(() => {});
    });
  });
  const host = `first-${++visits}.site.test`;
  const network = { connectTo: { [`${host}:443`]: await listening(t, front) } };
  const proxy = await shared.reloadWith({ ...settings, network });
  const { status } = await proxy.get(`https://${host}/page`);
  return { status, connections: sockets.length };
}

/** Lets each connection through only once the one before it has closed. */
function oneAtATime() {
  let served = Promise.resolve();
  return (_socket, _number, pass) => (served = served.then(pass));
}

t.test('a licence takes a connection that falls idle before its own is open', async (t) => {
  const pages = { '/robots.txt': TWO_LICENCES, '/one.xml': FREE, '/two.xml': FREE };
  const site = await startSite(t, pages, { tls: true });
  const { status } = await visit(t, site, {}, (_socket, number, pass) => number === 1 && pass());
  t.equal(status, 200);
  t.strictSame(site.targets().sort(), ['/one.xml', '/page', '/robots.txt', '/two.xml']);
});

for (const [which, header] of Object.entries({
  'is announced to close': 'Connection: close',
  'had its framing repaired': `Content-Length: ${FREE.length}`,
})) {
  t.test(`a licence does not take a connection that ${which}`, async (t) => {
    const licence = ({ socket }) =>
      socket.write(`HTTP/1.1 200 OK\r\nContent-Length: ${FREE.length}\r\n${header}\r\n\r\n${FREE}`);
    const pages = { '/robots.txt': TWO_LICENCES, '/one.xml': licence, '/two.xml': licence };
    const site = await startSite(t, pages, { tls: true });
    t.strictSame(await visit(t, site, {}, oneAtATime()), { status: 200, connections: 3 });
  });
}

t.test('for an agent that mines, a second connection opens while robots.txt is awaited', async (t) => {
  const site = await startSite(t, {}, { tls: true });
  const held = [];
  const answerTogether = (body) => (_request, response) => {
    if (held.push(() => response.end(body)) === 2) for (const answer of held) answer();
  };
  let handshakes = 0;
  const spare = new Promise((resolve) =>
    site.server.on('secureConnection', () => ++handshakes === 2 && resolve()),
  );
  Object.assign(site.pages, {
    '/robots.txt': (_request, response) => spare.then(() => response.end('License: /one.xml')),
    '/one.xml': answerTogether(FREE),
    [TDMREP]: answerTogether('[]'),
  });
  t.strictSame(await visit(t, site, { use: ['ai-train'] }), { status: 200, connections: 2 });
});

for (const [when, settings] of Object.entries({
  'for an agent that does not mine': { use: ['ai-input'] },
  'where it could take the room of another': { use: ['ai-train'], limits: { connections: 2 } },
})) {
  t.test(`there is no spare connection ${when}`, async (t) => {
    const site = await startSite(t, {}, { tls: true });
    t.strictSame(await visit(t, site, settings), { status: 200, connections: 1 });
  });
}

t.test('a spare connection does not block a site that serves one at a time', async (t) => {
  const site = await startSite(t, { '/robots.txt': LAST_ANSWER, [TDMREP]: LAST_ANSWER }, { tls: true });
  t.strictSame(await visit(t, site, { use: ['ai-train'] }, oneAtATime()), { status: 200, connections: 3 });
});

t.test('a spare connection that fails is not held against the site', async (t) => {
  const site = await startSite(t, { '/robots.txt': LAST_ANSWER }, { tls: true });
  const dropSecond = (socket, number, pass) => (number === 2 ? socket.destroy() : pass());
  t.strictSame(await visit(t, site, { use: ['ai-train'] }, dropSecond), { status: 200, connections: 3 });
});
