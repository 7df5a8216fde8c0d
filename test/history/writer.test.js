import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, statSync, truncateSync, utimesSync } from 'node:fs';
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { documentPath, listSegments, readDocument } from '#lib/history/files.js';
import { findRecord, newestRecords, searchHistory } from '#lib/history/search.js';
import { HistoryWriter } from '#lib/history/writer.js';
import { folder } from '../support/files.js';

const DAY = 86_400_000;
const hashOf = (digit) => String(digit).repeat(64);
const recordOf = (id, more) => ({
  time: new Date().toISOString(),
  id,
  url: 'http://a.test/',
  outcome: 'allowed',
  ...more,
});
const batch = (records, more) => ({
  keepDays: 30,
  keepMegabytes: 1024,
  lines: records.map((record) => Buffer.from(`${JSON.stringify(record)}\n`)),
  documents: [],
  named: [],
  ...more,
});
async function idsIn(path) {
  const ids = [];
  for await (const matches of searchHistory(path, {})) ids.push(...matches.map(({ record }) => record.id));
  return ids;
}

t.test('a document stays as long as a record names it', async (t) => {
  const clock = FakeTimers.install({ now: Date.now(), toFake: ['Date'] });
  t.teardown(() => clock.uninstall());
  const path = folder();
  const writer = new HistoryWriter(path);
  const write = (id, more) => {
    const missing = writer.write(batch([recordOf(id)], more));
    utimesSync(listSegments(path).at(-1).path, new Date(), new Date());
    return missing;
  };
  const documents = [1, 2].map((digit) => [hashOf(digit), Buffer.from(`text ${digit}`)]);
  write('old', { documents, named: [hashOf(1), hashOf(2)] });
  for (const file of [listSegments(path)[0].path, documentPath(path, hashOf(1))])
    t.equal(statSync(file).mode & 0o777, 0o600);
  clock.tick(20 * DAY);
  write('middle', { named: [hashOf(1)] });
  clock.tick(11 * DAY);
  writer.prune(batch([]));
  t.same(
    [await idsIn(path), String(readDocument(path, hashOf(1))), readDocument(path, hashOf(2))],
    [['middle'], 'text 1', undefined],
  );
  t.same(
    write('new', { named: [hashOf(1), hashOf(2)] }),
    [hashOf(2)],
    'one that is named again is asked for',
  );
});

t.test('the bound on size holds for two writers, and keeps the newest', async (t) => {
  const path = folder();
  const writers = [new HistoryWriter(path), new HistoryWriter(path)];
  for (let n = 0; n < 120; n++)
    writers[n % 2].write(
      batch([recordOf(`${n}`, { detail: randomBytes(20_000).toString('hex') })], { keepMegabytes: 1 }),
    );
  const bytes = listSegments(path).reduce((sum, segment) => sum + segment.bytes, 0);
  t.ok(bytes > 700_000 && bytes <= 1.07 * 2 ** 20, `${bytes} bytes`);
  t.same([await findRecord(path, '0'), (await findRecord(path, '119')).id], [undefined, '119']);
});

t.test('a segment that was cut anywhere, or ends in zeros, gives what was whole', async (t) => {
  const path = folder();
  const writer = new HistoryWriter(path);
  writer.write(batch([recordOf('whole')]));
  const [{ path: file, bytes }] = listSegments(path);
  writer.write(batch([recordOf('last')]));
  const last = readFileSync(file).subarray(bytes);
  for (const tail of [
    ...[1, 5, 12, 40, last.length - 12].map((length) => last.subarray(0, length)),
    Buffer.alloc(99),
  ]) {
    truncateSync(file, bytes);
    appendFileSync(file, tail);
    t.same(await idsIn(path), ['whole']);
  }
});

t.test('pages of the newest records follow on, across writers', async (t) => {
  const path = folder();
  const writers = [new HistoryWriter(path), new HistoryWriter(path)];
  const time = new Date().toISOString();
  for (const n of [3, 0, 4, 1, 2]) writers[n % 2].write(batch([recordOf(`${n}`, { time })]));
  const first = await newestRecords(path, {}, 3);
  const second = await newestRecords(path, {}, 3, first.at(-1));
  t.same(
    [...first, ...second].map(({ id }) => id),
    ['4', '3', '2', '1', '0'],
  );
});
