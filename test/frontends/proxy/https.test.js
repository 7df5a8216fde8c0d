import t from 'tap';
import { serve } from '../../support/commands.js';
import { startHost, startSite } from '../../support/site.js';
import { FORBIDDEN, NO_PRIVATE, redirect } from '../../support/terms.js';

const SENSITIVE = [
  { headers: { cookie: 'a=1' } },
  { headers: { authorization: 'x' } },
  { headers: { 'private-token': 'x' } },
  { headers: { referer: 'https://site.test/?key=x' } },
  { method: 'POST', body: 'x' },
];
const pagesOf = (site) => site.targets().filter((target) => target !== '/robots.txt');

const shared = await serve(t);

// Each test has a host of its own, of which the shared proxy knows nothing yet.
let [count, hostName, plainUrl, secureUrl] = [0];
t.beforeEach(() => {
  hostName = `news${++count}.site.test`;
  [plainUrl, secureUrl] = [`http://${hostName}`, `https://${hostName}`];
});

async function visit(t, ports, { tls, name = hostName, also, ownProxy } = {}) {
  const host = await startHost(t, name, ports);
  const settings = { cache: { minSeconds: 0 }, network: { tls, connectTo: { ...host.connectTo, ...also } } };
  const proxy = await (ownProxy ? serve(t, settings) : shared.reloadWith(settings));
  const fetched = async (url, request) => {
    const { code, headers } = await proxy.get(url, request);
    return code ?? headers['goodguest-url'];
  };
  return { ...host, proxy, fetched };
}

t.test(
  "a shim's http:// is meant, so a site with no TLS gets its cookies and forms, but no key",
  async (t) => {
    const { plain, fetched } = await visit(t, { secure: false });
    const viaShim = (path, headers, rest) =>
      fetched(plainUrl + path, { ...rest, headers: { ...headers, 'goodguest-shim': 'https-locations' } });
    t.equal(await viaShim('/a', { cookie: 'a=1', 'x-sdk-version': '2' }), `${plainUrl}/a`);
    t.equal(await viaShim('/b', {}, { method: 'POST', body: 'x' }), `${plainUrl}/b`);
    for (const name of ['authorization', 'private-token', 'x-api-key', 'x-payment', 'goodguest-tls'])
      await viaShim('/c', { [name]: 'x' });
    await viaShim('/d?api_key=x');
    t.strictSame(pagesOf(plain), ['/a', '/b']);
  },
);

t.test('prefer: TLS first, under the robots.txt of the https origin', async (t) => {
  const { plain, fetched } = await visit(t, { secure: { '/robots.txt': NO_PRIVATE } });
  for (const origin of [plainUrl, secureUrl, `${plainUrl}:443`]) {
    t.equal(await fetched(`${origin}/a`), `${secureUrl}/a`);
    t.equal(await fetched(`${origin}/private`), 'robots-disallow');
  }
  t.same(plain.targets(), []);
});

t.test('prefer: plain only where there is no TLS, and never with credentials or a body', async (t) => {
  const { plain, fetched } = await visit(t, { secure: false });
  for (const request of SENSITIVE) t.equal(await fetched(`${plainUrl}/a`, request), 'robots-unreachable');
  for (const origin of [secureUrl, `${plainUrl}:443`])
    t.equal(await fetched(`${origin}/a`), 'robots-unreachable');
  t.same(plain.targets(), []);
  t.equal(await fetched(`${plainUrl}/a`), `${plainUrl}/a`);
});

t.test('a certificate for another name is no TLS', async (t) => {
  const { secure, proxy, fetched } = await visit(t, {}, { name: 'wrong.example.test' });
  t.match((await proxy.get('https://wrong.example.test/a')).problem.detail, 'is for another host name');
  t.equal(await fetched('http://wrong.example.test/a'), 'http://wrong.example.test/a');
  t.same(secure.targets(), []);
});

t.test('a certificate that is not trusted is refused, whatever Node is told', async (t) => {
  const site = await startSite(t, {}, { tls: true });
  const proxy = await serve(t, {}, { env: { NODE_EXTRA_CA_CERTS: '', NODE_TLS_REJECT_UNAUTHORIZED: '0' } });
  t.match((await proxy.get(`${site.url}/a`)).problem.detail, 'the TLS certificate is not trusted');
});

