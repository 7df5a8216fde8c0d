import t from 'tap';
import { ask } from '../support/client.js';
import { serve } from '../support/commands.js';
import { startSite } from '../support/site.js';

t.test('the admin listener tells of the proxy that it belongs to', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /private/\n' });
  site.server.keepAliveTimeout = 60_000;
  const proxy = await serve(t);
  const admin = async (target) => (await ask(proxy.adminUrl, target)).text;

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
});
