import t from 'tap';
import { serve } from '../../support/commands.js';
import { startHost, startSite } from '../../support/site.js';

const [shared, site] = [await serve(t), await startSite(t)];

t.test('loopback is refused under every spelling until it is allowed', async (t) => {
  const host = await startHost(t, 'site.test');
  const proxy = await shared.reloadWith({ network: { allowPrivate: [], connectTo: host.connectTo } });
  const spellings = ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '127.1', '[::ffff:127.0.0.1]'];
  for (const authority of [...spellings.map((name) => `${name}:${site.port}`), 'site.test']) {
    const { problem } = await proxy.get(`http://${authority}/a`);
    t.match(
      problem,
      { code: 'private-address', remedy: 'network.allowPrivate', requested: false },
      authority,
    );
  }
  t.same([site.targets(), host.plain.targets(), host.secure.targets()], [[], [], []]);
});

t.test('an allowed name opens that name alone', async (t) => {
  const host = await startHost(t, 'site.test');
  const proxy = await shared.reloadWith({
    network: { allowPrivate: ['site.test'], connectTo: host.connectTo },
  });
  t.equal((await proxy.get('http://site.test/a')).status, 200);
  t.equal((await proxy.get(`${host.plain.url}/a`)).code, 'private-address');
});

t.test("the proxy's own listeners are out of reach even where loopback is allowed", async (t) => {
  const proxy = await shared.reloadWith({});
  for (const url of [proxy.url, proxy.adminUrl, proxy.identityUrl]) {
    for (const name of ['127.0.0.1', 'localhost', '[::ffff:7f00:1]']) {
      t.match((await proxy.get(`${url.replace('127.0.0.1', name)}/`)).problem.detail, 'own listeners');
    }
  }
});

t.test('the proxy does not use a proxy of its own', async (t) => {
  const outer = await startSite(t);
  const env = { HTTP_PROXY: outer.url, http_proxy: outer.url, NODE_USE_ENV_PROXY: '1' };
  t.equal((await (await serve(t, {}, { env })).get(`${site.url}/a`)).status, 200);
  t.same(outer.targets(), []);
});