t.test('once TLS has worked there is no falling back, even after a restart', async (t) => {
  const { plain, secure, proxy } = await visit(t, {}, { ownProxy: true });
  await proxy.get(`${plainUrl}/a`);
  secure.stop();
  await proxy.stop();
  t.equal((await (await serve(t, proxy.settings)).get(`${plainUrl}/a`)).code, 'upstream-failed');
  t.same(plain.targets(), []);
});

t.test('require never uses port 80', async (t) => {
  const { plain, fetched } = await visit(t, { secure: false }, { tls: 'require' });
  t.equal(await fetched(`${plainUrl}/a`), 'robots-unreachable');
  t.same(plain.targets(), []);
});

t.test('as-asked is plain until HSTS says otherwise, for subdomains too', async (t) => {
  const below = await startHost(t, 'a.site.test');
  const strict = { headers: { 'strict-transport-security': 'max-age=600; includeSubDomains' } };
  const options = { tls: 'as-asked', name: 'site.test', also: below.connectTo, ownProxy: true };
  const { fetched } = await visit(
    t,
    { plain: { '/strict': strict }, secure: { '/strict': strict } },
    options,
  );
  await fetched('http://site.test/strict');
  t.equal(await fetched('http://a.site.test/a'), 'http://a.site.test/a', 'HSTS over plain HTTP is ignored');
  await fetched('https://site.test/strict');
  t.equal(await fetched('http://a.site.test/a'), 'https://a.site.test/a');
});

t.test('a redirect to the same page over https is followed, judged and signed afresh', async (t) => {
  const plainPages = {
    '/a': redirect(`${secureUrl}/a`, 301),
    '/private': redirect(`${secureUrl}/private`, 301),
  };
  const ports = { plain: plainPages, secure: { '/robots.txt': NO_PRIVATE } };
  const { plain, secure, fetched } = await visit(t, ports, { tls: 'as-asked' });
  t.equal(await fetched(`${plainUrl}/private`), 'robots-disallow');
  t.same([pagesOf(plain), pagesOf(secure)], [['/private'], []]);

  const again = await visit(t, ports, { tls: 'as-asked', ownProxy: true });
  t.equal(await again.fetched(`${plainUrl}/a`), `${secureUrl}/a`);
  t.not(again.plain.last('/a').headers.signature, again.secure.last('/a').headers.signature);
});

t.test('other redirects go to the client, spelled so that it stays with the proxy', async (t) => {
  const other = await startHost(t, 'a.other.test');
  const { secure, proxy, fetched } = await visit(t, {}, { tls: 'as-asked', also: other.connectTo });
  for (const [location, respelled] of [
    ['https://a.other.test/b?c#d', 'http://a.other.test/b?c#d'],
    [' HTTPS://a.other.test:8443/b', 'http://a.other.test:8443/b'],
    ['//a.other.test/b', '//a.other.test/b'],
    ['../b', '../b'],
    ['mailto:a@site.test', 'mailto:a@site.test'],
  ]) {
    secure.pages['/away'] = redirect(location);
    t.equal(
      (await proxy.get(`${secureUrl}/away`)).headers.location,
      location.trim(),
      'as it is for https://',
    );
    t.equal((await proxy.get(`${plainUrl}/away`)).headers.location, respelled);
  }
  t.equal(await fetched('http://a.other.test/b'), 'https://a.other.test/b');
});

t.test('an https page that redirects to its own http URL', async (t) => {
  const down = (path) => ({ [path]: redirect(plainUrl + path) });
  const { plain, proxy, fetched } = await visit(t, {
    secure: { ...down('/a'), ...down('/loop') },
    plain: { '/loop': redirect(`${secureUrl}/loop`) },
  });
  for (const request of SENSITIVE) t.equal(await fetched(`${plainUrl}/a`, request), 'redirect-loop');
  t.equal(
    (await proxy.get(`${secureUrl}/a`)).status,
    302,
    'a client that asked for https decides for itself',
  );
  t.same(plain.targets(), []);
  t.equal(await fetched(`${plainUrl}/a`), `${plainUrl}/a`);
  t.equal(await fetched(`${plainUrl}/loop`), 'redirect-loop');
});

t.test('a licence named with http:// is fetched over TLS where there is TLS', async (t) => {
  const other = await startHost(t, 'b.other.test', { secure: { '/rights.xml': FORBIDDEN } });
  const secure = { '/robots.txt': 'License: http://b.other.test/rights.xml' };
  const { fetched } = await visit(t, { secure }, { also: other.connectTo });
  t.equal(await fetched(`${secureUrl}/a`), 'licence-prohibits');
  t.same(other.plain.targets(), []);
});
