import t from 'tap';
import { goodguest } from '../support/commands.js';
import { folder } from '../support/files.js';
import { FREE, licensedSite } from '../support/terms.js';

const rules =
  'Disallow: /private # \x1b[2J\nAllow: /private/open\nCrawl-delay: 0.1\nContent-Signal: ai-train=no';
const site = await licensedSite(t, FREE, rules);
const check = (...args) =>
  goodguest(['check', '--allow-private', '127.0.0.1', '--state-dir', folder(), ...args]);

t.test('an allowed URL shows its rule, pace and licence, and is not requested', async (t) => {
  const { status, stdout } = await check(`${site.address}/private/open#top`);
  t.equal(status, 0);
  t.match(stdout, `allowed  ${site.url}/private/open\n`);
  t.match(
    stdout,
    /Allow: \/private\/open .*line 4[^]*0\.1 s[^]*rights\.xml[^]*not known until it is fetched/,
  );
  t.same(site.targets(), ['/robots.txt', '/rights.xml']);
});

t.test('one refusal makes the status 1', async (t) => {
  const { status, stdout } = await check(`${site.url}//private`, `${site.url}/a`);
  t.equal(status, 1);
  t.match(stdout, /^refused [^]*Disallow: \/private .*line 3[^]*\nallowed /);
  t.notOk(stdout.includes('\x1b'));
});

t.test('--json gives a line for each URL, under the use that is given', async (t) => {
  const { stdout } = await check('--json', '--use', 'ai-train', `${site.url}/a`, `${site.url}/robots.txt`);
  t.match(stdout.trim().split('\n').map(JSON.parse), [
    { url: `${site.url}/a`, allowed: false, refusal: { code: 'usage-disallowed', rule: { line: 6 } } },
    { allowed: true, refusal: undefined },
  ]);
});

t.test('bad usage is status 2', async (t) => {
  for (const args of [[], ['ftp://127.0.0.1/'], [site.url, '--use', 'fun']])
    t.equal((await check(...args)).status, 2, args.join(' '));
});
