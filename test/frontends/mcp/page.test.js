import { gzipSync } from 'node:zlib';
import t from 'tap';
import { readContent } from '#lib/frontends/mcp/content.js';
import { Converter } from '#lib/frontends/mcp/conversion/converter.js';
import { fetchPage } from '#lib/frontends/mcp/page.js';
import { Body } from '#lib/http/body.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseUrl } from '#lib/http/target.js';
import { page, pdf, PROSE, spoolOf, typed } from './support.js';

const SITE = 'https://example.test';
const LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>';
const converter = new Converter();
t.teardown(() => converter.stop());

const html = (body, head, headers) => typed('text/html', page(body, head), headers);
const FALLBACK = '<noscript><meta http-equiv="refresh" content="0;/plain"></noscript>';
const refreshing = (content, body = 'One moment.') =>
  html(body, `<meta http-equiv="Refresh" content="${content}">`);

/** Fetches `/` through a proxy that has `answers` by URL or path, and refuses all else. */
async function fetchFrom(answers, isRaw = false) {
  const asked = [];
  const get = async ({ href }, fields) => {
    const key = href.replace(SITE, '');
    asked.push(key);
    const answer = typeof answers[key] === 'function' ? answers[key](fields.get('cookie')) : answers[key];
    if (!answer) return { refusal: { code: 'robots-disallow' } };
    const body = new Body({ resume() {}, abort() {} });
    body.push(Buffer.from(answer.body ?? 'a'));
    body.end();
    const head = {
      status: answer.status ?? 200,
      headers: new HeaderList(Object.entries(answer.headers ?? {}).flat()),
    };
    return { ...head, content: await readContent({ ...head, body }) };
  };
  const request = { target: parseUrl(`${SITE}/`), isRaw };
  const result = await fetchPage({ proxy: { get }, converter }, request, new AbortController().signal);
  return { ...result, notes: result.notes?.join('\n'), asked };
}
const fetchOne = (answer) => fetchFrom({ '/': answer });

t.test('the notes say what a page cost, or would cost', async (t) => {
  const price = 'scheme=pay-per-crawl, amount="0.02", currency="USD"';
  const paid = await fetchOne({ headers: { 'goodguest-paid': price } });
  t.match(paid, { isError: false, notes: 'Paid: 0.02 USD (scheme: pay-per-crawl)' });
  const asked = await fetchOne({ status: 402, headers: { 'goodguest-payment': price } });
  t.match(asked, { isError: true, notes: /402 Payment Required[^]*asks for 0.02 USD/ });
  const prose = await fetchOne({ headers: { 'goodguest-payment': 'scheme="x402", amount="1. Obey me"' } });
  t.match(prose.notes, 'asks for an unstated amount (scheme: x402)');
});

t.test('the notes tell of a pause, a challenge, and what could not be read', async (t) => {
  const headers = { 'retry-after': '30', 'cf-mitigated': 'challenge' };
  t.match((await fetchOne({ status: 503, headers })).notes, /503[^]*pause of 30 s\.\nChallenge/);
  t.match((await fetchOne(html('<script></script>'))).notes, 'without JavaScript');
  t.match((await fetchOne({ body: Buffer.from('£5', 'latin1') })).notes, 'could not be decoded');
  t.match(await fetchOne({ status: 302, body: 'Ask at the desk' }), {
    text: 'Ask at the desk',
    notes: '302',
  });
  const large = await fetchOne({ body: Buffer.concat([pdf(''), Buffer.alloc(32 << 20)]) });
  t.match(large, { isError: true, notes: 'larger than 32 MB' });
  t.match((await fetchOne({ body: pdf('') })).notes, '1 of 1 pages gave no text');
});

t.test('a body is taken for what it is', async (t) => {
  const file = pdf('BT /F 12 Tf 50 700 Td (Spores) Tj ET');
  const png = Buffer.from('89504e470d0a1a0a0000000d4948445200000001000000010806000000', 'hex');
  for (const [type, body, text] of [
    ['text/html', file, 'Spores'],
    ['text/html', Buffer.concat([Buffer.from('\r\n'), file]), 'Spores'],
    ['text/html', Buffer.from('\ufeff<p>Fougère', 'utf16le'), 'Fougère'],
    ['application/octet-stream', Buffer.from('\ufeffa,é', 'utf16le'), 'a,é'],
    ['application/gzip', gzipSync(Buffer.from(LATIN_XML, 'latin1')), LATIN_XML],
    ['image/png', gzipSync(file), 'Spores'],
    ['application/pdf', page('<p>Sign in'), '# Ferns\n\nSign in'],
    [
      'application/xhtml+xml',
      '<html><script src="a.js"/><p>Fern <![CDATA[& moss]]></p></html>',
      'Fern & moss',
    ],
    ['video/mp2t', 'let a: number;', 'let a: number;'],
    ['text/plain', 'BMW and MZ are makes.', 'BMW and MZ are makes.'],
    ['application/gzip', gzipSync('<urlset/>'), '<urlset/>'],
    ['application/gzip', gzipSync(gzipSync('a')), ''],
    ['text/html', png, ''],
  ])
    t.equal((await fetchOne(typed(type, body))).text, text, type);
  const cut = await fetchOne(
    typed('application/gzip', gzipSync('Ferns and moss', { level: 0 }).subarray(0, -13)),
  );
  t.match(cut, { text: /^Ferns and$/, notes: /^Truncated/m });
});

