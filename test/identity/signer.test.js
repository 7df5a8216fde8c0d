import t from 'tap';
import { verify } from 'web-bot-auth';
import { verifierFromJWK } from 'web-bot-auth/crypto';
import { parseSettings } from '#lib/config/load.js';
import { DIRECTORY, fieldsOf, requestTo, signerOf, startIdentity, stoppedClock } from './support.js';

const url = 'https://bots.site.test';
const NEWS = { '@authority': 'news.site.test' };
const coveredBy = (fields) => /\(.*\)/.exec(fields['signature-input'])[0];

t.test('the string form has the fields and parameters that verifiers expect', async (t) => {
  const edge = await startIdentity(t, { identity: { url, productToken: 'FernBot' } }, stoppedClock());
  const [fields, { keys, ids }] = [edge.send(), await edge.directory()];
  t.match(fields['user-agent'], /^FernBot\/\d\S+ \(\+https:\/\/bots\.site\.test\/bot\)$/);
  t.equal(fields['signature-agent'], '"https://bots.site.test"');
  t.equal(
    fields['signature-input'].replace(/nonce="[\w+/]{32}"/, 'NONCE'),
    `sig1=("@authority" "signature-agent");created=1800000000;expires=1800000300;keyid="${ids[0]}";alg="ed25519";NONCE;tag="web-bot-auth"`,
  );
  t.equal(signerOf(fields, NEWS, keys), ids[0]);
  t.equal(signerOf(fields, { '@authority': 'other.site.test' }, keys), undefined);
});

t.test('the npm package web-bot-auth accepts a request, and rejects it at another host', async (t) => {
  for (const cover of [[], ['method', 'path']]) {
    const edge = await startIdentity(t, { identity: { url, cover } });
    const verifier = await verifierFromJWK((await edge.directory()).keys[0]);
    const headers = edge.send('https://news.site.test:8443/a?b');
    await t.resolves(verify(new Request('https://news.site.test:8443/a?b', { headers }), verifier));
    await t.rejects(verify(new Request('https://news.site.test/a?b', { headers }), verifier));
  }
});

t.test('no nonce comes twice, across refills of the pool', async (t) => {
  const edge = await startIdentity(t, {}, stoppedClock());
  t.equal(new Set(Array.from({ length: 800 }, () => edge.send()['signature-input'])).size, 800);
});

t.test('the form is that of the most exact host pattern', async (t) => {
  const formByHost = { '*.site.test': 'string', '*.eu.site.test': 'dictionary', 'a.eu.site.test': 'string' };
  const edge = await startIdentity(t, { identity: { url, form: 'dictionary', formByHost } });
  const { keys, ids } = await edge.directory();
  const [asString, asDictionary] = [`"${url}"`, `sig1="${url}${DIRECTORY}"`];
  for (const [host, agent] of [
    ['site.test', asDictionary],
    ['news.site.test', asString],
    ['b.eu.site.test', asDictionary],
    ['a.eu.site.test:8443', asString],
  ]) {
    const fields = edge.send(`https://${host}/`);
    t.strictSame(
      [fields['signature-agent'], signerOf(fields, { '@authority': host }, keys)],
      [agent, ids[0]],
      host,
    );
  }
});

t.test('method and path are covered on request, and a telemetry id last', async (t) => {
  const edge = await startIdentity(t, { identity: { cover: ['method', 'path', 'path'] } });
  const { keys, ids } = await edge.directory();
  const fields = edge.send('http://[::1]:81/a//%2e?q=1', {
    method: 'POST',
    headers: ['Content-Telemetry-ID', ' 7 '],
  });
  t.equal(coveredBy(fields), '("@authority" "@method" "@path" "signature-agent" "content-telemetry-id")');
  const values = {
    '@authority': '[::1]:81',
    '@method': 'POST',
    '@path': '/a//%2e',
    'content-telemetry-id': '7',
  };
  t.equal(signerOf(fields, values, keys), ids[0]);
});

t.test('who gets a signature', async (t) => {
  for (const [identity, privateSite, publicSite, summary] of [
    [{}, 'signed', 'unsigned', /set identity\.url/],
    [{ url: 'https://localhost' }, 'signed', 'unsigned', /set identity\.url/],
    [{ url }, 'signed', 'signed', /Every request is signed/],
    [{ signing: 'required' }, 'signed', 'signing-unavailable', /refused.*set identity\.url/],
    [{ signing: 'required', url }, 'signed', 'signed', /Every request is signed/],
    [{ signing: 'off', url }, 'unsigned', 'unsigned', /identity\.signing/],
  ]) {
    const edge = await startIdentity(t, { identity });
    const outcomes = [true, false].map((isPrivate) => {
      const sent = edge.send(undefined, { isPrivate });
      if (sent.code ?? sent.signature) return sent.code ?? 'signed';
      t.match(Object.entries(sent).join(), /^user-agent,GoodGuestBot\/\S+$/);
      return 'unsigned';
    });
    t.strictSame(outcomes, [privateSite, publicSite], JSON.stringify(identity));
    t.match(edge.identity.describe(), {
      standing: 'standalone',
      signsPublicSites: publicSite === 'signed',
      summary,
    });
    t.equal(edge.signer.blocked(), undefined);
  }
});

