import t from 'tap';
import { serve } from '../../support/commands.js';
import { save } from '../../support/files.js';
import { startHost, startSite } from '../../support/site.js';
import { NO_PRIVATE } from '../../support/terms.js';

const robots = `${NO_PRIVATE}Content-Signal: ai-train=no`;
const news = await startHost(t, 'news.site.test', { secure: { '/robots.txt': robots } });
const other = await startHost(t, 'a.other.test');
const network = { connectTo: { ...news.connectTo, ...other.connectTo } };
const [NEWS, OTHER] = ['http://news.site.test', 'http://a.other.test'];
const as = (credentials) => ({
  headers: { 'proxy-authorization': `Basic ${Buffer.from(credentials).toString('base64')}` },
});
const outcomes = (proxy) => async (url, request) => (await proxy.get(url, request)).code ?? 'allowed';
const shared = await serve(t);

t.test('each agent has its own password, uses and rules', async (t) => {
  const proxy = await shared.reloadWith({
    network,
    rules: { denyHosts: ['denied.site.test'] },
    agents: {
      reader: { password: 'pä:ss', rules: { allowHosts: ['*.site.test'] } },
      trainer: { passwordFile: save('password', '\uFEFFword\r\n'), use: ['ai-train'] },
    },
  });
  const outcome = outcomes(proxy);
  const anonymous = await proxy.get(`${NEWS}/a`);
  t.match(anonymous, { status: 407, headers: { 'proxy-authenticate': /^Basic realm=/ } });
  for (const wrong of ['reader:word', 'reader:', 'reader', 'nobody:word', ':', '__proto__:x'])
    t.equal(await outcome(`${NEWS}/a`, as(wrong)), 'proxy-auth-required', wrong);
  t.same(news.secure.targets(), []);

  t.equal((await proxy.recordOf(await proxy.get(`${NEWS}/a`, as('reader:pä:ss')))).agent, 'reader');
  t.equal(await outcome(`${OTHER}/a`, as('reader:pä:ss')), 'host-denied');
  t.equal(await outcome('http://denied.site.test/a', as('reader:pä:ss')), 'host-denied');
  t.equal(await outcome(`${NEWS}/a`, as('trainer:word')), 'usage-disallowed');
  t.equal(await outcome(`${OTHER}/a`, as('trainer:word')), 'allowed');
  t.notMatch(proxy.output.stdout + proxy.output.stderr, /pä:ss|:word/);
});

t.test('a denied host is denied in every spelling', async (t) => {
  const outcome = outcomes(await shared.reloadWith({ network, rules: { denyHosts: ['*.Site.Test'] } }));
  for (const host of ['news.site.test', 'NEWS.site.test.', 'news%2Esite.test', 'news.site.test:443'])
    t.equal(await outcome(`http://${host}/a`), 'host-denied', host);
});

t.test("observe logs what it would refuse, and leaves the site's terms in force", async (t) => {
  const proxy = await shared.reloadWith({
    network,
    rules: { mode: 'observe', denyHosts: ['news.site.test'] },
  });
  t.has(await proxy.recordOf(await proxy.get(`${NEWS}/a`)), { outcome: 'allowed', observed: 'host-denied' });
  t.equal((await proxy.get(`${NEWS}/private`)).code, 'robots-disallow');
});

t.test('rate limits count for each agent, and for each host', async (t) => {
  const proxy = await shared.reloadWith({
    network,
    rules: { requestsPerHostPerMinute: 3 },
    agents: { slow: { password: 'a', rules: { requestsPerMinute: 1 } }, quick: { password: 'b' } },
  });
  const outcome = outcomes(proxy);
  t.equal(await outcome(`${NEWS}/a`, as('slow:a')), 'allowed');
  t.match(await proxy.get(`${OTHER}/a`, as('slow:a')), {
    status: 429,
    headers: { 'retry-after': /^[456]\d$/ },
    problem: { code: 'rate-limited', rule: { text: 'agents.slow.rules.requestsPerMinute: 1' } },
  });
  for (const expected of ['allowed', 'allowed', 'rate-limited'])
    t.equal(await outcome(`${NEWS}/a`, as('quick:b')), expected);
  t.equal(await outcome(`${OTHER}/a`, as('quick:b')), 'allowed');
});

t.test('a service is unruled, unsigned, never held back, and reached over TLS only', async (t) => {
  const api = await startHost(t, 'api.site.test', {
    secure: { '/robots.txt': NO_PRIVATE, '/busy': { status: 429, headers: { 'retry-after': 600 } } },
  });
  const plain = await startSite(t);
  const connectTo = { ...api.connectTo, 'api.site.test:8080': plain.address };
  const proxy = await shared.reloadWith({
    services: ['API.site.test'],
    network: { tls: 'as-asked', connectTo },
  });
  const headers = { 'user-agent': 'sdk/1', authorization: 'Bearer key', 'accept-encoding': 'zstd' };
  t.same((await proxy.get('http://api.site.test/busy')).code, undefined);
  t.has(await proxy.recordOf(await proxy.get('http://api.site.test/private', { headers })), {
    outcome: 'allowed',
    service: true,
  });
  t.has(api.secure.last('/private').headers, { ...headers, signature: undefined });
  t.equal((await proxy.get('http://api.site.test:8080/a', { headers })).code, 'upstream-failed');
  t.same([api.secure.targets(), api.plain.targets(), plain.targets()], [['/busy', '/private'], [], []]);
});
