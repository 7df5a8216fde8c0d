import t from 'tap';
import { Converter } from '#lib/frontends/mcp/converter.js';
import { startSite } from '../../support/site.js';
import { page, pdf, PROSE } from './support.js';

const { signal } = new AbortController();
const jobOf = (view, bytes, content, url = 'https://example.test/dir/a') => ({
  view,
  url,
  content: { format: 'html', bytes: Buffer.from(bytes), ...content },
});

function start(t, limits) {
  const converter = new Converter({ seconds: 120, megabytes: 512, ...limits });
  t.teardown(() => converter.stop());
  return converter;
}

const shared = start(t);
const convert = (...job) => shared.convert(jobOf(...job), signal);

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

t.test('links are absolute, and inline images are left out', async (t) => {
  const body = `<p><a href="../up">up</a> <img alt="dot" width="400" height="400" src="data:image/png;base64,${'A'.repeat(999)}"></p>`;
  for (const view of ['main', 'whole']) {
    const reply = await convert(view, page(`<article>${body}${PROSE}</article>`, '<base href="/x/y/">'));
    t.match(reply, { view, text: '[up](https://example.test/x/up)' });
    t.notMatch(reply.text, 'AAAA');
  }
});

t.test('markup with tags left out keeps its text', async (t) => {
  for (const html of [
    'ferns',
    '<p>ferns',
    '<!doctype html><title>A</title><h1>B</h1>ferns',
    '<html><p>ferns</html>',
  ])
    t.match(await convert('main', html), { text: 'ferns' }, html);
});

t.test('text after a stray end of the body is kept', async (t) => {
  t.match(await convert('main', `${page(PROSE)}${PROSE}<p>Moss comes last.</p>`), {
    view: 'main',
    text: 'Moss comes last',
  });
});

t.test('a conversion makes no request', async (t) => {
  const site = await startSite(t);
  const head = `<link rel="stylesheet" href="/a.css"><script src="/a.js"></script><script>fetch('/b')</script>`;
  const html = page(`<iframe src="/frame"></iframe><img src="/a.png">${PROSE}`, head);
  t.match(await convert('main', html, {}, site.url), { text: 'Ferns grow' });
  t.same(site.targets(), []);
});

t.test('a conversion that is cancelled or too slow is ended, and the next one works', async (t) => {
  const slow = jobOf('main', page(PROSE.repeat(2000)));
  t.same(await start(t, { seconds: 0.01 }).convert(slow, signal), {
    failure: 'converting it took more than 0.01 s',
  });
  await t.rejects(shared.convert(slow, AbortSignal.timeout(10)), { name: 'AbortError' });
  t.match(await convert('source', 'next'), { text: 'next' });
});

t.test('a PDF that inflates past the limit on memory is ended', async (t) => {
  const bomb = jobOf('pdf', pdf(Buffer.alloc(128 << 20, ' '), 2));
  t.same(await start(t, { megabytes: 64 }).convert(bomb, signal), {
    failure: 'converting it took more than 64 MB of memory',
  });
});
