import type { Payment } from '../../refusal/refusal.js';
import type { Pattern } from '../path/pattern.js';
import type { PatternIndex } from '../path/pattern-index.js';

/** An RSL 1.0 document, reduced to what bears on a decision. */
export interface RslDocument {
  readonly maxAgeDays?: number;
  readonly scopes: PatternIndex<PathScope>;
  /** The entries with `url=""`, which cover whatever pointed to the document. */
  readonly unscoped: readonly (readonly ContentEntry[])[];
}

/** Entries for one set of paths, whose offers are alternatives to each other. */
export interface PathScope {
  readonly pattern: Pattern;
  readonly entries: ContentEntry[];
}

/** One `<content>` element. */
export interface ContentEntry {
  /** Only for an entry whose `url` is absolute. */
  readonly authority: Pattern | undefined;
  readonly offers: readonly Offer[];
}

export type ListType = 'usage' | 'user' | 'geo';

/** Tokens in lower case, by the type of their list. A type with no list is absent, and `all` is everyone. */
export type TokenLists = Readonly<Record<ListType, ReadonlySet<string> | undefined>>;

/** One `<license>` element: a set of terms that may be taken whole. */
export interface Offer {
  readonly permits: TokenLists;
  readonly prohibits: TokenLists;
  /** What it takes an account or a token to meet; absent if it is free. */
  readonly price: Price | undefined;
  /** It has a price or a `<payment>`, even a free one. */
  readonly statesPrice: boolean;
  readonly attribution: boolean;
  /** The URLs of shared licences, such as those of Creative Commons. */
  readonly standards: readonly string[];
  readonly demands: readonly ReportingDemand[];
}

export interface Price {
  readonly kind: 'payment' | 'server' | 'encrypted';
  readonly payment: Payment;
  /** Absent unless a licence server's token is all that it takes. */
  readonly token?: TokenRequest;
}

/** What a licence server is asked for. The first three are exactly as the licence has them. */
export interface TokenRequest {
  readonly server: string;
  /** The entry's `url`. */
  readonly resource: string;
  /** The whole `<license>` element. */
  readonly licenceText: string;
  /** Absent if the offer is free. */
  readonly payment?: Payment;
}

/** One `<reporting>` element. */
export interface ReportingDemand {
  readonly endpoint: string | undefined;
  /** For a demand with no endpoint: the URL of a manifest that names one, as it is written. */
  readonly manifest: string | undefined;
  /** Why no proxy could meet it, as a clause in our own words; absent for plain retrieval reports. */
  readonly whyUnmeetable: string | undefined;
}

export interface UnreadableLicence {
  /** Our own words, completing "The licence …". */
  readonly unreadable: string;
}
