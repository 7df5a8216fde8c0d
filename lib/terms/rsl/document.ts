import type { Payment } from '../../refusal/refusal.js';
import type { Pattern } from '../path/pattern.js';
import type { PatternIndex } from '../path/pattern-index.js';

/** An RSL 1.0 document, reduced to what bears on a decision. */
export interface RslDocument {
  readonly maxAgeDays?: number;
  readonly scopes: PatternIndex<PathScope>;
  /** The entries with `url=""`, which cover whatever pointed to the document. */
  readonly unscoped: readonly (readonly Entry[])[];
}

/** Entries for one set of paths, whose offers are alternatives to each other. */
export interface PathScope {
  readonly pattern: Pattern;
  readonly entries: Entry[];
}

/** One `<content>` element. */
export interface Entry {
  /** Only for an entry whose `url` is absolute. */
  readonly authority: Pattern | undefined;
  readonly offers: readonly Offer[];
}

export type ListType = 'usage' | 'user' | 'geo';

/** Tokens in lower case, by the type of their list. A type with no list is absent. */
export type Lists = Readonly<Record<ListType, ReadonlySet<string> | undefined>>;

/** One `<license>` element: a set of terms that may be taken whole. */
export interface Offer {
  readonly permits: Lists;
  readonly prohibits: Lists;
  /** What it asks that the proxy cannot give; absent if it is free. */
  readonly price: Price | undefined;
  /** It has a price or a `<payment>`, even a free one. */
  readonly speaksOfPrice: boolean;
  readonly attribution: boolean;
  /** The URL of a shared licence, such as one of Creative Commons. */
  readonly standard: string | undefined;
  readonly demands: readonly Demand[];
}

export interface Price {
  readonly kind: 'payment' | 'server' | 'encrypted';
  readonly payment: Payment;
}

/** One `<reporting>` element. */
export interface Demand {
  readonly endpoint: string | undefined;
  /** Why no proxy could meet it, as a clause in our own words; absent for plain retrieval reports. */
  readonly obstacle: string | undefined;
}

export interface Unreadable {
  /** Our own words, completing "The licence …". */
  readonly unreadable: string;
}
