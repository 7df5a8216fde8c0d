import { hash } from 'node:crypto';
import { appendFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { documentPath, historyFolder, listSegments } from '#lib/history/files.js';
import { HistoryWriter } from '#lib/history/writer.js';
import { SiteSorter } from '#lib/queries/report/site-sorter.js';
import { nameLicence } from '#lib/history/licences.js';
import { matcherFor } from '#lib/history/query.js';
import { inProcess } from '../cli/in-process.js';
import { recordWith } from '../support/admin.js';
import { folder } from '../support/files.js';

const BY = 'https://creativecommons.org/licenses/by/4.0/';
const NC = 'https://creativecommons.org/licenses/by-nc/4.0/';
const ROBOTS = Buffer.from('\xEF\xBB\xBFUser-agent: *\r\nDisallow: /<script>\xFF\r\n', 'latin1');
const sha256 = hash('sha256', ROBOTS);
const terms = [{ kind: 'robots', url: 'https://site.test/robots.txt', status: 200, sha256 }];

/** A history of these records, and a function that reports on it into one folder. */
function reporting(records) {
  const [stateDir, out] = [folder(), join(folder(), 'report')];
  const history = historyFolder(stateDir);
  const lines = [Buffer.from(records.map((fields) => `${JSON.stringify(recordWith(fields))}\n`).join(''))];
  const batch = { lines, documents: [[sha256, ROBOTS]], named: [], bounds: {}, hasLock: true };
  new HistoryWriter(history, t.fail).write(batch);
  const read = (name) => readFileSync(join(out, name), 'utf8');
  const rows = (name) => {
    const [columns, ...cells] = read(name).slice(1).split('\r\n').slice(0, -1).map(cellsIn);
    return cells.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
  };
  const report = (...flags) => inProcess(['report', out, '--state-dir', stateDir, ...flags]);
  return { history, out, read, rows, report };
}

const cellsIn = (line) =>
  Array.from(
    `${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^,]*)),/g),
    ([, quoted, bare]) => bare ?? quoted.replaceAll('""', '"'),
  );

t.test('it says who fetched what, under which licence, at what price, and what was refused', async (t) => {
  const paid = (amount) => ({ paid: { scheme: 'pay-per-crawl', amount, currency: 'USD' } });
  const { report, rows, read, out } = reporting([
    { agent: 'indexer', uses: ['ai-train'], standards: [BY], attribution: true, ...paid('0.1'), terms },
    { statements: [`Licence link: ${NC}`], time: '2026-01-02T10:00:00.000Z', ...paid('0.2') },
    { statements: [`Licence link: ${NC}`], status: 404 },
    { code: 'robots-disallow', rule: { text: 'Disallow: /a', line: 2 }, terms },
    { url: 'https://another.test/', licences: ['https://another.test/l'], attribution: true },
    { code: 'robots-unreachable', terms: [{ ...terms[0], status: 503, sha256: undefined }] },
  ]);
  t.match(await report(), { status: 0, stdout: /6 requests to 2 sites/, stderr: /^$/ });
  t.has(rows('pages.csv'), [
    {
      Result: 'Fetched',
      Agent: 'indexer',
      Use: 'AI training',
      Licence: 'Creative Commons Attribution (CC BY 4.0)',
      'Licence address': BY,
      Paid: '0.10',
      'Governing documents': `documents/robots.${sha256}.txt from https://site.test/robots.txt`,
    },
    { 'Credit owed': 'Yes: under Creative Commons Attribution-NonCommercial (CC BY-NC 4.0)' },
    { Result: 'Site answered with an error', 'Credit owed': '' },
    { Result: 'Refused', Reason: 'Disallowed by robots.txt', 'Deciding rule': 'Disallow: /a  (line 2)' },
    { 'Credit owed': "Yes: under the site's own licence" },
    { 'Governing documents': 'The site gave no file at https://site.test/robots.txt (status 503)' },
  ]);
  t.has(rows('sites.csv'), [
    { Site: 'another.test', Requests: '1' },
    { 'Last request (UTC)': '2026-01-02T10:00:00.000Z', Fetched: '2', Refused: '2', Paid: '0.30 USD' },
  ]);
  t.same(readFileSync(join(out, `documents/robots.${sha256}.txt`)), ROBOTS);
  t.match(read('index.html'), /CC BY 4\.0[^]*0\.30 USD[^]*Refused: Disallowed by robots\.txt/);
});

