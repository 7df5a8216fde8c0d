import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { credentials } from './certificate.js';

const usedPorts = new Set();

/** No port is given out twice, since a proxy that outlives a site would take the next one for it. */
async function listenOnNewPort(server, host, choose = () => 0) {
  for (;;) {
    try {
      await once(server.listen(choose(), host), 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    const { port } = server.address();
    if (!usedPorts.has(port)) {
      usedPorts.add(port);
      return port;
    }
    await once(server.close(), 'close');
  }
}

/**
 * A loopback site that records what it is asked. `pages` maps a target to text, bytes,
 * `{ status, headers, body }` or a request handler, and may be changed while the site runs.
 * robots.txt and well-known files are missing unless given; any other page says "hello".
 * `tls` is true, or options for the TLS server.
 */
export async function startSite(t, pages = {}, { tls = false, host = '127.0.0.1' } = {}) {
  const requests = [];
  const server = tls
    ? https.createServer({ ...credentials, ...tls })
    : http.createServer({ maxHeaderSize: 100_000 });
  server.on('request', async (request, response) => {
    const { url: target, method, headers, rawHeaders } = request;
    const seen = { target, method, headers, rawHeaders, at: performance.now() };
    requests.push(seen);
    const page =
      pages[target] ?? (/^\/(robots\.txt$|\.well-known\/)/.test(target) ? { status: 404 } : 'hello');
    if (typeof page === 'function') return page(request, response);
    seen.body = Buffer.concat(await request.toArray().catch(() => []));
    const answer = typeof page === 'string' || page instanceof Uint8Array ? { body: page } : page;
    response.writeHead(answer.status ?? 200, { 'content-type': 'text/plain', ...answer.headers });
    response.end(answer.body);
  });
  const port = await listenOnNewPort(server, host);
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  t.teardown(stop);
  const address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  return {
    server,
    pages,
    requests,
    port,
    address,
    stop,
    url: `${tls ? 'https' : 'http'}://${address}`,
    targets: () => requests.map(({ target }) => target),
    last: (target) => requests.findLast((request) => request.target === target),
  };
}

/** A loopback address on which nothing listens. */
export async function closedAddress() {
  const server = http.createServer();
  // Below the ports that the system hands out, so that no other test's server comes to listen there.
  const port = await listenOnNewPort(server, '127.0.0.1', () => randomInt(20_000, 32_768));
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

/**
 * A host name with a plain site on port 80 and a TLS site on port 443; `false` closes a port.
 * `connectTo` is the setting that leads both ports to loopback.
 */
export async function startHost(t, name, { plain = {}, secure = {} } = {}) {
  const start = async (pages, tls) =>
    pages ? startSite(t, pages, { tls }) : { address: await closedAddress() };
  const host = { plain: await start(plain, false), secure: await start(secure, true) };
  return { ...host, connectTo: { [`${name}:80`]: host.plain.address, [`${name}:443`]: host.secure.address } };
}

/** A page that is answered with these very bytes, after which the site closes the connection. */
export const raw = (text) => (request) => request.socket.end(text, 'latin1');
