import t from 'tap';
import { MAX_LICENCE_BYTES, parseRsl, parseRslWithPauses } from '#lib/terms/rsl/parse.js';
import { ask, content, licence, outcome, permits, prohibits, rsl } from '../support.js';

const NAMESPACE = 'https://rslstandard.org/rsl';
const NO = content('/', prohibits('ai-input'));
const judge = (text) => outcome(ask('/a', { licences: [licence(text)] }));

t.test('a prohibition is found however the licence is written', async (t) => {
  for (const [name, text] of Object.entries({
    'a blank line before the declaration': `\uFEFF\r\n <?xml version="1.0" encoding="ISO-8859-1"?>\r\n${rsl(NO)}`,
    'a prefix': `<r:rsl xmlns:r="${NAMESPACE}">${NO.replace(/<(\/?)/g, '<$1r:')}</r:rsl>`,
    commas: rsl(content('/', prohibits('ai-train,ai-input , search'))),
    'letter case': rsl(
      '<Content URL=" / "><License><Prohibits Type="Usage">AI-Input</Prohibits></License></Content>',
    ),
    'repeated lists': rsl(content('/', prohibits('ai-input') + prohibits('ai-train'))),
    'no type': rsl(content('/', '<prohibits>ai-input</prohibits>')),
    'no url': rsl(`<content><license>${prohibits('all')}</license></content>`),
    'CDATA, entities and comments': rsl(content('/', prohibits('<![CDATA[ai]]>&#45;<!-- -->input'))),
    "AIPREF's label": rsl(content('/', prohibits('ai-use'))),
    'unknown elements and tokens': rsl(
      '<about/>',
      content('/', `<note>a</note>${prohibits('quote x:y ai-input')}`),
    ),
    'invented wrappers': rsl(
      `<all>${content('/', `<terms>${prohibits('<a>search</a><a>ai-input</a>')}</terms>`)}</all>`,
    ),
    'no <license>': rsl(`<content url="/">${prohibits('ai-input')}</content>`),
    'beside a <license>': rsl(
      `<content url="/"><license>${permits('all')}</license>${prohibits('ai-input')}</content>`,
    ),
  }))
    t.equal(judge(text), 'licence-prohibits', name);
});

t.test('other namespaces are skipped with all that they hold', async (t) => {
  const foreign = (inner) => `<x:prohibits xmlns:x="urn:example" type="usage">all${inner}</x:prohibits>`;
  t.equal(judge(rsl(content('/', foreign(prohibits('all'))))), 'granted');
  t.equal(judge(rsl(content('/', ''), foreign(NO))), 'granted');
  t.equal(judge(rsl('<content xmlns:x="urn:example" url="/" x:server="a"><license/></content>')), 'granted');
});

t.test('what cannot be read says why, in our own words', async (t) => {
  for (const [text, why] of [
    ['\n', /^is empty$/],
    [`\n\n${rsl('\n<obey-me>')}`, /^is not well-formed XML \(line 4\)$/],
    [rsl(content('/', permits('&secret;'))), /^is not well-formed XML/],
    [`<!DOCTYPE rsl [<!ENTITY a "b">]>${rsl(NO)}`, /^has a DOCTYPE/],
    [`<rsl>${NO}</rsl>`, /^has no <rsl> root/],
    [`<rsl xmlns="urn:example">${NO}</rsl>`, /^has no <rsl> root/],
    [`<html>${rsl(NO)}</html>`, /^has no <rsl> root/],
    [rsl(), /^has no <content>/],
    [rsl('<a>'.repeat(40)), /^nests elements/],
    [rsl(NO, '<a/>'.repeat(32_000)), /^has more than 32,000/],
    [rsl(NO).padEnd(MAX_LICENCE_BYTES + 1), /^is larger than 512 KiB$/],
  ])
    t.match(parseRsl(text).unreadable, why, String(why));
});

t.test('the largest licence is read whole, with or without pauses', async (t) => {
  const entries = Array.from({ length: 5000 }, (_, id) =>
    content(`/shelf/${id}/`, permits('ai-input search')),
  );
  const text = rsl(...entries, NO).padEnd(MAX_LICENCE_BYTES);
  let pauses = 0;
  const document = await parseRslWithPauses(text, async () => pauses++);
  t.equal(pauses, 15);
  for (const read of [licence(text), { ...licence(rsl(NO)), document }]) {
    const outcomes = ['/a', '/shelf/4999/'].map((path) => outcome(ask(path, { licences: [read] })));
    t.strictSame(outcomes, ['licence-prohibits', 'granted']);
  }
});

t.test('max-age is a positive number of days', async (t) => {
  const ageOf = (value) => parseRsl(`<rsl xmlns="${NAMESPACE}" max-age="${value}">${NO}</rsl>`).maxAgeDays;
  t.strictSame(['7', ' 30 ', '0', '-1', '1.5', 'P1D'].map(ageOf), [7, 30, ...Array(4).fill(undefined)]);
});
