import type { Budget } from './budget.js';
import { spellPattern } from '../../http/percent-encoding.js';

/** An RFC 9309 §2.2.3 path pattern. */
export interface Pattern {
  /** In the one spelling: `*` is a wildcard and a final `$` the anchor. Its length is its specificity. */
  readonly text: string;
  /** The literal text before any wildcard. */
  readonly prefix: string;
  /** The literal text after each run of wildcards. */
  readonly pieces: readonly string[];
  readonly anchored: boolean;
}

export type MatchKind = 'prefix' | 'wildcard' | 'anchored';

const NO_PIECES: readonly string[] = [];

// What one search costs before it has looked at any character.
const SEARCH_OVERHEAD = 16;
// V8 finds a piece up to about this long in linear time; a longer one may be compared afresh at every place.
const MAX_QUICK_PIECE = 200;
// Composing a run of accents takes quadratic time.
const MAX_COMPOSED_LENGTH = 256;

export function parsePattern(written: string): Pattern {
  const anchored = written.endsWith('$');
  const body = spellPattern(anchored ? written.slice(0, -1) : written);
  return spelledPattern(anchored ? `${body}$` : body);
}

/** The pattern whose `text` this is. */
export function spelledPattern(text: string): Pattern {
  const anchored = text.endsWith('$');
  const body = anchored ? text.slice(0, -1) : text;
  const wildcardAt = body.indexOf('*');
  if (wildcardAt < 0) return { text, prefix: body, pieces: NO_PIECES, anchored };
  const rest = (body.includes('**') ? body.replace(/\*{2,}/g, '*') : body).slice(wildcardAt + 1);
  return {
    text,
    prefix: body.slice(0, wildcardAt),
    pieces: rest.includes('*') ? rest.split('*') : [rest],
    anchored,
  };
}

/** Some editors save `é` as `e` and an accent, but a URL holds the one letter. This is that form, if it differs. */
export function composedForm(written: string): string | undefined {
  if (written.length > MAX_COMPOSED_LENGTH || !/[\u0300-\uffff]/.test(written)) return undefined;
  const composed = written.normalize();
  return composed === written ? undefined : composed;
}

export function matchKind({ pieces, anchored }: Pattern): MatchKind {
  if (anchored) return 'anchored';
  return pieces.length > 0 ? 'wildcard' : 'prefix';
}

export function matches(pattern: Pattern, path: string, budget: Budget): boolean {
  const { prefix } = pattern;
  return budget.spend(prefix.length) && path.startsWith(prefix) && matchesAfterPrefix(pattern, path, budget);
}

/** Takes each piece at its first place, which never needs undoing: one pass, with no backtracking. */
export function matchesAfterPrefix(
  { prefix, pieces, anchored }: Pattern,
  path: string,
  budget: Budget,
): boolean {
  let position = prefix.length;
  if (!budget.spend(SEARCH_OVERHEAD)) return false;
  if (pieces.length === 0) return !anchored || path.length === position;

  const floating = anchored ? pieces.length - 1 : pieces.length;
  for (let index = 0; index < floating; index++) {
    const piece = pieces[index] ?? '';
    const places = path.length - position - piece.length + 1;
    if (places <= 0) return false;
    if (piece.length > MAX_QUICK_PIECE && !budget.spend((places * piece.length) / 4)) return false;
    const at = path.indexOf(piece, position);
    const end = at < 0 ? path.length : at + piece.length;
    if (!budget.spend(end - position + SEARCH_OVERHEAD) || at < 0) return false;
    position = end;
  }
  if (!anchored) return true;
  const last = pieces.at(-1) ?? '';
  return path.length - last.length >= position && budget.spend(last.length) && path.endsWith(last);
}
