import { hash } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { historyFolder, listSegments, readDocument } from '#lib/history/files.js';
import { findPage, findRecord } from '#lib/history/search.js';
import { certify } from '../outbound/support.js';
import { goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { licence } from '../support/terms.js';
import { eventually } from '../support/wait.js';
import { leaveSegment } from './support.js';

const ROBOTS = Buffer.from(
  '\uFEFFLicense: /l\r\nUser-agent: *\r\nDisallow: /\r\nallow:/news # \x1b[2Jours\r\n',
);
const site = await startSite(t, {
  '/robots.txt': { headers: { 'content-encoding': 'gzip' }, body: gzipSync(ROBOTS) },
  '/l': licence('<permits type="usage">all</permits><payment type="attribution"/>'),
  '/news/signed': { status: 403, headers: { 'accept-signature': 'sig1=("@method")' } },
});
const proxy = await serve(t, { audit: { hashBodies: true } });
const { stateDir } = proxy.settings;
const history = historyFolder(stateDir);
const get = async (path) => {
  const id = (await proxy.get(site.url + path)).headers['goodguest-id'];
  await eventually(() => findRecord(history, id, t.fail));
  return id;
};
const [allowed, refused, retried] = [await get('/news/a'), await get('/shut'), await get('/news/signed')];
const linesOf = ({ stdout }) => stdout.trim().split('\n');

t.test('why explains a request, and exports its documents byte for byte', async (t) => {
  const exported = folder();
  const { stdout } = await goodguest(['why', allowed, '--state-dir', stateDir, '--export', exported]);
  t.match(stdout, /^Rule +Allow: \/news {2}\(line 4, group \*\) in http.*robots\.txt$/m);
  t.match(stdout, /^Written as +allow:\/news # \\u\{1b\}\[2Jours$/m);
  t.match(stdout, new RegExp(`^Owed +Credit[^]*^Body +5 bytes, SHA-256 ${hash('sha256', 'hello')}`, 'm'));
  t.same(readFileSync(join(exported, `robots-${hash('sha256', ROBOTS)}.txt`)), ROBOTS);
  t.equal(readdirSync(exported).length, 4);
  const record = JSON.parse((await goodguest(['why', refused, '--json', '--state-dir', stateDir])).stdout);
  t.match(record, {
    code: 'robots-disallow',
    uses: ['ai-input'],
    terms: [{ status: 200, text: /^License/ }],
  });
  t.equal((await goodguest(['why', '../x', '--state-dir', stateDir])).status, 1);
});

t.test('the history has every request that the site saw; the audit log has one line a request', async (t) => {
  const records = linesOf(await goodguest(['log', '--json', '--probes', '--state-dir', stateDir])).map(
    JSON.parse,
  );
  const seen = site.requests.map(({ headers }) => /nonce="(.*?)"/.exec(headers['signature-input'])[1]);
  t.same(
    records.flatMap(({ nonce }) => nonce ?? []),
    seen,
  );
  t.same(
    records.flatMap(({ probe }) => probe ?? []),
    ['robots', 'licence', 'retry'],
  );
  t.equal(records.find(({ probe }) => probe === 'retry').parent, retried);
  t.equal(proxy.records().length, 3);
});

t.test('the fetch of a certificate that a site left out is a probe', async (t) => {
  const issuerUrl = `${site.url}/issuer.der`;
  const { key, cert } = certify('site', { issuer: certify('issuer'), issuerUrl, name: 'site.test' });
  const server = createServer({ key, cert }).listen(0, '127.0.0.1');
  t.teardown(() => server.close());
  await once(server, 'listening');
  await proxy.get(`https://127.0.0.1:${server.address().port}/`);
  const find = () => findPage(history, { text: issuerUrl, probes: true }, t.fail, { count: 1 })[0];
  t.has(await eventually(find), { probe: 'issuer', url: issuerUrl, status: 200 });
});

t.test('log and why read a damaged file, and say so', async (t) => {
  const [{ path }] = listSegments(history);
  appendFileSync(path, 'rubbish');
  for (const args of [['log'], ['log', path], ['why', allowed]])
    t.match(await goodguest([...args, '--state-dir', stateDir]), {
      stdout: allowed,
      stderr: 'is damaged: 7 of',
    });
});

t.test('a document that was pruned is kept again when a record names it', async (t) => {
  rmSync(history, { recursive: true });
  await get('/news/b');
  t.same(await eventually(() => readDocument(history, hash('sha256', ROBOTS))), ROBOTS);
});

t.test('log searches and sums audit files', async (t) => {
  const line = (day, url, more) =>
    JSON.stringify({
      time: `2026-12-${day}T10:00:00.000Z`,
      id: day,
      method: 'GET',
      url,
      outcome: 'allowed',
      status: 200,
      bytes: 10,
      uses: ['ai-train'],
      ...more,
    });
  const text = [
    line('01', 'https://a.example.co.uk/', {
      agent: '=cmd',
      productToken: 'FernBot',
      terms: [{ kind: 'robots' }],
    }),
    line('02', 'https://b.example.co.uk/x,"y"'),
    'not a record',
    line('03', 'https://other.test/?example.co.uk', { outcome: 'refused' }),
  ].join('\r\n');
  const files = [
    save('a.jsonl', `\uFEFF${text}`),
    save('b.jsonl.gz', gzipSync(line('04', 'http://example.co.uk/'))),
  ];
  const log = (...flags) => goodguest(['log', ...files, ...flags]);
  const ids = async (...flags) => linesOf(await log('--json', ...flags)).map((each) => JSON.parse(each).id);
  t.same(await ids('--host', '*.Example.co.uk'), ['01', '02']);
  t.same(await ids('--since', '2026-12-02 11:00+01:00', '--until', '2026-12-04'), ['02', '03']);
  const summed = await log('--by', 'host', '--csv');
  t.same(linesOf(summed).slice(1), ['example.co.uk,ai-train,3,3,0,0,30', 'other.test,ai-train,1,0,1,0,10']);
  t.match(summed.stderr, /1 of the lines/);
  const wide = save('wide.jsonl', Buffer.from(`\uFEFF${text}\r\n`, 'utf16le'));
  const fromWide = await goodguest(['log', wide, '--json', '--host', 'other.test']);
  t.match(fromWide.stderr, /not audit records in UTF-8/, 'a filter does not hide a file that cannot be read');
  t.match(
    (await log('--csv')).stdout,
    /,productToken\n.*,'=cmd,.*,FernBot\n.*,"https:\/\/b\.example\.co\.uk\/x,""y""",/,
  );
  t.match(await log('--since', '2026-02-30'), { status: 2, stderr: /Give a time/ });
});

t.test('no reader shows a secret that a record of 0.2.0 holds, or finds one', async (t) => {
  const stateDir = folder();
  const url = 'https://a.test/?api_key=hunter2';
  leaveSegment(historyFolder(stateDir), 'api', Date.now(), {
    version: undefined,
    url: 'https://api.test/hunter2',
    service: true,
  });
  const file = leaveSegment(historyFolder(stateDir), 'page', Date.now(), {
    version: undefined,
    url,
    detail: `It led to ${url}`,
    source: url,
    licences: [url],
    terms: [{ kind: 'licence', url }],
  });
  for (const args of [
    ['log', '--json'],
    ['log', '--json', file],
    ['why', 'page', '--json'],
  ]) {
    const { stdout } = await goodguest([...args, '--state-dir', stateDir]);
    t.equal(stdout.match(/api_key=REDACTED/g).length, 5);
    t.notMatch(stdout, 'hunter2');
  }
  const found = (text) => findPage(historyFolder(stateDir), { text }, t.fail, { count: 5 }).length;
  t.strictSame([found('hunter'), found('api_key=REDACTED')], [0, 1]);
});
