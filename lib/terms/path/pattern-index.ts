import type { Budget } from './budget.js';
import { matches, matchesAfterPrefix, type Pattern } from './pattern.js';

export interface HasPattern {
  readonly pattern: Pattern;
}

/** An array of rules, or something smaller that makes each rule when it is asked for. */
export interface RuleList<T> {
  readonly length: number;
  /** The memory that it takes, if it is not an array. */
  readonly bytes?: number;
  at(index: number): T | undefined;
}

/** A node of a radix tree over the patterns' prefixes. It knows each rule by its index in the list. */
interface RadixNode {
  /** What every rule here or deeper starts with. */
  readonly prefix: string;
  /** The rules that have just that prefix; in a leaf, those with longer ones too. */
  readonly rules: readonly number[];
  /** For each of those rules, the bigrams that a path must hold to match it. */
  readonly bigramFilters: readonly number[];
  /** By the next character. Rules stay a plain list until a path first comes their way. */
  readonly next: Map<number, RadixNode | number[]> | undefined;
}

/**
 * Finds the rules that match a path. A walk down the tree passes only rules that begin as the path does,
 * so plain prefixes cost nothing however many there are. A bigram filter rules out most of the rest with
 * no search.
 */
export class PatternIndex<T extends HasPattern> {
  readonly size: number;
  readonly #list: RuleList<T>;
  #root: RadixNode | undefined;

  constructor(list: RuleList<T> = []) {
    this.size = list.length;
    this.#list = list;
  }

