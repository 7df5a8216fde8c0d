import { once } from 'node:events';
import fc from 'fast-check';
import t from 'tap';
import { signatureHeaders } from 'web-bot-auth';
import { signerFromJWK } from 'web-bot-auth/crypto';
import { parseSettings } from '#lib/config/load.js';
import { Trust } from '#lib/verifier/trust.js';
import { createTrust, verifyRequest } from '#lib/verifier/verify-request.js';
import { closedAddress, startSite } from '../support/site.js';
import {
  AGENT,
  CREATED,
  DIRECTORY,
  directoryPage,
  makeKey,
  makeRsaKey,
  signature,
  signedHeaders,
  startDirectory,
  together,
} from './bot.js';

const [key, otherKey] = [makeKey(), makeKey()];
const LOOPBACK = parseSettings({ network: { allowPrivate: ['127.0.0.1'] } });
const byKey = createTrust({ keys: { keys: [key.jwk] } });
const trusting = (...agents) => createTrust({ agents, allowPrivate: ['127.0.0.1'] });
const verify = (headers, trust = byKey, at = CREATED) =>
  verifyRequest({ headers }, trust, { at: new Date(at * 1000) });

function dictionaryForm(agentHeader, identifier, value) {
  const covered = { '"@authority"': 'site.test', [identifier]: value };
  return { host: 'site.test', 'signature-agent': agentHeader, ...signature(key, covered) };
}

t.test('a verified request names its agent, its key and the base', async (t) => {
  t.strictSame(
    await verify(signedHeaders(key), createTrust({ agents: [AGENT], keys: { keys: [key.jwk] } })),
    {
      outcome: 'verified',
      detail: `Signed by the key ${key.id}.`,
      agent: AGENT,
      keyId: key.id,
      base: [
        '"@authority": site.test',
        `"signature-agent": "${AGENT}"`,
        `"@signature-params": ("@authority" "signature-agent");created=1800000000;expires=1800000300;keyid="${key.id}";tag="web-bot-auth"`,
      ].join('\n'),
    },
  );
});

t.test('a given key vouches for no agent that nothing ties it to', async (t) => {
  const [own, other] = [await startDirectory(t, [key.jwk]), await startDirectory(t, [otherKey.jwk])];
  const both = createTrust({
    agents: [own.url, other.url],
    keys: { keys: [key.jwk] },
    allowPrivate: ['127.0.0.1'],
  });
  for (const [claimed, trust, agent] of [
    [own.url, byKey],
    [other.url, both],
    [own.url, both, own.url],
  ]) {
    const result = await verify(signedHeaders(key, { agent: claimed }), trust);
    t.strictSame([result.outcome, result.agent], ['verified', agent]);
  }
});

t.test('a member with parameters is ignored', async (t) => {
  const site = await startDirectory(t, [key.jwk]);
  const [plain, typed] = [`"${site.url}"`, `"${site.url}";type=cimd`];
  const whole = (header) => dictionaryForm(header, '"signature-agent"', header);
  for (const headers of [
    dictionaryForm(`sig1=${typed}`, '"signature-agent";key="sig1"', typed),
    whole(typed),
    whole(`sig1=${typed}, b=${plain}`),
  ]) {
    t.match(await verify(headers, trusting(site.url)), {
      outcome: 'unknown_bot',
      agent: undefined,
      detail: /ignored/,
    });
    t.match(await verify(headers), { outcome: 'verified', agent: undefined }, 'a given key needs no URL');
  }
  t.strictSame(site.targets(), []);
  t.match(await verify(whole(`a=${typed}, b=${plain}`), trusting(site.url)), {
    outcome: 'verified',
    agent: site.url,
  });
});

