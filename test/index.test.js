import * as library from 'goodguest';
import t from 'tap';
import { ask } from './support/client.js';
import { loopbackSettings, run } from './support/commands.js';
import { startSite } from './support/site.js';
import { NO_PRIVATE } from './support/terms.js';

const { check, createTrust, startProxy, verifyRequest } = library;
const site = await startSite(t, { '/robots.txt': NO_PRIVATE });

t.same(Object.keys(library), ['check', 'createTrust', 'startProxy', 'verifyRequest']);

t.test('two proxies in one process each sign in a way that verifyRequest accepts', async (t) => {
  const proxies = [await startProxy(loopbackSettings()), await startProxy(loopbackSettings())];
  const keyIds = new Set();
  for (const { url, identityUrl, close } of proxies) {
    t.equal((await ask(url, `${site.url}/a`)).status, 200);
    const request = { url: `${site.url}/a`, headers: site.last('/a').headers };
    const { outcome, keyId } = await verifyRequest(
      request,
      createTrust({
        agents: [identityUrl],
        allowPrivate: ['127.0.0.1'],
      }),
    );
    t.equal(outcome, 'verified');
    keyIds.add(keyId);
    await close();
    await t.rejects(ask(url, `${site.url}/a`), { code: 'ECONNREFUSED' });
  }
  t.equal(keyIds.size, 2);
});

t.test("a proxy's env puts a child behind it", async (t) => {
  const { env, close } = await startProxy(loopbackSettings());
  t.teardown(close);
  const script = `fetch('${site.url}/private').then((r) => console.log(r.headers.get('goodguest-refusal')))`;
  t.equal((await run(process.execPath, ['-e', script], { env })).stdout, 'robots-disallow\n');
});

t.test('check decides without a listener, and a bad setting rejects', async (t) => {
  t.match(await check(`${site.url}/private`, loopbackSettings()), {
    allowed: false,
    refusal: { code: 'robots-disallow', rule: { line: 2 } },
  });
  await t.rejects(startProxy({ use: [] }), /use takes/);
});