t.test('only a URL of Creative Commons gets its name', async (t) => {
  for (const [url, name] of Object.entries({
    'http://creativecommons.org/licenses/by-nc-sa/3.0/de/deed.en': 'ShareAlike (CC BY-NC-SA 3.0 DE)',
    'https://www.creativecommons.org/licenses/by/4.0/legalcode': '(CC BY 4.0)',
    'https://creativecommons.org/publicdomain/zero/1.0/': '(CC0 1.0)',
    'https://creativecommons.org.evil.test/licenses/by/4.0/': 'other',
  }))
    t.match(nameLicence(url, 'other').name, name);
});

t.test("a site's text stays text", async (t) => {
  const { report, rows, read, out } = reporting([
    { url: 'https://site.test/<script>;=1', detail: '=2+2', statements: ['é,"\x1b\u202e\n<script>'], terms },
    { label: ' @x', terms: [{ ...terms[0], kind: '../../robots' }] },
  ]);
  await report();
  t.notMatch(read('index.html'), /<script|\u202e/);
  t.equal(read('pages.csv')[0], '\uFEFF');
  t.has(rows('pages.csv'), [
    {
      Page: "https://site.test/<script>;'=1",
      Explanation: "'=2+2",
      'Stated by the page': 'é,"\\u{1b}\\u{202e}\\u{a}<script>',
    },
    { Label: "' @x" },
  ]);
  t.strictSame(readdirSync(out), ['documents', 'index.html', 'pages.csv', 'sites.csv']);
});

t.test('it says what it could not include', async (t) => {
  const records = Array.from({ length: 1101 }, (_, n) => ({ url: `https://site-${n}.test/`, terms }));
  const { report, rows, read, history } = reporting(records);
  appendFileSync(listSegments(history)[0].path, 'rubbish');
  writeFileSync(documentPath(history, sha256), 'altered');
  const faults = /is damaged[^]*For 1,101 requests, a governing document is missing/;
  t.match(await report(), { status: 0, stderr: faults });
  for (const note of [
    faults,
    'deleted after 30 days',
    '100 busiest of 1,101 sites',
    /lists \d+ of 1,101 requests/,
  ])
    t.match(read('index.html'), note);
  t.notMatch(read('index.html'), history);
  t.strictSame([rows('pages.csv').length, rows('sites.csv').length], [1101, 1101]);
});

t.test("a second run leaves nothing stale, and no run touches another's file", async (t) => {
  const { report, rows, read, out } = reporting([{ label: 'a', terms }, { label: 'b' }]);
  await report();
  for (const name of ['notes.txt', 'documents/contract.txt']) writeFileSync(join(out, name), 'mine');
  mkdirSync(join(out, '.goodguest-draft-killed'));
  await report('--label', 'b');
  t.strictSame(
    rows('pages.csv').map(({ Label }) => Label),
    ['b'],
  );
  t.strictSame(readdirSync(out), ['documents', 'index.html', 'notes.txt', 'pages.csv', 'sites.csv']);
  t.strictSame(readdirSync(join(out, 'documents')), ['contract.txt']);
  t.match(await report('--label', 'c'), { status: 0, stderr: /the report is empty/ });

  writeFileSync(join(out, 'index.html'), 'my site');
  t.match(await report(), { status: 2, stderr: /index\.html is not part of an earlier report/ });
  t.strictSame([read('index.html'), rows('pages.csv')], ['my site', []]);

  const linked = reporting([{ terms }]);
  mkdirSync(linked.out);
  symlinkSync(folder(), join(linked.out, 'documents'));
  t.equal((await linked.report()).status, 2);
});

t.test('the sums of sites are the same when they do not fit in memory', async (t) => {
  const sums = (maxBytes) => {
    const sorter = new SiteSorter(join(folder(), 'sites'), maxBytes);
    for (let n = 0; n < 2000; n++) {
      const time = String(1000 + n);
      sorter.add({
        name: `é${(n * 7) % 101}`,
        first: time,
        last: time,
        requests: 1,
        tallies: [['paid', 'USD', n]],
      });
    }
    t.teardown(() => sorter.close());
    return [...sorter.sorted()];
  };
  const expected = sums(Infinity);
  t.equal(expected.length, 101);
  for (const maxBytes of [0, 30_000]) t.strictSame(sums(maxBytes), expected);
});

t.test('--attribution finds each page for which the report says that credit is owed', async (t) => {
  const page = { outcome: 'allowed', status: 200, method: 'GET' };
  const linking = (url) => ({ ...page, statements: [`Licence link: ${url}`] });
  const owing = [{ ...page, attribution: true }, { ...page, standards: [BY] }, linking(NC)];
  const others = [page, linking('https://a.test/terms'), { ...linking(NC), outcome: 'refused', status: 403 }];
  t.strictSame([...owing, ...others].filter(matcherFor({ attribution: true })), owing);
});
