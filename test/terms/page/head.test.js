import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { hasPlainHead, HeadReader } from '#lib/terms/page/head.js';
import {
  ask,
  content,
  holds,
  madeOf,
  outcome,
  PAGE,
  prohibits,
  rsl,
  ruledOut,
  SITE,
  TOKEN,
} from '../support.js';

const LINK = '<link rel="license" type="application/rsl+xml" href="/l">';
const inline = (text) => `<script type="application/rsl+xml">${text}</script>`;
const html = (head) =>
  `<!doctype html>\n<html><head><title>A page</title>${head}</head><body>Text</body></html>`;

function read(page, { size = Infinity, uses = ['ai-input'] } = {}) {
  const [bytes, reader] = [Buffer.from(page), new HeadReader(PAGE, TOKEN, uses)];
  let isOver = false;
  for (let at = 0; at < bytes.length && !isOver; at += size)
    isOver = reader.write(bytes.subarray(at, at + size));
  return { isOver, terms: reader.end() };
}

const licenceIn = (page, options) => read(page, options).terms?.licenceUrls[0]?.href.replace(SITE, '');

t.test('a licence link is found, whole or a byte at a time', async (t) => {
  const utf16 = Buffer.from(`\uFEFF${html(LINK)}`, 'utf16le');
  for (const [name, page, path = '/l'] of [
    ['plain', html(LINK)],
    ['no quotes, upper case', html('<LINK HREF=/l TYPE=Application/RSL+XML REL=License>')],
    ['entities', html(LINK.replace('+', '&#43;').replace('/l', '/é?a&amp;b')), '/%C3%A9?a&b'],
    ['relative', html(LINK.replace('/l', 'l')), '/docs/l'],
    ['under <base>', html(`<base href="/other/">${LINK.replace('/l', 'l')}`), '/other/l'],
    ['no <head> tag', `\uFEFF<!doctype html><title>A page</title><noscript><img></noscript>${LINK}<p>`],
    ['after a stray <div>', html(`<div>Text</div>${LINK}`)],
    ['after an end in a script', html(`<script>write('<head></head><body>')</script>${LINK}`)],
    ['after an end in a comment', html(`<!--[if IE]></head><body><![endif]-->${LINK}`)],
    ['after an end in an attribute', html(`<meta content="<b></head>">${LINK}`)],
    ['after a long script', html(`<script>${'a<b;'.repeat(3000)}</script>${LINK}`)],
    ['after <script/>', html(`<script src="a.js"/>${LINK}`)],
    ['between head and body', html('').replace('<body>', `\n<!-- a -->${LINK}$&`)],
    ['after a PHP notice', `<br />\n<b>Warning</b>:  Oh in <b>a.php</b><br />\n${html(LINK)}`],
    ['after a notice, with no <head>', `\nPHP Notice: Oh\n<title>A page</title>${LINK}`],
    ['after output, with no <head>', `Oh<!doctype html>${LINK}`],
    ['after debugging output', `<pre>array(0)</pre><p>Oh${html(LINK)}`],
    ['after a notice in the head', html(`<table class='xdebug-error'><tr><td><pre>Oh</pre></table>${LINK}`)],
    ['UTF-16LE', utf16],
    ['UTF-16BE', Buffer.from(utf16).swap16()],
    ['UTF-16 with no byte order mark', utf16.subarray(2)],
    ['windows-1252', Buffer.from(html(`<meta content="\xe9">${LINK}`), 'latin1')],
  ])
    t.strictSame([licenceIn(page), licenceIn(page, { size: 1 })], [path, path], name);
});

t.test('nothing in a head hides the terms that follow it', async (t) => {
  const long = 'A'.repeat(400_000);
  for (const [name, page] of Object.entries({
    font: html(`<style>${long}</style>${LINK}`),
    'script of angle brackets': html(`<script>${'<'.repeat(400_000)}</script>${LINK}`),
    comment: html(`<!--${long}-->${LINK}`),
    icon: html(`<link rel="icon" href="data:,${long}"><meta name="image" content="${long}">${LINK}`),
    'tag name': html(`<${long} ${long}>${LINK}`),
    attributes: html(LINK.replace(' ', ' a'.repeat(30_000) + ' ')),
    links: html('<link rel="preload" href="/x.js">'.repeat(10_000) + LINK),
    'unclosed tags': html('<span>'.repeat(1000) + LINK),
    'unclosed <noscript>': html('<noscript>').replace('<body>', `${LINK}$&`),
    'stray output': `<pre>${long}</pre>${html(LINK)}`,
  }))
    t.strictSame([licenceIn(page), licenceIn(page, { size: 16_384 })], ['/l', '/l'], name);
  const directives = html(`<meta name="robots" content="${'index,'.repeat(2000)}noarchive">`);
  t.ok(read(directives).terms.forbidsCaching);
  t.equal(licenceIn(html(`<base href="/b/?${'a'.repeat(3000)}">${LINK.replace('/l', 'l')}`)), '/b/l');
});

t.test('a head that cannot be read whole is said to be unreadable', async (t) => {
  const why = (page, maxBytes) => {
    const reader = new HeadReader(PAGE, TOKEN, ['ai-input'], { maxBytes });
    reader.write(Buffer.from(page));
    return reader.unreadable;
  };
  const long = ' '.repeat(200_000);
  t.match(why(html(`<style>${long}</style>`), 1000), 'limits.pageHeadBytes');
  t.match(why(`<head></head>${long}${LINK}`, 1000), 'limits.pageHeadBytes');
  t.match(why(html(`<meta name="robots" content="${long}noarchive">`)), 'attribute');
  t.match(why(html(LINK.replace('license', `${long}$&`))), 'attribute');
  t.equal(why(html(LINK) + long, 1000), undefined, 'a long body is no long head');
  t.equal(why(`<div>${long}`, 1000), undefined, 'nor is a long fragment');
  t.equal(why('<head></head>', 13), undefined, 'nor a page that ends at the limit');
});

