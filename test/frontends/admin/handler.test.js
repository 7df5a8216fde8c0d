import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { startAdmin } from '../../support/admin.js';
import { ask, dial } from '../../support/client.js';

t.test('each route answers with its status and type', async (t) => {
  const { url } = await startAdmin(t);
  for (const [method, target, status, type] of [
    ['GET', '/healthz', 200, 'text/plain'],
    ['HEAD', '/healthz?probe=1', 200, 'text/plain'],
    ['GET', '/readyz', 200, 'text/plain'],
    ['GET', '/forget?site=site.test', 405, 'application/problem+json'],
    ['POST', '/forget?site=site.test', 200, 'application/json'],
    ['GET', '/metrics', 200, 'text/plain; version=0.0.4'],
    ['GET', '/', 200, 'text/html'],
    ['GET', '/status?minutes=60', 200, 'application/json'],
    ['GET', '/status?minutes=61', 400, 'application/problem+json'],
    ['GET', '/status?minutes=1.5', 400, 'application/problem+json'],
    ['GET', '/page/../handler.ts', 404, 'application/problem+json'],
    ['GET', 'http://site.test/healthz', 404, 'application/problem+json'],
    ['OPTIONS', '/check?url=http://site.test/', 405, 'application/problem+json'],
  ]) {
    t.match(await ask(url, target, { method }), { status, headers: { 'content-type': type } }, target);
  }
  t.match((await ask(url, '/metrics')).text, /^goodguest_outbox_reports 7$/m);
});

t.test("only the listener's own names are answered", async (t) => {
  const { url, state } = await startAdmin(t, { admin: { listen: 'proxy.test:1', hosts: ['Status.Test'] } });
  const statusFor = async (host, target = '/status') =>
    (await ask(url, target, { headers: { host } })).status;
  for (const host of ['127.0.0.9:9', '[::1]:8082', 'LOCALHOST', 'proxy.test:8082', 'status.test.']) {
    t.equal(await statusFor(host), 200, host);
  }
  for (const host of ['other.test', '127.0.0.1.other.test', 'localhost.other.test', 'a@localhost', 'a b']) {
    for (const target of ['/', '/status', '/metrics']) t.equal(await statusFor(host, target), 403, host);
  }
  t.match(await dial(t, url).say('GET /healthz HTTP/1.0\r\n\r\n'), /^HTTP\/1.1 200/, 'no Host at all');
  state.settings = parseSettings({ admin: { hosts: ['other.test'] } });
  t.strictSame([await statusFor('other.test'), await statusFor('status.test')], [200, 403], 'after a reload');
});

t.test('/check passes on the URL and the uses', async (t) => {
  const { url, checks } = await startAdmin(t);
  const page = 'http://site.test/a?b=1&c=%2F';
  const answer = await fetch(`${url}/check?url=${encodeURIComponent(page)}`);
  t.strictSame(await answer.json(), { url: page, allowed: true });
  await ask(url, '/check?url=http://site.test/?q=1&use=AI-Train,+search&use=ai-index');
  t.strictSame(checks, [
    { url: page, uses: ['ai-input'] },
    { url: 'http://site.test/?q=1', uses: ['ai-train', 'search', 'ai-index'] },
  ]);
});

t.test('/check judges nothing that is unclear, or that a browser may have been made to send', async (t) => {
  const { url, checks, forgotten } = await startAdmin(t);
  for (const query of [
    '',
    'url=+',
    'url=a&url=b',
    'url=http://site.test/?a=1&b=2',
    'url=a&use=fun',
    'url=a&agent=nobody',
    'url=a&agent=constructor',
  ]) {
    t.equal((await ask(url, `/check?${query}`)).status, 400, query);
  }
  for (const headers of [
    { 'user-agent': 'Mozilla/5.0' },
    { 'sec-fetch-site': 'none' },
    { origin: 'null' },
    { referer: 'http://other.test/' },
  ]) {
    for (const target of ['/check?url=http://site.test/', '/history', '/why?id=one'])
      t.equal((await ask(url, target, { headers })).status, 403, target);
    t.equal((await ask(url, '/forget?site=site.test', { method: 'POST', headers })).status, 403);
  }
  t.strictSame([checks, forgotten], [[], []]);
});

