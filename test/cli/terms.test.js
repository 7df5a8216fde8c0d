import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { FORBIDDEN, licence, NO_PRIVATE } from '../support/terms.js';
import { inProcess } from './in-process.js';

const TDMREP = '/.well-known/tdmrep.json';
const settings = (values) => ['--config', save('settings.json', JSON.stringify(values))];
const inState =
  (stateDir = folder()) =>
  (...args) =>
    inProcess([...args, '--allow-private', '127.0.0.1', '--state-dir', stateDir]);
const jsonOf = async (run) => JSON.parse((await run).stdout);
const placesOf = ({ notes }, { url }) =>
  notes.map(({ source, line = '-', code }) => `${source.replace(url, '')} ${line} ${code}`);

t.test('terms gives each use and each slip, from the site and then from the cache', async (t) => {
  const site = await startSite(t, {
    '/robots.txt':
      '\uFEFFUser-agent: *\nDisallow: private/\nLicense: /l.xml\nLicense: /gone.xml\n\x1b[2J\u202e',
    '/l.xml': licence('\n<prohibits type="usage">ai-train ai-daydream</prohibits>'),
    '/gone.xml': { status: 404 },
    [TDMREP]: '[{"location": "/a", "tdm-reservation": true}]',
  });
  const goodguest = inState();
  const found = await jsonOf(goodguest('terms', `${site.url}/a`, '--json'));
  t.same(
    Object.entries(found.uses).map(([use, { allowed, refusal }]) => [use, allowed, refusal?.code]),
    [
      ['ai-input', true, undefined],
      ['ai-train', false, 'usage-disallowed'],
      ['ai-index', false, 'usage-disallowed'],
      ['search', true, undefined],
    ],
  );
  t.same(placesOf(found, site), [
    '/robots.txt - byte-order-mark',
    '/robots.txt 2 no-slash',
    '/robots.txt 3 licence-relative',
    '/robots.txt 4 licence-relative',
    '/robots.txt 5 unknown-line',
    '/l.xml 2 token-unknown',
    '/gone.xml - missing',
    `${TDMREP} 1 respelled`,
  ]);
  const { status, stdout } = await goodguest('terms', `${site.url}/a`);
  t.equal(status, 0);
  t.match(
    stdout,
    /allowed {2}ai-input, search\n[^]*refused {2}ai-train\n[^]*robots\.txt, fetched [^]*line 2 +"private\/"/,
  );
  t.notMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\p{Cf}]/u);
  t.same(site.targets(), ['/robots.txt', '/l.xml', '/gone.xml', TDMREP]);
});

t.test('terms reads the files of a page that robots.txt refuses, but none that it disallows', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': `User-agent: *\nDisallow: /\nLicense: /l.xml`,
    '/l.xml': '<rsl',
  });
  const found = await jsonOf(inState()('terms', site.url, '--json'));
  t.equal(found.uses.search.refusal.code, 'robots-disallow');
  t.same(placesOf(found, site), [
    '/robots.txt 3 licence-relative',
    '/l.xml - unreadable',
    `${TDMREP} - unreadable`,
  ]);
  t.same(site.targets(), ['/robots.txt', '/l.xml']);
});

t.test('terms does not wait for a far turn, and asks nothing of a denied host', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': 'User-agent: *\nCrawl-delay: 3600\nLicense: /l.xml',
    '/l.xml': FORBIDDEN,
  });
  const denied = await jsonOf(
    inState()('terms', site.url, '--json', ...settings({ rules: { denyHosts: ['127.0.0.1'] } })),
  );
  t.same([denied.uses.search.allowed, denied.notes, site.targets()], [false, [], []]);
  const found = await jsonOf(inState()('terms', site.url, '--json'));
  t.equal(found.uses.search.refusal.code, 'licence-prohibits');
  t.equal(placesOf(found, site).at(-1), `${TDMREP} - not-fetched`);
});

