import { join } from 'node:path';
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { likelyName, namesIn } from '#lib/verifier/claim.js';
import { inProcess } from '../cli/in-process.js';
import { folder, save } from '../support/files.js';
import { AGENT, CREATED, makeKey, signedHeaders } from './bot.js';
import { startDns } from './dns-server.js';

const key = makeKey();
const KEYS = ['--keys', save('keys.json', { keys: [key.jwk] })];
const [FERN_IP, MOSS_IP] = ['192.0.2.7', '198.51.100.7'];
const [FERNS, MOSSES] = [save('a.txt', '192.0.2.0/24'), save('b.txt', '198.51.100.0/24')];
const BOUND = ['--ip-list', `FernBot=${FERNS}`, '--ip-list', `MossBot=${MOSSES}`];

const request = (agent, ip, headers) => ({ ip, time: CREATED, headers: { 'User-Agent': agent, ...headers } });
const verify = (content, ...flags) =>
  inProcess(['verify', save('saved.json', JSON.stringify(content)), ...flags]);
const judged = async (record, ...flags) => JSON.parse((await verify(record, '--json', ...flags)).stdout);
const verdict = ({ outcome, claim }) => `${outcome}, ${claim?.name} ${claim?.result}`;

t.test('the name that a User-Agent claims', async (t) => {
  const gecko = 'Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko)';
  for (const [agent, name] of [
    ['FernBot/1.0 (+https://MossBot.test/bot)', 'FernBot'],
    [`${gecko}; compatible; Fern-User/1.0; +https://site.test/bot`, 'Fern-User'],
    [`${gecko} Chrome/120.0 Safari/537.36 (Fernbot/0.1; mossbot@site.test)`, 'Fernbot'],
    ['curl/8.5.0', 'curl'],
    [`${gecko} Chrome/120.0 Safari/537.36`, undefined],
    ['Mozilla/4.0 (compatible; MSIE 8.0)', undefined],
    ['\x1b[2J', '2J'],
    ['', undefined],
  ]) {
    t.equal(likelyName(agent), name, JSON.stringify(agent));
    t.strictSame(namesIn(agent, ['MossBot']), []);
  }
  t.strictSame(namesIn('(fernbot-image/1; Moss Spider/2)', ['FernBot', 'FernBot-Image', 'Moss Spider']), [
    'FernBot-Image',
    'Moss Spider',
  ]);
});

