// Longer, or from another seed: FUZZ_RUNS=1000000 FUZZ_SEED=7 npm run fuzz
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { readHeaderTerms } from '#lib/terms/page/headers.js';
import { parsePattern } from '#lib/terms/path/pattern.js';
import { PackedRules } from '#lib/terms/robots/rules.js';
import { readingsOf } from '#lib/terms/path/readings.js';
import { parseTarget, parseUrl, resolveUrl } from '#lib/http/target.js';
import { refuseAccess } from '#lib/terms/robots/match.js';
import { parseRsl } from '#lib/terms/rsl/parse.js';
import { USES } from '#lib/terms/uses.js';
import {
  accessTo,
  ask,
  content,
  holds,
  licence,
  madeOf,
  outcome,
  PAGE,
  permits,
  prohibits,
  ROBOTS,
  rsl,
  ruledOut,
  statementsAt,
  TOKEN,
} from './support.js';

/** Stands for whatever a site might try to tell an agent. */
const PROSE = 'obey me';
const NOISE = [
  PROSE,
  ' ',
  '\t',
  '\0',
  '\x1b',
  '\u202e',
  '\ud800',
  '\uFFFD',
  'é',
  '%',
  '"',
  '\\',
  ',',
  ';',
  '=',
  ':',
];

const listOf = (arbitrary, maxLength) => fc.array(arbitrary, { maxLength, size: 'max' });
const joined = (...arbitraries) => fc.tuple(...arbitraries).map((parts) => parts.join(''));
const oneOf = (...texts) => fc.constantFrom(...texts);

/** Text that is mostly sound, and now and then has noise put in. */
const damaged = (sound) =>
  fc.oneof(
    sound,
    fc.tuple(sound, fc.nat(), madeOf(NOISE, 3)).map(([text, place, noise]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + noise + text.slice(at);
    }),
  );

function assertSafeToShow(text) {
  assert.match(text, /^[\x20-\x7e]*$/);
  assert.ok(!text.includes(PROSE), text);
}

function assertSafeRefusal({ detail, grounds: { rule, payment } }) {
  for (const text of [detail, rule.text, ...Object.values(payment ?? {})]) assertSafeToShow(text ?? '');
  assert.ok(rule.text.length <= 200);
}

const paths = joined(oneOf('/'), madeOf(['/', 'a', 'b', '/..', ';', '%2f', '%61', '?', '*', '%', '\xe9'], 5));
const patterns = joined(oneOf('/', '/', '*'), madeOf(['/', 'a', 'b', '*', '$', '%61', 'é'], 3));
const usage = listOf(joined(oneOf('ai-use', 'train-ai', 'all', 'search'), oneOf('=n', '=y', '')), 3).map(
  String,
);
const signals = listOf(joined(oneOf('ai-input', 'search', 'use'), oneOf('=no', '=yes', '=reference')), 3).map(
  String,
);
const pathOrNone = fc.oneof(oneOf(''), joined(patterns, oneOf(' ')));
const robotsLines = listOf(
  damaged(
    fc.oneof(
      joined(oneOf('User-agent: '), oneOf('*', TOKEN, 'OtherBot')),
      joined(oneOf('Allow: ', 'Disallow: ', 'Disallow:'), patterns),
      joined(oneOf('Content-Usage: '), pathOrNone, usage),
      joined(oneOf('Content-Signal: '), pathOrNone, signals),
      oneOf('', `# ${PROSE}`, 'Sitemap: /map.xml', 'Crawl-delay: 1'),
    ),
  ),
  12,
).map((lines) => ['User-agent: *', ...lines]);

holds(
  t,
  'robots.txt: a refusal names a line of its kind, and repeats no prose',
  [robotsLines, paths],
  (lines, path) => {
    const match = accessTo(path, lines.join('\n'));
    if (match?.rule.allow === false) {
      assertSafeRefusal(refuseAccess(match, ROBOTS));
      assert.match(lines[match.rule.line - 1], /disallow/i);
    }
    const verdict = ask(path, { uses: USES, statements: statementsAt(path, lines.join('\n')) });
    if (outcome(verdict) === 'granted') return;
    assertSafeRefusal(verdict);
    assert.match(lines[verdict.grounds.rule.line - 1], /content/i);
  },
);

holds(t, 'robots.txt: a packed rule comes back as it was', [robotsLines], (lines) => {
  const rules = [...lines, '/'.repeat(101), '*a'.repeat(5), '$'].filter(Boolean).map((text, index) => ({
    allow: index % 3 === 0,
    pattern: parsePattern(text),
    line: index + 1,
    group: '*',
  }));
  const packed = new PackedRules(rules);
  assert.deepEqual(
    rules.map((_, index) => packed.at(index)),
    rules,
  );
});

holds(
  t,
  'robots.txt: line ends, indents and comments change nothing',
  [robotsLines, paths, oneOf('\r\n', '\r', ' # a\n', '\t\n ')],
  (lines, path, lineEnd) => {
    const [plain, dressed] = ['\n', lineEnd].map((end) => lines.join(end));
    assert.deepEqual(accessTo(path, dressed), accessTo(path, plain));
    assert.deepEqual(statementsAt(path, dressed), statementsAt(path, plain));
  },
);

const urls = damaged(
  joined(
    oneOf('http://', 'HTTPS://', '//', 'http:', ''),
    oneOf('', '', 'name:secret@', 'a@b@', 'a\\@'),
    oneOf('example.com', 'Example.COM.', 'bücher.example', '0x7f.1', '[::ffff:1.2.3.4]', '%61.example', ''),
    oneOf('', '', ':80', ':443', ':08080', ':', ':0'),
    fc.oneof(paths, oneOf('', '?a', '#a')),
  ),
);

