import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Budget } from '#lib/terms/path/budget.js';
import { parsePattern } from '#lib/terms/path/pattern.js';
import { PatternIndex } from '#lib/terms/path/pattern-index.js';
import { contains } from '#lib/terms/path/scope.js';
import { budget, holds, madeOf } from '../support.js';

const indexOf = (patterns) =>
  new PatternIndex(patterns.map((text, id) => ({ id, pattern: parsePattern(text) })));
const modelOf = (pattern) => new RegExp(`^${pattern.replace(/\*+/g, '.*')}`);

const patterns = fc
  .tuple(madeOf(['/', 'a', 'b', 'ab', '*'], 6), fc.constantFrom('', '', '$'))
  .map((parts) => parts.join(''));
const paths = madeOf(['/', 'a', 'b', 'ab', 'c'], 10);
const many = (arbitrary, maxLength) => fc.array(arbitrary, { maxLength, size: 'max' });

holds(
  t,
  'the index finds what trying every rule finds',
  [many(patterns, 300), many(paths, 8)],
  (rules, asked) => {
    // One index answers all of the paths, since it grows as it is asked.
    const index = indexOf(rules);
    for (const path of asked) {
      const expected = [...rules.keys()].filter((id) => modelOf(rules[id]).test(path));
      const longest = Math.max(...expected.map((id) => rules[id].length));
      const idsOf = (found) => found.map(({ id }) => id).sort((a, b) => a - b);
      assert.deepEqual(idsOf(index.matching(path, budget())), expected);
      assert.deepEqual(
        idsOf(index.longest(path, budget())),
        expected.filter((id) => rules[id].length === longest),
      );
    }
  },
);

holds(
  t,
  'a short budget gives the whole answer or says that it ran out',
  [many(patterns, 80), paths, fc.nat(1600)],
  (rules, path, work) => {
    const short = new Budget(work);
    const found = indexOf(rules).matching(path, short);
    if (!short.exhausted) assert.deepEqual(found, indexOf(rules).matching(path, budget()));
  },
);

holds(
  t,
  'a pattern contains another if it matches all that the other does',
  [patterns, patterns],
  (outer, inner) => {
    const open = inner.endsWith('$') ? inner.slice(0, -1) : `${inner}*`;
    const samples = ['', 'z', 'a', '/b'].map((filling) => open.replaceAll('*', filling));
    assert.equal(
      contains(parsePattern(outer), parsePattern(inner), budget()),
      samples.every((path) => modelOf(outer).test(path)),
    );
  },
);

t.test('plain prefixes cost no more when there are more of them', async (t) => {
  const index = indexOf(Array.from({ length: 20_000 }, (_, id) => `/shelf/${id}/`));
  const small = new Budget(300);
  t.match(index.matching('/shelf/12345/book', small), [{ id: 12_345 }]);
  t.notOk(small.exhausted);
});
