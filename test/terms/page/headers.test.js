import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { readHeaderTerms } from '#lib/terms/page/headers.js';
import { mergePageTerms } from '#lib/terms/page/terms.js';
import { PAGE, ruledOut, SITE, TOKEN } from '../support.js';

const read = (name, ...values) =>
  readHeaderTerms(new HeaderList(['server', 'a', ...values.flatMap((value) => [name, value])]), PAGE, TOKEN);
const link = (url) => `<${url}>; rel="license"; type="application/rsl+xml"`;
const pathsOf = (terms) => terms?.licenceUrls.map(({ href }) => href.replace(SITE, ''));
const MINING = 'ai-index ai-train';

t.test('statements', async (t) => {
  for (const [name, values, uses] of [
    ['content-usage', ['ai-use=n'], 'ai-input'],
    ['content-usage', ['ai-use=n', 'ai-use=y', '(', 'search=n'], 'ai-input search'],
    ['content-signal', ['search=yes,\tai-train=no'], 'ai-train'],
    ['tdm-reservation', [' 1'], MINING],
    ['tdm-reservation', ['0, 1'], MINING],
    ['x-robots-tag', ['noindex', 'NoAI'], MINING],
    ['x-robots-tag', ['max-snippet: 20, noai'], MINING],
    ['x-robots-tag', ['unavailable_after: Friday, 25 Jun 2027 15:00:00 GMT, noai'], MINING],
    ['x-robots-tag', ['otherbot: noindex, goodguestbot: nofollow, noai'], MINING],
    ['x-robots-tag', ['otherbot: noindex', 'noai'], MINING],
  ])
    t.equal(ruledOut(read(name, ...values).statements), uses, `${name}: ${values}`);
});

t.test('fields that state nothing give no terms', async (t) => {
  for (const [name, value] of [
    ['content-type', 'application/rsl+xml'],
    ['content-usage', 'ai-use=y'],
    ['content-usage', '\xff\t'],
    ['tdm-reservation', '0'],
    ['tdm-reservation', '11'],
    ['x-robots-tag', 'noindex, noimageai'],
    ['x-robots-tag', 'otherbot: noindex, noai'],
    ['link', '<https://example.org/by/4.0/>; rel="license"'],
    ['link', '</license.xml>; rel="alternate"; type="application/rsl+xml"'],
    ['link', 'junk; "'],
  ])
    t.equal(read(name, value), undefined, `${name}: ${value}`);
});

t.test('every licence link is found', async (t) => {
  for (const [values, paths] of [
    [[link(`${SITE}/l`)], ['/l']],
    [['</a.css>; rel=preload', link('l')], ['/docs/l']],
    [
      [`${link('/1')}, ${link('/2')}`, link('/1')],
      ['/1', '/2'],
    ],
    [[`junk, ${link('/l')},, more junk`], ['/l']],
    [['</l,1>;TYPE = "Application/RSL+XML; charset=utf-8" ;\tREL="copyright License"'], ['/l,1']],
    [['</l>; crossorigin; title="a, <b>"; rel=license; type=application/rsl+xml'], ['/l']],
  ]) {
    const terms = read('link', ...values);
    t.strictSame([pathsOf(terms), terms.unreadable], [paths, undefined], String(values));
  }
});

t.test('a licence link that cannot be followed is unreadable, never ignored', async (t) => {
  for (const [value, why] of [
    [`</a>; title="open, ${link('/l')}`, /malformed/],
    ["</l>; rel*=UTF-8''license; type=application/rsl+xml", /malformed/],
    ['/l; rel=license; type=application/rsl+xml', /malformed/],
    [`<", ${link('/l')}`, /malformed/],
    [link('file:///l'), /not an http or https URL/],
    [link(''), /not an http or https URL/],
    [link('/l'.repeat(1100)), /2048 characters/],
    [[...'123456789'].map(link).join(), /more than 8/],
  ])
    t.match(read('link', value).unreadable, why, value.slice(0, 70));
});

t.test('merged terms keep all of both', async (t) => {
  const [first, second] = [read('link', link('/1'), link('/2')), read('link', link('/2'), link('/3'))];
  t.equal(mergePageTerms(undefined, undefined), undefined);
  t.equal(mergePageTerms(undefined, second), second);
  t.strictSame(pathsOf(mergePageTerms(first, second)), ['/1', '/2', '/3']);
  t.strictSame(pathsOf(first), ['/1', '/2']);
  t.equal(ruledOut(mergePageTerms(first, read('content-usage', 'ai-use=n')).statements), 'ai-input');
  t.match(mergePageTerms(first, read('link', link(''))).unreadable, /not an http/);
});

t.test('noarchive, nocache and use=immediate forbid caching', async (t) => {
  for (const [name, value, expected] of [
    ['X-Robots-Tag', 'noindex, NOARCHIVE', true],
    ['X-Robots-Tag', 'goodguestbot: nocache', true],
    ['X-Robots-Tag', 'otherbot: noindex, noarchive', undefined],
    ['Content-Signal', 'use=immediate', true],
    ['Content-Signal', 'use=full', undefined],
  ])
    t.equal(readHeaderTerms(new HeaderList([name, value]), PAGE, TOKEN)?.forbidsCaching, expected, value);
});
