import { type Dictionary, parseDictionary, Token } from 'structured-headers';
import type { LineNoteListener } from '../notes.js';
import { type Use, USES } from '../uses.js';

/** What one `Content-Usage` or `Content-Signal` value says. */
export interface Preferences {
  readonly allows: readonly Use[];
  readonly disallows: readonly Use[];
  /** Content-Signal's `use` key is stated. */
  readonly statesLevel?: true;
  /** It says `use=immediate`: act on the page, and do not keep it. */
  readonly forbidsCaching?: true;
  /** The value breaks its grammar, so its refusals count but it overrides no other. */
  readonly isMalformed?: true;
  /** The value, rebuilt from the labels that we know. */
  readonly text: string;
}

/** The labels that apply to each use, nearest first: a retired parent counts where its child is unstated. */
const USAGE_LABELS: Record<Use, readonly string[]> = {
  'ai-input': ['ai-use', 'ai-output', 'bots', 'all'],
  'ai-train': ['train-ai', 'bots', 'all'],
  'ai-index': ['ai-index', 'bots', 'all'],
  search: ['search', 'ai-output', 'bots', 'all'],
};
const KNOWN_LABELS = new Set(Object.values(USAGE_LABELS).flat());
const CURRENT_LABELS = Object.values(USAGE_LABELS).map(([nearest]) => nearest);

/** What each level of Content-Signal's `use` key leaves out, least permissive first. */
const BEYOND_LEVEL = new Map<string, readonly Use[]>([
  ['immediate', ['ai-train', 'ai-index', 'search']],
  ['reference', ['ai-train']],
  ['full', []],
]);

/** The vocabularies name two uses differently, and publishers mix them up. */
const AS_USAGE_LABEL = new Map([
  ['ai-input', 'ai-use'],
  ['ai-train', 'train-ai'],
]);
const AS_SIGNAL_KEY = new Map(Array.from(AS_USAGE_LABEL, ([key, label]) => [label, key]));

