import type { Budget } from '../path/budget.js';
import { matches, type Pattern } from '../path/pattern.js';
import type { Reading } from '../path/readings.js';
import { contains } from '../path/scope.js';
import type { Entry, Offer, RslDocument } from './document.js';

/** The offers of all entries that cover a page with one and the same scope. */
export interface Cover {
  /** Absent for `url=""`. */
  readonly pattern: Pattern | undefined;
  readonly reading: Reading | undefined;
  readonly offers: readonly Offer[];
  /** The covers whose scope lies strictly inside this one. */
  readonly narrower: Cover[];
}

// In the budget's unit: what it costs to weigh one entry, offer or demand, and to look at one again.
const TERM_WORK = 1000;
const GLANCE_WORK = 50;

/**
 * What covers the path as requested; where nothing does, what the fewest operations reach.
 * Entries with `url=""` are broader than any other.
 */
export function coversOf(
  { scopes, unscoped }: RslDocument,
  authority: string,
  readings: readonly Reading[],
  budget: Budget,
): Cover[] {
  const covers: Cover[] = [];
  for (const reading of readings) {
    if (reading.operations.length > (covers[0]?.reading?.operations.length ?? Infinity)) break;
    const first = covers.length;
    for (const { pattern, entries } of scopes.matching(reading.path, budget)) {
      const here = entries.filter((entry) => !entry.authority || matches(entry.authority, authority, budget));
      if (here.length > 0) covers.push({ pattern, reading, offers: pool(here, budget), narrower: [] });
    }
    if (covers.length - first > 1) nest(covers.slice(first), budget);
  }
  const scoped = unscoped.length > 0 ? [...covers] : covers;
  for (const entries of unscoped) {
    covers.push({ pattern: undefined, reading: undefined, offers: pool(entries, budget), narrower: scoped });
  }
  return covers;
}

function pool(entries: readonly Entry[], budget: Budget): readonly Offer[] {
  const offers = entries.length === 1 ? (entries[0]?.offers ?? []) : entries.flatMap(({ offers }) => offers);
  budget.spend(offers.reduce((terms, { demands }) => terms + 1 + demands.length, entries.length) * TERM_WORK);
  return offers;
}

/** Narrowness is containment, not length: `/a` is narrower than `/*a`. */
function nest(covers: readonly Cover[], budget: Budget): void {
  for (const outer of covers) {
    for (const inner of covers) {
      if (budget.exhausted) return;
      if (outer === inner || !outer.pattern || !inner.pattern) continue;
      const isInside = contains(outer.pattern, inner.pattern, budget);
      if (!isInside || contains(inner.pattern, outer.pattern, budget)) continue;
      budget.spend(inner.offers.length * GLANCE_WORK);
      outer.narrower.push(inner);
    }
  }
}
