import type { Source } from '../../refusal/refusal.js';
import type { Use } from '../uses.js';
import type { Statement } from './statement.js';

/** TDMRep and `noai` reserve mining. Neither forbids reading a page, or listing it in a search. */
export const MINING: readonly Use[] = ['ai-train', 'ai-index'];

/** Robots directives that take a value, whose colon does not follow a bot's name. */
const VALUED = /^(max-(snippet|image-preview|video-preview)|unavailable_after)$/;

const MOST_DIRECTIVES = 1000;

/** TDMRep: 1 reserves the rights; 0 does not, and anything else is unset. */
export function isReserved(value: unknown): boolean {
  return value === 1 || (typeof value === 'string' && value.trim() === '1');
}

/** Whether a list of robots directives says `noai` to us. After `name:`, directives are for that bot alone. */
export function saysNoAi(directives: string, productToken: string): boolean {
  if (!/noai/i.test(directives)) return false;
  let isForUs = true;
  for (const member of directives.toLowerCase().split(',', MOST_DIRECTIVES)) {
    const name = /^\s*([a-z*][\w-]*)\s*:/.exec(member)?.[1];
    if (name && !VALUED.test(name)) isForUs = name === '*' || name === productToken.toLowerCase();
    if (isForUs && /(?<![\w-])noai(?![\w-])/.test(member)) return true;
  }
  return false;
}

export function reserveMining(speaker: string, text: string, source: Source): Statement {
  return { speaker, disallows: MINING, source, rule: { text } };
}
