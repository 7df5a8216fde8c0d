import { posix } from 'node:path';
import { gzipSync } from 'node:zlib';
import { startSite } from '../../test/support/site.js';

export const PAGE = Buffer.from(
  `<html><head><title>A page</title></head><body>${'word '.repeat(200)}</body></html>`,
);
export const LARGE = Buffer.from(`<html><head></head><body>${'0123456789'.repeat(200_000)}</body></html>`);
const bombAfter = (text) => gzipSync(Buffer.concat([Buffer.from(text), Buffer.alloc(200e6, ' ')]));
export const PAGE_BOMB = bombAfter('<html><head>');
const ROBOTS_BOMB = bombAfter('User-agent: *\nDisallow: /\n');

const ROBOTS = 'User-agent: *\nDisallow: /private/\n';
const LICENCE = `<rsl xmlns="https://rslstandard.org/rsl">
<content url="/"><license><permits type="usage">ai-input</permits></license></content>
<content url="/licensed/"><license><prohibits type="usage">ai-input</prohibits></license></content></rsl>`;
const HTML = { 'content-type': 'text/html' };
const GZIP = { 'content-encoding': 'gzip' };
const OK = 'HTTP/1.1 200 OK\r\nConnection: close\r\n';

// Documents expire at once, so that probes and their faults go on for the whole run.
const serves = (body, headers) => (_, response) =>
  response.writeHead(200, { 'cache-control': 'max-age=1', ...headers }).end(body);
const raw =
  (text) =>
  ({ socket }) =>
    socket.end(text, 'latin1');
const fails = (_, response) => response.writeHead(500).end();
const resets = ({ socket }) => socket.resetAndDestroy();
const stopsAfter = (text) => raw(`${OK}Content-Length: 100000\r\n\r\n${text}`);
const drips = (text, headers) => (_, response) => {
  response.writeHead(200, headers).write(text);
  const timer = setInterval(() => response.write(text), 50);
  response.on('close', () => clearInterval(timer));
};
const oneOf =
  (random, ...handlers) =>
  (request, response) =>
    random.pick(handlers)(request, response);

const PAGES = {
  '/page': serves(PAGE, HTML),
  '/large': serves(LARGE, HTML),
  '/bomb': serves(PAGE_BOMB, { ...HTML, ...GZIP }),
  '/echo': (request, response) => request.resume().on('end', () => response.end(PAGE)),
  '/silent': () => {},
  '/events': drips('data: 1\n\n', { 'content-type': 'text/event-stream' }),
  '/endless-head': drips('<!-- more -->', HTML),
  '/bad-status': raw('HTTP/1.1 042 Odd\r\nContent-Length: 0\r\n\r\n'),
  '/bad-header': raw(`${OK}Bad Name\x01: 1\r\nContent-Length: 4\r\n\r\npart`),
  '/not-http': raw('hello\r\n\r\n'),
  '/two-lengths': raw(`${OK}Content-Length: 4\r\nContent-Length: 9\r\n\r\npart more`),
  '/length-and-chunks': raw(
    `${OK}Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n0\r\n\r\n`,
  ),
  '/reset': resets,
  '/cut-length': stopsAfter('part'),
  '/cut-chunks': raw(`${OK}Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n`),
  '/cut-head': raw(`${OK}Content-Type: text/html\r\nContent-Length: 1000\r\n\r\n<html><head><tit`),
  '/cut-late': (request, response) => {
    response.writeHead(200, HTML).write(LARGE.subarray(0, 200_000), () => setTimeout(resets, 20, request));
  },
};

/** Starts the sites. Each judges what reaches it, without any of the proxy's code. */
export async function startSites(owner, findings, random) {
  /** The requests, by their `?n=`, that reached a site. */
  const reached = new Set();
  let underWay = 0;

  async function site(pages, { forbidden = /^\/private\//, tls } = {}) {
    const { server, url } = await startSite(owner, {}, { tls });
    server.removeAllListeners('request').on('request', (request, response) => {
      const [target, serial] = request.url.split('?n=');
      const path = posix.normalize(decodeURIComponent(target).replace(/;[^/]*/g, ''));
      const isAllowed = path === '/robots.txt' || !forbidden.test(path);
      findings.expect('terms', isAllowed, `${url}${request.url} was requested`);
      findings.expect('terms', 'signature' in request.headers, `${url}${request.url} came unsigned`);
      const isRepeat = reached.has(serial);
      findings.expect(
        'answers',
        !isRepeat || request.method === 'GET',
        `${request.method} ${request.url} came twice`,
      );
      if (serial) reached.add(serial);
      underWay++;
      response.on('close', () => underWay--);
      (pages[path] ?? PAGES[path] ?? ((_, response) => response.writeHead(404).end()))(
        request,
        response,
        isRepeat,
      );
    });
    return { server, url };
  }

  const ruled = { '/robots.txt': serves(ROBOTS) };
  const closed = (robots) => site({ '/robots.txt': robots }, { forbidden: /^/ });
  const licensed = (licence) => {
    const robots = (request, response) =>
      serves(`License: http://${request.headers.host}/licence.xml\n${ROBOTS}`)(request, response);
    return site({ '/robots.txt': robots, '/licence.xml': licence }, { forbidden: /^\/(private|licensed)\// });
  };
  const licence = serves(LICENCE, { 'content-type': 'application/rsl+xml' });
  const used = new WeakSet();
  // To the proxy, this is a pooled connection that the site closed just as it was reused.
  const hangsUpOnReuse = (request, response, isRepeat) => {
    if (used.has(request.socket) && !isRepeat) return request.socket.destroy();
    used.add(request.socket);
    response.end(PAGE);
  };

  const sites = {
    sound: await licensed(licence),
    secure: await site(ruled, { tls: true }),
    broken: await site(ruled),
    paced: await site({ '/robots.txt': serves(`${ROBOTS}Crawl-delay: 0.1\n`) }),
    hangingUp: await site({ ...ruled, '/page': hangsUpOnReuse }),
    // A file that is cut before its rule would allow everything.
    flakyRobots: await site({
      '/robots.txt': oneOf(random, serves(ROBOTS), stopsAfter('User-agent: *\n'), fails, resets),
    }),
    flakyLicence: await licensed(
      oneOf(random, licence, stopsAfter(LICENCE.slice(0, 130)), fails, drips(' ')),
    ),
    drippingRobots: await closed(drips('# more\n')),
    bombRobots: await closed(serves(ROBOTS_BOMB, GZIP)),
    costlyRobots: await site({
      '/robots.txt': serves(
        ROBOTS + Array.from({ length: 4000 }, (_, n) => `Disallow: /${'*a'.repeat(50)}b${n}\n`).join(''),
        {
          'cache-control': 'max-age=10',
        },
      ),
    }),
  };
  return {
    urls: Object.fromEntries(Object.entries(sites).map(([name, { url }]) => [name, url])),
    reached,
    underWay: () => underWay,
    closeIdleConnections: () => Object.values(sites).forEach(({ server }) => server.closeIdleConnections()),
  };
}
