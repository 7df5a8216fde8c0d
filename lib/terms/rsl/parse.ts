import type { NoteListener } from '../notes.js';
import { PatternIndex } from '../path/pattern-index.js';
import { parseScope, type UrlScope } from '../path/scope.js';
import type { ContentEntry, Offer, PathScope, RslDocument, UnreadableLicence } from './document.js';
import { readOffers, readStrayTerms, TERMS } from './offer.js';
import { find, readXml, textOf, type XmlElement } from './xml.js';

export type { RslDocument } from './document.js';

export const MAX_LICENCE_BYTES = 512 * 1024;
const MAX_ALTERNATES = 5000;
/** Each relative alternate repeats this much of its entry's path, at most. */
const MAX_BASE_LENGTH = 256;

interface EntryGroups {
  readonly scoped: Map<string, PathScope>;
  readonly unscoped: ContentEntry[];
}

/** Reads leniently, since half the licences in use break the grammar; but doubt never widens a right. */
export function parseRsl(text: string, note?: NoteListener): RslDocument | UnreadableLicence {
  const steps = read(text, note);
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** The same, with a `pause` after every 32 KiB: the largest licences would hold the event loop for 100 ms. */
export async function parseRslWithPauses(
  text: string,
  pause: () => Promise<unknown>,
  note?: NoteListener,
): Promise<RslDocument | UnreadableLicence> {
  const steps = read(text, note);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    await pause();
  }
}

function* read(
  text: string,
  note: NoteListener | undefined,
): Generator<void, RslDocument | UnreadableLicence> {
  if (Buffer.byteLength(text) > MAX_LICENCE_BYTES) return { unreadable: 'is larger than 512 KiB' };
  if (text.trim() === '') return { unreadable: 'is empty' };

  const licensed: EntryGroups = { scoped: new Map(), unscoped: [] };
  // Terms that stand outside any <license> are no alternative to it: they are pooled apart, so both must be met.
  const stray: EntryGroups = { scoped: new Map(), unscoped: [] };
  // Nor is what a page inherits an alternative to its own entry, so each inheritance is a scope of its own.
  const inherited: PathScope[] = [];
  let alternateCount = 0;
  const onContent = (content: XmlElement, itemLink?: string): void => {
    const url = content.attributes.get('url') || itemLink;
    const scope = url ? parseScope(url) : undefined;
    const offers = readOffers(content, note);
    addEntry(licensed, scope, offers);
    const strayTerms = readStrayTerms(content, note);
    if (strayTerms) addEntry(stray, scope, [strayTerms]);
    if (note) {
      if (!url && !content.attributes.has('url')) note(content.line, 'entry-no-url');
      if (url && !/^(?:[/*]|https?:\/\/)/i.test(url))
        note(content.line, 'respelled', url, scope?.path.text ?? '');
      if (offers.length === 0 && !strayTerms) note(content.line, 'entry-empty');
    }

    for (const alternate of find(content, ['alternate'])) {
      if (++alternateCount > MAX_ALTERNATES) return;
      for (const { authority, path: pattern } of scopesOfAlternate(alternate, scope)) {
        if (offers.length > 0) inherited.push({ pattern, entries: [{ authority, offers }] });
        if (strayTerms) inherited.push({ pattern, entries: [{ authority, offers: [strayTerms] }] });
      }
    }
  };
  const root = yield* readXml(text, onContent, note);
  if ('unreadable' in root) return root;
  if (alternateCount > MAX_ALTERNATES) return { unreadable: 'has more than 5,000 <alternate> elements' };
  if (licensed.scoped.size + licensed.unscoped.length === 0)
    return { unreadable: 'has no <content> element' };

  const maxAge = root.attributes.get('max-age') ?? '';
  const maxAgeDays = /^0*[1-9]\d{0,8}$/.test(maxAge) ? Number(maxAge) : undefined;
  if (maxAge && !maxAgeDays) note?.(root.line, 'max-age-invalid', maxAge);
  if (note) for (const { line, name } of find(root, ['license', ...TERMS])) note(line, 'outside-entry', name);
  return {
    maxAgeDays,
    scopes: new PatternIndex([...licensed.scoped.values(), ...stray.scoped.values(), ...inherited]),
    unscoped: [licensed.unscoped, stray.unscoped].filter((entries) => entries.length > 0),
  };
}

/** An alternate is one URL, with any query, unless it is plainly a pattern. It is relative to its entry. */
function scopesOfAlternate(alternate: XmlElement, entry: UrlScope | undefined): UrlScope[] {
  const { attributes } = alternate;
  const [written = ''] = (textOf(alternate) || (attributes.get('href') ?? attributes.get('url') ?? '')).split(
    '#',
    1,
  );
  if (written === '') return [];
  const url = written.startsWith('//') ? `https:${written}` : written;
  const base = entry?.path.prefix.slice(0, MAX_BASE_LENGTH) ?? '/';
  const folder = /^(?:\/|\*|https?:)/i.test(url) ? '' : base.slice(0, base.lastIndexOf('/') + 1);
  const endings = /\*|\$$/.test(url) ? [''] : ['$', url.includes('?') ? '&' : '?'];
  return endings.map((ending) => {
    const { authority = entry?.authority, path } = parseScope(folder + url.replace(/^\.\//, '') + ending);
    return { authority, path };
  });
}

function addEntry(
  { scoped, unscoped }: EntryGroups,
  scope: UrlScope | undefined,
  offers: readonly Offer[],
): void {
  const entry = { authority: scope?.authority, offers };
  const entries = scope ? scoped.get(scope.path.text)?.entries : unscoped;
  if (entries) entries.push(entry);
  else if (scope) scoped.set(scope.path.text, { pattern: scope.path, entries: [entry] });
}
