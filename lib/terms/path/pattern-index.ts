import type { Budget } from './budget.js';
import { clueTo, fits, NO_CLUE, type PairSet, pairsIn } from './clue.js';
import { matchesAfterPrefix, type Pattern } from './pattern.js';

export interface Patterned {
  readonly pattern: Pattern;
}

/** A node of a radix tree over the patterns' prefixes. */
interface Branch<T> {
  /** What every rule here or below starts with. */
  readonly prefix: string;
  /** The rules that have just that prefix. */
  readonly rules: T[];
  /** For each of those rules, character pairs that a path must hold to match it. */
  readonly clues: number[];
  /** By the next character. Rules stay a plain list until a path first comes their way. */
  readonly next: Map<number, Branch<T> | T[]>;
}

/**
 * Finds the rules that match a path. A walk down the tree passes only rules that begin as the path does,
 * so plain prefixes cost nothing however many there are. Most wildcard rules fall to their clue unsearched.
 */
export class PatternIndex<T extends Patterned> {
  readonly size: number;
  #root: Branch<T> | readonly T[];

  constructor(rules: readonly T[] = []) {
    this.size = rules.length;
    this.#root = rules;
  }

  /** Every rule that matches, in no stated order. Check `budget.exhausted` before trusting the answer. */
  matching(path: string, budget: Budget): T[] {
    const found: T[] = [];
    if (this.size === 0) return found;
    let here: Branch<T> | undefined = 'next' in this.#root ? this.#root : (this.#root = grow(this.#root, 0));
    let pairs: PairSet | undefined;
    for (let depth = 0; here; here = below(here, path.charCodeAt(depth))) {
      const { prefix, rules, clues } = here;
      if (prefix.length > path.length || !budget.spend(prefix.length - depth + rules.length)) break;
      while (depth < prefix.length && prefix.charCodeAt(depth) === path.charCodeAt(depth)) depth++;
      if (depth < prefix.length) break;
      if (rules.length >= WORTH_A_CLUE && !pairs && budget.spend(path.length)) pairs = pairsIn(path);
      for (let index = 0; index < rules.length; index++) {
        const clue = clues[index] ?? NO_CLUE;
        if (pairs && clue !== NO_CLUE && !fits(clue, pairs)) continue;
        const rule = rules[index];
        if (rule && matchesAfterPrefix(rule.pattern, path, budget) && budget.spend(MATCH_WORK))
          found.push(rule);
      }
    }
    return found;
  }

  longest(path: string, budget: Budget): T[] {
    return longestOf(this.matching(path, budget));
  }
}

// With fewer rules on a branch, searching for each is quicker than hashing the path.
const WORTH_A_CLUE = 8;
// What the caller will spend on each match, in the budget's unit.
const MATCH_WORK = 32;

/** The rules of the greatest specificity (RFC 9309 §2.2.2); more than one is a tie. */
export function longestOf<T extends Patterned>(rules: T[]): T[] {
  if (rules.length < 2) return rules;
  const length = rules.reduce((most, rule) => Math.max(most, rule.pattern.text.length), 0);
  return rules.filter((rule) => rule.pattern.text.length === length);
}

function below<T extends Patterned>({ prefix, next }: Branch<T>, character: number): Branch<T> | undefined {
  const child = next.get(character);
  if (!Array.isArray(child)) return child;
  const branch = grow(child, prefix.length + 1);
  next.set(character, branch);
  return branch;
}

/** The branch for rules whose prefixes agree in their first `depth` characters. */
function grow<T extends Patterned>(rules: readonly T[], depth: number): Branch<T> {
  const sample = rules[0]?.pattern.prefix ?? '';
  let length = rules.length === 1 ? sample.length : depth;
  const agrees = ({ pattern }: T): boolean => pattern.prefix[length] === sample[length];
  while (length < sample.length && rules.every(agrees)) length++;

  const own: T[] = [];
  const next = new Map<number, T[]>();
  for (const rule of rules) {
    const { prefix } = rule.pattern;
    const character = prefix.length > length ? prefix.charCodeAt(length) : -1;
    const list = character < 0 ? own : next.get(character);
    if (list) list.push(rule);
    else next.set(character, [rule]);
  }
  return {
    prefix: sample.slice(0, length),
    rules: own,
    clues: own.map(({ pattern }) => clueTo(pattern)),
    next,
  };
}