  /** About how much memory it takes, apart from the text that the patterns were cut from. */
  get bytes(): number {
    const patterns = (): Pattern[] => indicesOf(this.#list).map((index) => patternAt(this.#list, index));
    const listBytes = this.#list.bytes ?? patterns().reduce((sum, pattern) => sum + patternBytes(pattern), 0);
    return listBytes + this.size * TREE_BYTES_PER_RULE;
  }

  /** Every rule that matches, in no stated order. Check `budget.exhausted` before trusting the answer. */
  matching(path: string, budget: Budget): T[] {
    const found: T[] = [];
    if (this.size === 0) return found;
    const list = this.#list;
    let here: RadixNode | undefined = (this.#root ??= buildNode(list, indicesOf(list), 0));
    let bigrams: BigramSet | undefined;
    for (let depth = 0; here; here = childOf(list, here, path.charCodeAt(depth))) {
      const { prefix, rules, bigramFilters } = here;
      if (prefix.length > path.length || !budget.spend(prefix.length - depth + rules.length)) break;
      while (depth < prefix.length && prefix.charCodeAt(depth) === path.charCodeAt(depth)) depth++;
      if (depth < prefix.length) break;
      if (rules.length >= FEWEST_RULES_TO_FILTER && !bigrams && budget.spend(path.length))
        bigrams = bigramsIn(path);
      for (let index = 0; index < rules.length; index++) {
        const filter = bigramFilters[index] ?? NO_FILTER;
        if (bigrams && filter !== NO_FILTER && !passesFilter(filter, bigrams)) continue;
        const rule = list.at(rules[index] ?? 0);
        if (!rule || rule.pattern.prefix.length > path.length) continue;
        const test = rule.pattern.prefix.length > depth ? matches : matchesAfterPrefix;
        if (test(rule.pattern, path, budget) && budget.spend(MATCH_WORK)) found.push(rule);
      }
    }
    return found;
  }

  longest(path: string, budget: Budget): T[] {
    return longestOf(this.matching(path, budget));
  }
}

// With fewer rules at a node, searching for each is quicker than hashing the path.
const FEWEST_RULES_TO_FILTER = 4;
// Branches for so few rules would take more memory than the rules do.
const MAX_LEAF_RULES = 32;
// What the caller will spend on each match, in the budget's unit.
const MATCH_WORK = 32;
// An index and a bigram filter, in arrays that have room to grow.
const TREE_BYTES_PER_RULE = 24;

/** Measured on the heap: a small rule and its pattern, the pieces after wildcards, and text that was respelled. */
export function patternBytes({ text, pieces }: Pattern): number {
  const piecesBytes = pieces.length > 0 ? 80 + 32 * pieces.length : 0;
  return 160 + piecesBytes + (text.includes('%') ? text.length : 0);
}

/** The rules of the greatest specificity (RFC 9309 §2.2.2); more than one is a tie. */
export function longestOf<T extends HasPattern>(rules: T[]): T[] {
  if (rules.length < 2) return rules;
  const length = rules.reduce((most, rule) => Math.max(most, rule.pattern.text.length), 0);
  return rules.filter((rule) => rule.pattern.text.length === length);
}

function indicesOf({ length }: RuleList<unknown>): number[] {
  return [...Array(length).keys()];
}

function patternAt(list: RuleList<HasPattern>, index: number): Pattern {
  return (list.at(index) as HasPattern).pattern;
}

function childOf(
  list: RuleList<HasPattern>,
  { prefix, next }: RadixNode,
  character: number,
): RadixNode | undefined {
  const child = next?.get(character);
  if (!Array.isArray(child)) return child;
  const node = buildNode(list, child, prefix.length + 1);
  next?.set(character, node);
  return node;
}

/** The node for rules whose prefixes agree in their first `depth` characters. */
function buildNode(list: RuleList<HasPattern>, indices: readonly number[], depth: number): RadixNode {
  const patterns = indices.map((index) => patternAt(list, index));
  const sample = patterns[0]?.prefix ?? '';
  if (patterns.length <= MAX_LEAF_RULES) {
    const bigramFilters = patterns.map((pattern) => bigramFilterOf(pattern, depth));
    return { prefix: sample.slice(0, depth), rules: indices, bigramFilters, next: undefined };
  }
  let length = depth;
  const agrees = ({ prefix }: Pattern): boolean => prefix[length] === sample[length];
  while (length < sample.length && patterns.every(agrees)) length++;

  const rules: number[] = [];
  const bigramFilters: number[] = [];
  const next = new Map<number, number[]>();
  patterns.forEach((pattern, place) => {
    const index = indices[place] ?? 0;
    if (pattern.prefix.length <= length) {
      rules.push(index);
      bigramFilters.push(bigramFilterOf(pattern, length));
      return;
    }
    const character = pattern.prefix.charCodeAt(length);
    const siblings = next.get(character);
    if (siblings) siblings.push(index);
    else next.set(character, [index]);
  });
  return { prefix: sample.slice(0, length), rules, bigramFilters, next };
}

/** The bigrams (pairs of neighbouring characters) in a path, each hashed to one of 256 bits. */
type BigramSet = number[];

const NO_FILTER = -1;

function bigramsIn(path: string): BigramSet {
  const bigrams = [0, 0, 0, 0, 0, 0, 0, 0];
  for (let index = 0; index < path.length - 1; index++) {
    const bigram = bigramAt(path, index);
    bigrams[bigram >> 5] = (bigrams[bigram >> 5] ?? 0) | (1 << bigram);
  }
  return bigrams;
}

/**
 * Three bigrams that a path must hold to match the pattern, one to a byte: the first, middle and last
 * of its longest literal text beyond the first `depth` characters, which the tree has already compared.
 */
function bigramFilterOf({ prefix, pieces }: Pattern, depth: number): number {
  const piece = pieces.reduce(
    (longest, next) => (next.length > longest.length ? next : longest),
    prefix.slice(depth),
  );
  if (piece.length < 2) return NO_FILTER;
  const last = piece.length - 2;
  return bigramAt(piece, 0) | (bigramAt(piece, last >> 1) << 8) | (bigramAt(piece, last) << 16);
}

function passesFilter(filter: number, bigrams: BigramSet): boolean {
  return (
    hasBigram(bigrams, filter >> 16) &&
    hasBigram(bigrams, (filter >> 8) & 255) &&
    hasBigram(bigrams, filter & 255)
  );
}

function bigramAt(text: string, index: number): number {
  return (text.charCodeAt(index) * 29 + text.charCodeAt(index + 1)) & 255;
}

function hasBigram(bigrams: BigramSet, bigram: number): boolean {
  return ((bigrams[bigram >> 5] ?? 0) & (1 << bigram)) !== 0;
}
