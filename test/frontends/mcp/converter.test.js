import t from 'tap';
import { Converter } from '#lib/frontends/mcp/conversion/converter.js';
import { page, pdf, PROSE, spoolOf } from './support.js';

const AMPLE = { seconds: 120, megabytes: 1024 };
const SHOWN = 'BT /F 12 Tf 50 700 Td (Order) Tj ET';

function start(t, quick, slow = quick) {
  const converter = new Converter(quick, slow);
  t.teardown(() => converter.stop());
  return async (view, bytes, job, signal = new AbortController().signal) =>
    converter.convert(
      { view, format: 'html', url: 'https://example.test/', ...job },
      await spoolOf(bytes),
      signal,
    );
}

const convert = start(t, AMPLE);

t.test('a byte order mark, the header and the document name the charset, in that order', async (t) => {
  const bytes = (text) => Buffer.from(text, 'latin1');
  const cases = [
    ['日本', bytes('\x93\xfa\x96\x7b'), { charset: 'Shift_JIS' }],
    ['€', bytes('<meta charset="utf-8">\x80'), { charset: 'iso-8859-1' }],
    ['да', bytes('<META CHARSET=windows-1251>\xe4\xe0'), { charset: 'nonsense' }],
    ['中', bytes('<meta http-equiv="Content-Type" content="text/html; charset=gb2312">\xd6\xd0')],
    [
      'é',
      bytes('<?xml version="1.0" encoding="ISO-8859-1"?>\xe9'),
      { format: 'text', type: 'application/xml' },
    ],
    ['é', Buffer.from('\ufeffé', 'utf16le'), { format: 'text' }],
    ['é', '\ufeffé', { format: 'text', charset: 'koi8-r' }],
    ['é', Buffer.from('\ufeffé', 'utf16le'), { charset: 'utf-8' }],
    ['é', '<!-- <meta charset="koi8-r"> --><meta charset="utf-16">é'],
    ['é', '<meta charset="koi8-r">é', { format: 'text' }],
  ];
  for (const [ending, ...job] of cases)
    t.match((await convert('source', ...job)).text, new RegExp(`${ending}$`));
});

t.test('a page that is too deep for Markdown gives all its words', async (t) => {
  const html = page(`${'<div>'.repeat(20_000)}<script>x()</script>Was <s>54</s> <img alt="a fern"><p>Moss`);
  t.same(await convert('markdown', html), { view: 'plain', text: 'Ferns\nWas ~~54~~ a fern\nMoss' });
});

t.test('a PDF gives the text of a font with a predefined CMap', async (t) => {
  const objects = [
    '<</Type/Font/Subtype/Type0/BaseFont/Min/Encoding/90ms-RKSJ-H/DescendantFonts[6 0 R]>>',
    '<</Type/Font/Subtype/CIDFontType0/BaseFont/Min/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>/FontDescriptor<</FontName/Min/Flags 6>>>>',
  ];
  t.match(await convert('pdf', pdf('BT /F 12 Tf 50 700 Td <93fa967b> Tj ET', { objects })), { text: '日本' });
});

t.test('a PDF gives what is filled in and written on it, and counts pages with no text', async (t) => {
  const annotations = [
    '/Widget/FT/Tx/T(name)/TU(Your name)/V(Ada)',
    '/Widget/FT/Tx/T(empty)',
    '/Widget/FT/Ch/T(fern)/V(r)/Opt[[(r)(Royal)][(l)(Lady)]]',
    '/Widget/FT/Btn/T(gift)/V/Yes/AS/Yes',
    '/FreeText/Contents(By Friday)',
  ].map((entries) => `<</Type/Annot/Rect[0 0 99 20]/Subtype${entries}>>`);
  const { text } = await convert('pdf', pdf(SHOWN, { entries: `/Annots[${annotations.join('')}]` }));
  t.same(text.split('\n').sort(), ['By Friday', 'Order', 'Your name: Ada', 'fern: Royal', 'gift: Yes']);
  t.match(await convert('pdf', pdf('')), { pages: 1, pagesWithoutText: 1 });
});

t.test('a conversion that is cancelled is ended, and the next one works', async (t) => {
  await t.rejects(convert('markdown', PROSE.repeat(4000), {}, AbortSignal.timeout(10)), {
    name: 'AbortError',
  });
  t.match(await convert('source', 'next'), { text: 'next' });
});

t.test('a conversion past the limits of one try gets those of the next', async (t) => {
  const long = pdf(SHOWN.repeat(2000));
  const brief = { ...AMPLE, seconds: 0.001 };
  t.match(await start(t, brief)('pdf', long), { failure: 'converting it took more than 0.001 s' });
  t.match(await start(t, brief, AMPLE)('pdf', long), { text: 'Order' });
});

t.test('the newest conversion goes first', async (t) => {
  const order = [];
  await Promise.all([...'abc'].map(async (text) => order.push((await convert('source', text)).text)));
  t.same(order, ['a', 'c', 'b']);
});

t.test('a PDF that inflates past the limit on memory is ended, and fails no page beside it', async (t) => {
  const limited = start(t, { ...AMPLE, megabytes: 160 });
  const [bomb, other] = await Promise.all([
    limited('pdf', pdf(Buffer.alloc(192 << 20, ' '), { times: 2 })),
    limited('markdown', 'Moss'),
  ]);
  t.match([bomb, other], [{ failure: '160 MB of memory' }, { text: 'Moss' }]);
});
