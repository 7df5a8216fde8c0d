// The parts of the browser bridge that need no browser.
import { chmodSync } from 'node:fs';
import t from 'tap';
import { CookieJar } from '#lib/shims/node/browser/cookies.cjs';
import { confined } from '#lib/shims/node/browser/flags.cjs';
import { forStandIn, fromStandIn, standInFor } from '#lib/shims/node/browser/stand-in.cjs';
import { goodguest, run } from '../support/commands.js';
import { save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { behind, pythonWith } from './support.js';

const RELAY = '127.0.0.1:1';

t.test("the agent's proxy flags give way, and its other flags stay", async (t) => {
  const own = ['--no-proxy-server', '-proxy-server=a:1', '--proxy-pac-url=b', '--disable-features=A'];
  const args = confined(['chromium', '--remote-debugging-pipe', ...own, 'about:blank'], RELAY, []);
  t.strictSame(args[0], 'chromium', 'what xvfb-run is to start comes first');
  t.strictSame(
    args.filter((arg) => /^--?(no-)?proxy/.test(arg)),
    [`--proxy-server=http://${RELAY}`, '--proxy-bypass-list=<-loopback>'],
  );
  t.match(args.filter((arg) => arg.includes('features')).join(), /^--disable-features=A,HttpsUpgrades/);
  t.equal(args.at(-1), 'about:blank');
});

t.test('NO_PROXY becomes a bypass list that is no wider', async (t) => {
  for (const [entry, rules] of [
    ['.Site.test', ';site.test;*.site.test'],
    ['site.test:81', ';site.test:81;*.site.test:81'],
    ['::1', ';[::1]'],
    ['10.0.0.0/8', ';10.0.0.0/8'],
    ['10.0.0.0/8:81', ''],
    ['a*', ''],
    ['a;*', ''],
    ['.', ''],
  ]) {
    t.equal(confined([], RELAY, [entry])[1], `--proxy-bypass-list=<-loopback>${rules}`, entry);
  }
});

t.test('a response is changed for its stand-in, and changed back', async (t) => {
  const url = new URL('https://site.test/a?');
  t.match(standInFor(url), /^http:\/\/\w+\.goodguest\.invalid\/a\?$/);
  t.not(standInFor(url), standInFor(new URL('https://site.test:444/a?')));
  const headers = [['content-type', 'application/json']];
  t.strictSame(forStandIn(headers, url, 'cross-site'), headers);
  t.notSame(forStandIn(headers, url, 'same-origin'), headers);
  t.strictSame(fromStandIn(forStandIn(headers, url, 'same-origin')), headers);
});

t.test('a site sets cookies only for itself', async (t) => {
  const domains = [];
  const session = async (_method, { domain }) => domains.push(domain);
  const jar = new CookieJar({ session, kind: 'top' }, new URL('https://www.fern.github.io/'), true);
  for (const domain of [
    'fern.github.io',
    'github.io',
    'moss.github.io',
    'ern.github.io',
    'a.www.fern.github.io',
  ])
    await jar.store(`a=1; Domain=${domain}`);
  t.strictSame(domains, ['.fern.github.io']);
});

const [python, hasPython] = pythonWith('subprocess');
const [firefox, chrome] = ['firefox', 'google-chrome-stable'].map((name) =>
  save(name, '#!/bin/sh\necho "$1"; exit 3'),
);
for (const file of [firefox, chrome]) chmodSync(file, 0o700);
const COMMANDS = JSON.stringify([
  [firefox, '--remote-debugging-port=0'],
  [chrome, '--remote-debugging-port=0'],
  `${chrome} --dump-dom`,
  ['/missing/chromium', '--remote-debugging-port=0'],
]);
const STARTERS = {
  node: `(async () => { for (const command of ${COMMANDS}) await new Promise((resolve) => {
    const report = (error, stdout) => resolve(console.log(error.code, stdout.trim()));
    if (Array.isArray(command)) child_process.execFile(command[0], command.slice(1), report);
    else child_process.exec(command, report);
  }); })()`,
  python: `import subprocess
for command in ${COMMANDS}:
    try:
        ended = subprocess.run(command, shell=isinstance(command, str), capture_output=True, text=True)
        print(ended.returncode, ended.stdout.strip())
    except FileNotFoundError:
        print("ENOENT ")`,
};

for (const [name, program, flag, options] of [
  ['node', process.execPath, '-e', {}],
  ['python', python, '-c', hasPython],
]) {
  t.test(
    `${name}: only Chromium is given flags, and it ends or fails as it does direct`,
    options,
    async (t) => {
      const { stdout, stderr } = await run(program, [flag, STARTERS[name]], {
        env: behind(`http://${RELAY}`),
      });
      t.match(
        stdout,
        /^3 --remote-debugging-port=0\n(3 --proxy-server=http:\/\/127\.0\.0\.1:\d+\n){2}ENOENT \n$/,
        stderr,
      );
    },
  );
}

t.test(
  "clients reach the ports of the agent's own browsers, and `run` names any other",
  hasPython,
  async (t) => {
    const [own, outside] = [await startSite(t), await startSite(t)];
    const agent = `import os, sys, urllib.request, goodguest_shim
goodguest_shim.Proxy.from_environment(os.environ).own_ports.add(os.getpid(), ${own.port})
for url in sys.argv[1:]:
    os.system(f'${process.execPath} -e "fetch(process.argv[1]).then(it => console.log(it.status))" {url}')
    try:
        print(urllib.request.urlopen(url).status, flush=True)
    except OSError as error:
        print(error.code, flush=True)`;
    const urls = [own, outside].map(({ url }) => `${url}/json/version`);
    const { stdout, stderr } = await goodguest(['run', '--', python, '-c', agent, ...urls]);
    t.equal(stdout, '200\n200\n403\n403\n', stderr);
    t.strictSame(stderr.match(/outside-browser \S+/g), [`outside-browser ${outside.address}`]);
  },
);