t.test("a query is fetched, and is no part of the agent's name", async (t) => {
  const paths = [`${DIRECTORY}?v=2`, '/keys?v=2', `/fern${DIRECTORY}`];
  const site = await startSite(t, Object.fromEntries(paths.map((path) => [path, directoryPage([key.jwk])])));
  for (const [trusted, named, agent] of [
    ['', paths[0], ''],
    ['/keys', paths[1], '/keys'],
    [paths[1], paths[1], '/keys'],
    ['/fern/', paths[2], paths[2]],
  ]) {
    const result = await verify(
      signedHeaders(key, { agent: site.url + named }),
      trusting(site.url + trusted),
    );
    t.hasStrict(result, { outcome: 'verified', agent: site.url + agent });
    t.equal(site.targets().at(-1), named);
  }
  const headers = signedHeaders(key, { agent: site.url + paths[1] });
  t.match(
    await verify(headers, trusting(`${site.url}/keys?v=1`)),
    { step: 'trust' },
    'a trusted query binds',
  );
});

t.test('during an outage the last copy verifies, and a key that it lacks is unverified', async (t) => {
  const site = await startDirectory(t, [key.jwk]);
  const trust = new Trust([site.url], undefined, { ...LOOPBACK, cache: { minSeconds: 0 } });
  site.pages[DIRECTORY] = directoryPage([key.jwk], { 'cache-control': 'no-store' });
  const signedBy = (signer) => verify(signedHeaders(signer, { agent: site.url }), trust);
  await signedBy(key);
  site.pages[DIRECTORY] = { status: 503 };
  t.match(await signedBy(key), { outcome: 'verified', agent: site.url, warnings: [/503.*last copy/] });
  t.match(await signedBy(otherKey), { outcome: 'unverified' });
});

t.test('rsa-pss-sha512 verifies, with a key that is strong enough', async (t) => {
  const rsa = makeRsaKey();
  const { url: agent } = await startDirectory(t, [rsa.jwk, key.jwk]);
  const trust = trusting(agent);
  for (const [signer, options, expected] of [
    [rsa, { alg: 'rsa-pss-sha512' }, { outcome: 'verified', agent }],
    [rsa, {}, { outcome: 'verified' }],
    [rsa, { spoil: (base) => `${base} ` }, { outcome: 'invalid', step: 'signature' }],
    [key, { keyid: rsa.id }, { outcome: 'invalid', step: 'signature' }],
    [rsa, { alg: 'ed25519' }, { outcome: 'invalid', step: 'key' }],
    [key, { alg: 'rsa-pss-sha512' }, { outcome: 'invalid', step: 'key' }],
  ])
    t.match(await verify(signedHeaders(signer, { agent, ...options }), trust), expected);
  for (const weak of [{ n: rsa.jwk.n.slice(0, 171) }, { n: 'AA' }, { e: 'AQ' }, { e: 'AA' }, { e: 65537 }])
    t.throws(() => createTrust({ keys: { keys: [{ ...rsa.jwk, ...weak }] } }), /no usable key/);
});

t.test('every form of Signature-Agent leads to the one directory, fetched once', async (t) => {
  const site = await startDirectory(t, [otherKey.jwk, key.jwk]);
  const [origin, full] = [`"${site.url}"`, `"${site.url}${DIRECTORY}"`];
  const forms = [
    signedHeaders(key, { agent: site.url }),
    signedHeaders(key, { agent: `${site.url}/` }),
    dictionaryForm(`sig1=${full}`, '"signature-agent";key="sig1"', full),
    dictionaryForm(`g=${origin}`, '"signature-agent";key="g"', origin),
    dictionaryForm(`sig1="${AGENT}", g=${origin}`, '"signature-agent";key="g"', origin),
    dictionaryForm(`sig1=${origin}`, '"signature-agent"', `sig1=${origin}`),
  ];
  for (const name of [site.url, site.url + DIRECTORY]) {
    const trust = trusting(name);
    const results = await Promise.all(forms.map((headers) => verify(headers, trust)));
    for (const result of results) t.hasStrict(result, { outcome: 'verified', agent: site.url });
  }
  t.strictSame(site.targets(), [DIRECTORY, DIRECTORY]);
});

