import type { Budget } from './budget.js';
import { matches, type Pattern } from './pattern.js';

export interface Patterned {
  readonly pattern: Pattern;
}

/** A node of a radix tree over the patterns' literal beginnings. */
interface Branch<T> {
  edge: string;
  next: Map<number, Branch<T>> | undefined;
  /** The rules whose literal beginning ends here. */
  rules: T[] | undefined;
  /** For each of those rules, character pairs that a path must hold to match it. */
  clues: number[] | undefined;
}

/**
 * Finds the rules that match a path. A walk down the tree passes only rules that begin as the path does,
 * so plain prefixes cost nothing however many there are. Most wildcard rules fall to their clue unsearched.
 */
export class PatternIndex<T extends Patterned> {
  readonly #root: Branch<T> = branch('');
  #size = 0;

  constructor(rules: Iterable<T> = []) {
    for (const rule of rules) this.add(rule);
  }

  get size(): number {
    return this.#size;
  }

  add(rule: T): void {
    const home = this.#branchFor(rule.pattern.pieces[0] ?? '');
    const clue = clueTo(rule.pattern);
    if (home.rules && home.clues) {
      home.rules.push(rule);
      home.clues.push(clue);
    } else {
      // Most branches hold one rule, and a first push would reserve room for seventeen.
      home.rules = [rule];
      home.clues = [clue];
    }
    this.#size++;
  }

  /** Every rule that matches, in no stated order. Check `budget.exhausted` before trusting the answer. */
  matching(path: string, budget: Budget): T[] {
    const found: T[] = [];
    let pairs: PairSet | undefined;
    let depth = 0;
    let here: Branch<T> | undefined = this.#root;
    while (here && path.startsWith(here.edge, depth)) {
      const { rules, clues } = here;
      if (rules && clues && budget.spend(rules.length)) {
        for (let index = 0; index < rules.length; index++) {
          const clue = clues[index] ?? NO_CLUE;
          if (clue !== NO_CLUE && !fits(clue, (pairs ??= pairsIn(path)))) continue;
          const rule = rules[index];
          if (rule && matches(rule.pattern, path, budget)) found.push(rule);
        }
      }
      depth += here.edge.length;
      here = here.next?.get(path.charCodeAt(depth));
    }
    return found;
  }

  longest(path: string, budget: Budget): T[] {
    return longestOf(this.matching(path, budget));
  }

  #branchFor(prefix: string): Branch<T> {
    let here = this.#root;
    for (let depth = 0; depth < prefix.length; depth += here.edge.length) {
      const next = (here.next ??= new Map<number, Branch<T>>());
      const initial = prefix.charCodeAt(depth);
      let child = next.get(initial) ?? branch<T>(prefix.slice(depth));
      let shared = 1;
      while (shared < child.edge.length && child.edge[shared] === prefix[depth + shared]) shared++;
      if (shared < child.edge.length) {
        const fork = branch<T>(child.edge.slice(0, shared));
        child.edge = child.edge.slice(shared);
        fork.next = new Map([[child.edge.charCodeAt(0), child]]);
        child = fork;
      }
      next.set(initial, child);
      here = child;
    }
    return here;
  }
}

/** The rules of the greatest specificity (RFC 9309 §2.2.2); more than one is a tie. */
export function longestOf<T extends Patterned>(rules: T[]): T[] {
  if (rules.length < 2) return rules;
  const length = rules.reduce((most, rule) => Math.max(most, rule.pattern.text.length), 0);
  return rules.filter((rule) => rule.pattern.text.length === length);
}

function branch<T>(edge: string): Branch<T> {
  return { edge, next: undefined, rules: undefined, clues: undefined };
}

/** The pairs of neighbouring characters in a path, each hashed to one of 256 bits. */
type PairSet = number[];

const NO_CLUE = -1;

function pairAt(text: string, index: number): number {
  return (text.charCodeAt(index) * 29 + text.charCodeAt(index + 1)) & 255;
}

function pairsIn(path: string): PairSet {
  const pairs = [0, 0, 0, 0, 0, 0, 0, 0];
  for (let index = 0; index < path.length - 1; index++) {
    const pair = pairAt(path, index);
    pairs[pair >> 5] = (pairs[pair >> 5] ?? 0) | (1 << pair);
  }
  return pairs;
}

/** The first, middle and last pair of the longest piece after a wildcard, one to a byte. */
function clueTo({ pieces }: Pattern): number {
  const piece = pieces
    .slice(1)
    .reduce((longest, next) => (next.length > longest.length ? next : longest), '');
  if (piece.length < 2) return NO_CLUE;
  const last = piece.length - 2;
  return pairAt(piece, 0) | (pairAt(piece, last >> 1) << 8) | (pairAt(piece, last) << 16);
}

function fits(clue: number, pairs: PairSet): boolean {
  return holds(pairs, clue >> 16) && holds(pairs, (clue >> 8) & 255) && holds(pairs, clue & 255);
}

function holds(pairs: PairSet, pair: number): boolean {
  return ((pairs[pair >> 5] ?? 0) & (1 << pair)) !== 0;
}
