import { appendFileSync, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import t from 'tap';
import { followRefusalFile } from '#lib/cli/run/refusal-file.js';
import { RefusalNotes } from '#lib/cli/run/refusal-notes.js';
import { TunnelNotes } from '#lib/cli/tunnel-notes.js';
import { eventually } from '../support/wait.js';

function linesFor(refusals, options, delivered = []) {
  const lines = [];
  const print = (line) => lines.push(line);
  const notes = new RefusalNotes({ isPrivate: true, print, isScreenTaken: () => false, ...options });
  for (const refusal of refusals) notes.add(refusal);
  for (const url of delivered) notes.addDelivery(url);
  notes.end();
  return lines;
}
const disallowed = (url, more) => ({ code: 'robots-disallow', url, ...more });
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

t.test('each distinct refusal gets one line, and all are counted', async (t) => {
  const api = disallowed('https://api.test/v1', { fix: '--service api.test', detail: 'Unused.' });
  const wiki = { code: 'private-address', url: 'http://10.0.0.5/', fix: '--allow-private 10.0.0.5' };
  t.strictSame(linesFor([wiki, api, api, disallowed('https://a.test/', { detail: 'Line 2 forbids it.' })]), [
    'private-address http://10.0.0.5/ - To allow it, add --allow-private 10.0.0.5',
    'robots-disallow https://api.test/v1 - If you have an account there, add --service api.test',
    'robots-disallow https://a.test/ - Line 2 forbids it.',
    '4 refusals in all: 3 robots-disallow, 1 private-address.',
  ]);
  t.match(linesFor([api], { isPrivate: false }), [
    /start the proxy with --service api.test$/,
    /^1 refusal in/,
  ]);
  t.strictSame(linesFor([]), []);
});

t.test("a host's waits get one note, which names --max-wait", async (t) => {
  const waits = many(30, (n) => ({
    code: 'crawl-delay',
    url: `https://a.test/${n}`,
    fix: `--max-wait ${60 + n}`,
  }));
  t.match(linesFor(waits), [
    /^crawl-delay https:\/\/a.test\/0 - .*retry.*add --max-wait 60$/,
    /^30 refusals in all: 30 crawl-delay.$/,
  ]);
  const delivered = ['1', '1', '2', 'other'].map((path) => `https://a.test/${path}`);
  t.match(linesFor(waits, {}, delivered).at(-1), /A retry got 2 of those pages.$/);
});

t.test('a tunnel gets advice for someone who is under run already', async (t) => {
  const [line] = linesFor([{ code: 'tunnel-refused', url: 'https://a.test:8443' }]);
  t.match(line, /No shim.*http:\/\/ URL.*#recipes.*--direct a\.test:8443$/);
  t.notMatch(line, 'goodguest run');
});

t.test('serve notes a tunnel once for each host, up to a bound', async (t) => {
  const lines = [];
  const notes = new TunnelNotes((line) => lines.push(line));
  notes.add(disallowed('https://other.test/'));
  const urls = ['', 'https://a.test', 'https://a.test:8443', ...many(1000, (n) => `https://h${n}.test`)];
  for (const url of urls) notes.add({ code: 'tunnel-refused', url });
  t.match(lines, [/to a\.test, .*goodguest env.*#recipes$/, /to h0\.test/]);
  t.match(lines.slice(99), [/to h98\.test/, /more than 100 hosts/]);
  t.equal(lines.length, 101);
});

t.test('ten thousand refusals do not flood, nor hide a fix that comes after them', async (t) => {
  const late = disallowed('https://api.test/', { fix: '--service @models' });
  const oneHost = linesFor([
    ...many(10_000, (n) => disallowed(`https://a.test/${n}`)),
    disallowed('https://b.test/'),
    late,
  ]);
  t.match(oneHost.slice(10), [
    /more refusals/,
    /b\.test/,
    /@models/,
    /^10002 refusals.* 9990 had no note; --log/,
  ]);
  t.equal(linesFor(many(10_000, (n) => disallowed(`https://h${n}.test/`))).length, 22);
  const worst = linesFor(
    many(10_000, (n) => ({
      code: `c${n}`,
      url: `https://h${n}.test/`,
      fix: n > 50 ? `--service h${n}.test` : undefined,
    })),
  );
  t.equal(worst.length, 32);
  t.ok(worst.at(-1).length < 1000);
});

t.test("a site's text stays text, in the terminal and in a fix that is pasted", async (t) => {
  const [escapes, long, shell, tunnel, secret] = linesFor([
    disallowed('https://a.test/\x1b[2J\u202e', { detail: 'one\ntwo\x9b' }),
    disallowed(`https://a.test/${'a'.repeat(30_000)}`, { detail: 'b'.repeat(30_000) }),
    disallowed('https://b.test/', { fix: '--service a$(id).test' }),
    { code: 'tunnel-refused', url: 'https://a;id.test' },
    disallowed('https://a.test/?alt=sse&key=hunter2&page=2'),
  ]);
  t.equal(escapes, 'robots-disallow https://a.test/\\u{1b}[2J\\u{202e} - one\\u{a}two\\u{9b}');
  t.ok(long.length < 450);
  t.equal(shell, 'robots-disallow https://b.test/');
  t.notMatch(tunnel, '--direct');
  t.equal(secret, 'robots-disallow https://a.test/?alt=sse&key=REDACTED&page=2');
});

t.test('notes wait while the agent has the screen', async (t) => {
  const lines = [];
  const notes = new RefusalNotes({ print: (line) => lines.push(line), isScreenTaken: () => true });
  notes.add(disallowed('https://a.test/'));
  t.strictSame(lines, []);
  notes.end();
  t.match(lines, [/a\.test/, /^1 refusal/]);
});

t.test("the shims' file is private, is followed line by line, and is removed", async (t) => {
  const seen = [];
  const file = followRefusalFile(({ url, fix }) => seen.push(fix ?? url));
  t.equal(statSync(file.path).mode & 0o077, 0);
  const line = (url, more) => `${JSON.stringify(disallowed(url, more))}\n`;
  const split = Buffer.from(line('é'));
  appendFileSync(file.path, Buffer.concat([Buffer.from(line('first')), split.subarray(0, -4)]));
  await eventually(() => seen.length > 0);
  appendFileSync(file.path, split.subarray(-4));
  const junk = ['null', '{', '[]', '{"code":"\\u001b","url":""}', '{"code":"a"}', 'x'.repeat(600_000), ''];
  appendFileSync(file.path, junk.join('\n') + line('odd', { fix: 1 }) + line('last', { fix: '--service a' }));
  file.close();
  t.strictSame(seen, ['first', 'é', 'odd', '--service a']);
  t.notOk(existsSync(dirname(file.path)));
});