t.test("/check takes an agent's uses and rules, and reads no password file", async (t) => {
  const trainer = { passwordFile: '/no/such/file', use: ['ai-train'], rules: { denyHosts: ['site.test'] } };
  const { url, checks } = await startAdmin(t, { agents: { trainer } });
  await ask(url, '/check?url=site.test&agent=trainer');
  await ask(url, '/check?url=site.test&agent=trainer&use=search');
  t.has(checks, [
    { name: 'trainer', uses: ['ai-train'], rules: trainer.rules },
    { name: 'trainer', uses: ['search'], rules: trainer.rules },
  ]);
  t.match(await ask(url, '/check?url=site.test&agent=reader'), { status: 400, text: 'has trainer' });
});

t.test('/forget takes one site', async (t) => {
  const { url } = await startAdmin(t);
  for (const query of ['', 'site=', 'site=a+b', 'site=a&site=b', 'host=a'])
    t.equal((await ask(url, `/forget?${query}`, { method: 'POST' })).status, 400, query);
  t.equal((await ask(url, '/forget?site=a')).headers.allow, 'POST');
});

t.test("the operator's password closes all but the health checks and the page's files", async (t) => {
  const { url, checks, forgotten } = await startAdmin(t, { admin: { password: 'pä:ss' } });
  const basic = (credentials) => ({ authorization: `basic ${Buffer.from(credentials).toString('base64')}` });
  for (const target of ['/', '/status', '/metrics', '/history', '/why?id=a', '/check?url=a'])
    t.match(await ask(url, target), { status: 401, headers: { 'www-authenticate': /^Basic / } }, target);
  t.equal((await ask(url, '/forget?site=a', { method: 'POST' })).status, 401);
  t.match(
    await ask(url, '/?text=a', { headers: { accept: 'text/html' } }),
    { status: 401, headers: { 'www-authenticate': /^Basic / }, text: 'id="sign-in"' },
    "behind the browser's dialog lies the page's own form",
  );
  for (const target of ['/token', '/latest'])
    t.match(await ask(url, target, { headers: { 'goodguest-check': 'page' } }), {
      status: 401,
      headers: { 'www-authenticate': /^Bearer/ },
    });
  t.strictSame([checks, forgotten], [[], []]);
  for (const wrong of ['', ':', 'a:', 'a:pä', 'a:pä:ss ', 'pä:ss'])
    t.equal((await ask(url, '/status', { headers: basic(wrong) })).status, 401, wrong);
  for (const right of [':pä:ss', 'anyone:pä:ss'])
    t.equal((await ask(url, '/status', { headers: basic(right) })).status, 200, right);
  for (const target of ['/healthz', '/readyz', '/sign-in', '/page/main.js'])
    t.equal((await ask(url, target)).status, 200, target);
});

t.test('a fault in a check is a 500, and the listener lives on', async (t) => {
  const { url, state } = await startAdmin(t);
  state.check = () => Promise.reject(new Error('no store'));
  t.match(await ask(url, '/check?url=http://site.test/'), { status: 500, text: 'no store' });
  t.equal((await ask(url, '/healthz')).text, 'ok\n');
});

t.test('/status holds the activity and no secret', async (t) => {
  const settings = { store: 'redis://:secret@127.0.0.1', agents: { reader: { password: 'secret' } } };
  const { url, record, state } = await startAdmin(t, settings);
  const entry = record();
  const { text } = await ask(url, '/status');
  t.has(JSON.parse(text), { identity: state.identity, totals: { allowed: 1 }, latest: [entry] });
  t.notMatch(text, 'secret');
});
