import { createHash } from 'node:crypto';
import t from 'tap';
import { ask } from '../../support/client.js';
import { CARD, DAY, DIRECTORY, HOUR, signerOf, startIdentity, stoppedClock } from '../support.js';

const url = 'https://bots.site.test';

t.test('the directory proves its key for the configured authority, at any time', async (t) => {
  const clock = stoppedClock();
  const edge = await startIdentity(t, { identity: { url } }, clock);
  for (const later of [0, HOUR - 1, 1, 400 * DAY]) {
    clock.seconds += later;
    const { headers, text, keys, ids } = await edge.directory();
    t.strictSame(Object.keys(keys[0]), ['kty', 'crv', 'kid', 'x', 'use', 'nbf']);
    t.match(headers, {
      'content-type': 'application/http-message-signatures-directory+json',
      'cache-control': 'public, max-age=3600',
      'access-control-allow-origin': '*',
      'content-digest': `sha-256=:${createHash('sha256').update(text).digest('base64')}:`,
    });
    t.equal(signerOf(headers, { '@authority': 'bots.site.test' }, keys, 'binding0'), ids[0]);
    const [, created, expires] = /created=(\d+);expires=(\d+)/.exec(headers['signature-input']).map(Number);
    t.ok(keys[0].nbf <= created && created < clock.seconds && expires > clock.seconds + HOUR);
  }
});

t.test('a copy revalidates until its proofs are replaced', async (t) => {
  const clock = stoppedClock();
  const edge = await startIdentity(t, {}, clock);
  const headers = { 'if-none-match': `"other", W/${(await edge.directory()).headers.etag}` };
  t.match(await ask(edge.url, DIRECTORY, { headers }), { status: 304, text: /^$/ });
  clock.seconds += HOUR;
  t.equal((await ask(edge.url, DIRECTORY, { headers })).status, 200);
});

t.test('the card and the page say what the settings say', async (t) => {
  const ipsUrl = 'https://bots.site.test/ips.json';
  const edge = await startIdentity(t, {
    identity: { url, ipsUrl, productToken: 'FernBot', contact: 'mailto:bots@example.com' },
    use: ['search'],
    agents: { trainer: { password: 'secret', use: ['ai-train'] } },
  });
  t.strictSame(JSON.parse((await ask(edge.url, CARD)).text), {
    client_id: url + CARD,
    client_name: 'FernBot',
    client_uri: `${url}/bot`,
    jwks_uri: url + DIRECTORY,
    contacts: ['mailto:bots@example.com'],
    web_bot_auth: {
      'expected-user-agent': 'FernBot/*',
      'rfc9309-product-token': 'FernBot',
      'rfc9309-compliance': true,
      trigger: 'fetcher',
      purpose: 'ai-train search',
      ips_uri: ipsUrl,
    },
  });
  const { text } = await ask(edge.url, '/bot?from=log');
  for (const part of [
    'User-agent: FernBot',
    'href="mailto:bots@example.com"',
    'ai-train',
    ipsUrl,
    edge.signer.keyId,
  ]) {
    t.match(text, part);
  }
  t.notMatch(text, /ai-input|trainer|secret/);
});

t.test('the page claims no signature or contact that there is not', async (t) => {
  const edge = await startIdentity(t, { identity: { signing: 'off' } });
  const { text } = await ask(edge.url, '/bot');
  t.match(text, /Signing is switched off[^]*no contact address/);
  t.notMatch(text, /Signature-Input/);
});

t.test('a contact stays text', async (t) => {
  const edge = await startIdentity(t, { identity: { contact: 'https://example.com/"><script>x</script>' } });
  t.notMatch((await ask(edge.url, '/bot')).text, /<script/);
});

t.test('nothing else is served', async (t) => {
  const edge = await startIdentity(t);
  t.match(await ask(edge.url, DIRECTORY, { method: 'HEAD' }), { status: 200, text: /^$/ });
  t.match(await ask(edge.url, '/'), { status: 302, headers: { location: '/bot' } });
  t.match(await ask(edge.url, DIRECTORY, { method: 'POST' }), {
    status: 405,
    headers: { allow: 'GET, HEAD' },
  });
  for (const path of ['/metrics', '/keys.json', '/bot/', 'http://site.test/bot']) {
    t.equal((await ask(edge.url, path)).status, 404, path);
  }
});

t.test('the bot page says how to block the bot, and what to quote in a complaint', async (t) => {
  const { url } = await startIdentity(t, { identity: { productToken: 'FernBot' } });
  const sections = (await ask(url, '/bot')).text.split('<h2>');
  const section = (title) => sections.find((text) => text.startsWith(title));
  t.match(section('Address it in robots.txt'), '<pre>User-agent: FernBot\nDisallow: /</pre>');
  t.match(section('Complain'), /time zone[^]*URL[^]*User-Agent[^]*Signature-Input[^]*keyid[^]*nonce/);
});

t.test('a lasting proxy with a public identity and no contact warns once', async (t) => {
  const url = 'https://bots.site.test';
  const { identity, settings, warnings, directory } = await startIdentity(t, { identity: { url } });
  identity.reconfigure(settings);
  await directory();
  t.match(warnings, { length: 1, 0: /bots\.site\.test\/bot .*identity\.contact/ });
  for (const [identity, options] of [
    [{ url, contact: 'mailto:a@site.test' }],
    [{}],
    [{ url }, { watch: false }],
  ])
    t.strictSame((await startIdentity(t, { identity }, options)).warnings, []);
});
