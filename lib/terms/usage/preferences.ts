import { type Dictionary, parseDictionary, Token } from 'structured-headers';
import { type Use, USES } from '../uses.js';

/** What one `Content-Usage` or `Content-Signal` value says. */
export interface Preferences {
  readonly allows: readonly Use[];
  readonly disallows: readonly Use[];
  /** The value, rebuilt from the labels that we know. */
  readonly text: string;
}

/** The labels that speak for each use, nearest first: a retired parent counts where its child is unstated. */
const USAGE_LABELS: Record<Use, readonly string[]> = {
  'ai-input': ['ai-use', 'ai-output', 'bots', 'all'],
  'ai-train': ['train-ai', 'bots', 'all'],
  'ai-index': ['bots', 'all'],
  search: ['search', 'ai-output', 'bots', 'all'],
};
const KNOWN_LABELS = new Set(Object.values(USAGE_LABELS).flat());

/** What each level of Content-Signal's `use` key leaves out, least permissive first. */
const BEYOND_LEVEL = new Map<string, readonly Use[]>([
  ['immediate', ['ai-train', 'ai-index', 'search']],
  ['reference', ['ai-train']],
  ['full', []],
]);

const SIGNAL = /(?<![\w-])(ai-input|ai-train|ai-index|search|use)\s*=\s*["']?([a-z]+)(?![\w-])/g;

/** The two vocabularies, by the lower-case name of their header or robots.txt line. */
export const VOCABULARIES = {
  'content-usage': { title: 'Content-Usage', parse: parseContentUsage },
  'content-signal': { title: 'Content-Signal', parse: parseContentSignal },
};

/** AIPREF: an RFC 9651 dictionary, in which only the tokens `y` and `n` count. */
function parseContentUsage(value: string): Preferences | undefined {
  let dictionary: Dictionary;
  try {
    dictionary = parseDictionary(value.trim());
  } catch {
    return undefined;
  }
  const stated = new Map<string, string>();
  for (const [label, [item]] of dictionary) {
    const answer = item instanceof Token && item.toString();
    if (KNOWN_LABELS.has(label) && (answer === 'y' || answer === 'n')) stated.set(label, answer);
  }
  const answerFor = (use: Use): string | undefined =>
    USAGE_LABELS[use].map((label) => stated.get(label)).find(Boolean);
  return {
    allows: USES.filter((use) => answerFor(use) === 'y'),
    disallows: USES.filter((use) => answerFor(use) === 'n'),
    text: rebuild(stated),
  };
}

/** Content-Signal has no grammar, so pairs count in any case and spacing. Of a repeated key, the stricter wins. */
function parseContentSignal(value: string): Preferences | undefined {
  const stated = new Map<string, string>();
  for (const [, key = '', answer = ''] of value.toLowerCase().matchAll(SIGNAL)) {
    const answers = key === 'use' ? [...BEYOND_LEVEL.keys()] : ['no', 'yes'];
    const strictest = answers.find((known) => known === answer || known === stated.get(key));
    if (strictest) stated.set(key, strictest);
  }
  if (stated.size === 0) return undefined;
  const beyond = BEYOND_LEVEL.get(stated.get('use') ?? 'full') ?? [];
  return {
    allows: USES.filter((use) => stated.get(use) === 'yes'),
    disallows: USES.filter((use) => (stated.has(use) ? stated.get(use) === 'no' : beyond.includes(use))),
    text: rebuild(stated),
  };
}

function rebuild(stated: ReadonlyMap<string, string>): string {
  return Array.from(stated, ([label, answer]) => `${label}=${answer}`).join(', ');
}