t.test('new settings apply at once, and bad ones change nothing', async (t) => {
  const edge = await startIdentity(t);
  const { stateDir } = edge.settings;
  edge.identity.reconfigure(parseSettings({ stateDir, identity: { url, form: 'dictionary' } }));
  const bad = parseSettings({ stateDir, identity: { keyFile: `${stateDir}/missing.pem` } });
  t.throws(() => edge.identity.reconfigure(bad), { name: 'UsageError', message: /missing\.pem/ });
  t.equal(edge.send(undefined, { isPrivate: false })['signature-agent'], `sig1="${url}${DIRECTORY}"`);
});

t.test('Accept-Signature', async (t) => {
  const request = requestTo('https://news.site.test/a?b', {
    headers: ['Accept', 'text/html', 'accept', '*/*'],
  });
  const values = {
    ...NEWS,
    '@method': 'GET',
    '@path': '/a',
    '@query': '?b',
    '@scheme': 'https',
    '@target-uri': 'https://news.site.test/a?b',
    '@request-target': '/a?b',
    accept: 'text/html, */*',
  };
  const answer = (edge, field) => edge.signer.adapt(request, edge.signer.identify(request, true), field);
  const again = (edge) => fieldsOf(edge.signer.identify(request, true).headers.raw);

  t.test('what we can give and did not is given from then on, to that host alone', async (t) => {
    for (const [identity, field, label, covered] of [
      [
        {},
        'sig1=("@authority" "signature-agent";key="sig1");tag="web-bot-auth"',
        'sig1',
        '("@authority" "signature-agent";key="sig1")',
      ],
      [
        {},
        'bot=("signature-agent";key="agent");created;expires;keyid;nonce',
        'bot',
        '("signature-agent";key="agent" "@authority")',
      ],
      [
        { form: 'dictionary' },
        'sig1=("@authority" "signature-agent")',
        'sig1',
        '("@authority" "signature-agent")',
      ],
      [
        { form: 'dictionary' },
        's=("@method");alg="ed25519"',
        's',
        '("@method" "@authority" "signature-agent";key="s")',
      ],
      [
        { cover: ['path'] },
        'a=("@status"), b=("@query" "accept")',
        'b',
        '("@query" "accept" "@authority" "@path" "signature-agent")',
      ],
      [
        {},
        'sig1=("@target-uri" "@scheme" "@request-target" "user-agent")',
        'sig1',
        '("@target-uri" "@scheme" "@request-target" "user-agent" "@authority" "signature-agent")',
      ],
    ]) {
      const edge = await startIdentity(t, { identity });
      const usual = coveredBy(edge.send());
      const { keys, ids } = await edge.directory();
      t.equal(answer(edge, field), true, field);
      t.equal(coveredBy(again(edge)), covered);
      t.equal(signerOf(again(edge), values, keys, label), ids[0]);
      t.equal(answer(edge, field), false, 'once it is met, there is nothing to repeat');
      t.equal(coveredBy(edge.send('https://other.site.test/')), usual);
    }
  });

  t.test('what we gave, cannot give or cannot read changes nothing', async (t) => {
    const edge = await startIdentity(t);
    for (const field of [
      'sig1=("@authority" "signature-agent");tag="web-bot-auth"',
      'other=("@authority")',
      'sig1=("@method");tag="goodguest-hub"',
      'sig1=("@method");tag="http-message-signatures-directory"',
      'sig1=("@method");alg="rsa-pss-sha512"',
      'sig1=("@method");keyid="another"',
      'sig1=("@method");novel=1',
      'sig1=("content-digest")',
      'sig1=("signature")',
      'sig1=("Accept")',
      'sig1=("accept";sf)',
      'sig1=("@authority";req)',
      'sig1=("@method" "@method")',
      'sig1=("signature-agent";key="No Key")',
      'sig1=(method)',
      'sig1="@method"',
      'sig1=("@method"',
      `sig1=("@method");nonce="${'n'.repeat(3000)}"`,
      '',
    ]) {
      t.equal(answer(edge, field), false, field.slice(0, 70));
    }
    t.equal(coveredBy(again(edge)), '("@authority" "signature-agent")');
    t.equal(
      edge.signer.adapt(request, edge.signer.identify(request, false), 'sig1=("@method")'),
      false,
      'unsigned',
    );
  });

  t.test("a site's nonce is used once, for the request that it answered", async (t) => {
    const edge = await startIdentity(t);
    const nonce = ';nonce="a \\"b\\"";';
    t.equal(answer(edge, `sig1=("@authority")${nonce}created`), true);
    t.notMatch(edge.send('https://news.site.test/other')['signature-input'], nonce);
    t.match(again(edge)['signature-input'], nonce);
    t.notMatch(again(edge)['signature-input'], nonce);
  });
});
