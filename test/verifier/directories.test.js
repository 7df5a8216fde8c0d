import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { DirectoryCache } from '#lib/verifier/trust.js';
import { namedDirectory, retriever } from '#lib/verifier/retrieve.js';
import { startSite } from '../support/site.js';
import { DIRECTORY, directoryPage, makeKey } from './bot.js';

const { jwk } = makeKey();

async function start(t, page, { minSeconds = 60, limits } = {}) {
  const site = await startSite(t, { [DIRECTORY]: page });
  const settings = parseSettings({ network: { allowPrivate: ['127.0.0.1'] }, limits });
  let nowMs = 0;
  const directories = new DirectoryCache(retriever(settings), minSeconds, () => nowMs);
  const keysAt = (seconds) => {
    nowMs = seconds * 1000;
    return directories.keysAt(namedDirectory(site.url));
  };
  return { site, keysAt };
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
    const { site, keysAt } = await start(t, page, options);
    const fetches = [];
    for (const at of [0, seconds - 1, seconds])
      fetches.push(await keysAt(at).then(() => site.requests.length));
    t.strictSame(fetches, [1, 1, 2], `${seconds} s`);
  }
});

t.test('an expired copy does not stand in for a failed fetch', async (t) => {
  const { site, keysAt } = await start(t, directoryPage([jwk]));
  t.match(await keysAt(0), { keys: [{ kid: jwk.kid }] });
  site.pages[DIRECTORY] = { status: 503 };
  t.match((await keysAt(3600)).message, /answered 503/);
});

t.test('a directory that stalls is given up', async (t) => {
  const stall = (_, response) => response.write('{');
  const { keysAt } = await start(t, stall, { limits: { probeSeconds: 0.2 } });
  t.match((await keysAt(0)).message, /in time/);
});
