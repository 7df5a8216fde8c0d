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
    rowsIn(sectionOf('docs/refusals.md', 'Codes')),
    Object.entries(CATALOGUE).map(([code, { status }]) => [code, String(status)]),
  );
});

t.test('every setting is listed, with its default', async (t) => {
  const limits = rowsIn(sectionOf('docs/limits.md', 'Settings under `limits`'));
  const rows = [
    ...rowsIn(sectionOf('docs/settings.md', 'Keys')),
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
  t.strictSame(loadSettings(undefined, flags, {}), parseSettings({}));
  t.strictSame(loadSettings('conf/goodguest.yaml', {}, {}), parseSettings({}), 'and in the sample file');
});

t.test('every link between pages leads somewhere', async (t) => {
  const pages = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))];
  const anchorsIn = (path) =>
    read(path)
      .match(/^#+ .*/gm)
      .map((line) =>
        line
          .toLowerCase()
          .replace(/^#+ |[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const broken = [];
  for (const page of pages.filter((name) => name.endsWith('.md'))) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)) {
      const path = file ? join(dirname(page), file) : page;
      if (!existsSync(path) || (anchor && !anchorsIn(path).includes(anchor))) broken.push(`${page} ${link}`);
    }
  }
  t.same(broken, []);
});
