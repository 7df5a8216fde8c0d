import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { messageOf, UsageError } from '../../config/errors.js';
import { parseJson } from '../../http/text.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { readKeySet } from '../../signature/verify/key-set.js';
import { GENERATOR } from './bot-page.js';
import { clashingPaths, type HeaderRule, mergeHeadersFile } from './host-rules.js';
import { CACHING, PAGES, type Publication } from './pages.js';
import { basePathOf, BOT_PAGE_PATH, CARD_PATH } from './profile.js';

export interface WrittenSite {
  /** Relative to the folder. */
  readonly files: readonly string[];
  readonly rules: readonly HeaderRule[];
  /** What the operator should know or do. */
  readonly notes: readonly string[];
}

/** Every static host serves this name at `/bot`, if only by a redirect. */
const BOT_PAGE_FILE = 'bot/index.html';
const OTHER_BOT_PAGES = ['bot', 'bot.html', 'bot.md', 'bot/index.md'];
const JEKYLL_SOURCE = /^(_config\.ya?ml|_includes|_layouts|_posts|_sass|.*\.(md|markdown))$/i;

/** Writes an identity's pages into the folder that its URL serves. A refusal comes before any change. */
export function writeSite(folder: string, publication: Publication): WrittenSite {
  try {
    fs.mkdirSync(folder, { recursive: true });
    const { contents, rules, notes } = planSite(folder, publication);
    for (const file of contents.keys()) requireWritable(folder, file);
    for (const [file, content] of contents) replaceFile(join(folder, file), content);
    return { files: [...contents.keys()], rules, notes };
  } catch (error) {
    throw new UsageError(`Cannot publish into ${folder}: ${messageOf(error)}.`);
  }
}

/** Whether a deploy of `folder` would take `path` with it. */
export function isWithin(folder: string, path: string): boolean {
  if (!fs.existsSync(folder) || !fs.existsSync(path)) return false;
  return join(fs.realpathSync(path), sep).startsWith(join(fs.realpathSync(folder), sep));
}

/** The URL of the identity whose card is in a folder. */
export function urlPublishedIn(folder: string): string | undefined {
  const card = parseJson(bytesOf(join(folder, CARD_PATH)) ?? '') as
    { client_id?: unknown } | null | undefined;
  return typeof card?.client_id === 'string' ? card.client_id.replace(CARD_PATH, '') : undefined;
}

/** The ids of the keys that the directory in a folder lists. */
export function keysPublishedIn(folder: string): string[] {
  const set = readKeySet(parseJson(bytesOf(join(folder, DIRECTORY_PATH)) ?? ''));
  return set instanceof Error ? [] : set.keys.map(({ thumbprint }) => thumbprint);
}

function planSite(
  folder: string,
  publication: Publication,
): Omit<WrittenSite, 'files'> & { contents: Map<string, Buffer> } {
  const contents = new Map<string, Buffer>();
  const rules: HeaderRule[] = [];
  const notes: string[] = [];
  const ownPage = operatorsBotPage(folder);
  if (ownPage) notes.push(`${ownPage} is yours, so it stays as the page that User-Agent links to.`);
  for (const [path, render] of Object.entries(PAGES)) {
    if (path === BOT_PAGE_PATH && ownPage) continue;
    const { body, fields } = render(publication);
    const file = path === BOT_PAGE_PATH ? BOT_PAGE_FILE : path.slice(1);
    contents.set(file, Buffer.from(body));
    rules.push({ path: basePathOf(publication.profile.url) + path, file, fields: { ...fields, ...CACHING } });
  }

  const headers = bytesOf(join(folder, '_headers')) ?? '';
  if (headers.includes('\0'))
    throw new Error('_headers is not UTF-8, so hosts cannot read it; save it as UTF-8');
  // The bot page needs no rule, since hosts know HTML.
  const needed = rules.filter(({ file }) => file !== BOT_PAGE_FILE);
  contents.set('_headers', Buffer.from(mergeHeadersFile(headers, needed), 'latin1'));
  const directory = needed.filter(({ path }) => path.endsWith(DIRECTORY_PATH));
  for (const path of directory.flatMap((rule) => clashingPaths(headers, rule)))
    notes.push(
      `The rule for ${path} in _headers sets a header that the directory needs for itself; narrow it.`,
    );

  // GitHub Pages hides .well-known unless Jekyll is switched off, which would break a site that is built with it.
  if (!fs.existsSync(join(folder, '.nojekyll'))) {
    if (!hasJekyllSource(folder)) contents.set('.nojekyll', Buffer.alloc(0));
    else
      notes.push(
        'If Jekyll builds this site, as on GitHub Pages, put "include: [.well-known, _headers]" in _config.yml.',
      );
  }
  return { contents, rules, notes };
}

function hasJekyllSource(folder: string): boolean {
  try {
    return fs
      .readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
      .some(
        (entry) =>
          JEKYLL_SOURCE.test(entry.name) ||
          (entry.isDirectory() && hasJekyllSource(join(folder, entry.name))),
      );
  } catch {
    // What cannot be read, such as lost+found, is not deployed either.
    return false;
  }
}

function operatorsBotPage(folder: string): string | undefined {
  return [BOT_PAGE_FILE, ...OTHER_BOT_PAGES].find(
    (file) => bytesOf(join(folder, file))?.includes(GENERATOR) === false,
  );
}

/** One character for each byte, so that what is written back is unchanged in any encoding. */
function bytesOf(path: string): string | undefined {
  return fs.existsSync(path) && fs.statSync(path).isFile() ? fs.readFileSync(path, 'latin1') : undefined;
}

/** Writing through a link would change a file that is not ours, and replacing the link would lose it. */
function requireWritable(folder: string, file: string): void {
  const names = file.split('/');
  for (let depth = 1; depth <= names.length; depth++) {
    const name = names.slice(0, depth).join('/');
    const stats = fs.lstatSync(join(folder, name), { throwIfNoEntry: false });
    if (!stats) return;
    const kind = name === file ? 'file' : 'folder';
    if (stats.isSymbolicLink())
      throw new Error(`${name} is a symbolic link; put a real ${kind} in its place`);
    if (!(name === file ? stats.isFile() : stats.isDirectory())) throw new Error(`${name} is not a ${kind}`);
  }
}

/** In one step, since a server may be reading the folder. */
function replaceFile(path: string, content: Buffer): void {
  const draft = `${path}.${randomUUID()}.draft`;
  fs.mkdirSync(dirname(path), { recursive: true });
  try {
    fs.writeFileSync(draft, content, { flag: 'wx' });
    if (fs.existsSync(path)) fs.chmodSync(draft, fs.statSync(path).mode);
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}
