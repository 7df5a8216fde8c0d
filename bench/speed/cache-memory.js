// Peak memory under clients and sites that make the page cache hold as much as they can.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { ask, open } from '../../test/support/client.js';
import { startSite } from '../../test/support/site.js';
import { withOwner } from '../support/owner.js';
import { memoryOf, start } from '../support/processes.js';
import { startProxy } from './proxies.js';

const SELF = fileURLToPath(import.meta.url);
const CLIENTS = 500;
/** Enough that no page waits for `limits.connectionsPerHost`. */
const SITES = 10;
const STALL_MS = 5000;
const HEADERS = { 'cache-control': 'max-age=600', 'content-type': 'text/html' };
/** With its usual buffers the kernel would take each page whole, and the proxy would have nothing to hold. */
const SMALL_BUFFERS =
  'ip link set lo up && for side in r w; do echo 4096 131072 131072 > /proc/sys/net/ipv4/tcp_${side}mem; done && exec "$@"';

/** Runs `stall` in a network namespace of its own, whose socket buffers it may set. */
export async function measureStalledClients() {
  const command = ['-rn', 'sh', '-ec', SMALL_BUFFERS, 'sh', process.execPath, SELF];
  const { status, stdout, stderr } = await start('unshare', command).ended;
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

async function stall(owner) {
  // A page with no <body> is searched for terms to its end, so the proxy holds all of it before the client gets any.
  const bodies = [
    Buffer.from(`<!doctype html><head></head><body>${randomBytes(1_000_000).toString('hex')}`),
    Buffer.concat([Buffer.from('no tag'), randomBytes(2_000_000)]),
    Buffer.from(`<!doctype html><head><style>${'x'.repeat(2_000_000)}</style></head><body>`),
  ];
  const bodyOf = (n) => bodies[n % bodies.length];
  // Half of the pages state their length, and half are chunked.
  const pageOf = (n) => ({
    body: bodyOf(n),
    headers: n % 20 < 10 ? HEADERS : { ...HEADERS, 'content-length': bodyOf(n).length },
  });
  const pages = Object.fromEntries(Array.from({ length: CLIENTS }, (_, n) => [`/${n}`, pageOf(n)]));
  const sites = await Promise.all(Array.from({ length: SITES }, () => startSite(owner, pages)));
  const proxy = await startProxy('goodguest', {});
  const begin = (_, n) => once(open(proxy.url, `${sites[n % SITES].url}/${n}`).end(), 'response');
  const responses = await Promise.all(Array.from({ length: CLIENTS }, begin));
  await sleep(STALL_MS);
  for (const [n, [response]] of responses.entries())
    assert.ok(Buffer.concat(await response.toArray()).equals(bodyOf(n)), 'A page did not arrive whole');
  return finish(proxy);
}

export const measureTinyChunks = ({ profile }) =>
  withOwner(async (owner) => {
    const bytes = 400_000;
    const head =
      'HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked';
    const page = (_, { socket }) => socket.end(`${head}\r\n\r\n${'1\r\nx\r\n'.repeat(bytes)}0\r\n\r\n`);
    const site = await startSite(owner, { '/1': page, '/2': page, '/3': page, '/4': page });
    const proxy = await startProxy('goodguest', { profile });
    for (const cacheStatus of [undefined, 'goodguest; hit']) {
      const answers = await Promise.all(
        Object.keys(site.pages).map((path) => ask(proxy.url, site.url + path)),
      );
      for (const { text, headers } of answers)
        assert.deepEqual([text === 'x'.repeat(bytes), headers['cache-status']], [true, cacheStatus]);
    }
    return finish(proxy);
  });

async function finish(proxy) {
  const peakMegabytes = memoryOf(proxy.pid).peak;
  await proxy.stop();
  proxy.discard();
  return { peakMegabytes };
}

if (process.argv[1] === SELF) console.log(JSON.stringify(await withOwner(stall)));
