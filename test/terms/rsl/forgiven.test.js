import t from 'tap';
import { parseRsl } from '#lib/terms/rsl/parse.js';
import { ask, content, licence, outcome, permits, prohibits, rsl, SITE } from '../support.js';

const [YES, NO, PRICED] = ['granted', 'licence-prohibits', 'licence-payment'];
const judge = (text, path = '/a', input = {}) => outcome(ask(path, { licences: [licence(text)], ...input }));

t.test('a plain no is a no, and a plain "everyone" excludes no one', async (t) => {
  for (const [terms, expected, user = []] of [
    [permits('search ai-summarize'), YES],
    [prohibits('AI_Summarize'), NO],
    [permits('*'), YES],
    [prohibits('*'), NO],
    [prohibits('"ai"'), NO],
    [permits('rag'), NO],
    [prohibits('training'), YES],
    ['<prohibit>ai-input</prohibit>', NO],
    [permits('*', 'geo') + permits('ALL', 'user'), YES],
    [permits('worldwide', 'geo'), YES],
    [permits('commercial, non-commercial', 'user'), YES, ['government']],
    [permits('commercial', 'user') + permits('noncommercial', 'user'), YES],
    [prohibits('*', 'user'), NO, ['personal']],
    [prohibits('commercial non-commercial', 'user'), NO, ['personal']],
    [prohibits('all', 'user') + permits('education', 'user'), YES, ['education']],
    [permits('no', 'ai-input'), NO],
    [permits('Disallow', 'ai-all'), NO],
    [permits('no', 'ai-train'), YES],
    [permits('yes', 'ai-input') + permits('no', 'ai-train'), YES],
    [permits('search') + permits('true', 'ai-summarize'), YES],
    [permits('yes', 'search'), NO],
    [permits('on request', 'ai-input'), NO],
    ['<permits type="ai-input" allowed="false"/>', NO],
    [prohibits('yes', 'ai-input'), NO],
    [prohibits('', 'ai-input'), NO],
    [prohibits('false', 'ai-input'), YES],
  ])
    t.equal(judge(rsl(content('/', terms)), '/a', { operator: { user } }), expected, terms);
});

t.test("an alternate inherits its entry's terms", async (t) => {
  const entry = (url, terms, alternate) =>
    content(url, terms).replace('</content>', `<alternate>${alternate}</alternate>$&`);
  for (const written of ['/md/1', `${SITE}/md/1#top`, '//example.com/md/1', '1', './1']) {
    const text = rsl(content('/', permits('all')), entry('/md/one', prohibits('ai-all'), written));
    t.strictSame(
      ['/md/1', '/md/1?a', '/md/10'].map((path) => judge(text, path)),
      [NO, NO, YES],
      written,
    );
  }
  const free = entry('/one', permits('all'), '/md/1');
  t.equal(judge(rsl(content('/', prohibits('all')), free), '/md/1'), YES);
  t.equal(
    judge(rsl(content('/md/1$', '<payment type="crawl"/>'), free), '/md/1'),
    PRICED,
    'its own entry binds too',
  );
  t.equal(judge(rsl(entry('https://other.example/', prohibits('all'), '/a'))), YES);
  t.match(parseRsl(rsl(free.replace(/<alt.*nate>/, (one) => one.repeat(5001)))).unreadable, /5,000/);
});

t.test('a feed is a licence for its items', async (t) => {
  const NS = 'xmlns:rsl="https://rslstandard.org/rsl"';
  const closed = (url) => content(url, prohibits('ai-all')).replace(/<(\/?)/g, '<$1rsl:');
  const rss = (item) =>
    `<rss ${NS}><channel><link>${SITE}/</link><item><title>A</title>${item}</item></channel></rss>`;
  for (const text of [
    rss(closed(`${SITE}/a`)),
    rss(`${closed('')}<link>${SITE}/a</link>`),
    rss(`<rsl:content url="/a"><license>${prohibits('all')}</license></rsl:content>`),
    `<feed xmlns="http://www.w3.org/2005/Atom" ${NS}><entry><content>A</content><link rel="edit" href="/b"/><link href="/a"/>${closed('')}</entry></feed>`,
  ])
    t.strictSame([judge(text), judge(text, '/b')], [NO, YES], text);
  t.match(parseRsl(rss('')).unreadable, /no <content>/);
});
