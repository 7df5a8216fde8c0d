import { execFileSync } from 'node:child_process';
import https from 'node:https';
import t from 'tap';
import { serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { redirect } from '../support/terms.js';
import { certify, dhparam, listening, startParent } from './support.js';

const CA = 'http://ca.test';
const root = certify('Root');
const middle = certify('Middle', { issuer: root });
const lower = certify('Lower', { issuer: middle, issuerUrl: `${CA}/middle.der` });
const stranger = certify('Stranger');
const underStranger = certify('Under', { issuer: stranger, issuerUrl: `${CA}/stranger.der` });
// Signed under a name that differs from its own only as OpenSSL does not care to notice.
const disguised = certify('stranger', { issuer: stranger, key: stranger.keyFile });
const bundle = execFileSync('openssl', [
  ...'crl2pkcs7 -nocrl -outform DER'.split(' '),
  ...['-certfile', root.certFile, '-certfile', middle.certFile],
]);
const ca = await startSite(t, {
  '/middle.der': middle.der,
  '/middle.pem': middle.cert,
  '/middle.p7c': bundle,
  '/moved': redirect('/middle.der'),
  '/loop': redirect('/loop'),
  '/lower.der': lower.der,
  '/stranger.der': stranger.der,
  '/under.der': underStranger.der,
  '/disguised.der': disguised.der,
  '/long.der': Buffer.concat([middle.der, Buffer.alloc(40_000)]),
});
const inside = await startSite(t, { '/middle.der': middle.der });

const UNTRUSTED = /certificate is not trusted/;
const CHAINS = [
  ['der', middle, `${CA}/middle.der`],
  ['same-issuer', middle, `${CA}/middle.der`],
  ['pem', middle, `${CA}/middle.pem`],
  ['bundle', middle, `${CA}/middle.p7c`],
  ['moved', middle, `${CA}/moved`],
  ['two-missing', lower, `${CA}/lower.der`],
  ['no-url', middle, undefined, UNTRUSTED],
  ['no-certificate', middle, `${CA}/hello`, UNTRUSTED],
  ['wrong-issuer', middle, `${CA}/lower.der`, UNTRUSTED],
  ['too-long', middle, `${CA}/long.der`, UNTRUSTED],
  ['loop', middle, `${CA}/loop`, UNTRUSTED],
  ['private-url', middle, `${inside.url}/middle.der`, UNTRUSTED],
  ['own-root', stranger, `${CA}/stranger.der`, UNTRUSTED],
  ['own-root-further', underStranger, `${CA}/under.der`, UNTRUSTED],
  ['own-root-disguised', disguised, `${CA}/disguised.der`, UNTRUSTED],
  ['other-name', middle, `${CA}/middle.der`, /another host name/, 'elsewhere.test'],
];

const connectTo = { 'ca.test:80': ca.address };
const reached = new Set();
async function startTlsSite(label, options) {
  const server = https.createServer(options, (_request, response) => {
    reached.add(label);
    response.end();
  });
  connectTo[`${label}.test:443`] = await listening(t, server);
}
for (const [label, issuer, issuerUrl, , name = `${label}.test`] of CHAINS) {
  const { key, cert } = certify(label, { issuer, issuerUrl, name });
  await startTlsSite(label, { key, cert });
}

const { key, cert } = certify('dhe', { issuer: root, name: '*.dhe.test', rsa: true });
for (const [label, group, others] of [
  ['small.dhe', 'modp2', ':ECDHE-RSA-AES128-GCM-SHA256'],
  ['only.dhe', 'modp14', ''],
]) {
  const ciphers = `DHE-RSA-AES128-GCM-SHA256${others}:@SECLEVEL=0`;
  await startTlsSite(label, { key, cert, ciphers, dhparam: dhparam(group), maxVersion: 'TLSv1.2' });
}

const env = {
  NODE_EXTRA_CA_CERTS: root.certFile,
  // Some builds of Node offer no DHE of their own accord.
  NODE_OPTIONS: '--tls-cipher-list=TLS_AES_128_GCM_SHA256:ECDHE+AESGCM:DHE+aRSA+AESGCM:@SECLEVEL=2',
  // It must change nothing.
  NODE_TLS_REJECT_UNAUTHORIZED: '0',
};
const proxy = await serve(t, { network: { connectTo, allowPrivate: ['*.test'] } }, { env });

t.test('a missing intermediate is fetched, and the chain must still end in a trusted root', async (t) => {
  for (const [label, , , failure] of CHAINS) {
    const { status, problem } = await proxy.get(`https://${label}.test/a`);
    if (failure) t.match(problem?.detail, failure, label);
    else t.equal(status, 200, label);
    t.equal(reached.has(label), !failure, `${label}: whether a request went out`);
  }
  t.same(inside.targets(), [], 'the guard holds for an issuer URL');
  t.equal(ca.targets().filter((target) => target === '/lower.der').length, 1, 'a file is fetched once');
});

t.test('a site that prefers a small DHE group is reached, and so is one that has only DHE', async (t) => {
  for (const label of ['small.dhe', 'only.dhe'])
    t.has(await proxy.get(`https://${label}.test/a`), { status: 200, problem: undefined }, label);
});

t.test("an issuer is fetched through the parent, whose refusal is not the site's", async (t) => {
  const parent = await startParent(t, connectTo);
  const network = { parentProxy: `http://${parent.address}`, parentResolves: true };
  const behind = await serve(t, { network }, { env });
  parent.refuse = ({ url }) => (url.includes('ca.test') ? '403 Forbidden' : undefined);
  t.match((await behind.get('http://der.test/a')).problem.detail, /^The parent proxy .* 403 .* ca\.test/);
  parent.refuse = () => undefined;
  t.match(await behind.get('http://der.test/a'), {
    status: 200,
    headers: { 'goodguest-url': 'https://der.test/a' },
  });
});
