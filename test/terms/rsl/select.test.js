import t from 'tap';
import { ask, content, licence, outcome, permits, prohibits, rsl } from '../support.js';

const [YES, NO] = [permits('ai-input'), prohibits('ai-input')];
const PAY = '<payment type="crawl"/>';
const [GRANTED, PROHIBITED, PRICED] = ['granted', 'licence-prohibits', 'licence-payment'];

/** The outcome under these entries, which must not depend on their order. */
function judge(entries, where, question) {
  const outcomes = [entries, entries.toReversed()].map((ordered) => {
    const text = rsl(...ordered.map((entry) => content(...entry)));
    return outcome(ask(where, { licences: [licence(text)], ...question }));
  });
  return [...new Set(outcomes)].join(' or ');
}

t.test('what a url covers', async (t) => {
  for (const [url, covered, outside] of [
    ['/docs/', ['/docs/a', '/%64ocs/', '//docs/a'], ['/docs', '/a']],
    ['docs/', ['/docs/a'], ['/a']],
    ['/*.pdf$', ['/a.pdf'], ['/a.pdf?b']],
    ['/cost$*', ['/cost$1'], ['/cost']],
    ['', ['/', '/a'], []],
    ['*', ['/', '/a'], []],
    [
      'https://example.com',
      ['/a', 'http://example.com/a'],
      ['https://example.com.example.org/', 'https://example.com:8443/'],
    ],
    [
      'HTTPS://a:b@Example.COM.:443/docs/',
      ['/docs/a', 'https://c@EXAMPLE.com.:443/docs/'],
      ['/a', 'https://example.org/docs/'],
    ],
    ['http://example.com:8080/', ['http://example.com:8080/a'], ['/a']],
    ['https://example.com/*/draft', ['/a/draft'], ['/draft']],
    ['https://*.example.com/', ['https://www.example.com/a'], ['/a']],
    ['https://bücher.example/', ['https://xn--bcher-kva.example/a'], ['/a']],
  ])
    t.strictSame(
      [...covered, ...outside].filter((where) => judge([[url, NO]], where) === PROHIBITED),
      covered,
      url,
    );
});

t.test('the narrower entry governs what it speaks of', async (t) => {
  const silent = prohibits('ai-train');
  for (const [name, broad, narrow, expected] of [
    ['a permit lifts a prohibition', NO, YES, GRANTED],
    ['a prohibition lifts a permit', YES, NO, PROHIBITED],
    ['a closed list speaks of every use', YES, permits('search'), PROHIBITED],
    ['a permit with no payment is free', YES + PAY, YES, GRANTED],
    ['a price needs no list of uses', YES, PAY, PRICED],
    ['a free payment lifts a price', YES + PAY, '<payment type="free"/>', GRANTED],
    ['but not a prohibition', NO, '<payment type="free"/>', PROHIBITED],
    ['silence leaves a permit', permits('all'), silent, GRANTED],
    ['silence leaves a prohibition', NO, silent, PROHIBITED],
    ['silence leaves a closed list', permits('search'), silent, PROHIBITED],
    ['silence leaves a price', YES + PAY, silent, PRICED],
    ['silence leaves a barred kind of user', prohibits('commercial', 'user'), YES, PROHIBITED],
    ['a list of users lifts it', prohibits('commercial', 'user'), permits('commercial', 'user'), GRANTED],
  ])
    t.equal(
      judge(
        [
          ['/', broad],
          ['/docs/', narrow],
        ],
        '/docs/a',
        { operator: { user: ['commercial'] } },
      ),
      expected,
      name,
    );
});

t.test('narrowness is containment, not length', async (t) => {
  for (const [broad, narrow, path] of [
    ['https://example.com/', '/a/', '/a/b'],
    ['/*****', '/a', '/a'],
    ['/*a', '/a', '/a'],
    ['/a', '/a$', '/a'],
    ['/*.pdf', '/a/*.pdf$', '/a/b.pdf'],
    ['', '/', '/a'],
  ]) {
    t.equal(
      judge(
        [
          [broad, NO],
          [narrow, YES],
        ],
        path,
      ),
      GRANTED,
      `${narrow} permits within ${broad}`,
    );
    t.equal(
      judge(
        [
          [broad, YES],
          [narrow, NO],
        ],
        path,
      ),
      PROHIBITED,
      `${narrow} prohibits within ${broad}`,
    );
  }
});

t.test(
  'entries for the same paths pool their offers; entries that only overlap must each be met',
  async (t) => {
    t.equal(
      judge(
        [
          ['/', permits('search')],
          ['https://example.com/*', YES],
        ],
        '/a',
      ),
      GRANTED,
    );
    t.equal(
      judge(
        [
          ['/', NO],
          ['/*', YES],
        ],
        '/a',
      ),
      PROHIBITED,
    );
    t.equal(
      judge(
        [
          ['/docs/', YES],
          ['/*.pdf', NO],
        ],
        '/docs/a.pdf',
      ),
      PROHIBITED,
    );
    t.equal(
      judge(
        [
          ['/docs/', YES],
          ['/*.pdf', YES + PAY],
        ],
        '/docs/a.pdf',
      ),
      PRICED,
    );
  },
);

t.test('the path as requested selects the entry; failing that, its nearest reading', async (t) => {
  for (const [entries, path, expected] of [
    [
      [
        ['/', YES],
        ['/paid/', NO],
      ],
      '//paid/a',
      GRANTED,
    ],
    [
      [
        ['/a/', NO],
        ['/a/free/', YES],
      ],
      '/a/free/..%2Fpaid',
      GRANTED,
    ],
    [[['/paid/', NO]], '//paid/a', PROHIBITED],
    [
      [
        ['', YES],
        ['/paid/', NO],
      ],
      '//paid/a',
      PROHIBITED,
    ],
    [
      [
        ['/a;v/', YES],
        ['/a/', NO],
      ],
      '//a;v/b',
      GRANTED,
    ],
    [
      [
        ['/a;v/', YES],
        ['//a/', NO],
      ],
      '//a;v/b',
      PROHIBITED,
    ],
    [
      [
        ['https://example.org/', YES],
        ['/paid/', NO],
      ],
      '//paid/a',
      PROHIBITED,
    ],
  ])
    t.equal(judge(entries, path), expected, `${entries.map(([url]) => url).join(' and ')} at ${path}`);
});

t.test('256 entries that all match can be evaluated; thousands cannot', async (t) => {
  const path = `/${Array.from({ length: 3000 }, (_, id) => `${id}.`).join('')}`;
  const entries = (count) => Array.from({ length: count }, (_, id) => [`/*${id}.`, YES]);
  t.equal(judge(entries(256), path), GRANTED);
  t.equal(judge(entries(3000), path), 'terms-too-costly');
});
