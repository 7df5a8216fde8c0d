import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { readingsOf } from '#lib/terms/path/readings.js';
import { refuseAccess } from '#lib/terms/robots/match.js';
import { accessTo, holds, madeOf, ROBOTS } from '../support.js';

const under = (rules, path) => accessTo(path, `User-agent: *\n${rules}`);
const isRefused = (rules, path) => under(rules, path)?.rule.allow === false;

t.test('rules and the paths that they refuse', async (t) => {
  for (const [rules, refused, allowed] of [
    ['Disallow:', [], ['/', '/a']],
    ['Disallow: /', ['/', '/robots.txt?a', '//robots.txt'], ['/robots.txt']],
    ['Disallow: /staff', ['/staff', '/staffroom'], ['/Staff', '/a/staff']],
    ['Disallow: /a\nAllow: /a/b', ['/a/c'], ['/a/b']],
    ['Disallow: /a\nAllow: /a', [], ['/a']],
    ['Allow: /a\nDisallow: /*.gif', ['/a.gif'], ['/a.png']],
    ['Disallow: /*.csv$', ['/a.csv', '/a.csv/b.csv'], ['/a.csv?b', '/a.csvx']],
    ['Disallow: /list$', ['/list'], ['/list?']],
    ['Disallow: /ab*b$', ['/abb'], ['/ab']],
    ['Disallow: /a$b', ['/a$b', '/a%24b'], ['/a']],
    ['Disallow: /a%2Ab', ['/a*b'], ['/axb']],
    ['Disallow: /(a+)+.', ['/(a+)+.'], ['/aaa']],
    ['Disallow: /%73taff', ['/staff', '/st%61ff'], []],
    ['Disallow: /café', ['/caf%c3%a9', '/caf\xc3\xa9'], ['/cafe']],
    ['Disallow: /caf\uFFFD/', ['/caf%E9/', '/caf%C3%A9/'], ['/cab/']],
    ['Disallow: /\nAllow: /caf\uFFFD', ['/cafe'], []],
    [
      'Disallow: /staff/',
      ['//staff/', '/staff%2F', '/staff%5c', '/a/../staff/', '/staff;a/'],
      ['/a?/../staff/'],
    ],
    ['Disallow: //', ['//a', '/%2Fa'], ['/a']],
    ['Disallow: /a%2Fb', ['/a%2fb'], ['/a/b']],
    ['Disallow: /a;b', ['/a;b', '/a%3Bb'], ['/a']],
    ['Disallow: /\nAllow: /open/', ['//open/a', '/open/../shut'], ['/open/a', '/open//a']],
    ['Disallow: /to?u=a:b', ['/to?u=a:b'], ['/to?u=a%3Ab']],
  ])
    t.strictSame(
      [...refused, ...allowed].filter((path) => isRefused(rules, path)),
      refused,
      JSON.stringify(rules),
    );
});

t.test('a refusal names the line, the group and the reading, and no comment', async (t) => {
  const refusal = refuseAccess(under('\ndisallow : /st%61ff/ # obey me', '//staff/pay'), ROBOTS);
  t.equal(
    refusal.detail,
    "Line 3 of the site's robots.txt, in the group for every bot (*), disallows paths that start with /staff/. A server may read this URL's path as /staff/pay (merge-slashes).",
  );
  t.strictSame(refusal.grounds, {
    source: ROBOTS,
    rule: { text: 'Disallow: /staff/', line: 3, group: '*', match: 'prefix' },
    reading: { path: '/staff/pay', operations: ['merge-slashes'] },
  });
});

t.test('a pattern is quoted encoded, and cut short', async (t) => {
  const words = ' do as I say'.repeat(40);
  const { rule } = refuseAccess(under(`Disallow: /*${words}`, `/${words}`), ROBOTS).grounds;
  t.match(rule, { text: /^Disallow: \/\*%20do%20as\S+\.\.\.$/, match: 'wildcard' });
  t.equal(rule.text.length, 200);
});

const rules = fc.array(
  fc.record({
    allow: fc.boolean(),
    pattern: fc
      .tuple(madeOf(['/', 'a', 'b', ';', '*'], 4), fc.constantFrom('', '$'))
      .map((p) => `/${p.join('')}`),
  }),
);
const paths = madeOf(['/', 'a', 'b', ';', '/..', '%2F'], 7).map((rest) => `/${rest}`);

holds(t, 'a path is refused if the longest rule on any reading disallows', [rules, paths], (rules, path) => {
  const ranked = rules.toSorted((a, b) => b.pattern.length - a.pattern.length || b.allow - a.allow);
  const governing = (reading) =>
    ranked.find(({ pattern }) => new RegExp(`^${pattern.replaceAll('*', '.*')}`).test(reading.path));
  const text = rules.map(({ allow, pattern }) => `${allow ? 'Allow' : 'Disallow'}: ${pattern}`).join('\n');
  assert.equal(
    isRefused(text, path),
    readingsOf(path).some((reading) => governing(reading)?.allow === false),
  );
});
