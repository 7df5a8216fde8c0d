import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { valueKeys } from '#lib/config/keys.js';
import { loadSettings, parseSettings } from '#lib/config/load.js';
import { CATALOGUE } from '#lib/refusal/catalogue.js';

const read = (path) => readFileSync(path, 'utf8');
const sectionOf = (path, heading) => read(path).split(`\n## ${heading}\n`)[1].split('\n## ')[0];

/** The first two cells of each row that starts with a name in code. */
const rowsIn = (text) =>
  Array.from(text.matchAll(/^\| `(\S+)` +\| *`?(.*?)`? *\|/gm), ([, name, value]) => [name, value]);

t.test('the table of refusals is the catalogue', async (t) => {
  t.same(
    rowsIn(sectionOf('docs/reference/refusals.md', 'Codes')),
    Object.entries(CATALOGUE).map(([code, { status }]) => [code, String(status)]),
  );
});

t.test('every setting is listed, with its default', async (t) => {
  const limits = rowsIn(sectionOf('docs/reference/settings.md', 'Limits'));
  const rows = [
    ...rowsIn(sectionOf('docs/reference/settings.md', 'Keys')),
    ...limits.map(([name, value]) => [`limits.${name}`, value]),
  ];
  t.same(
    rows.map(([key]) => key).sort(),
    valueKeys()
      .map(({ path }) => path.join('.'))
      .sort(),
  );
  const stated = rows.filter(([key, value]) => value && key !== 'stateDir');
  const flags = Object.fromEntries(stated.map(([key, value]) => [key, parse(value)]));
  // A budget's defaults apply only once there is a budget.
  const budget = { 'budget.currency': 'USD', 'budget.perPage': 1, 'budget.perDay': 1 };
  t.strictSame(loadSettings(undefined, { ...budget, ...flags }, {}), loadSettings(undefined, budget, {}));
  t.strictSame(loadSettings('conf/goodguest.yaml', {}, {}), parseSettings({}), 'and in the sample file');
});

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

const proseOf = (path) => read(path).replace(/^ *```.*?^ *```/gms, '');

const anchorsIn = (path) =>
  Array.from(proseOf(path).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const exists = (path, anchor) => existsSync(path) && (!anchor || anchorsIn(path).includes(anchor));

const PAGES = filesIn('docs').filter((path) => path.endsWith('.md'));

t.test('every link between pages leads somewhere', async (t) => {
  const broken = [];
  for (const page of ['README.md', 'CHANGELOG.md', 'bench/README.md', ...PAGES]) {
    for (const [link, file, anchor] of proseOf(page).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)) {
      if (!exists(file ? join(dirname(page), file) : page, anchor)) broken.push(`${page} ${link}`);
    }
  }
  t.same(broken, []);
});

t.test('the README leads to every page, and each page of the guide to the next', async (t) => {
  const readme = read('README.md');
  t.same(
    PAGES.filter((page) => !readme.includes(`(${page})`)),
    [],
  );
  const guide = Array.from(readme.matchAll(/^\| \[.*?\]\(docs\/(\w+\.md)\)/gm), ([, name]) => name);
  const nextOf = (name) => /\nNext: \[.*\]\((.*)\)\.\n$/.exec(read(`docs/${name}`))?.[1];
  t.equal(guide[0], 'start.md');
  t.same(guide.slice(0, -1).map(nextOf), guide.slice(1));
});

t.test('every page that the code or a sample file cites is there', async (t) => {
  const broken = [];
  for (const file of [...filesIn('lib'), ...filesIn('conf')]) {
    for (const [citation, path, anchor] of read(file).matchAll(/(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)) {
      if (!exists(path, anchor)) broken.push(`${file} ${citation}`);
    }
  }
  t.same(broken, []);
});

t.test('the reference names every command and flag', async (t) => {
  const reference = filesIn('docs/reference').map(read).join('\n');
  const namesOf = (command, prefix = '') => [
    prefix + command.name(),
    ...command.options.filter(({ hidden }) => !hidden).map(({ long }) => long),
    ...command.commands.flatMap((inner) => namesOf(inner, `${command.name()} `)),
  ];
  const missing = [];
  for (const file of readdirSync('lib/cli/commands')) {
    const { command } = await import(`#lib/cli/commands/${file.replace(/ts$/, 'js')}`);
    missing.push(...namesOf(command).filter((name) => !RegExp(`[\`[ ]${name}[\`\\] ]`).test(reference)));
  }
  t.same(missing, []);
});