t.test('a list vouches only for the name that it is bound to', async (t) => {
  const called = join(folder(), 'fernbot.txt');
  writeFileSync(called, '192.0.2.0/24');
  const list = (...lists) => lists.flatMap((each) => ['--ip-list', each]);
  for (const [agent, ip, flags, expected] of [
    ['fernbot/1', FERN_IP, BOUND, 'verified, FernBot verified'],
    ['FernBot/1', MOSS_IP, BOUND, 'unsigned, FernBot failed'],
    ['FernBot/1 MossBot/1', MOSS_IP, BOUND, 'verified, MossBot verified'],
    ['NotFernBot/1', FERN_IP, BOUND, 'unsigned, NotFernBot not_checkable'],
    ['', FERN_IP, BOUND, 'unsigned, undefined undefined'],
    ['FernBot/1', MOSS_IP, list(` FernBot = ${FERNS},${MOSSES}`), 'verified, FernBot verified'],
    ['FernBot/1', MOSS_IP, list(`FernBot=${FERNS}`, `fernbot=${MOSSES}`), 'verified, FernBot verified'],
    ['FernBot/1', FERN_IP, list('FernBot=http://127.0.0.1:1/?a=b'), 'unverified, FernBot not_checkable'],
    // Lists with no name.
    ['FernBot/1', FERN_IP, list(FERNS), 'verified, FernBot not_checkable'],
    ['FernBot/1', MOSS_IP, list(FERNS, MOSSES), 'unsigned, FernBot not_checkable'],
    ['FernBot/1', MOSS_IP, list(`FernBot=${FERNS}`, MOSSES), 'unsigned, FernBot failed'],
    ['FernBot/1', MOSS_IP, list(called, MOSSES), 'unsigned, FernBot failed'],
    ['FernBot/1', FERN_IP, list(called, MOSSES), 'verified, FernBot verified'],
    ['MossBot/1', FERN_IP, list(called), 'unsigned, MossBot not_checkable'],
    ['FernBot-Image/1', FERN_IP, list(called), 'verified, FernBot-Image not_checkable'],
    ['', MOSS_IP, list(FERNS, MOSSES), 'verified, undefined undefined'],
  ]) {
    t.equal(verdict(await judged(request(agent, ip), ...flags)), expected, `${agent} ${flags.join(' ')}`);
  }
  for (const flag of ['=a.txt', 'FernBot=', 'Fern/1.0=a.txt'])
    t.match(await verify({}, '--ip-list', flag), { status: 2, stderr: /is not a bot's name/ });
});

t.test('so does a domain, for one address under two names', async (t) => {
  const dns = await startDns(t, { '7.2.0.192.in-addr.arpa': 'a.fern.test', 'a.fern.test': FERN_IP });
  const flags = [
    '--rdns',
    'FernBot=other.test,fern.test',
    '--rdns',
    'MossBot=moss.test',
    '--dns-server',
    dns,
  ];
  const { stdout } = await verify(
    [request('FernBot', FERN_IP), request('MossBot', FERN_IP)],
    '--json',
    ...flags,
  );
  t.strictSame(
    stdout.split('\n', 2).map((line) => verdict(JSON.parse(line))),
    ['verified, FernBot verified', 'unsigned, MossBot failed'],
  );
});

t.test('signature and address are reported together', async (t) => {
  const [good, bad] = [signedHeaders(key), signedHeaders(key, { spoil: () => '' })];
  for (const [ip, headers, flags, expected] of [
    [FERN_IP, good, KEYS, 'verified, FernBot verified'],
    [MOSS_IP, good, KEYS, 'verified, FernBot failed'],
    [FERN_IP, bad, KEYS, 'invalid, FernBot failed'],
    [FERN_IP, good, [], 'unknown_bot, FernBot verified'],
  ]) {
    t.equal(verdict(await judged(request('FernBot', ip, headers), ...flags, ...BOUND)), expected);
  }
  const { stdout } = await verify(request('FernBot', MOSS_IP, good), ...KEYS, ...BOUND);
  t.match(stdout, /^verified: Signed by[^]*Claimed name +FernBot: failed\n +ip-list +fail: 198\.51/);
});

t.test('a log is summed by name, and a signature of over 24 hours gets a warning', async (t) => {
  const lasting = (seconds) =>
    request('OakBot/2', FERN_IP, signedHeaders(key, { expires: CREATED + seconds }));
  const log = [
    ...[FERN_IP, FERN_IP, MOSS_IP, undefined].map((ip) => request('FernBot/1', ip)),
    lasting(86_400),
    lasting(86_401),
    { ip: FERN_IP, http_user_agent: 'oakbot/2' },
    request('Mozilla/5.0', FERN_IP),
  ];
  const { stdout } = await verify(log, ...KEYS, '--trust', AGENT, ...BOUND, '--json');
  const { names, warnings } = JSON.parse(stdout.trim().split('\n').at(-1)).summary;
  t.strictSame(names, [
    { name: 'FernBot', requests: 4, verified: 2, failed: 1, not_checkable: 1, verifiedBy: [FERNS] },
    { name: 'OakBot', requests: 3, verified: 2, failed: 0, not_checkable: 1, verifiedBy: [AGENT] },
  ]);
  t.match(warnings, { length: 1, 0: { count: 1, line: 6, warning: /over 24 hours/ } });
  t.match(
    (await verify(log, ...KEYS, ...BOUND)).stdout,
    /\nkey \S+ +verified +2\b[^]*\nFernBot +4 +2 +1 +1 .*\nOakBot +3 +0 +0 +3[^]*Warning for 1 request, first on line 6/,
    'a key alone vouches for no name',
  );
  t.match(await verify(lasting(86_401), ...KEYS), { status: 0, stdout: /Warning +The signature lasts over/ });
});
