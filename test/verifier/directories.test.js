import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { DirectoryCache, namedDirectories } from '#lib/verifier/directories.js';
import { retriever } from '#lib/verifier/retrieve.js';
import { startSite } from '../support/site.js';
import { DIRECTORY, directoryPage, makeKey } from './bot.js';

const { jwk } = makeKey();

async function start(t, page, { minSeconds = 60, limits } = {}) {
  const site = await startSite(t, { [DIRECTORY]: page });
  const settings = parseSettings({ network: { allowPrivate: ['127.0.0.1'] }, limits });
  let nowMs = 0;
  const directories = new DirectoryCache(retriever(settings), minSeconds, () => nowMs);
  const copyAt = (seconds, query = '') => {
    nowMs = seconds * 1000;
    return directories.copyOf(namedDirectories(site.url + DIRECTORY + query)[0]);
  };
  return { site, copyAt };
}

t.test('a copy is kept for its cache age, within bounds', async (t) => {
  const aged = (value, headers) => directoryPage([jwk], { 'cache-control': value, ...headers });
  for (const [page, seconds, options] of [
    [aged('public, max-age=3600'), 3600],
    [aged('max-age=3600', { age: '600' }), 3000],
    [aged('no-store'), 60],
    [aged('public'), 300],
    [aged('max-age=31536000'), 86_400],
    [{ status: 500, headers: { 'cache-control': 'max-age=3600' } }, 60],
    [{ status: 500 }, 300, { minSeconds: 3600 }],
  ]) {
    const { site, copyAt } = await start(t, page, options);
    const fetches = [];
    for (const at of [0, seconds - 1, seconds])
      fetches.push(await copyAt(at).then(() => site.requests.length));
    t.strictSame(fetches, [1, 1, 2], `${seconds} s`);
  }
});

t.test('a failed fetch keeps the keys, and a directory that drops them does not', async (t) => {
  const { site, copyAt } = await start(t, directoryPage([jwk]));
  await copyAt(0);
  for (const [day, page] of [{ status: 503 }, { status: 404 }, '<html>'].entries()) {
    site.pages[DIRECTORY] = page;
    t.match(await copyAt((day + 1) * 86_400), { keys: { keys: [{ kid: jwk.kid }] }, failure: Error });
  }
  site.pages[DIRECTORY] = directoryPage([]);
  const { keys, failure } = await copyAt(4 * 86_400);
  t.strictSame([keys.keys, failure], [[], undefined]);
});

t.test('made-up queries cost a bounded number of fetches, and lock nobody out', async (t) => {
  const { site, copyAt } = await start(t, directoryPage([jwk]));
  const copies = await Promise.all(Array.from({ length: 100 }, (_, index) => copyAt(0, `?${index}`)));
  t.equal(site.requests.length, 9);
  t.match(copies.at(-1), { keys: { keys: [{ kid: jwk.kid }] } });
  await copyAt(3600, '?later');
  t.equal(site.targets().at(-1), `${DIRECTORY}?later`);
});

t.test('a directory that stalls is given up', async (t) => {
  const stall = (_, response) => response.write('{');
  const { copyAt } = await start(t, stall, { limits: { probeSeconds: 0.2 } });
  t.match((await copyAt(0)).failure.message, /in time/);
});
