// A quick way to rule a wildcard pattern out: the path lacks a pair of characters that the pattern needs.
import type { Pattern } from './pattern.js';

/** The pairs of neighbouring characters in a path, each hashed to one of 256 bits. */
export type PairSet = number[];

export const NO_CLUE = -1;

export function pairsIn(path: string): PairSet {
  const pairs = [0, 0, 0, 0, 0, 0, 0, 0];
  for (let index = 0; index < path.length - 1; index++) {
    const pair = pairAt(path, index);
    pairs[pair >> 5] = (pairs[pair >> 5] ?? 0) | (1 << pair);
  }
  return pairs;
}

/** The first, middle and last pair of the longest piece after a wildcard, one to a byte. */
export function clueTo({ pieces }: Pattern): number {
  const piece = pieces.reduce((longest, next) => (next.length > longest.length ? next : longest), '');
  if (piece.length < 2) return NO_CLUE;
  const last = piece.length - 2;
  return pairAt(piece, 0) | (pairAt(piece, last >> 1) << 8) | (pairAt(piece, last) << 16);
}

export function fits(clue: number, pairs: PairSet): boolean {
  return holds(pairs, clue >> 16) && holds(pairs, (clue >> 8) & 255) && holds(pairs, clue & 255);
}

function pairAt(text: string, index: number): number {
  return (text.charCodeAt(index) * 29 + text.charCodeAt(index + 1)) & 255;
}

function holds(pairs: PairSet, pair: number): boolean {
  return ((pairs[pair >> 5] ?? 0) & (1 << pair)) !== 0;
}
