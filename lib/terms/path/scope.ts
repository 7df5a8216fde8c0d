import type { Budget } from './budget.js';
import { matches, parsePattern, type Pattern } from './pattern.js';
import { parseOrigin } from '../../http/target.js';

/** The URLs that a licence entry covers. */
export interface UrlScope {
  /** Only for a scope written as an absolute URL. It holds under either scheme, as the proxy may choose either. */
  readonly authority: Pattern | undefined;
  readonly path: Pattern;
}

const ABSOLUTE = /^(https?|\*):\/\/(?:[^/?#]*@)?([^/?#]*)([^#]*)/i;

export function parseScope(written: string): UrlScope {
  const [, scheme, authority] = ABSOLUTE.exec(written) ?? [];
  return {
    authority:
      authority === undefined ? undefined : authorityPattern(authority, scheme?.length !== 'http'.length),
    path: pathPatternIn(written),
  };
}

/** The path of an absolute URL, or a pattern that may lack its first slash. */
export function pathPatternIn(written: string): Pattern {
  const path = ABSOLUTE.exec(written)?.[3] ?? written;
  return parsePattern(withoutRedundantWildcards(/^[/*]/.test(path) ? path : `/${path}`));
}

/** Whether `outer` matches every path that `inner` does. */
export function contains(outer: Pattern, inner: Pattern, budget: Budget): boolean {
  // No piece holds a raw `*`, so only a wildcard of `outer` can match one, as it would match anything there.
  return matches(outer, inner.anchored ? inner.text.slice(0, -1) : `${inner.text}*`, budget);
}

function authorityPattern(written: string, secure: boolean): Pattern {
  const plain = /^[\w.-]*$|\*/.test(written) ? undefined : parseOrigin(secure, written)?.authority;
  return parsePattern(`${plain ?? written.toLowerCase().replace(/\.?(?::(?:80|443))?$/, '')}$`);
}

/** One spelling for `/`, `/*`, `/**$` and `*`, so that entries for the same paths are seen to be. */
function withoutRedundantWildcards(path: string): string {
  if (!path.includes('*')) return path;
  const plain = path.replace(/\*{2,}/g, '*').replace(/\*\$$/, '*');
  // Without its wildcard, a literal `$` at the end would turn into an anchor.
  return (plain.endsWith('*') && !plain.endsWith('$*') ? plain.slice(0, -1) : plain) || '/';
}
