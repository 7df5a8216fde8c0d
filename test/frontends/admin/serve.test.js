import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { spendingToday } from '#lib/frontends/admin/status.js';
import { parseSettings } from '#lib/config/load.js';
import { today } from '#lib/payment/caps.js';
import { Ledger } from '#lib/payment/ledger.js';
import { ask } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { folder, save } from '../../support/files.js';
import { startSite } from '../../support/site.js';
import { eventually } from '../../support/wait.js';

t.test('the admin listener tells of the proxy that it belongs to', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /private/\n' });
  site.server.keepAliveTimeout = 60_000;
  const proxy = await serve(t);
  const admin = async (target) => (await proxy.admin(target)).text;

  t.has(JSON.parse(await admin(`/check?url=${site.url}/private/a`)), {
    allowed: false,
    refusal: { rule: { line: 2 } },
  });
  t.has(JSON.parse(await admin(`/check?url=${site.url}/a`)), { allowed: true, requestUrl: `${site.url}/a` });
  t.strictSame(site.targets(), ['/robots.txt'], 'a check requests no page');

  const allowed = await proxy.recordOf(await proxy.get(`${site.url}/a`));
  const refused = await proxy.recordOf(await proxy.get(`${site.url}/private/a`));
  t.has(JSON.parse(await admin('/status')), {
    identity: { keyId: allowed.keyId, standing: 'standalone' },
    totals: { allowed: 1, refused: 1, failed: 0 },
    latest: [refused, allowed],
    mostRefused: [{ host: site.address, refusals: 1 }],
  });
  const metrics = await admin('/metrics');
  for (const line of [
    /^goodguest_requests_total\{outcome="refused",code="robots-disallow"\} 1$/m,
    /^goodguest_signed_requests_total 1$/m,
    /^goodguest_cache_lookups_total\{kind="robots",result="miss"\} 1$/m,
    /^goodguest_site_connections [1-9]/m,
  ]) {
    t.match(metrics, line);
  }

  site.pages['/robots.txt'] = 'User-agent: *\nDisallow: /\n';
  await proxy.admin(`/forget?site=${site.address}`, { method: 'POST' });
  t.equal((await proxy.get(`${site.url}/a`)).code, 'robots-disallow', 'a forgotten site is read anew');
  t.has(JSON.parse(await admin(`/why?id=${allowed.id}`)).record.terms[0], {
    text: 'User-agent: *\nDisallow: /private/\n',
  });
  t.has(JSON.parse(await admin(`/history?nonce=${encodeURIComponent(allowed.nonce)}`)), {
    records: [{ id: allowed.id }],
  });
});

t.test('the password follows a reload, and a failed reload shows', async (t) => {
  const passwordFile = save('admin', '\ufeffone\r\n');
  const proxy = await serve(t, { admin: { passwordFile } });
  const admin = (password, target = '/status') =>
    ask(proxy.adminUrl, target, { headers: { authorization: `Basic ${btoa(`:${password}`)}` } });
  const statuses = async () => [(await admin('one')).status, (await admin('two')).status];
  t.strictSame(await statuses(), [200, 401]);

  writeFileSync(passwordFile, '');
  proxy.child.kill('SIGHUP');
  await eventually(() => /old settings stay/.test(proxy.output.stderr));
  t.strictSame(await statuses(), [200, 401]);
  t.match(JSON.parse((await admin('one')).text).health.reloadError, 'must hold the admin password');
  t.match((await admin('one', '/metrics')).text, /^goodguest_last_reload_successful 0$/m);

  writeFileSync(passwordFile, 'two');
  await proxy.reload();
  t.strictSame(await statuses(), [401, 200]);
  t.match((await admin('two', '/metrics')).text, /^goodguest_last_reload_successful 1$/m);
});

t.test('/readyz fails while every request is refused, and while the proxy stops', async (t) => {
  let finish;
  const site = await startSite(t, { '/slow': (request, response) => (finish = () => response.end('done')) });
  const proxy = await serve(t);
  const readiness = (wanted) =>
    eventually(async () => {
      const answer = await ask(proxy.adminUrl, '/readyz');
      return answer.status === wanted && answer.text;
    }, `/readyz to answer ${wanted}`);

  const keysFile = join(proxy.settings.stateDir, 'keys.json');
  const keys = readFileSync(keysFile);
  writeFileSync(keysFile, 'damaged');
  const cause = await readiness(503);
  t.match(cause, 'cannot be read');
  t.notMatch(cause, keysFile, 'it needs no password, so it names no path');
  t.equal((await ask(proxy.adminUrl, '/healthz')).status, 200);
  writeFileSync(keysFile, keys);
  await readiness(200);

  const slow = proxy.get(`${site.url}/slow`);
  await eventually(() => finish);
  const stopped = proxy.stop('SIGTERM');
  t.match(await readiness(503), 'stopping');
  finish();
  t.strictSame([(await slow).text, (await stopped).status], ['done', 0]);
});

t.test("today's spending is what the ledger holds, in each currency with a budget", async (t) => {
  const budget = { currency: 'USD', perPage: 1, perDay: 5 };
  const settings = parseSettings({
    budget,
    agents: { a: { password: 'a', budget: { ...budget, currency: 'EUR' } } },
  });
  const ledger = new Ledger(folder());
  t.teardown(() => ledger.close());
  t.has(spendingToday(ledger, settings), [{ today: '0.00' }, { today: '0.00' }]);
  t.notOk(ledger.exists, 'asking makes no file');
  const purchase = { requestId: 'one', url: 'u', host: 'h', scheme: 'rsl', currency: 'USD', micros: 50_000 };
  const payment = { ...purchase, day: today() };
  await ledger.add({ ...purchase, day: '2020-01-01' });
  await ledger.add(payment);
  await ledger.settle(await ledger.add(payment), { micros: 20_000 });
  t.strictSame(spendingToday(ledger, settings), [
    { currency: 'USD', today: '0.07', perDay: '5.00' },
    { currency: 'EUR', today: '0.00', perDay: undefined },
  ]);
});