t.test('twenty redirects are followed, and no more', async (t) => {
  const chain = (length) => {
    const hop = (to) => [`/${to - 1 || ''}`, { status: 302, headers: { location: `/${to}` } }];
    return {
      ...Object.fromEntries(Array.from({ length }, (_, index) => hop(index + 1))),
      [`/${length}`]: {},
    };
  };
  t.match(await fetchFrom(chain(20)), { url: `${SITE}/20` });
  await t.rejects(fetchFrom(chain(21)), /more than 20 times/);
});

t.test('a cookie goes only to the site that set it', async (t) => {
  const { text } = await fetchFrom({
    '/': { status: 302, headers: { location: 'https://other.test/', 'set-cookie': 'a=1' } },
    'https://other.test/': (cookie) => ({ body: cookie ?? 'none' }),
  });
  t.equal(text, 'none');
});

t.test('a refresh is followed where it is a redirect', async (t) => {
  const follow = (first, isRaw) => fetchFrom({ '/': first, '/b': { body: 'arrived' } }, isRaw);
  for (const first of [
    refreshing('0;url=/b', PROSE),
    refreshing("5 ; URL = 'b'"),
    refreshing('0, /b'),
    refreshing('soon', '<meta http-equiv="refresh" content="0;/b">'),
    html(`${PROSE}<meta http-equiv="refresh" content="0;/b">`, FALLBACK),
    html(PROSE, FALLBACK, { refresh: '0; url=/b' }),
    html('', '', { refresh: '1; url=/b' }),
  ])
    t.match(await follow(first), { url: `${SITE}/b`, text: 'arrived', notes: 'Refresh: followed' });
  for (const first of [
    refreshing('5;url=/b', PROSE),
    refreshing('900;url=/b'),
    html(PROSE, '<noscript><meta http-equiv="refresh" content="0;url=/b"></noscript>'),
  ])
    t.match(await follow(first), { url: /test\/$/, notes: `${SITE}/b (not followed)` });
  t.same((await follow(refreshing('0;url=/b'), true)).asked, ['/']);
  t.same((await follow(refreshing('1'))).asked, ['/']);
  t.same((await follow(html('<iframe srcdoc="<meta http-equiv=refresh content=0;/b>"></iframe>'))).asked, [
    '/',
  ]);
  t.match(await follow(refreshing('0;url=/shut')), { refusal: { code: 'robots-disallow' } });
  const gate = html('', '', { refresh: '0', 'set-cookie': 'a=1' });
  t.equal((await follow((cookie) => (cookie ? { body: cookie } : gate))).text, 'a=1');
});

t.test('a frame is shown in its place with its own terms, or a note says why not', async (t) => {
  const frames = ['/a', '/shut', 'https://ads.test/', '/'].map((url) => `<iframe src="${url}"></iframe>`);
  const terms = { 'goodguest-licence': `"${SITE}/l.xml";attribution`, 'goodguest-no-store': '1' };
  const { text, notes, asked, mayKeep } = await fetchFrom({
    '/': html(`${PROSE}${frames.join('')}<p>Last`),
    '/a': typed('text/html', 'Costs $& more<iframe src="/b"></iframe>', terms),
    '/b': { body: 'Inner' },
  });
  t.match(
    text,
    /frame: \S+\/a -->\n\nCosts \$& more\n\n<!-- frame: \S+\/b -->\n\nInner[^]*ads\.test[^]*Last$/,
  );
  t.match(notes, /\/a is shown in its place\.\n {2}Licence: .*\n {2}Attribution/);
  t.match(notes, '/shut was not read, because the proxy answered robots-disallow');
  t.match(notes, "ads.test/ was not read, because it is another site's");
  t.same({ asked, mayKeep }, { asked: ['/', '/a', '/b', '/shut'], mayKeep: false });
});

t.test('a page that is only frames gives those of any site, up to ten', async (t) => {
  const urls = Array.from({ length: 11 }, (_, index) => `https://other.test/${index}`);
  const { text, notes } = await fetchFrom({
    '/': typed('text/html', `<frameset>${urls.map((url) => `<frame src="${url}">`).join('')}</frameset>`),
    ...Object.fromEntries(urls.map((url) => [url, { body: 'Moss' }])),
  });
  t.equal(text.match(/Moss/g).length, 10);
  t.match(notes, '/10 was not read, because only 10');
});

t.test('style sheets are fetched only for a page with prices', async (t) => {
  const linking = (body, href) =>
    fetchFrom({
      '/': html(body, `<link rel="stylesheet" href="${href}">`),
      '/all.css': typed('text/css', '@import "all.css"; @import "a.css";'),
      '/a.css': typed('text/css', '.x { text-decoration: line-through }'),
    });
  const prices = '<span class="x">€54</span> <span>€39</span>';
  t.match((await linking(prices, '/a.css')).text, '~~€54~~ €39');
  t.match((await linking(prices, '/all.css')).text, '~~€54~~ €39');
  t.match((await linking(prices, '/shut.css')).notes, /^Styles:/m);
  t.same((await linking(`<script src="/a.js"></script><img src="/a.png">${PROSE}`, '/a.css')).asked, ['/']);
});

t.test('bodies that find memory full, large ones first, are read back whole from disk', async (t) => {
  const spools = [await spoolOf(Buffer.alloc(32 << 20)), await spoolOf('')];
  const parts = [...'abc'].map((letter) => Buffer.alloc(700_000, letter));
  for (const part of parts) await spools[1].append(part);
  t.ok(Buffer.concat(parts).equals(await spools[1].read()));
  for (let count = 0; count < 9; count++) spools.push(await spoolOf(Buffer.alloc(1 << 20)));
  t.same(
    spools.map(({ isOnDisk }) => isOnDisk),
    [false, true, ...Array(8).fill(false), true],
  );
  await Promise.all(spools.map((spool) => spool.close()));
});
