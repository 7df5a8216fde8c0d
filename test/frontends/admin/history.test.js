import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { fromBufferPromise } from 'yauzl';
import { historyFolder, listSegments } from '#lib/history/files.js';
import { HistorySearcher } from '#lib/history/searcher.js';
import { leaveSegment } from '../../history/support.js';
import { startAdmin } from '../../support/admin.js';
import { ask } from '../../support/client.js';
import { folder, save } from '../../support/files.js';
import { eventually } from '../../support/wait.js';

const getter = (url) => async (route, parameters) =>
  JSON.parse((await ask(url, `${route}?${new URLSearchParams(parameters)}`)).text);

t.test('/history pages through records of one instant, and filters them', async (t) => {
  const { url, recordEarlier } = await startAdmin(t);
  const get = getter(url);
  const time = '2026-01-01T09:00:00.000Z';
  for (const id of ['a', 'b', 'c', 'd']) recordEarlier({ id, time });
  recordEarlier({ id: 'e', url: 'https://news.other.test/Story', agent: 'reader', code: 'host-denied' });
  recordEarlier({ id: 'f', probe: 'robots', nonce: 'n+/=' });
  const ids = ({ records }) => records.map(({ id }) => id).join('');

  const first = await get('/history', { count: 3 });
  const second = await get('/history', { count: 2, before: first.next });
  t.strictSame([ids(first), ids(second), second.next], ['edc', 'ba', undefined]);
  const narrow = { text: ' story ', host: '*.Other.test', agent: 'reader', outcome: 'refused', key: '' };
  t.equal(ids(await get('/history', narrow)), 'e');
  t.equal(ids(await get('/history', { since: '2026-01-01T10:30:00+01:00', probes: 'true' })), 'fe');
  t.equal(ids(await get('/history', { nonce: 'n+/=' })), 'f', 'a nonce finds a probe');
});

t.test('/history pages upwards, and can leave out the files that it has read', async (t) => {
  const { url, recordEarlier, state } = await startAdmin(t);
  const get = getter(url);
  const [first] = ['a', 'b', 'c', 'd'].map((id) => recordEarlier({ id }));
  const ids = ({ records }) => records.map(({ id }) => id).join('');
  const lower = await get('/history', { count: 2, after: `${first.time},a` });
  const upper = await get('/history', { count: 2, after: lower.next });
  t.strictSame([ids(lower), ids(upper), upper.next], ['cb', 'd', undefined]);

  leaveSegment(historyFolder(state.settings.stateDir), 'e', Date.now() - 60_000);
  t.match(ids(await get('/history', {})), 'e');
  recordEarlier({ id: 'f', time: first.time });
  t.equal(ids(await get('/history', { recordedSince: upper.asOf })), 'dcbfa', 'a slow request is found');
});

t.test('a parameter that is unclear is named', async (t) => {
  const get = getter((await startAdmin(t)).url);
  for (const [query, detail] of Object.entries({
    'count=201': 'count takes a whole number from 1 to 200',
    'since=2026-02-30T00:00:00Z': 'since takes a time',
    'host=a b': 'host takes a host',
    'outcome=good': 'allowed, refused or failed',
    'before=1': 'before takes',
    'site=a': 'takes the parameters text, host',
    'agent=a&agent=b': 'once',
  })) {
    t.match(await get('/history', query), { status: 400, detail }, query);
  }
  t.match(await get('/why', {}), { status: 400, detail: "id takes a request's id" });
});

t.test('/why explains a record from the history, with its documents', async (t) => {
  const { url, recordEarlier, termsOf } = await startAdmin(t);
  const get = getter(url);
  const { id, time } = recordEarlier({ agent: 'reader', terms: termsOf('User-agent: *\n') });
  for (const parameters of [{ id: id.toUpperCase() }, { id, time }]) {
    const { record, explanation } = await get('/why', parameters);
    t.has(record, { id, terms: [{ text: 'User-agent: *\n' }] });
    t.has(Object.fromEntries(explanation), { 'Asked by': 'reader' });
  }
  t.equal((await get('/why', { id: 'other' })).status, 404);
});