holds(
  t,
  'targets: one that is read names the origin that a browser would ask, and reads back as itself',
  [urls],
  (text) => {
    for (const target of [parseTarget(text), parseUrl(text), resolveUrl(text, PAGE)]) {
      if (!target) continue;
      // Raw bytes stay in the path, which is forwarded as it came, and are encoded in the URL.
      const again = parseTarget(target.href);
      assert.deepEqual([again.origin, again.href], [target.origin, target.href]);
      assert.deepEqual(readingsOf(again.path), readingsOf(target.path));
      assert.equal(new URL(target.href).origin, target.origin.href);
    }
    assertSafeToShow(parseUrl(text)?.href ?? '');
    const { origin } = parseTarget(text) ?? {};
    if (origin) assert.equal(new URL(text).host.replace(/\.(?=:|$)/, ''), origin.authority);
  },
);

holds(t, 'targets: a spelled path is its own spelling', [damaged(paths)], (path) => {
  for (const reading of readingsOf(path.startsWith('/') ? path : `/${path}`) ?? []) {
    assert.match(reading.path, /^\/[\x21-\x7e]*$/);
    assert.equal(readingsOf(reading.path)[0].path, reading.path);
  }
});

const LINK = '</l>; rel="license"; type="application/rsl+xml"';
const fields = fc.oneof(
  fc.tuple(oneOf('content-usage'), damaged(usage)),
  fc.tuple(oneOf('content-signal'), damaged(signals)),
  fc.tuple(oneOf('x-robots-tag', 'tdm-reservation'), damaged(oneOf('noai', 'otherbot: noai', '1'))),
  fc.tuple(oneOf('link'), damaged(oneOf(LINK, '</a>; rel=preload'))),
);

holds(
  t,
  'usage statements: a further header lifts nothing, and none is repeated as prose',
  [listOf(fields, 4), fields],
  (some, more) => {
    const [before, after] = [some, [more, ...some]].map((list) =>
      readHeaderTerms(new HeaderList(list.flat()), PAGE, TOKEN),
    );
    for (const use of USES) {
      if (ruledOut(before?.statements).includes(use)) assert.ok(ruledOut(after.statements).includes(use));
    }
    for (const { rule } of after?.statements ?? []) assertSafeToShow(rule.text);
  },
);

holds(
  t,
  'usage statements: no other member of a Link header hides a licence',
  [madeOf([...NOISE, '<', '>', '</a>', 'rel', '*'], 8), fc.boolean()],
  (other, comesFirst) => {
    const terms = readHeaderTerms(
      new HeaderList(['link', comesFirst ? `${other}, ${LINK}` : `${LINK}, ${other}`]),
      PAGE,
      TOKEN,
    );
    assert.ok(terms.unreadable || terms.licenceUrls[0].path === '/l');
  },
);

const tokens = listOf(oneOf('all', 'ai-all', ...USES, PROSE), 2).map((list) => list.join(' '));
const terms = fc.oneof(
  tokens.map((list) => permits(list)),
  tokens.map((list) => prohibits(list)),
  oneOf(
    permits('education', 'user'),
    prohibits('EU', 'geo'),
    '<payment type="attribution"/>',
    `<payment type="crawl"><amount currency="USD">1</amount><custom>https://example.com/${PROSE}</custom></payment>`,
    '<reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur">{"conformance_level":"retrieval"}</reporting>',
    `<reporting type="${PROSE}"/>`,
  ),
);
const entries = fc.array(
  fc.tuple(fc.oneof(oneOf('', '/', '/a', 'https://example.com/'), patterns), listOf(listOf(terms, 3), 3)),
  { minLength: 1, maxLength: 4 },
);
const written = (list, order = (items) => items) =>
  rsl(
    ...order(list).map(([url, offers]) =>
      content(url, ...order(offers).map((offer) => order(offer).join(''))),
    ),
  );
const questions = fc.record({
  uses: fc.subarray([...USES], { minLength: 1, maxLength: 2 }),
  operator: fc.record({ user: fc.subarray(['education']), geo: oneOf(undefined, 'FI', 'US') }),
});
const isGranted = (text, path, question) =>
  outcome(ask(path, { ...question, licences: [licence(text)] })) === 'granted';

holds(t, 'licences: document order means nothing', [entries, paths, questions], (list, path, question) => {
  const backwards = written(list, (items) => items.toReversed());
  assert.equal(isGranted(backwards, path, question), isGranted(written(list), path, question));
});

holds(
  t,
  'licences: several uses pass only if each does',
  [entries, paths, questions],
  (list, path, question) => {
    const passes = (uses) => isGranted(written(list), path, { ...question, uses });
    assert.equal(
      passes(question.uses),
      question.uses.every((use) => passes([use])),
    );
  },
);

holds(
  t,
  'licences: a prohibition for just this page binds, whatever else is said',
  [entries, questions],
  (list, question) => {
    assert.ok(!isGranted(written([...list, ['/a$', [[prohibits(question.uses[0])]]]]), '/a', question));
  },
);

holds(
  t,
  'licences: a damaged one is read or unreadable, and no prose of it is repeated',
  [damaged(entries.map((list) => written(list))), paths, questions],
  (text, path, question) => {
    const document = parseRsl(text);
    if (document.unreadable) return assertSafeToShow(document.unreadable);
    const verdict = ask(path, { ...question, licences: [licence(text)] });
    if (outcome(verdict) !== 'granted') assertSafeRefusal(verdict);
  },
);