t.test("it takes Node's and the Fetch API's requests, as another library signs them", async (t) => {
  const site = await startSite(t);
  const request = new Request(`${site.url}/a?b`, { headers: { 'Signature-Agent': `"${AGENT}"` } });
  const signer = await signerFromJWK({ ...key.jwk, d: key.secret });
  const times = { created: new Date(), expires: new Date(Date.now() + 300_000) };
  for (const pair of Object.entries(await signatureHeaders(request, signer, times)))
    request.headers.set(...pair);
  t.match(await verifyRequest(request, byKey), { outcome: 'verified' });

  const [[incoming]] = await Promise.all([once(site.server, 'request'), fetch(request)]);
  t.match(await verifyRequest(incoming, byKey), { outcome: 'verified' });
});

t.test('a covered method and URL bind the signature to them', async (t) => {
  const covered = {
    '"@method"': 'GET',
    '"@target-uri"': 'https://site.test/a?b',
    '"signature-agent"': `"${AGENT}"`,
  };
  const headers = { host: 'site.test', 'signature-agent': `"${AGENT}"`, ...signature(key, covered) };
  const outcome = async (method, url) =>
    (await verifyRequest({ method, url, headers }, byKey, { at: new Date(CREATED * 1000) })).outcome;
  t.equal(await outcome('GET', '/a?b'), 'verified');
  t.equal(await outcome('POST', '/a?b'), 'invalid');
  t.equal(await outcome('GET', '/a?c'), 'invalid');
});

t.test('a failure names its step', async (t) => {
  const good = signedHeaders(key);
  const only = (covered) => ({ ...good, ...signature(key, covered) });
  const nine = Array.from({ length: 9 }, (_, index) => signedHeaders(key, { label: `s${index}` }));
  for (const [headers, step, detail] of [
    [{ ...good, 'Signature-Input': 'sig1=("@authority"' }, 'parse', /Signature-Input is not a structured/],
    [{ ...good, 'Signature-Input': 'sig1=5' }, 'parse', /not a list/],
    [{ ...good, Signature: 'sig1=:!:' }, 'parse', /^Signature is not a structured/],
    [{ ...good, Signature: undefined }, 'parse', /no member sig1/],
    [signedHeaders(key, { nonce: 'n'.repeat(9000) }), 'parse', /over 8192 characters/],
    [{ ...good, ...together(...nine) }, 'parse', /more than 8 signatures/],
    [signedHeaders(key, { expires: undefined }), 'parameters', /expires is missing/],
    [signedHeaders(key, { created: '1800000000' }), 'parameters', /created is not a Unix time/],
    [signedHeaders(key, { keyid: undefined }), 'parameters', /keyid is missing/],
    [signedHeaders(key, { alg: 'hmac-sha256' }), 'parameters', /alg is not "ed25519"/],
    [signedHeaders(key, { expires: CREATED - 1 }), 'parameters', /expires before/],
    [only({ '"signature-agent"': `"${AGENT}"` }), 'components', /neither "@authority" nor "@target-uri"/],
    [only({ '"@authority"': 'site.test' }), 'components', /does not cover "signature-agent"/],
    [{ ...good, 'Signature-Agent': AGENT }, 'components', /neither "URL" nor label="URL"/],
    [signedHeaders(key, { agent: 'data:application/json,{}' }), 'components', /not an https URL/],
    [dictionaryForm('a="x", b="y"', '"signature-agent"', 'a="x", b="y"'), 'components', /none is sig1/],
    [{ ...good, Host: 'other.test' }, 'signature', /does not match/],
    [{ ...good, Host: ['site.test', 'other.test'] }, 'signature', /does not match/],
    [{ ...good, 'Signature-Agent': '"https://other.test"' }, 'signature', /does not match/],
    [{ ...good, Signature: 'sig1=:AAAA:' }, 'signature', /does not match/],
    [signedHeaders(otherKey, { keyid: key.id }), 'signature', /does not match/],
  ]) {
    t.match(await verify(headers), { outcome: 'invalid', step, detail }, String(detail));
  }
});