t.test('/history and /why say which file is damaged', async (t) => {
  const { url, recordEarlier, state } = await startAdmin(t);
  const get = getter(url);
  const { id } = recordEarlier({});
  t.strictSame((await get('/history', {})).damage, []);
  appendFileSync(listSegments(historyFolder(state.settings.stateDir))[0].path, 'rubbish');
  t.match(await get('/history', {}), { records: [{ id }], damage: [/\.gz is damaged/] });
  t.match(await get('/why', { id }), { record: { id }, damage: [/\.gz is damaged/] });
  t.match(await get('/why', { id: 'other' }), { status: 404, detail: /is damaged/ });
});

t.test('with no history kept, /why and /latest still know the latest requests', async (t) => {
  const { url, record } = await startAdmin(t, { audit: { keepDays: 0 } });
  const get = getter(url);
  const entry = record();
  t.strictSame((await get('/why', { id: entry.id })).record, entry);
  record({ status: 404 });
  t.strictSame((await get('/latest', { text: '200' })).records, [entry]);
  t.match(await get('/history', {}), { status: 404, detail: 'audit.keepDays' });
});

t.test('searches past the bound are refused, and one whose client leaves gives up its place', async (t) => {
  const { url, server, state } = await startAdmin(t);
  let [arrived, closed, started, release] = [0, 0, 0];
  const held = new Promise((resolve) => (release = resolve));
  state.flush = () => (started++, held);
  server.on('request', (request, response) => (arrived++, response.on('close', () => closed++)));
  const leaving = new AbortController();
  for (let n = 0; n < 10; n++) ask(url, '/history', { signal: leaving.signal }).catch(() => {});
  await eventually(() => arrived === 10);
  t.match(await ask(url, '/history'), { status: 503, headers: { 'retry-after': '1' } });

  leaving.abort();
  await eventually(() => closed === 11);
  const later = ask(url, '/history');
  release();
  t.equal((await later).status, 200);
  t.equal(started, 3, 'the eight that waited were never started');
});

t.test('a search that has begun can be stopped', async (t) => {
  const leaving = new AbortController();
  const searcher = new HistorySearcher(folder(), async () => {});
  process.once('worker', () => leaving.abort());
  await t.rejects(searcher.page({ query: {}, count: 1 }, leaving.signal), { name: 'AbortError' });
});

t.test('a search that fails rejects, and frees its place', async (t) => {
  const searcher = new HistorySearcher(save('not-a-folder', ''), async () => {});
  const search = () => searcher.record({ id: 'one' }, new AbortController().signal);
  await Promise.all([1, 2, 3].map(() => t.rejects(search(), { code: 'ENOTDIR' })));
});

t.test('/history finds a record by the whole URL, secrets and all', async (t) => {
  const { url, recordEarlier } = await startAdmin(t, { services: ['api.test'] });
  recordEarlier({ id: 'page', url: 'https://site.test/a?key=REDACTED&page=2' });
  recordEarlier({ id: 'call', url: 'https://api.test' });
  const find = async (text) => (await getter(url)('/history', { text })).records.map(({ id }) => id);
  t.strictSame(await find('https://site.test/a?key=hidden&page=2'), ['page']);
  t.strictSame(await find('https://api.test/v1/hidden'), ['call']);
});

t.test('/report is a ZIP file of the report on a search, and leaves nothing behind', async (t) => {
  const { url, recordEarlier, termsOf, state } = await startAdmin(t);
  recordEarlier({ url: 'https://site.test/wanted', terms: termsOf('User-agent: *\n') });
  recordEarlier({ url: 'https://site.test/other' });
  const { headers, body } = await ask(url, '/report?text=wanted');
  t.has(headers, { 'content-type': 'application/zip' });
  const [zip, files] = [await fromBufferPromise(body), {}];
  for await (const entry of zip.eachEntry())
    files[entry.fileName] = await text(await zip.openReadStreamPromise(entry));
  t.match(Object.keys(files), ['pages.csv', 'sites.csv', 'index.html', /^documents\/robots/]);
  t.strictSame(files['pages.csv'].match(/wanted|other/g), ['wanted']);
  t.strictSame(readdirSync(join(state.settings.stateDir, 'history/reports')), []);
  const guarded = await startAdmin(t, { admin: { password: 'a long password' } });
  t.equal((await ask(guarded.url, '/report')).status, 401);
});
