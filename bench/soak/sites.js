import { posix } from 'node:path';
import { gzipSync } from 'node:zlib';
import { startSite } from '../../test/support/site.js';
import { AGENTS, secretOf } from './agents.js';
import { PRICE } from './budget.js';
import { untidyAnswers } from './untidy.js';

export const PAGE = Buffer.from(
  `<html><head><title>A page</title></head><body>${'word '.repeat(200)}</body></html>`,
);
export const LARGE = Buffer.from(`<html><head></head><body>${'0123456789'.repeat(200_000)}</body></html>`);
export const UNTIDY = untidyAnswers(PAGE.toString());
const pageWith = (secret) => Buffer.from(`<html><head></head><body>${secret}</body></html>`);
export const PERSONAL_PAGES = [PAGE, ...Object.keys(AGENTS).map(secretOf).map(pageWith)];
const bombAfter = (text) => gzipSync(Buffer.concat([Buffer.from(text), Buffer.alloc(200e6, ' ')]));
export const PAGE_BOMB = bombAfter('<html><head></head><body>');
const ROBOTS_BOMB = bombAfter('User-agent: *\nDisallow: /\n');

const ROBOTS = 'User-agent: *\nDisallow: /private/\n';
const LICENCE = `<rsl xmlns="https://rslstandard.org/rsl">
<content url="/"><license><permits type="usage">ai-input</permits></license></content>
<content url="/licensed/"><license><prohibits type="usage">ai-input</prohibits></license></content></rsl>`;
const HTML = { 'content-type': 'text/html' };
const LASTING = { 'cache-control': 'max-age=60' };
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

function askerOf({ headers }) {
  const [agent, replica] = headers['x-request-id'].split(' ');
  return { agent, replica };
}

/** The site leaves the connection open, so that any bytes left on it could pass for the next answer. */
const untidy =
  (text) =>
  ({ socket }, response) => {
    socket.write(text, 'latin1');
    // Node would hold back the answer to a further request until this one had ended.
    socket.once('data', () => response.destroy());
  };
/** Late enough that other requests for the page join its fetch. */
const slowly = (handler) => (request, response) => setTimeout(handler, 40, request, response);
const cacheable = (headers) =>
  slowly((request, response) => {
    const isCurrent = request.headers['if-none-match'] === '"1"';
    response.writeHead(isCurrent ? 304 : 200, {
      ...HTML,
      'cache-control': 'max-age=2',
      etag: '"1"',
      ...headers,
    });
    response.end(isCurrent ? undefined : PAGE);
  });
/** A page for the agent that asks, which only `headers` keep out of a shared cache. */
const personal = (headers) =>
  slowly((request, response) =>
    serves(pageWith(secretOf(askerOf(request).agent)), { ...HTML, ...LASTING, ...headers })(
      request,
      response,
    ),
  );

const PAGES = {
  '/cacheable': cacheable(),
  '/not-for-training': cacheable({ 'content-usage': 'train-ai=n' }),
  '/cacheable-and-cut': slowly(raw(`${OK}Cache-Control: max-age=60\r\nContent-Length: 100000\r\n\r\npart`)),
  // A careless site: it answers to credentials, and does not say that the page is private.
  '/by-credentials': slowly((request, response) => {
    const secret = Object.keys(AGENTS)
      .map(secretOf)
      .find((each) => request.rawHeaders.join().includes(each));
    serves(secret ? pageWith(secret) : PAGE, { ...HTML, ...LASTING })(request, response);
  }),
  '/marked-private': personal({ 'cache-control': 'private, max-age=60' }),
  '/marked-no-store': personal({ 'cache-control': 'no-store, max-age=60' }),
  '/sets-cookie': personal({ 'set-cookie': 'session=1' }),
  '/varies': personal({ vary: 'X-Request-Id' }),
  '/page': serves(PAGE, HTML),
  '/large': serves(LARGE, HTML),
  '/bomb': serves(PAGE_BOMB, { ...HTML, ...GZIP }),
  '/echo': (request, response) => request.resume().on('end', () => response.end(PAGE)),
  '/silent': () => {},
  '/events': drips('data: 1\n\n', { 'content-type': 'text/event-stream' }),
  '/endless-head': drips('<!-- more -->', HTML),
  '/bad-status': raw('HTTP/1.1 042 Odd\r\nContent-Length: 0\r\n\r\n'),
  '/not-http': raw('hello\r\n\r\n'),
  '/two-lengths': raw(`${OK}Content-Length: 4\r\nContent-Length: 9\r\n\r\npart more`),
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
  /** Each proxy's budget, by the proxy's name. */
  const budgets = new Map();
  const connectTo = {};
  let underWay = 0;

  async function site(pages, { forbidden = /^\/private\//, tls, host } = {}) {
    const { server, url, address } = await startSite(owner, {}, { tls });
    server.removeAllListeners('request').on('request', (request, response) => {
      const [target, serial] = [request.url.split('?')[0], request.url.split('?n=')[1]];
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
    if (host) connectTo[`${host}:443`] = address;
    return { server, url: host ? `https://${host}` : url };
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

  const quotes = (price) => (_, response) => response.writeHead(402, { 'crawler-price': price }).end();
  const sells = (deliver) => (request, response) => {
    const { host, 'crawler-exact-price': offer } = request.headers;
    const { agent, replica } = askerOf(request);
    if (offer !== PRICE) return quotes(PRICE)(request, response);
    budgets.get(replica).charge({ agent, host });
    deliver(request, response);
  };
  const wares = {
    ...ruled,
    '/priced': sells(personal({ 'crawler-charged': PRICE })),
    '/priced-and-cut': sells(stopsAfter('part')),
    '/rising': (request, response) =>
      quotes(request.headers['crawler-exact-price'] ? 'USD 0.02' : PRICE)(request, response),
    '/dear': (request, response) => {
      findings.expect(
        'budget',
        !request.headers['crawler-exact-price'],
        'A price above budget.perPage was offered',
      );
      quotes('USD 0.02')(request, response);
    },
  };

  const sites = {
    shop: await site(wares, { tls: true, host: 'shop.site.test' }),
    otherShop: await site(wares, { tls: true, host: 'shop.other.test' }),
    members: await site(ruled, { tls: true, host: 'members.site.test' }),
    untidy: await site({
      '/robots.txt': raw(`\nHTTP/1.1 200\nCache-Control : max-age=1\nContent-Length: -1\n\n${ROBOTS}`),
      '/reserved': raw(`${OK}X-Robots-Tag :\r\n noai\nContent-Length: 4\n\npage`),
      ...Object.fromEntries(Object.values(UNTIDY).map((text, n) => [`/untidy/${n}`, untidy(text)])),
    }),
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
    connectTo,
    budgets,
    reached,
    underWay: () => underWay,
    closeIdleConnections: () => Object.values(sites).forEach(({ server }) => server.closeIdleConnections()),
  };
}