t.test('check shows its copies, and --fresh renews them unless the site fails', async (t) => {
  const site = await startSite(t, { '/robots.txt': NO_PRIVATE });
  const goodguest = inState();
  const check = (...flags) => goodguest('check', `${site.url}/private`, ...flags);
  t.match((await check()).stdout, /Copy +http\S+robots\.txt, fetched (just now|\d+ s ago)/);
  site.pages['/robots.txt'] = { status: 500 };
  t.has(await jsonOf(check('--fresh', '--json')), {
    allowed: false,
    terms: [{ kind: 'robots', stale: true }],
  });
  site.pages['/robots.txt'] = '';
  t.equal((await check('--fresh')).status, 0);
  site.pages['/robots.txt'] = { status: 429, headers: { 'retry-after': '600' } };
  t.equal((await check()).status, 0);
  t.equal(site.targets().length, 3);
  t.match((await check('--fresh')).stdout, /^allowed[^]*Paused +for \d+ min more/);
});

t.test('check --agent decides as that agent, with no password file', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nContent-Signal: ai-train=no' });
  const passwordFile = `${folder()}/absent`;
  const agents = {
    trainer: { passwordFile, use: ['ai-train'] },
    fenced: { passwordFile, rules: { denyHosts: ['127.0.0.1'] } },
  };
  const check = (...flags) => inState()('check', site.url, '--json', ...settings({ agents }), ...flags);
  t.ok((await jsonOf(check())).allowed);
  t.equal((await jsonOf(check('--agent', 'trainer'))).refusal.code, 'usage-disallowed');
  t.ok((await jsonOf(check('--agent', 'trainer', '--use', 'search'))).allowed);
  t.match((await jsonOf(check('--agent', 'fenced'))).refusal.detail, 'denies 127.0.0.1');
  t.match(await check('--agent', 'constructor'), { status: 2, stderr: 'trainer, fenced' });
});

t.test('forget deletes the pages that a run left, with no proxy listening', async (t) => {
  const headers = { 'cache-control': 'max-age=600' };
  const [stateDir, site] = [folder(), await startSite(t, { '/a': { headers, body: 'page' } })];
  const proxy = await serve(t, { stateDir });
  await proxy.get(`${site.url}/a`);
  await proxy.stop('SIGTERM');
  const pages = () =>
    readdirSync(join(stateDir, 'page-cache'), { recursive: true }).filter((name) => name.includes('.'));
  await inState(stateDir)('check', '--fresh', site.url);
  t.equal(pages().length, 1, 'check --fresh leaves them');
  const given = settings({ stateDir, admin: { listen: await closedAddress() } });
  t.match(await inProcess(['forget', site.address, ...given]), { status: 0 });
  t.same(pages(), []);
});

t.test('forget sends the site and the password, and reports whatever is not a yes', async (t) => {
  const seen = [];
  let answer = [200, '{"site": "site.test"}'];
  const server = createServer(({ method, url, headers }, response) => {
    seen.push([method, url, headers.authorization]);
    response.writeHead(answer[0]).end(answer[1]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  const admin = { listen: `127.0.0.1:${server.address().port}`, passwordFile: save('password', 'pä:ss\r\n') };
  const forget = (host, given = admin) => inProcess(['forget', host, ...settings({ admin: given })]);
  t.match(await forget('https://Site.Test/a'), { status: 0, stdout: 'site.test' });
  t.same(seen, [
    ['POST', '/forget?site=site.test', `Basic ${Buffer.from('admin:pä:ss').toString('base64')}`],
  ]);
  answer = [401, ''];
  t.match(await forget('site.test'), { status: 1, stderr: 'admin.password' });
  answer = [200, '<html>'];
  t.match(await forget('site.test'), { status: 1, stderr: 'did not forget' });
  t.match(await forget('site.test', { listen: await closedAddress() }), {
    status: 1,
    stderr: 'No proxy answers',
  });
  t.equal((await forget('a b')).status, 2);
});
