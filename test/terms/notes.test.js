import fc from 'fast-check';
import t from 'tap';
import { Notes } from '#lib/terms/notes.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { parseRsl } from '#lib/terms/rsl/parse.js';
import { compileUsageRules } from '#lib/terms/usage/robots.js';
import { parseTdmRep } from '#lib/terms/usage/tdmrep.js';
import { content, permits, prohibits, rsl, TOKEN } from './support.js';

const robots = (text, note) => compileUsageRules(parseRobotsTxt(text, TOKEN, note).usageLines, note);

function notesOn(parse, text) {
  const notes = new Notes('file');
  parse(text, notes.add);
  return notes.list();
}

/** Each case is a file, and its notes as `line code`, or as `code` alone on the whole file. */
function expectNotes(t, parse, cases) {
  for (const [text, ...expected] of cases) {
    const notes = notesOn(parse, text);
    t.same(
      notes.map(({ line, code }) => (line ? `${line} ${code}` : code)),
      expected,
      JSON.stringify(text),
    );
    for (const { message } of notes) t.notMatch(message, /%| {2}|undefined|\[object/);
  }
}

t.test('robots.txt', async (t) => {
  const star = (lines) => `User-agent: *\n${lines}`;
  expectNotes(t, robots, [
    [
      `License: https://a.test/l\r\n\r\nUSER-AGENT : *\r\nUser-agent: B\r\nDisallow:\r\nAllow: *.css # x\r\nSitemap: /s`,
    ],
    ['User-agent: A\nCrawl-delay: 1\nUser-agent: B\nDisallow: theirs'],
    ['Disallow: /a\nCrawl-delay: 1', '1 before-groups', '2 before-groups'],
    [star('Disallow: private/\rAllow: https://a.test/'), '2 no-slash', '3 no-slash'],
    [star('Disallow: /a /b\nDisallow: /my files'), '2 space-in-path'],
    [star('Noindex: /a\nDisalow /b'), '2 unknown-line', '3 respelled', '3 no-colon'],
    [star('Crawl-delay: 5\n\nUser-agent: B\nDisallow: /'), '4 groups-run-together'],
    [star('\nUser-agent: B\nDisallow: /'), '3 groups-run-together'],
    [star(`Disallow: /\nUser-agent: ${TOKEN}/2\nDisallow:`), '2 anyone-replaced', '3 agent-loose'],
    [`User-agent: ${TOKEN}-News\nUser-agent: goodguest`, '1 agent-near', '2 agent-near'],
    [star('Crawl-delay: 1,5\nCrawl-delay: 5s\nCrawl-delay:'), '2 respelled', '3 delay-invalid', '4 no-value'],
    [star('Crawl-delay: 1\nCrawl-delay: 3\nCrawl-delay: 2'), '2 delay-replaced', '4 delay-replaced'],
    [star('Disallow: /caf\uFFFD\nAllow: /\uFFFD'), '2 disallow-not-utf8', '3 allow-not-utf8'],
    [star('Disallow: /e\u0301\nAllow: /e\u0301'), '2 separate-accent', '3 allow-separate-accent'],
    [
      'License: MIT\nLicense: /l.xml\nLicense: <https://a.test/l>',
      '1 licence-not-url',
      '2 licence-relative',
      '3 respelled',
    ],
    ['<html>\n<p>Hello\nlicense: https://a.test/l', '1 web-page', '3 licence-in-page'],
    ['User-agent: B\nAllow: /\n\nLicense: https://a.test/l', '4 licence-detached'],
    [`License: https://a.test/1\n${star('License: https://a.test/2')}`, '1 licence-replaced'],
    [star('Allow: /\nUser-agent: B\nAllow: /\n\nContent-Signal: search=yes'), '6 usage-in-doubt'],
  ]);
});

t.test('usage lines', async (t) => {
  expectNotes(t, (line, note) => robots(`User-agent: *\n${line}`, note), [
    ['Content-Usage: /a train-ai=n, search=y\nContent-Signal: ai-train=no,search=yes, use=full'],
    ['Content-Usage: train-ai=no', '2 respelled'],
    ['Content-Usage: Train-AI=n,', '2 usage-malformed', '2 respelled'],
    ['Content-Usage: search=yes', '2 usage-loose-yes', '2 usage-empty'],
    ['Content-Usage: bots=n, dream=n', '2 usage-retired', '2 usage-unknown'],
    ['Content-Usage: search=n, search=y', '2 usage-repeated'],
    ['Content-Signal: train-ai=deny', '2 respelled'],
    ['Content-Signal: search=no, search=yes', '2 usage-repeated'],
    ['Content-Signal: search=maybe', '2 usage-unknown', '2 usage-empty'],
    ['Content-Signal: news/ search=no', '2 usage-unknown'],
  ]);
  t.match(notesOn(robots, `User-agent: *\n${'Content-Signal: search=no\n'.repeat(1001)}`), [
    { code: 'usage-too-many' },
  ]);
});

t.test('licences', async (t) => {
  const offer = (terms) => rsl(content('/', `\n${terms}`));
  const free = content('/', '');
  expectNotes(t, parseRsl, [
    [
      offer(
        `${permits('ai-all search')}${permits('FI EU', 'geo')}<payment type="crawl"><amount currency="EUR">1</amount></payment><legal/>`,
      ),
    ],
    [offer(prohibits('ai-train ai-daydream')), '2 token-unknown'],
    [offer(permits('AI_Input, rag')), '2 list-punctuation', '2 respelled', '2 token-grants-nothing'],
    [
      offer(`${prohibits('rag')}\n<prohibit>*</prohibit>`),
      '2 respelled',
      '3 respelled',
      '3 list-no-type',
      '3 list-repeated',
      '3 respelled',
    ],
    [offer('<permits Type="Usage">all</permits>'), '2 respelled', '2 respelled'],
    [offer(permits('commercial non-commercial', 'user')), '2 list-everyone'],
    [offer(`${permits('search')}\n${prohibits('all')}`), '3 list-all-else'],
    [offer(permits('x', 'colour')), '2 list-unknown-type'],
    [
      offer(`${permits('no', 'ai-train')}${permits('yes', 'search')}${permits('yes', 'rag')}`),
      '2 type-prohibits',
      '2 type-permits',
      '2 type-grants-nothing',
    ],
    [offer('<payment type="Free"/>'), '2 payment-unknown-type'],
    [
      offer('<payment type="free">\n<amount>one</amount></payment>'),
      '2 payment-free-with-amount',
      '3 amount-invalid',
    ],
    [offer('<x:a xmlns:x="urn:x"><x:b/></x:a>\n<wrapper/>'), '2 element-foreign', '3 element-unknown'],
    [rsl(`<content url="/">${prohibits('all')}</content>\n<license/>`), '1 outside-offer', '2 outside-entry'],
    [rsl('<content/>\n', content('news/', '')), '1 entry-no-url', '1 entry-empty', '2 respelled'],
    [
      `\n\n<?xml version="1.0"?><rsl xmlns="http://rslstandard.org/rsl/" max-age="0">${free}</rsl>`,
      '1 space-before-xml',
      '3 namespace-loose',
      '3 max-age-invalid',
    ],
    [
      '<rss xmlns:r="https://rslstandard.org/rsl"><item><link>/a</link>\n<r:content><license/></r:content></item></rss>',
      '1 feed',
      '2 namespace-missing',
    ],
  ]);
});

t.test('TDMRep files', async (t) => {
  const rule = (location, value = 1) => JSON.stringify({ location, 'tdm-reservation': value });
  const file = (...rules) => `[\n${rules.join(',\r\n')}]`;
  expectNotes(t, parseTdmRep, [
    [file(rule('/open/', 0), '{"location": "/", "tdm-reservation": 1, "tdm-policy": "/p"}')],
    ['<html>', 'tdm-silent'],
    ['{"error": 404}', 'tdm-silent'],
    [file(rule('/', 0), ''), 'tdm-waives-all'],
    [`{"rules": ${file(rule('/'))}}`, 'tdm-not-list'],
    [file('{"tdm-reservation": 1}'), '2 tdm-whole-site'],
    [file(rule('/a'), rule(7, 0)), '3 tdm-no-location'],
    [file(rule('/a'), rule('/b', true), rule(['c/'])), '3 respelled', '4 tdm-location-list', '4 respelled'],
    [file('{"Location": "/", "tdm-reservation": 1, "why": 1}'), '2 respelled', '2 tdm-unknown-key'],
    [file(rule('example.com/a')), '2 tdm-maybe-host'],
    [file(rule('/', 0), rule('/essays/')), '3 tdm-shadowed'],
  ]);
});

t.test('notes are bounded, and one repeated slip leaves room for the others', async (t) => {
  const notes = notesOn(robots, `${`${'x'.repeat(500)}\n`.repeat(500)}Disallow: /`);
  t.equal(notes.length, 22);
  t.has(notes.slice(-2), [{ line: 501, code: 'before-groups' }, { code: 'more' }]);
  t.match(notes.at(-1).message, '480');
  t.ok(notes[0].message.length < 300);
});

t.test('a listener changes nothing in what is read', async (t) => {
  const words = [
    'User-agent: ',
    '*',
    TOKEN,
    '\n',
    '\n',
    'Disallow: ',
    '/a',
    'License: ',
    'Crawl-delay: ',
    '2',
    'Content-Usage: ',
    'Content-Signal: ',
    'search=',
    'bots=',
    'n',
    'yes',
    ', ',
    'İ',
  ];
  const read = (text, note) => {
    const txt = parseRobotsTxt(text, TOKEN, note);
    const { usage, signals } = compileUsageRules(txt.usageLines, note);
    return JSON.stringify([txt, txt.access.size, usage.size, signals.size]);
  };
  const isAlike = (parts) => read(parts.join('')) === read(parts.join(''), new Notes('file').add);
  const files = fc.array(fc.constantFrom(...words), { minLength: 20, maxLength: 40 });
  t.equal(fc.check(fc.property(files, isAlike), { seed: 1, numRuns: 500 }).counterexample, null);
});