t.test('what is not a term of the head gives none', async (t) => {
  for (const page of [
    html(''),
    html(`<!-- ${LINK} -->`),
    html(`<script>'${LINK}'</script>`),
    html('<link rel="license" href="https://example.org/by/4.0/">'),
    html(LINK.replace('license', 'alternate')),
    html('').replace('Text', LINK),
    `<p>Text</p>${LINK}<body>`,
    `<title>A page</title><p>Text</p><head>${LINK}`,
    `<head></head><div>${LINK}`,
  ])
    t.strictSame(read(page), { isOver: true, terms: undefined }, page);
});

t.test('a page is released as soon as its head is over, and no sooner', async (t) => {
  for (const [start, rest] of [
    ['<html><head><title>a</title></head>', '<div>'],
    [`<html><head>${LINK}<body class="a"`, '>'],
    ['<head><title>a</title><h1', '>'],
    ['<!doctype html><title>a</title><div', '>'],
    ['<head><script>"</head><body>"', '</script></head>Text'],
  ]) {
    const reader = new HeadReader(PAGE, TOKEN, ['ai-input']);
    t.strictSame(
      [start, rest].map((text) => reader.write(Buffer.from(text))),
      [false, true],
      start,
    );
  }
});

t.test('with no stated type, the first bytes tell a page from anything else', async (t) => {
  const sniff = (text) => {
    const reader = new HeadReader(PAGE, TOKEN, ['ai-input'], { isHtml: false });
    const isOver = [...Buffer.from(text)].some((byte) => reader.write(Buffer.of(byte)));
    return [isOver, reader.end()?.licenceUrls.length ?? 0];
  };
  for (const start of ['', '\n<!-- a -->', '<?xml version="1.0"?>', 'Warning: Oh\n', '<br><b>Oh</b>'])
    t.strictSame(sniff(start + html(LINK)), [true, 1], start);
  t.strictSame(sniff(`<!DOCTYPE HTML><title>A page</title>${LINK}<p>`), [true, 1], 'no <html> or <head>');
  for (const start of ['da', '{"', '%PDF', '\0\0\0\0', 'Wait', '<?xml version="1.0"?><rss>'])
    t.strictSame(sniff(start), [true, 0], start);
});

t.test('noarchive and nocache forbid caching, if they are for us', async (t) => {
  for (const [name, value, expected] of [
    ['robots', 'index, NoArchive', true],
    ['GoodGuestBot', 'nocache', true],
    ['otherbot', 'noarchive', undefined],
  ])
    t.equal(read(html(`<meta name="${name}" content="${value}">`)).terms?.forbidsCaching, expected, name);
});

t.test('an ordinary head with no terms is not parsed', async (t) => {
  const head = '<!-- a --><meta name="robots" content="index"><style>a{}</style><script src=\'a\'></script>';
  t.ok(hasPlainHead(Buffer.from(html(head))));
  t.notOk(hasPlainHead(Buffer.from(html(head.replace('index', 'noai')))));
});

t.test('an inline licence is read, or said to be unreadable', async (t) => {
  const no = rsl(content('', prohibits('all')));
  const [document] = read(html(inline(`\n${no}\n`)), { size: 7 }).terms.inlineLicences;
  const licences = [{ document, source: { url: PAGE.href }, fromPage: true }];
  t.equal(outcome(ask(PAGE.path, { licences })), 'licence-prohibits');
  for (const [page, why] of [
    [html(inline('<rsl>')), /not well-formed/],
    [`<head>${inline(no).slice(0, -20)}`, /cut off/],
    [html(inline(no).repeat(9)), /more than 8/],
    [html(inline(no.padEnd(140_000))), /128 KiB/],
    [html(LINK.replace('/l', 'javascript:a')), /not an http/],
  ])
    t.match(read(page).terms.unreadable, why, String(why));
});

t.test('meta tags rule out mining, and are read only for a miner', async (t) => {
  for (const [name, value, isReserved] of [
    ['tdm-reservation', '1', true],
    ['tdm-reservation', '0', false],
    ['ROBOTS', 'noindex, NOAI', true],
    ['goodguestbot', 'noai', true],
    ['otherbot', 'noai', false],
    ['description', 'noai', false],
  ]) {
    const page = html(`<meta content="${value}" name="${name}">`);
    t.equal(
      ruledOut(read(page, { uses: ['ai-train'] }).terms?.statements),
      isReserved ? 'ai-index ai-train' : '',
      `${name}: ${value}`,
    );
    t.equal(read(page).terms, undefined);
  }
});

const heads = madeOf(
  [
    LINK,
    '</head>',
    '<body>',
    '<!--',
    '-->',
    '<script>',
    '</script>',
    '<title>',
    '</title>',
    '<p>',
    '<div>',
    '<head>',
    '<html>',
    '<script/>',
    'Warning: ',
    'é',
    ' ',
  ].concat(['<meta content="</head>">', "<meta content='<b><body>'>", '<meta name=robots content=noai>']),
  10,
);

holds(
  t,
  'the terms do not depend on how a page is cut into pieces',
  [fc.constantFrom('<head>', ''), heads, fc.integer({ min: 1, max: 40 })],
  (start, head, size) => {
    const [page, uses] = [start + head, ['ai-train']];
    assert.deepEqual(read(page, { size, uses }).terms, read(page, { uses }).terms);
  },
);
