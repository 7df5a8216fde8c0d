import type { Budget } from '../path/budget.js';
import { matches, type Pattern } from '../path/pattern.js';
import type { Reading } from '../path/readings.js';
import { contains } from '../path/scope.js';
import type { ContentEntry, Offer, RslDocument } from './document.js';

/** The offers of all entries that apply to a page with one and the same scope. */
export interface ScopeMatch {
  /** Absent for `url=""`. */
  readonly pattern: Pattern | undefined;
  readonly reading: Reading | undefined;
  readonly offers: readonly Offer[];
  /** The matches whose scope lies strictly inside this one. */
  readonly narrower: ScopeMatch[];
}

// In the budget's unit: what it costs to evaluate one entry, offer or demand, and to look at one again.
const TERM_WORK = 1000;
const RECHECK_WORK = 50;

/**
 * What applies to the path as requested; where nothing does, what the fewest operations reach.
 * Entries with `url=""` are broader than any other.
 */
export function matchScopes(
  { scopes, unscoped }: RslDocument,
  authority: string,
  readings: readonly Reading[],
  budget: Budget,
): ScopeMatch[] {
  const scopeMatches: ScopeMatch[] = [];
  for (const reading of readings) {
    if (reading.operations.length > (scopeMatches[0]?.reading?.operations.length ?? Infinity)) break;
    const first = scopeMatches.length;
    for (const { pattern, entries } of scopes.matching(reading.path, budget)) {
      const here = entries.filter((entry) => !entry.authority || matches(entry.authority, authority, budget));
      if (here.length > 0)
        scopeMatches.push({ pattern, reading, offers: offersOf(here, budget), narrower: [] });
    }
    if (scopeMatches.length - first > 1) linkNarrower(scopeMatches.slice(first), budget);
  }
  const scoped = unscoped.length > 0 ? [...scopeMatches] : scopeMatches;
  for (const entries of unscoped) {
    scopeMatches.push({
      pattern: undefined,
      reading: undefined,
      offers: offersOf(entries, budget),
      narrower: scoped,
    });
  }
  return scopeMatches;
}

function offersOf(entries: readonly ContentEntry[], budget: Budget): readonly Offer[] {
  const offers = entries.length === 1 ? (entries[0]?.offers ?? []) : entries.flatMap(({ offers }) => offers);
  budget.spend(offers.reduce((terms, { demands }) => terms + 1 + demands.length, entries.length) * TERM_WORK);
  return offers;
}

/** Narrowness is containment, not length: `/a` is narrower than `/*a`. */
function linkNarrower(scopeMatches: readonly ScopeMatch[], budget: Budget): void {
  for (const outer of scopeMatches) {
    for (const inner of scopeMatches) {
      if (budget.exhausted) return;
      if (outer === inner || !outer.pattern || !inner.pattern) continue;
      const isInside = contains(outer.pattern, inner.pattern, budget);
      if (!isInside || contains(inner.pattern, outer.pattern, budget)) continue;
      budget.spend(inner.offers.length * RECHECK_WORK);
      outer.narrower.push(inner);
    }
  }
}
