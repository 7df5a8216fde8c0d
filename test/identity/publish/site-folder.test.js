import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { inProcess } from '../../cli/in-process.js';
import { folder, save } from '../../support/files.js';
import { CARD, DIRECTORY } from '../support.js';
import { staticIdentity } from './static-host.js';

/** Every file's bytes, by its path. */
const contentsOf = (site) =>
  Object.fromEntries(
    readdirSync(site, { recursive: true })
      .filter((name) => statSync(join(site, name)).isFile())
      .map((name) => [`/${name}`, readFileSync(join(site, name), 'latin1')]),
  );

function put(site, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(site, name)), { recursive: true });
    writeFileSync(join(site, name), text, 'latin1');
  }
}

t.test('it writes five files, none with a secret, and leaves the rest', async (t) => {
  const { site, stateDir, publish } = await staticIdentity(t);
  put(site, { 'index.html': 'home', '.well-known/security.txt': 'mine' });
  t.match(await publish(), {
    status: 0,
    stdout: /Cloudflare's verifier.* do not accept the dictionary form/,
  });
  const { '/index.html': home, '/.well-known/security.txt': mine, ...written } = contentsOf(site);
  t.same([home, mine], ['home', 'mine']);
  t.same(Object.keys(written).sort(), ['/.nojekyll', DIRECTORY, CARD, '/_headers', '/bot/index.html']);
  const { d } = JSON.parse(readFileSync(join(stateDir, 'keys.json'))).keys[0].key;
  t.notOk(JSON.stringify(written).includes(d));
  t.match(written['/bot/index.html'], /npm install[^]*goodguest verify .* --at /);
});

t.test("the operator's rules in _headers stay byte for byte, however often it runs", async (t) => {
  const texts = [
    '/a\n  X-A: 1',
    '\xef\xbb\xbf/a\r\n  X-A: caf\xe9\r\n\r\n# end\r\n',
    '# only a comment\n\n',
    '',
  ];
  for (const text of texts) {
    const { site, publish } = await staticIdentity(t);
    put(site, { _headers: text });
    await publish('--days', '2');
    const first = contentsOf(site)['/_headers'];
    await publish();
    const second = contentsOf(site)['/_headers'];
    t.ok(second.startsWith(text) && second !== first && second.length === first.length, JSON.stringify(text));
    t.match(second, new RegExp(`^${DIRECTORY}\r?\n  Content-Type`, 'm'));
    t.equal(/(?<!\r)\n/.test(second), !text.includes('\r'), 'one kind of line end');
  }
});

t.test('a rule for the same path keeps its other headers, and a clashing wildcard is named', async (t) => {
  const { site, publish } = await staticIdentity(t);
  put(site, {
    _headers: `${DIRECTORY}\n\tcontent-type: text/plain\n\tX-Robots-Tag: none\n/*\n  Cache-Control: no-cache\n`,
  });
  t.match((await publish()).stdout, /The rule for \/\* in _headers/);
  const headers = contentsOf(site)['/_headers'];
  t.match(headers, '\tX-Robots-Tag: none\n/*\n  Cache-Control: no-cache\n');
  t.notMatch(headers, 'text/plain');
  t.equal(headers.split(DIRECTORY).length, 2);
});

t.test('a rule with an odd path, below its own, keeps its headers', async (t) => {
  for (const path of ['/\xc3\xa0-propos', '/a b', '/a # note', '*.js', 'https://:name.pages.dev/*']) {
    const { site, publish } = await staticIdentity(t);
    const rule = `${path}\n  Cache-Control: no-store\n`;
    put(site, { _headers: `${CARD}\n  ! X-A\n  # old\n  Cache-Control: private\n${rule}` });
    await publish();
    t.match(contentsOf(site)['/_headers'], `  ! X-A\n  # old\n${rule}`);
  }
});

t.test('Markdown in a subfolder keeps Jekyll on', async (t) => {
  for (const [file, isOff] of Object.entries({ 'guide/a.md': false, 'node_modules/a/README.md': true })) {
    const { site, publish } = await staticIdentity(t);
    put(site, { [file]: '' });
    await publish();
    t.equal('/.nojekyll' in contentsOf(site), isOff, file);
  }
});

t.test("it warns when it unlists another machine's key, and not for a former key of its own", async (t) => {
  const { publish, command, keys } = await staticIdentity(t);
  await publish();
  await command('keys', 'revoke', (await keys())[0].keyId);
  t.equal((await publish()).stderr, '');
  const [{ keyId }] = await keys();
  t.match(await publish('--state-dir', folder()), { status: 0, stderr: `listed the key ${keyId}` });
});

t.test("the operator's own bot page, and a Jekyll site, go on working", async (t) => {
  for (const page of ['bot/index.html', 'bot.html', 'bot.md', 'bot']) {
    const { site, publish } = await staticIdentity(t);
    put(site, { [page]: 'mine', '_config.yml': '' });
    t.match((await publish()).stdout, new RegExp(`${page} is yours[^]*include: \\[.well-known`));
    const files = contentsOf(site);
    t.same(
      Object.keys(files).filter((name) => /^\/bot|nojekyll/.test(name)),
      [`/${page}`],
    );
    t.equal(files[`/${page}`], 'mine');
  }
});

t.test('a link, or a file that it cannot merge, stops it before any change', async (t) => {
  const [outsideFile, outsideFolder] = [save('other', 'mine'), folder()];
  const cases = [
    [(site) => symlinkSync(outsideFile, join(site, '_headers')), /_headers is a symbolic link/],
    [(site) => symlinkSync(outsideFolder, join(site, 'bot')), /bot is a symbolic link/],
    [(site) => mkdirSync(join(site, '_headers')), /_headers is not a file/],
    [(site) => writeFileSync(join(site, '_headers'), '/a\n', 'utf16le'), /save it as UTF-8/],
  ];
  for (const [prepare, stderr] of cases) {
    const { site, stateDir, publish } = await staticIdentity(t);
    prepare(site);
    t.match(await publish(), { status: 2, stderr });
    t.equal(readdirSync(site).length, 1);
    t.notOk(readdirSync(stateDir).includes('published.json'));
  }
  t.same([readFileSync(outsideFile, 'utf8'), readdirSync(outsideFolder)], ['mine', []]);
});

t.test('it refuses a folder that holds the keys, bad days, and an identity with no URL', async (t) => {
  const { site, publish } = await staticIdentity(t);
  t.match(await publish('--state-dir', join(site, 'state')), {
    status: 2,
    stderr: /would publish the private keys/,
  });
  for (const days of ['0', '1.5', 'year', '3651'])
    t.match(await publish('--days', days), { status: 2, stderr: /--days takes/ });
  t.match(await inProcess(['publish', site, '--state-dir', folder()]), {
    status: 2,
    stderr: /goodguest init/,
  });
});