// The second branch steps over a quoted string, whose text states nothing.
const PAIR =
  /(?<![\w-])(ai-[a-z]+|train-ai|search|use|bots|all)["']?\s*[=:]\s*["'“‘(?]?((?:not )?[\w-]+)|=\s*"[^"]*"/g;
const NO =
  /^(?:no?|false|0|off|none|never|deny|denied|disallow(?:ed)?|forbid(?:den)?|prohibit(?:ed)?|block(?:ed)?|reserved|opt-?out|not[- ](?:allowed|permitted))$/;
const YES = /^(?:y|yes|true|1|on|allow(?:ed)?|permit(?:ted)?)$/;

/** The two vocabularies, by the lower-case name of their header or robots.txt line. */
export const VOCABULARIES = {
  'content-usage': { title: 'Content-Usage', parse: parseContentUsage },
  'content-signal': { title: 'Content-Signal', parse: parseContentSignal },
};

/**
 * AIPREF: an RFC 9651 dictionary of the tokens `y` and `n`. A plain attempt to say no counts too, so the value is
 * read twice, by the grammar and as it was meant, and what either reading rules out is ruled out.
 */
function parseContentUsage(value: string, note?: LineNoteListener): Preferences | undefined {
  const exact = exactAnswers(value);
  const meant = new Map<string, string>();
  if (!exact) note?.('usage-malformed');
  for (const [written, word, pair] of pairsIn(value, note)) {
    const label = AS_USAGE_LABEL.get(written) ?? written;
    const answer = NO.test(word) ? 'n' : YES.test(word) ? 'y' : undefined;
    if (!KNOWN_LABELS.has(label) || !answer) {
      note?.('usage-unknown', pair);
      continue;
    }
    if (note) {
      if (meant.has(label)) note('usage-repeated', label);
      if (!CURRENT_LABELS.includes(label)) note('usage-retired', label);
      if (answer === 'n' && pair !== `${label}=n`) note('respelled', pair, `${label}=n`);
      if (answer === 'y' && pair !== `${label}=y`) note('usage-loose-yes', pair);
    }
    meant.set(label, answer);
  }
  const says = (stated: ReadonlyMap<string, string> | undefined, use: Use): string | undefined =>
    USAGE_LABELS[use].map((label) => stated?.get(label)).find(Boolean);
  const disallows = USES.filter((use) => says(exact, use) === 'n' || says(meant, use) === 'n');
  if (!exact && disallows.length === 0) return undefined;
  const refusals = [...meant].filter(([, answer]) => answer === 'n');
  return {
    allows: USES.filter((use) => says(exact, use) === 'y' && !disallows.includes(use)),
    disallows,
    text: rebuild(new Map([...(exact ?? meant), ...refusals])),
    ...(!exact && { isMalformed: true }),
  };
}

/** The known labels that are `y` or `n`; `undefined` if the value is no dictionary. */
function exactAnswers(value: string): Map<string, string> | undefined {
  let dictionary: Dictionary;
  try {
    // structured-headers 2.1.0 rejects a date that anything follows. None matters here, so it becomes an integer.
    dictionary = parseDictionary(value.trim().replace(/([=( ])@(?=-?\d)/g, '$1'));
  } catch {
    return undefined;
  }
  const stated = new Map<string, string>();
  for (const [label, [item]] of dictionary) {
    const answer = item instanceof Token && item.toString();
    if (KNOWN_LABELS.has(label) && (answer === 'y' || answer === 'n')) stated.set(label, answer);
  }
  return stated;
}

/** Content-Signal has no grammar, so pairs count in any case and spacing. Of a repeated key, the stricter wins. */
function parseContentSignal(value: string, note?: LineNoteListener): Preferences | undefined {
  const stated = new Map<string, string>();
  for (const [written, word, pair] of pairsIn(value, note)) {
    const key = AS_SIGNAL_KEY.get(written) ?? written;
    const answer = NO.test(word) ? 'no' : YES.test(word) ? 'yes' : word;
    const answers = key === 'use' ? [...BEYOND_LEVEL.keys()] : ['no', 'yes'];
    if ((key !== 'use' && !USES.some((use) => use === key)) || !answers.includes(answer)) {
      note?.('usage-unknown', pair);
      continue;
    }
    if (note && pair !== `${key}=${answer}`) note('respelled', pair, `${key}=${answer}`);
    if (stated.has(key)) note?.('usage-repeated', key);
    stated.set(key, answers.find((known) => known === answer || known === stated.get(key)) ?? answer);
  }
  if (stated.size === 0) return undefined;
  const level = stated.get('use');
  const beyond = BEYOND_LEVEL.get(level ?? 'full') ?? [];
  return {
    allows: USES.filter((use) => stated.get(use) === 'yes'),
    disallows: USES.filter((use) => (stated.has(use) ? stated.get(use) === 'no' : beyond.includes(use))),
    text: rebuild(stated),
    ...(level !== undefined && { statesLevel: true }),
    ...(level === 'immediate' && { forbidsCaching: true }),
  };
}

/** Each `label=word` in lower case, and as it is written, however the pairs are spaced, quoted and separated. */
function* pairsIn(value: string, note: LineNoteListener | undefined): Iterable<[string, string, string]> {
  const plain = value.toLowerCase().replaceAll('_', '-');
  // A few letters grow in lower case, and then the places no longer agree.
  const written = plain.length === value.length ? value : plain;
  let end = 0;
  for (const { 0: pair, 1: label, 2: word, index } of plain.matchAll(PAIR)) {
    if (!label || !word) continue;
    if (note) noteUnread(written.slice(end, index), note);
    end = index + pair.length;
    yield [label, word, written.slice(index, end)];
  }
  if (note) noteUnread(written.slice(end), note);
}

function noteUnread(betweenPairs: string, note: LineNoteListener): void {
  for (const part of betweenPairs.split(/[,;]/))
    if (/[\p{L}\d]/u.test(part)) note('usage-unknown', part.trim());
}

function rebuild(stated: ReadonlyMap<string, string>): string {
  return Array.from(stated, ([label, answer]) => `${label}=${answer}`).join(', ');
}
