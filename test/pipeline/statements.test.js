import t from 'tap';
import { historyFolder, readDocument } from '#lib/history/files.js';
import { startPipeline } from '../support/pipeline.js';
import { licence } from '../support/terms.js';

const BY = 'https://creativecommons.org/licenses/by/4.0/';
const NC = 'https://creativecommons.org/licenses/by-nc/4.0/';
const page = (head, headers) => ({
  headers: { 'content-type': 'text/html', ...headers },
  body: `<!doctype html><html><head>${head}</head><body>text`,
});

t.test('the record of a yes has what the page stated', async (t) => {
  const { site, get } = await startPipeline(t);
  const { url, pages } = site();
  for (const [index, [stating, expected]] of [
    [page('<meta name="robots" content="index, follow"><!-- MIT license -->'), undefined],
    [page(`<link href="${NC}" REL='dc:rights License'>`), [`Licence link: ${NC}`]],
    [page('<link rel=license href="/terms?token=abc">'), [`Licence link: ${url}/terms?token=REDACTED`]],
    [page('<meta name="ROBOTS" content="noindex,\n noarchive">'), ['meta robots: noindex, noarchive']],
    [page('<meta content="none" name="robots">'), ['meta robots: none']],
    [page('<meta name="tdm-policy" content="/p">'), ['meta tdm-policy: /p']],
    [page('', { link: `</a>; rel=next, <${NC}>; rel="license"` }), [`Licence link: ${NC}`]],
    [
      page('', { 'content-usage': 'train-ai=n', 'x-robots-tag': 'noarchive', 'tdm-reservation': '0' }),
      ['Content-Usage: train-ai=n', 'X-Robots-Tag: noarchive', 'TDM-Reservation: 0'],
    ],
  ].entries()) {
    pages[`/${index}`] = stating;
    const { record } = await get(`${url}/${index}`);
    t.strictSame([record.outcome, record.statements], ['allowed', expected]);
  }
});

t.test('a cached page states the same, and a flood of statements is cut', async (t) => {
  const { site, get } = await startPipeline(t);
  const links = Array.from({ length: 100 }, (_, n) => `<link rel=license href="/${n}/${'x'.repeat(3000)}">`);
  const { url } = site({
    '/': page(`<link rel=license href="${NC}">`, {
      'cache-control': 'max-age=60',
      'content-usage': 'train-ai=n',
    }),
    '/flood': page(links.join('')),
  });
  await get(`${url}/`);
  t.has((await get(`${url}/`)).record, {
    cache: 'hit',
    statements: ['Content-Usage: train-ai=n', `Licence link: ${NC}`],
  });
  const { statements } = (await get(`${url}/flood`)).record;
  t.ok(statements.join('').length < 4000);
  t.match(statements.at(-1), /not recorded/);
});

t.test('the record has each standard licence that the offer names', async (t) => {
  const { site, get } = await startPipeline(t);
  const { url } = site({
    '/robots.txt': 'License: /l\n',
    '/l': licence(
      `<payment type="attribution"><standard>${BY}</standard><standard>${NC}</standard></payment>`,
    ),
  });
  t.strictSame((await get(`${url}/a`)).record.standards, [BY, NC]);
});

t.test("the history keeps a licence within a page, unless it may repeat the URL's secret", async (t) => {
  const { site, get, pipeline, stateDir } = await startPipeline(t);
  const paths = ['/open', '/closed?key=hunter2'];
  const texts = paths.map((path) => licence('<payment type="attribution"/>', path));
  const pageWith = (text) => page(`<script type="application/rsl+xml">${text}</script>`);
  const { url } = site(Object.fromEntries(paths.map((path, index) => [path, pageWith(texts[index])])));
  const hashes = [];
  for (const path of paths) hashes.push((await get(url + path)).record.terms.at(-1).sha256);
  await pipeline.history.flush();
  const kept = hashes.map((sha256) => readDocument(historyFolder(stateDir), sha256)?.toString());
  t.strictSame(kept, [texts[0], undefined]);
});
