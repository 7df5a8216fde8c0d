import type { Budget } from './budget.js';
import { spell } from './spelling.js';

/** An RFC 9309 §2.2.3 path pattern. */
export interface Pattern {
  /** In the one spelling: `*` is a wildcard and a final `$` the anchor. Its length is its specificity. */
  readonly text: string;
  /** The literal text around the wildcards; the first piece starts the path. */
  readonly pieces: readonly string[];
  readonly anchored: boolean;
}

export type MatchKind = 'prefix' | 'wildcard' | 'anchored';

// What one search costs before it has looked at any character.
const SEARCH_OVERHEAD = 8;

export function parsePattern(written: string): Pattern {
  const anchored = written.endsWith('$');
  const pieces = (anchored ? written.slice(0, -1) : written).split('*').map((piece) => spell(piece, 'utf8'));
  return { text: pieces.join('*') + (anchored ? '$' : ''), pieces, anchored };
}

export function matchKind({ pieces, anchored }: Pattern): MatchKind {
  if (anchored) return 'anchored';
  return pieces.length > 1 ? 'wildcard' : 'prefix';
}

/** Takes each piece at its first place, which never needs undoing: one pass, with no backtracking. */
export function matches({ pieces, anchored }: Pattern, path: string, budget: Budget): boolean {
  const first = pieces[0] ?? '';
  if (!budget.spend(SEARCH_OVERHEAD) || !path.startsWith(first)) return false;
  if (pieces.length === 1) return !anchored || path.length === first.length;

  let position = first.length;
  const floating = anchored ? pieces.length - 1 : pieces.length;
  for (let index = 1; index < floating; index++) {
    const piece = pieces[index] ?? '';
    const at = path.indexOf(piece, position);
    const end = at < 0 ? path.length : at + piece.length;
    if (!budget.spend(end - position + SEARCH_OVERHEAD) || at < 0) return false;
    position = end;
  }
  const last = pieces.at(-1) ?? '';
  return !anchored || (path.length - last.length >= position && path.endsWith(last));
}