t.test('a signature holds from a minute before it was made until it expires', async (t) => {
  for (const [offset, outcome] of [
    [-61, 'invalid'],
    [-60, 'verified'],
    [300.9, 'verified'],
    [301, 'expired'],
  ]) {
    t.equal((await verify(signedHeaders(key), byKey, CREATED + offset)).outcome, outcome, String(offset));
  }
  await t.rejects(verify(signedHeaders(key), byKey, NaN), /valid Date/);
});

t.test('a request with no signature of this kind is unsigned', async (t) => {
  for (const [headers, detail] of [
    [{ host: 'site.test' }, /no signature/],
    [{ signature: 'keyId="a",signature="b"' }, /no Signature-Input/],
    [signedHeaders(key, { tag: 'other' }), /\(sig1\) are ignored/],
  ]) {
    t.match(await verify(headers), { outcome: 'unsigned', detail });
  }
});

t.test('of several signatures, the one that gets furthest decides', async (t) => {
  const of = (...options) => ({
    ...signedHeaders(key),
    ...together(...options.map((each, index) => signedHeaders(key, { ...each, label: `s${index}` }))),
  });
  const [expired, forged] = [{ created: 1 }, { spoil: () => 'x' }];
  t.match(await verify(of({ tag: 'other' }, expired, forged, {})), { outcome: 'verified' });
  t.match(await verify(of(expired, forged, { keyid: 'x' })), { outcome: 'invalid', step: 'signature' });
});

t.test('a key is found by thumbprint or kid, and used only within its dates', async (t) => {
  const listing = (...keys) => createTrust({ keys: { keys } });
  for (const [keys, keyid, outcome] of [
    [[{ ...key.jwk, kid: 'label' }], 'label', 'verified'],
    [[{ ...key.jwk, kid: 'label' }], key.id, 'verified'],
    [[{ ...otherKey.jwk, kid: key.id }, key.jwk], key.id, 'verified'],
    [[null, { kty: 'RSA' }, key.jwk], key.id, 'verified'],
    [[otherKey.jwk, { ...key.jwk, use: 'enc' }], key.id, 'unknown_bot'],
    [[{ ...key.jwk, nbf: CREATED * 1000, exp: CREATED * 1000 }], key.id, 'verified'],
    [[{ ...key.jwk, nbf: CREATED + 61 }], key.id, 'invalid'],
    [[{ ...key.jwk, exp: CREATED - 1 }], key.id, 'expired'],
  ]) {
    t.equal((await verify(signedHeaders(key, { keyid }), listing(...keys))).outcome, outcome);
  }
});

t.test('nothing is fetched for an agent that is not trusted', async (t) => {
  const [trusted, stranger] = [await startDirectory(t, [key.jwk]), await startDirectory(t, [key.jwk])];
  const withKeys = createTrust({ agents: [trusted.url], keys: { keys: [key.jwk] } });
  for (const agent of [
    stranger.url,
    `${trusted.url}/uploads/keys.json`,
    `${trusted.url}/uploads${DIRECTORY}`,
    `http://${trusted.address}@${stranger.address}`,
  ]) {
    for (const trust of [trusting(trusted.url), trusting(), withKeys]) {
      t.match(await verify(signedHeaders(key, { agent }), trust), { outcome: 'unknown_bot', step: 'trust' });
    }
  }
  t.match(await verify(signedHeaders(key, { agent: trusted.url }), withKeys), { outcome: 'verified' });
  t.strictSame([...trusted.targets(), ...stranger.targets()], []);
});

t.test("one trusted agent's key does not speak for another", async (t) => {
  const [one, other] = [await startDirectory(t, [key.jwk]), await startDirectory(t, [otherKey.jwk])];
  const trust = trusting(one.url, other.url);
  t.match(await verify(signedHeaders(key, { agent: one.url }), trust), { outcome: 'verified' });
  t.match(await verify(signedHeaders(key, { agent: other.url }), trust), {
    outcome: 'unknown_bot',
    step: 'key',
  });
});

