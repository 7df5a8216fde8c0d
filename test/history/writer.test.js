import { hash, randomBytes } from 'node:crypto';
import fs, { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { readBounds } from '#lib/history/bounds.js';
import { documentPath, historyFolder, listSegments, readDocument } from '#lib/history/files.js';
import { History } from '#lib/history/history.js';
import { folder } from '../support/files.js';
import { DAY, idsIn, leaveSegment, lineOf, unexpected, writerIn } from './support.js';

const documentOf = (text) => [hash('sha256', text), Buffer.from(text)];
const noise = (bytes) => ({ detail: randomBytes(bytes).toString('hex') });
const bytesIn = (path) => listSegments(path).reduce((sum, { bytes }) => sum + bytes, 0);

t.test('a document stays as long as a record names it', async (t) => {
  const clock = FakeTimers.install({ now: Date.now(), toFake: ['Date'] });
  t.teardown(() => clock.uninstall());
  const path = folder();
  const writer = writerIn(path);
  const write = (id, more) => {
    const missing = writer(id, more);
    utimesSync(listSegments(path).at(-1).path, new Date(), new Date());
    return missing;
  };
  const documents = ['one', 'two'].map(documentOf);
  const [one, two] = documents.map(([sha256]) => sha256);
  write('old', { documents, named: [one, two] });
  for (const file of [listSegments(path)[0].path, documentPath(path, one)])
    t.equal(statSync(file).mode & 0o777, 0o600);
  clock.tick(20 * DAY);
  write('middle', { named: [one] });
  clock.tick(11 * DAY);
  writer();
  t.same(
    [idsIn(path), String(readDocument(path, one)), readDocument(path, two)],
    [['middle'], 'one', undefined],
  );
  t.same(write('new', { named: [one, two] }), [two], 'one that is named again is asked for');
  writeFileSync(documentPath(path, one), 'onf');
  t.equal(readDocument(path, one), undefined, 'a damaged one is no evidence');
});

t.test('the bound on size holds for two writers, and keeps the newest', async (t) => {
  const path = folder();
  const writers = [writerIn(path), writerIn(path)];
  writers[0](undefined, { bounds: { keepMegabytes: 1 } });
  for (let n = 0; n < 120; n++) writers[n % 2](`${n}`, { record: noise(20_000) });
  t.ok(bytesIn(path) > 700_000 && bytesIn(path) <= 1.07 * 2 ** 20, `${bytesIn(path)} bytes`);
  t.same([idsIn(path).includes('0'), idsIn(path).includes('119')], [false, true]);
});

t.test('the last bounds that were set hold until others are', async (t) => {
  const stateDir = folder();
  const path = historyFolder(stateDir);
  const session = async (bounds, id) => {
    const history = new History({ stateDir, bounds: () => bounds, warn: unexpected });
    history.applyBounds();
    if (id) history.record({}, lineOf(id).trim());
    await history.close();
    return idsIn(path);
  };
  await session({ keepDays: 90 });
  leaveSegment(path, 'old', Date.now() - 45 * DAY);
  t.same(await session({}, 'default'), ['old', 'default'], 'even those of a proxy that had no request');
  t.same(await session({ keepDays: 0 }, 'off'), ['old', 'default']);
  await session({ keepMegabytes: 5 });
  t.same(readBounds(path), { keepDays: 90, keepMegabytes: 5 }, 'each bound by itself');
  t.same(await session({ keepDays: 30 }), ['default']);
});

t.test('a running proxy does not undo bounds that were set after its own', async (t) => {
  const path = folder();
  const running = writerIn(path);
  running('a', { bounds: { keepDays: 7 } });
  writerIn(path)('b', { bounds: { keepDays: 90 } });
  running('c', { bounds: { keepDays: 7 }, areBoundsNew: false });
  t.equal(readBounds(path).keepDays, 90);
});

t.test(
  'a history whose bounds are missing or damaged is not cut, and the operator is told once',
  async (t) => {
    for (const stored of [undefined, '{"keepD']) {
      const [path, warnings] = [folder(), []];
      leaveSegment(path, 'old', Date.now() - 400 * DAY);
      if (stored) writeFileSync(join(path, 'bounds.json'), stored);
      for (const id of ['a', 'b']) writerIn(path, (line) => warnings.push(line))(id);
      t.same(idsIn(path).sort(), ['a', 'b', 'old']);
      t.match(warnings, { length: 1, 0: /set audit\.keepDays/ });
    }
  },
);

t.test('documents alone leave no empty file, and an older empty file goes', async (t) => {
  const path = folder();
  writeFileSync(leaveSegment(path, 'x'), '');
  writerIn(path)(undefined, { documents: [documentOf('one')], bounds: { keepDays: 30 } });
  t.same(listSegments(path), []);
});

/** A disk that takes no more segments' bytes than it has now, and on which others use `otherBytes`. */
function fillDisk(t, path, otherBytes) {
  const capacity = bytesIn(path);
  const real = { ...fs };
  for (const name of ['writeFileSync', 'appendFileSync']) {
    fs[name] = (file, content, options) => {
      if (bytesIn(path) + content.length <= capacity) return real[name](file, content, options);
      real.writeFileSync(file, content.slice(0, 5), { flag: 'a' });
      throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
    };
  }
  fs.statfsSync = () => ({ blocks: capacity + otherBytes, bfree: 0, bsize: 1 });
  syncBuiltinESMExports();
  t.teardown(() => {
    for (const name of ['writeFileSync', 'appendFileSync', 'statfsSync']) fs[name] = real[name];
    syncBuiltinESMExports();
  });
}

function historyOfAges(ages, warn) {
  const path = folder();
  const write = writerIn(path, warn);
  write('first');
  for (const days of ages) leaveSegment(path, `${days}`, Date.now() - days * DAY, noise(9000));
  return { path, write };
}

t.test('on a full disk, what has expired makes room', async (t) => {
  const { path, write } = historyOfAges([40, 20]);
  fillDisk(t, path, 1e9);
  write('new');
  t.same(idsIn(path), ['20', 'first', 'new']);
});

t.test('a history that has filled its disk gives up its oldest records, and says so', async (t) => {
  const warnings = [];
  const { path, write } = historyOfAges([20, 10], (line) => warnings.push(line));
  fillDisk(t, path, 0);
  write('new');
  t.same(idsIn(path), ['10', 'first', 'new']);
  t.match(warnings, [/disk is full/]);
});

t.test('a disk that something else has filled costs no stored record, and leaves no damage', async (t) => {
  const { path, write } = historyOfAges([20, 10]);
  const before = readdirSync(path);
  fillDisk(t, path, 1e9);
  t.throws(() => write('new'), /no space/);
  t.throws(() => writerIn(path)('new'), /no space/);
  t.same([idsIn(path), readdirSync(path)], [['20', '10', 'first'], before]);
});
