import type { NoteListener } from '../notes.js';
import { USER_KINDS, USES } from '../uses.js';
import type { ListType, Offer } from './document.js';
import { textOf, type XmlElement } from './xml.js';

type Lists = Record<ListType, Set<string> | undefined>;

/** The tokens that can bear on a decision, by each way in which publishers write them. */
function spellings(tokens: readonly string[], others: Record<string, string>): ReadonlyMap<string, string> {
  return new Map([
    ...tokens.map((token) => [token, token] as const),
    ...Object.entries(others).flatMap(([token, words]) =>
      words.split(' ').map((word) => [word, token] as const),
    ),
  ]);
}

const SPELLINGS = {
  // `ai-summarize` is the older name of `ai-input`.
  usage: spellings(['ai-all', ...USES], { all: 'all * any', 'ai-input': 'ai-summarize ai-summarise' }),
  user: spellings(USER_KINDS, {
    all: 'all * any anyone everyone',
    'non-commercial': 'noncommercial',
    education: 'educational',
  }),
  geo: spellings([], { all: 'all * any anywhere everywhere global world worldwide ww' }),
};

/** AIPREF's labels and plain words turn up in licences. They count in a prohibition only: a mistake grants nothing. */
const FOREIGN_USES = spellings([], {
  'ai-all': 'ai',
  'ai-train': 'train-ai train-genai ai-training train training',
  'ai-input': 'ai-use ai-output ai-inference inference rag',
  'ai-index': 'ai-indexing',
});

// RSL 0.9 separated tokens with commas.
const WORD = /[^\s,;|"'[\]]+/g;
const YES = /^(?:y|yes|true|1|allow(?:ed)?|permit(?:ted)?)(?![\w-])/i;
const NO = /^(?:n|no|false|0|none)(?![\w-])/i;
const FORBIDDEN = /^(?:never|not|den(?:y|ied)|disallow(?:ed)?|prohibit(?:ed)?|forbid(?:den)?)(?![\w-])/i;

const LIST_TYPES = ['usage', 'user', 'geo'] as const;
const NO_LISTS = { usage: undefined, user: undefined, geo: undefined };
const UNRESTRICTED = { permits: NO_LISTS, prohibits: NO_LISTS };

/** What the `<permits>` and `<prohibits>` elements of one offer say. Repeated lists of one type add up. */
export function readLists(
  elements: readonly XmlElement[],
  note?: NoteListener,
): Pick<Offer, 'permits' | 'prohibits'> {
  if (elements.length === 0) return UNRESTRICTED;
  const permits: Lists = { ...NO_LISTS };
  const prohibits: Lists = { ...NO_LISTS };
  for (const element of elements) {
    const type = plain(element.attributes.get('type') || 'usage');
    const isProhibition = element.name === 'prohibits';
    if (type !== 'usage' && type !== 'user' && type !== 'geo') {
      readUseAsType(element, type, permits, prohibits, note);
      continue;
    }
    const { line, attributes } = element;
    const lists = isProhibition ? prohibits : permits;
    const text = textOf(element);
    if (note) {
      const written = attributes.get('type');
      if (!written) note(line, 'list-no-type');
      else if (written !== type) note(line, 'respelled', written, type);
      if (lists[type]) note(line, 'list-repeated');
      if (text.replace(WORD, '').trim()) note(line, 'list-punctuation');
    }
    const list = (lists[type] ??= new Set());
    for (const word of plain(text).match(WORD) ?? []) {
      const token = tokenOf(word, type, isProhibition);
      if (token) list.add(token);
    }
    if (note) noteTokens(element, type, note);
    if (list.has('commercial') && list.has('non-commercial')) {
      list.add('all');
      note?.(line, 'list-everyone');
    }
  }
  if (note) {
    const isAllElse = LIST_TYPES.some(
      (type) => prohibits[type]?.has('all') && permits[type]?.size && !permits[type].has('all'),
    );
    if (isAllElse) note(elements.find(({ name }) => name === 'prohibits')?.line, 'list-all-else');
  }
  return { permits, prohibits };
}

function plain(text: string): string {
  return text.toLowerCase().replaceAll('_', '-');
}

function tokenOf(word: string, type: ListType, isProhibition: boolean): string | undefined {
  const token = SPELLINGS[type].get(word);
  if (token) return token;
  if (type === 'geo') return /^[a-z]{2}$/.test(word) ? word : undefined;
  return type === 'usage' && isProhibition ? FOREIGN_USES.get(word) : undefined;
}

function noteTokens(list: XmlElement, type: ListType, note: NoteListener): void {
  const { name, line } = list;
  for (const written of textOf(list).match(WORD) ?? []) {
    const token = tokenOf(plain(written), type, name === 'prohibits');
    const meant = token ?? tokenOf(plain(written), type, true);
    if (!meant) note(line, 'token-unknown', written, { own: type });
    else if (!token) note(line, 'token-grants-nothing', written, meant);
    else if (token !== (type === 'geo' ? plain(written) : written)) note(line, 'respelled', written, token);
  }
}

/** `<permits type="ai-train">no</permits>`, or with the answer in an attribute: `allowed="false"`. */
function readUseAsType(
  element: XmlElement,
  type: string,
  permits: Lists,
  prohibits: Lists,
  note: NoteListener | undefined,
): void {
  const use = tokenOf(type, 'usage', true);
  const { name, line, attributes } = element;
  if (!use) return note?.(line, 'list-unknown-type', type);
  const answer = textOf(element) || (attributes.get('value') ?? attributes.get('allowed') ?? 'yes');
  const isDoubleNegative = NO.test(answer) && !attributes.has('allowed');
  if (name === 'prohibits' ? !isDoubleNegative : NO.test(answer) || FORBIDDEN.test(answer)) {
    (prohibits.usage ??= new Set()).add(use);
    return note?.(line, 'type-prohibits', type, use);
  }
  const list = name === 'permits' ? (permits.usage ??= new Set()) : undefined;
  if (!list || !YES.test(answer) || !tokenOf(type, 'usage', false))
    return note?.(line, 'type-grants-nothing', type);
  list.add(use);
  note?.(line, 'type-permits', type, use);
}