t.test('a key whose private half is public proves nothing', async (t) => {
  const testKey = {
    kty: 'OKP',
    crv: 'Ed25519',
    kid: 'test',
    x: 'JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs',
  };
  const rfc8037 = { ...testKey, kid: 'rfc8037', x: '11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo' };
  const { url } = await startDirectory(t, [{ ...key.jwk, d: key.secret }, testKey, rfc8037]);
  for (const keyid of [key.id, 'test', 'rfc8037']) {
    const result = await verify(signedHeaders(key, { agent: url, keyid }), trusting(url));
    t.match(result, { outcome: 'unknown_bot', detail: /anyone can sign/ });
  }
});

t.test('a directory that cannot be had leaves the request unverified', async (t) => {
  const site = await startSite(t, { '/moved': directoryPage([key.jwk]) });
  const expect = async (detail, agent = site.url, trust = trusting(agent)) =>
    t.match(await verify(signedHeaders(key, { agent }), trust), {
      outcome: 'unverified',
      step: 'directory',
      detail,
    });

  await expect(/private.*allowPrivate/, site.url, createTrust({ agents: [site.url] }));
  t.strictSame(site.targets(), []);
  await expect(/connection was refused/, `http://${await closedAddress()}`);
  for (const [page, detail] of [
    [{ status: 503 }, /answered 503/],
    [{ status: 301, headers: { location: '/moved' } }, /redirect to "\/moved" is not followed/],
    ['<html>', /is not JSON/],
    ['null', /no "keys" list/],
    [directoryPage(Array(1001).fill({})), /more than 1000 keys/],
    [' '.repeat(300_000), /larger than 256 KiB/],
  ]) {
    site.pages[DIRECTORY] = page;
    await expect(detail);
  }
  t.notOk(site.last('/moved'));
});

t.test('malformed options are refused at once', async (t) => {
  t.throws(() => createTrust({ agents: ['http://bots.site.test'] }), /not an https origin/);
  t.throws(() => createTrust({ keys: { keys: [{ kty: 'EC' }] } }), /key 1 is neither an Ed25519 key/);
  t.throws(() => createTrust({ allowPrivate: ['10.0.0.0/99'] }), /allowPrivate/);
  await t.rejects(verifyRequest({ headers: {} }, { agents: [AGENT] }), /createTrust/);
});

t.test('no edit of the headers makes it throw, or verify another base', async (t) => {
  const good = signedHeaders(key, { cover: { '"priority";key="u"': '1', '"priority";sf': 'u=1' } });
  good.Priority = 'u=1';
  const { base, outcome } = await verify(good);
  t.equal(outcome, 'verified');
  const text = fc.string({ unit: fc.constantFrom(...'"();=,:@%?*\\ \n\0é.-019ak'), maxLength: 4 });
  const edit = fc.tuple(fc.constantFrom(...Object.keys(good), 'Signature-Input'), fc.nat(), fc.nat(3), text);
  const property = fc.asyncProperty(edit, async ([name, position, removed, added]) => {
    const at = position % good[name].length;
    const result = await verify({
      ...good,
      [name]: good[name].slice(0, at) + added + good[name].slice(at + removed),
    });
    return result.outcome !== 'verified' || result.base === base;
  });
  await t.resolves(fc.assert(property, { seed: 9421, numRuns: 1500 }));
});

t.test('a request that names one host in its URL and another in Host does not verify', async (t) => {
  const judged = (url, headers) =>
    verifyRequest({ url, headers: { ...signedHeaders(key), ...headers } }, byKey, {
      at: new Date(CREATED * 1000),
    });
  const twoHosts = { outcome: 'invalid', step: 'components', detail: /two hosts/ };
  t.match(await judged('https://site.test/a', { Host: 'mine.test' }), twoHosts);
  t.match(await judged('/a', { ':authority': 'site.test', Host: 'mine.test' }), twoHosts);
  t.match(await judged('https://site.test/a', { ':authority': 'mine.test' }), twoHosts);
  for (const Host of ['SITE.test:443', undefined]) {
    t.match(await judged('https://site.test/a', { Host }), { outcome: 'verified' });
  }
  t.match(await verifyRequest({ url: 'https://site.test/', headers: { host: 'mine.test' } }, byKey), {
    outcome: 'unsigned',
  });
});
