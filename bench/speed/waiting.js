import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { Client } from 'undici';
import { folder } from '../../test/support/files.js';
import { closedAddress } from '../../test/support/site.js';
import { eventually, sleep } from '../../test/support/wait.js';
import { median } from '../support/figures.js';
import { cpuSeconds, memoryOf, start } from '../support/processes.js';
import { listening } from './listening.js';
import { visit } from './load.js';
import { startProxy } from './proxies.js';
import { manySites } from './scenarios.js';

const PAGE = 'A page.';
/** Longer than the whole measurement, so that no turn comes. */
const CRAWL_DELAY = 1800;
const PERIOD_MS = 3000;
const PERIODS = 11;
const OTHER_PAGES = 1000;

/**
 * goodguest alone, with one request waiting for its turn at each of `count` paced hosts. `store` is `SQLite`
 * or `Redis`. The CPU time is taken while they only wait; then another site's pages are timed.
 */
export async function measureWaiting({ count = 10_000, store = 'SQLite', profile } = {}) {
  const site = await startSites();
  const redis = store === 'Redis' ? await startRedis() : undefined;
  const overrides = { store: redis?.url, pacing: { maxWaitSeconds: CRAWL_DELAY } };
  const proxy = await startProxy('goodguest', { profile, overrides });
  const urls = manySites(site, count);
  await visit(proxy, { urls, body: PAGE, mode: 'signed' });
  const other = `http://127.0.0.1:${site.port}/other`;
  await timePages(proxy, other);

  const clients = [];
  for (const url of urls) clients.push(await startWaiting(proxy, url));
  // The last requests have been sent, but may not have been given their places yet.
  await sleep(2000);
  const percents = [];
  while (percents.length < PERIODS) {
    const [before, began] = [cpuSeconds(proxy.pid), performance.now()];
    await sleep(PERIOD_MS);
    percents.push(((cpuSeconds(proxy.pid) - before) * 1e5) / (performance.now() - began));
  }
  console.error(`CPU, % of a core: ${percents.map((percent) => percent.toFixed(1)).join(' ')}`);
  // After a burst, V8 compacts its heap. That is a cost of the burst, and not of waiting.
  const cpuPercent = median(percents);
  const times = await timePages(proxy, other);
  const result = {
    cpuPercent,
    peakMegabytes: memoryOf(proxy.pid).peak,
    p99Ms: times[Math.floor(times.length * 0.99)],
  };

  assert.equal(clients.filter(({ bytesRead }) => bytesRead > 0).length, 0, 'A waiting request was answered');
  assert.equal(site.pacedPages(), count, 'A page went out before its turn');
  for (const client of clients) client.destroy();
  const leavers = () => readFileSync(proxy.auditFile, 'utf8').split('"status":499').length - 1;
  await eventually(() => leavers() === count, 'each waiting request to be recorded', 60);
  await proxy.stop();
  await redis?.stop();
  site.stop();
  return result;
}

/** Every address in 127.0.0.0/8 is a site, and all but 127.0.0.1 are paced. */
async function startSites() {
  let pacedPages = 0;
  const server = createServer(({ url, socket }, response) => {
    const isPaced = socket.localAddress !== '127.0.0.1';
    if (url === '/robots.txt')
      return response.end(isPaced ? `User-agent: *\nCrawl-delay: ${CRAWL_DELAY}` : '');
    if (url.startsWith('/.well-known/')) return response.writeHead(404).end();
    if (isPaced) pacedPages++;
    response.writeHead(200, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(PAGE);
  });
  // A server cannot listen on a range of addresses, so it listens on all and serves loopback alone.
  server.on('connection', (socket) => socket.remoteAddress?.startsWith('127.') || socket.destroy());
  await once(server.listen(0, '0.0.0.0'), 'listening');
  const stop = () => server.close().closeAllConnections();
  return { port: server.address().port, pacedPages: () => pacedPages, stop };
}

async function startRedis() {
  const address = await closedAddress();
  const flags = ['--bind', '127.0.0.1', '--port', address.split(':')[1], '--save', '', '--dir', folder()];
  const redis = start('redis-server', flags);
  await listening(redis, address);
  return { ...redis, url: `redis://${address}` };
}

async function startWaiting(proxy, url) {
  const { hostname, port } = new URL(proxy.url);
  const client = connect(Number(port), hostname).resume();
  await once(client, 'connect');
  client.write(`GET ${url} HTTP/1.1\r\nHost: ${new URL(url).host}\r\n\r\n`);
  return client;
}

/** The milliseconds that each of a run of requests took, in ascending order. */
async function timePages(proxy, url) {
  const client = new Client(proxy.url);
  const times = [];
  while (times.length < OTHER_PAGES) {
    const began = performance.now();
    const { body } = await client.request({ method: 'GET', path: url, headers: { host: new URL(url).host } });
    assert.equal(await body.text(), PAGE);
    times.push(performance.now() - began);
    await sleep(2);
  }
  await client.close();
  return times.sort((a, b) => a - b);
}
