import assert from 'node:assert/strict';
import t from 'tap';
import { MAX_READINGS, readingsOf } from '#lib/terms/path/readings.js';
import { holds, madeOf } from '../support.js';

const pathsOf = (path) => readingsOf(path).map((reading) => reading.path);

t.test('a path has one spelling', async (t) => {
  for (const [path, spelled] of [
    ['/%73taff/%7e%2d', '/staff/~-'],
    ['/caf%c3%a9', '/caf%C3%A9'],
    ['/caf\xc3\xa9', '/caf%C3%A9'],
    ['/a*b$', '/a%2Ab%24'],
    ['/100%', '/100%25'],
    ['/%zz%4', '/%25zz%254'],
    ['/%2573', '/%2573'],
    ['/a b|"', '/a%20b%7C%22'],
    ['/a?', '/a?'],
    ['/a?u=//x/../y;z', '/a?u=//x/../y;z'],
  ])
    t.strictSame(pathsOf(path), [spelled], path);
});

t.test('each reading comes with the fewest operations that reach it', async (t) => {
  for (const [path, operations] of [
    ['//staff/pay', ['merge-slashes']],
    ['/staff%2fpay', ['decode-separators']],
    ['/staff\\pay', ['decode-separators']],
    ['/a/%2e%2E/staff/./pay', ['resolve-dots']],
    ['/../staff/pay', ['resolve-dots']],
    ['/staff;v=2/pay', ['strip-parameters']],
    ['/staff%3bv/pay', ['decode-separators', 'strip-parameters']],
    ['/a/..;/staff/pay', ['strip-parameters', 'resolve-dots']],
    ['/a//..%2Fstaff/pay', ['decode-separators', 'merge-slashes', 'resolve-dots']],
  ])
    t.strictSame(
      readingsOf(path).find((reading) => reading.path === '/staff/pay')?.operations,
      operations,
      path,
    );
});

t.test('the query rides along untouched', async (t) => {
  t.strictSame(pathsOf('/a/..?b//c'), ['/a/..?b//c', '/?b//c']);
});

/** RFC 3986 §5.2.4 as the RFC words it: from an input buffer to an output buffer. */
function removeDotSegments(path) {
  let [input, output] = [path, ''];
  while (input) {
    const dots = /^\/(\.\.?)(?:\/|$)/.exec(input);
    const taken = dots?.[0] ?? /^\/[^/]*/.exec(input)[0];
    input = (dots ? '/' : '') + input.slice(taken.length);
    if (!dots) output += taken;
    else if (dots[1] === '..') output = output.replace(/\/[^/]*$/, '');
  }
  return output;
}

const MODEL = {
  'decode-separators': (path) => path.replace(/%2F|%5C|%3B/g, (escape) => (escape === '%3B' ? ';' : '/')),
  'merge-slashes': (path) =>
    [...path].filter((letter, at) => letter !== '/' || path[at - 1] !== '/').join(''),
  'resolve-dots': removeDotSegments,
  'strip-parameters': (path) =>
    path
      .split('/')
      .map((segment) => segment.split(';')[0])
      .join('/'),
};

/** Every path within reach, and how many operations away it is. */
function closureOf(path) {
  const distances = new Map();
  for (let [edge, distance] = [[path], 0]; edge.length > 0; distance++) {
    for (const reached of edge) distances.set(reached, distance);
    const next = edge.flatMap((reached) => Object.values(MODEL).map((operate) => operate(reached)));
    edge = [...new Set(next)].filter((reached) => !distances.has(reached));
  }
  return distances;
}

const paths = madeOf(['/', '/', '//', '.', '..', '/..', ';', 'a', 'b', '%2F', '%5C', '%3B'], 30);

holds(t, 'the readings are the closure of the four operations, nearest first', [paths], (rest) => {
  const [readings, model] = [readingsOf(`/${rest}`), closureOf(`/${rest}`)];
  if (model.size > MAX_READINGS) return assert.equal(readings, undefined);
  const distances = readings.map(({ path, operations }) => [path, operations.length]);
  assert.deepEqual(new Map(distances), model);
  assert.deepEqual(
    distances.toSorted((a, b) => a[1] - b[1]),
    distances,
  );
  for (const { path, operations } of readings) {
    assert.equal(
      operations.reduce((reached, name) => MODEL[name](reached), `/${rest}`),
      path,
    );
  }
});

t.test('a path with more than 64 readings has none', async (t) => {
  const path = '/a//..%2F;b/c%3B/..;/.%5C/d//../;/..%2F%2F;e/f/g/..%3B//..';
  t.ok(closureOf(path).size > MAX_READINGS);
  t.equal(readingsOf(path), undefined);
});
