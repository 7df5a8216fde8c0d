import { appendFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { HistoryRanking, rankSites } from '#lib/history/ranking.js';
import { recordWith } from '../support/admin.js';
import { folder } from '../support/files.js';
import { leaveSegment } from './support.js';

const refusalAt = (url, code = 'robots-disallow', more) => ({ record: recordWith({ url, code, ...more }) });

t.test('sites are ranked whatever the scheme, but not by refusals that say nothing of a site', async (t) => {
  const refusals = [
    refusalAt('https://a.test/2', 'crawl-delay', { time: '2026-01-02T10:00:00.000Z' }),
    ...['http://a.test/1', 'http://[::1]:81/', 'https://a.test', ''].map((url) => refusalAt(url)),
    refusalAt('https://b.test/', 'upstream-failed', { outcome: 'failed' }),
    ...['proxy-auth-required', 'overloaded'].map((code) => refusalAt('https://c.test/', code)),
  ];
  const sites = rankSites([refusals]).map(({ host, refusals, lastCode }) => [host, refusals, lastCode]);
  t.strictSame(sites, [
    ['a.test', 3, 'crawl-delay'],
    ['[::1]:81', 1, 'robots-disallow'],
  ]);
});

t.test('a site that is refused now and then among thousands is counted in full', async (t) => {
  const refusals = Array.from({ length: 9000 }, (_, n) => refusalAt(`http://s${n % 3000 && n}.test/`));
  const sites = rankSites([refusals]);
  t.has(sites, { length: 10, 0: { host: 's0.test', refusals: 3 } });
});

t.test('the history is counted only when it has changed, and a large one seldom', async (t) => {
  let [now, counts] = [0, 0];
  t.intercept(performance, 'now', { value: () => now });
  const path = folder();
  const ranking = new HistoryRanking(path, async () => {
    await setImmediate();
    if (++counts > 3) throw new Error('No disk.');
    return { found: [counts] };
  });
  const sitesAfter = async (refusals) => (await ranking.current(refusals)).sites;
  t.strictSame(await Promise.all([sitesAfter(0), sitesAfter(0)]), [[1], [1]]);
  t.strictSame([await sitesAfter(0), await sitesAfter(1)], [[1], [2]]);

  appendFileSync(leaveSegment(path, 'one'), Buffer.alloc(3 << 20));
  t.strictSame(await sitesAfter(1), [2], 'nobody waits');
  await setImmediate();
  now += 2999;
  await sitesAfter(2);
  await setImmediate();
  t.equal(counts, 3);
  now += 1;
  await sitesAfter(2);
  await setImmediate();
  t.has(await ranking.current(2), { sites: [3], error: 'No disk.' });
});
