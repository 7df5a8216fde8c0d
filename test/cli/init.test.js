import { spawn } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import t from 'tap';
import { secretPaths } from '#lib/cli/run/isolation/secret-paths.js';
import { defaultSettingsPath, loadSettings, settingsPath } from '#lib/config/load.js';
import { bin, needs } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { inProcess } from './in-process.js';

t.beforeEach(() => void (process.env.XDG_CONFIG_HOME = folder()));

const written = (path = defaultSettingsPath()) => loadSettings(path, {}, {});

t.test('other commands read what init wrote, and a second init leaves it alone', async (t) => {
  const stateDir = folder();
  const made = await inProcess(['init', '--product-token', '404', '--state-dir', stateDir]);
  t.match(made, { status: 0, stdout: /Set identity\.url[^]*goodguest publish.* your site/ });
  t.equal(statSync(defaultSettingsPath()).mode & 0o777, 0o600);
  t.equal(JSON.parse((await inProcess(['status', '--json'])).stdout).productToken, '404');
  t.ok(existsSync(join(stateDir, 'keys.json')));

  const before = readFileSync(defaultSettingsPath(), 'utf8');
  t.match(await inProcess(['init', '--product-token', 'Other']), { status: 2, stderr: /never overwrites/ });
  t.equal(readFileSync(defaultSettingsPath(), 'utf8'), before);
});

t.test('it takes a bare host and address, and knows that GitHub Pages sets no headers', async (t) => {
  await inProcess(['init', '--url', ' Fern.GitHub.io/ ', '--contact', 'bots@site.test']);
  t.match(written().identity, {
    url: 'https://fern.github.io',
    contact: 'mailto:bots@site.test',
    form: 'dictionary',
  });
});

t.test('a bad value writes nothing', async (t) => {
  for (const flags of [
    ['--url', 'http://site.test'],
    ['--url', ''],
    ['--product-token', 'a\nuse: x'],
    ['--contact', 'me'],
  ])
    t.match(await inProcess(['init', ...flags]), { status: 2, stderr: /The setting identity\.\w+ takes/ });
  t.notOk(existsSync(defaultSettingsPath()));
});

t.test(
  'on a terminal it asks for what is missing, and again after a bad answer',
  needs('script'),
  async (t) => {
    const line = `'${process.execPath}' '${bin}' init --contact tel:1`;
    const child = spawn('script', ['-qec', line, '/dev/null']);
    const answers = ['Fern Bot', 'FernBot', ''];
    for await (const text of child.stdout)
      if (String(text).includes('skips)')) child.stdin.write(`${answers.shift()}\r`);
    t.match(written().identity, { productToken: 'FernBot', url: undefined, contact: 'tel:1' });
    t.same(answers, []);
  },
);

t.test('a flag beats the variable, which beats the default file', async (t) => {
  const environment = { XDG_CONFIG_HOME: folder() };
  const usual = defaultSettingsPath(environment);
  t.equal(settingsPath(undefined, environment), undefined);
  mkdirSync(dirname(usual));
  symlinkSync('gone', usual);
  t.equal(
    settingsPath(undefined, { ...environment, GOODGUEST_CONFIG: '' }),
    usual,
    'a broken link is not passed over',
  );
  t.equal(settingsPath(undefined, { ...environment, GOODGUEST_CONFIG: 'b' }), 'b');
  t.equal(settingsPath('a', { ...environment, GOODGUEST_CONFIG: 'b' }), 'a');
  t.equal(defaultSettingsPath({ XDG_CONFIG_HOME: '.' }), join(homedir(), '.config/goodguest/goodguest.yaml'));
});

t.test(
  'an isolated agent cannot read secrets in the default file, whichever file its run reads',
  async (t) => {
    await inProcess(['init']);
    const options = { config: save('other.yaml', {}), stateDir: folder() };
    t.same(secretPaths(options).files, []);
    appendFileSync(defaultSettingsPath(), 'admin: { password: secret }\n');
    t.same(secretPaths(options).files, [realpathSync(defaultSettingsPath())]);
  },
);
