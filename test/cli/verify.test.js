import t from 'tap';
import { goodguest } from '../support/commands.js';
import { save } from '../support/files.js';
import { startSite } from '../support/site.js';
import {
  AGENT,
  CREATED,
  DIRECTORY,
  makeKey,
  signedHeaders,
  startDirectory,
  together,
} from '../verifier/bot.js';
import { startDns } from '../verifier/dns-server.js';
import { inProcess } from './in-process.js';

const key = makeKey();
const KEYS = ['--keys', save('keys.json', { keys: [key.jwk] })];
const AT = ['--at', String(CREATED)];
const LOOPBACK = ['--allow-private', '127.0.0.1'];

const verify = (content, ...flags) => inProcess(['verify', save('saved', content), ...flags]);
const asLines = (records) => records.map((record) => JSON.stringify(record)).join('\n');
const parsed = ({ status, stdout }) => ({ status, ...JSON.parse(stdout) });

t.test('a request verifies against a directory fetched over TLS', async (t) => {
  const { url } = await startDirectory(t, [key.jwk], { tls: true });
  const input = Object.entries(signedHeaders(key, { agent: url }))
    .map((pair) => pair.join(': '))
    .join('\r\n');
  const result = await goodguest(['verify', '-', '--trust', url, '--json', ...AT, ...LOOPBACK], { input });
  t.hasStrict(parsed(result), { status: 0, outcome: 'verified', by: 'signature', agent: url, keyId: key.id });
});

t.test('a mismatch shows the step, the cause and the very base that should have been signed', async (t) => {
  let expected;
  const headers = signedHeaders(key, { spoil: (base) => `${(expected = base)}\n` });
  const { status, stdout } = await verify(headers, ...KEYS, ...AT);
  t.equal(status, 1);
  t.match(
    stdout,
    /^invalid: .* The key signed a base that ends in a line break\.\n {2}Failed step +signature\n/,
  );
  t.equal(stdout.split('as rebuilt:\n')[1], `${expected}\n`);
});

t.test('each of several signatures is reported', async (t) => {
  const both = together(
    signedHeaders(key, { label: 'old', created: 1 }),
    signedHeaders(key, { label: 'new' }),
  );
  const { status, stdout } = await verify({ ...signedHeaders(key), ...both }, ...KEYS, ...AT);
  t.equal(status, 0);
  t.match(stdout, /^verified: .*\nold: expired: .*\nnew: verified: /s);
});

t.test('--at beats the recorded time of a single request', async (t) => {
  const record = { time: CREATED + 301, headers: signedHeaders(key) };
  t.hasStrict(parsed(await verify(record, ...KEYS, '--json')), { status: 1, outcome: 'expired' });
  t.hasStrict(parsed(await verify(record, ...KEYS, '--json', ...AT)), { status: 0, outcome: 'verified' });
});

t.test('a log is verified line by line at its own times, and summed up', async (t) => {
  const site = await startDirectory(t, [key.jwk]);
  const signedAt = (created, agent = site.url) => signedHeaders(key, { agent, created });
  const good = Array.from({ length: 40 }, (_, day) => ({
    time: day * 86_400,
    headers: signedAt(day * 86_400),
  }));
  const log = asLines([
    ...good,
    { time: 400, headers: signedAt(0) },
    { time: 0, headers: signedAt(0, AGENT) },
    { time: '\x1b[2J\x9b', headers: {} },
    { time: 0, http_host: 'site.test', http_signature: '', http_signature_input: '-' },
    { headers: signedAt(CREATED) },
  ]);
  const flags = ['--trust', site.url, ...LOOPBACK, ...AT];

  const json = (await verify(log, ...flags, '--json')).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  t.strictSame(site.targets(), [DIRECTORY]);
  t.hasStrict(json.pop().summary, {
    requests: 44,
    unreadable: 1,
    untimed: 1,
    outcomes: { verified: 41, invalid: 0, expired: 1, unknown_bot: 1, unverified: 0, unsigned: 1 },
  });
  t.strictSame(
    json.map(({ line }) => line),
    Array.from({ length: 45 }, (_, index) => index + 1),
  );

  const { status, stdout, stderr } = await verify(log, ...flags);
  t.equal(status, 1);
  t.strictSame(
    stdout
      .split('\n')
      .slice(1, 5)
      .map((row) => row.split(/ {2,}|: /, 4)),
    [
      [site.url, 'verified', '41'],
      [site.url, 'expired', '1', 'line 41'],
      [AGENT, 'unknown_bot', '1', 'line 42'],
      ['(none)', 'unsigned', '1', 'line 44'],
    ],
  );
  t.match(stderr, /^Line 43 has the time [ -~]+\n$/);
  t.equal((await verify(asLines(good), ...flags)).status, 0);
});

t.test('an unsigned request is verified by its address, and a signed one never is', async (t) => {
  const site = await startSite(t, {
    '/ips.json': JSON.stringify({ prefixes: [{ ipv4Prefix: '192.0.2.0/28' }] }),
  });
  const dns = await startDns(t, {
    '20.2.0.192.in-addr.arpa': 'a.crawl.site.test',
    '21.2.0.192.in-addr.arpa': 'a.crawl.site.test',
    'a.crawl.site.test': '192.0.2.20',
  });
  const list = `${site.url}/ips.json`;
  const flags = ['--ip-list', list, '--rdns', '.Crawl.site.test', '--dns-server', dns, '--json', ...LOOPBACK];
  const log = asLines([
    ...[1, 20, 21, 22].map((last) => ({ ip: `192.0.2.${last}`, headers: {} })),
    { ip: '192.0.2.1', time: CREATED, headers: signedHeaders(key) },
  ]);
  const lines = (await verify(log, ...flags)).stdout.split('\n', 5).map((line) => JSON.parse(line));
  t.strictSame(
    lines.map(({ outcome, by, agent }) => [outcome, by, agent]),
    [
      ['verified', 'ip-list', list],
      ['verified', 'rdns', 'crawl.site.test'],
      ['unsigned', undefined, undefined],
      ['unsigned', undefined, undefined],
      ['unknown_bot', undefined, AGENT],
    ],
  );
  t.strictSame(site.targets(), ['/ips.json']);

  const one = async (source) => parsed(await verify({}, '--ip', '192.0.2.1', '--ip-list', source, '--json'));
  t.hasStrict(await one(save('ips.txt', '192.0.2.1')), { status: 0, outcome: 'verified' });
  t.match(await one(list), { status: 1, outcome: 'unverified', detail: /--allow-private/ });
});

t.test('a mistake in a flag exits 2 and says what it takes', async (t) => {
  for (const [flags, message] of [
    [['--at', 'yesterday'], /--at takes Unix time/],
    [['--trust', 'http://bots.site.test'], /not an https origin/],
    [['--keys', save('key.pem', '-----BEGIN')], /JWK Set .* is not valid JSON/],
    [['--ip', '192.0.2.1'], /--ip-list or --rdns/],
    [['--ip-list', save('ips.txt', '192.0.2.1')], /give it in --ip/],
    [['--ip-list', save('ips.txt', 'nonsense')], /not an address/],
    [['--rdns', 'https://site.test'], /--rdns takes a domain/],
    [['--dns-server', '127.0.0.1:0'], /--dns-server takes an IP address/],
  ]) {
    t.match(await verify({}, ...flags), { status: 2, stdout: /^$/, stderr: message });
  }
  t.match(await goodguest(['verify', '-', '--at', 'yesterday']), { status: 2, stderr: /--at takes/ });
});
