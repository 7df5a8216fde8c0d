import fs, { appendFileSync, existsSync, readdirSync, utimesSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import t from 'tap';
import { historyFolder, listSegments } from '#lib/history/files.js';
import { History } from '#lib/history/history.js';
import { joinSmallSegments } from '#lib/history/join.js';
import { findPage, searchHistory } from '#lib/history/search.js';
import { folder } from '../support/files.js';
import { DAY, idsIn, leaveSegment, lineOf, unexpected, writerIn } from './support.js';

const NOON = Math.floor(Date.now() / DAY) * DAY - DAY / 2;
const numbers = (count) => Array.from({ length: count }, (_, n) => String(n).padStart(2, '0'));
const join = (path) => joinSmallSegments(path, 1 << 20);

function shortRuns(count, timeOf = (n) => NOON + n) {
  const path = folder();
  writerIn(path)();
  const files = numbers(count).map((id, n) => leaveSegment(path, id, timeOf(n)));
  return { path, files };
}

t.test('a new process joins the files of each day, which keep their order and their age', async (t) => {
  const { path } = shortRuns(20, (n) => NOON + n - (n < 10 ? 20 * DAY : 0));
  writerIn(path)();
  t.same([listSegments(path).length, idsIn(path)], [2, numbers(20)]);
  writerIn(path)(undefined, { bounds: { keepDays: 10 } });
  t.same(idsIn(path), numbers(20).slice(10));
});

t.test('a damaged file stays apart', async (t) => {
  const { path, files } = shortRuns(10);
  appendFileSync(files[3], 'rubbish');
  utimesSync(files[3], NOON / 1000, NOON / 1000);
  join(path);
  t.same(
    [listSegments(path).length, existsSync(files[3]), idsIn(path, () => {}).sort()],
    [2, true, numbers(10)],
  );
});

t.test('a search during a join gives each record once', async (t) => {
  const { path } = shortRuns(10);
  const ids = [];
  for (const matches of searchHistory(path, {}, unexpected)) {
    ids.push(...matches.map(({ record }) => record.id));
    if (ids.length === 4) join(path);
  }
  t.same([listSegments(path).length, ids], [1, numbers(10)]);
});

t.test('pages of the newest records follow on across a join', async (t) => {
  const { path } = shortRuns(10, () => NOON);
  const first = findPage(path, {}, unexpected, { count: 6 });
  join(path);
  const second = findPage(path, {}, unexpected, { count: 6, before: first.at(-1) });
  t.same(
    [...first, ...second].map(({ id }) => id),
    numbers(10).reverse(),
  );
});

/** Stops `work` before its nth change to the folder, as a kill would. Returns whether it got that far. */
function killedAtStep(step, work) {
  const real = { renameSync: fs.renameSync, rmSync: fs.rmSync };
  for (const name of Object.keys(real))
    fs[name] = (...args) => (step-- > 0 ? real[name](...args) : unexpected('killed'));
  syncBuiltinESMExports();
  try {
    work();
    return false;
  } catch (error) {
    return error.message === 'killed' || unexpected(error.stack);
  } finally {
    Object.assign(fs, real);
    syncBuiltinESMExports();
  }
}

t.test(
  'a kill at any step of a join loses and doubles nothing, even of a file that is still in use',
  async (t) => {
    for (let step = 0, wasKilled = true; wasKilled; step++) {
      const path = folder();
      const running = writerIn(path);
      running('early');
      for (const id of numbers(8)) leaveSegment(path, id);
      wasKilled = killedAtStep(step, () => join(path));
      t.same(idsIn(path).sort(), [...numbers(8), 'early'], `step ${step}`);
      running('late');
      writerIn(path)();
      t.same(idsIn(path).sort(), [...numbers(8), 'early', 'late']);
      t.notOk(readdirSync(path).includes('joining.json'));
    }
  },
);

t.test('a writer without the lock changes no file that exists', async (t) => {
  const path = folder();
  const write = writerIn(path);
  write('a');
  for (const id of numbers(8)) leaveSegment(path, id);
  write('b', { hasLock: false });
  writerIn(path)('c', { hasLock: false });
  t.equal(listSegments(path).length, 11);
});

t.test('proxies that write and join at once keep every record once', async (t) => {
  const stateDir = folder();
  const path = historyFolder(stateDir);
  const expected = [];
  const work = async (name) => {
    for (const round of numbers(4)) {
      const history = new History({ stateDir, bounds: () => ({}), warn: unexpected });
      for (const n of numbers(3)) {
        expected.push(name + round + n);
        history.record({}, lineOf(expected.at(-1)).trim());
        await history.flush();
      }
      await history.close();
    }
  };
  await Promise.all(['a', 'b', 'c'].map(work));
  t.same(idsIn(path).sort(), expected.sort());
});
