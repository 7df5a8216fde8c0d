// The parts of the browser bridge that need no browser.
import { chmodSync } from 'node:fs';
import t from 'tap';
import { confined } from '#lib/shims/node/browser/flags.cjs';
import { Turns } from '#lib/shims/node/browser/turns.cjs';
import { run } from '../support/commands.js';
import { save } from '../support/files.js';
import { behind } from './support.js';

const RELAY = 'http://127.0.0.1:1';

t.test("the agent's proxy flags give way, and its other flags stay", async (t) => {
  const own = ['--no-proxy-server', '-proxy-server=a:1', '--proxy-pac-url=b', '--disable-features=A'];
  const args = confined(
    ['xvfb-run', 'chromium', '--remote-debugging-pipe', ...own, 'about:blank'],
    RELAY,
    [],
    [],
  );
  t.strictSame(args.slice(0, 2), ['xvfb-run', 'chromium']);
  t.strictSame(
    args.filter((arg) => /^--?(no-)?proxy/.test(arg)),
    [`--proxy-server=${RELAY}`, '--proxy-bypass-list=<-loopback>'],
  );
  t.match(args.filter((arg) => arg.includes('features')).join(), /^--disable-features=A,HttpsUpgrades/);
  t.equal(args.at(-1), 'about:blank');
});

t.test('NO_PROXY becomes a bypass list that is no wider', async (t) => {
  for (const [entry, rules] of [
    ['*', ';*'],
    ['.Site.test', ';site.test;*.site.test'],
    ['site.test:81', ';site.test:81;*.site.test:81'],
    ['::1', ';[::1]'],
    ['10.0.0.0/8', ';10.0.0.0/8'],
    ['10.0.0.0/8:81', ''],
    ['a*', ''],
    ['a;*', ''],
    ['.', ''],
  ]) {
    t.equal(confined(['chromium'], RELAY, [entry], [])[2], `--proxy-bypass-list=<-loopback>${rules}`, entry);
  }
});

t.test('requests that must wait go one at a time, in the order in which they came', async (t) => {
  // The queue's own timers do not keep a process alive.
  const alive = setInterval(() => {}, 1000);
  t.teardown(() => clearInterval(alive));
  const turns = new Turns();
  const attempts = [];
  const take = (name, refusals, { host = 'slow', signal = new AbortController().signal } = {}) =>
    turns.take(
      host,
      async () => (attempts.push(name), refusals-- > 0 ? { retryAfter: 0.01 } : { name }),
      signal,
    );
  const leaving = new AbortController();
  const early = [take('a', 3), take('b', 1, leaving).catch(() => 'left'), take('c', 1)];
  await new Promise(process.nextTick);
  await new Promise(setImmediate);
  const late = [take('d', 0), take('e', 0, { host: 'other' })];
  leaving.abort();
  const results = await Promise.all([...early, ...late]);
  t.strictSame(results, [{ name: 'a' }, 'left', { name: 'c' }, { name: 'd' }, { name: 'e' }]);
  t.equal(attempts.filter((name) => name !== 'e').join(''), 'abcaaacd');
  t.ok(attempts.indexOf('e') < attempts.lastIndexOf('a'), 'another host does not wait');
});

t.test('only Chromium is given flags, and only then is the bridge loaded', async (t) => {
  const [firefox, chrome] = ['firefox', 'google-chrome-stable'].map((name) =>
    save(name, '#!/bin/sh\necho "$1"'),
  );
  for (const file of [firefox, chrome]) chmodSync(file, 0o700);
  const agent = `
    const start = (file, ...args) => new Promise((resolve) => require('child_process').execFile(file, args, (error, stdout) => {
      console.log(error?.code ?? stdout.trim(), Object.keys(require.cache).some((name) => name.endsWith('bridge.cjs')));
      resolve();
    }));
    start('${firefox}', '--remote-debugging-port=0')
      .then(() => start('${chrome}', '--dump-dom'))
      .then(() => start('${chrome}', '--remote-debugging-port=0'))
      .then(() => start('/missing/chromium', '--remote-debugging-port=0'));`;
  t.match(await run(process.execPath, ['-e', agent], { env: behind(RELAY) }), {
    status: 0,
    stdout:
      /^--remote-debugging-port=0 false\n(--proxy-server=http:\/\/127\.0\.0\.1:\d+ true\n){2}ENOENT true\n$/,
  });
});
