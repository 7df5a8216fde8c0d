import { CATALOGUE, type RefusalCode } from './catalogue.js';

/** The document that decided. */
export interface Source {
  readonly url: string;
  /** RFC 3339. */
  readonly fetchedAt?: string;
  /** The site could not be reached, so an older copy governs. */
  readonly stale?: boolean;
}

/** The statement that decided, rebuilt from its parsed parts so that it carries no prose from a site. */
export interface Rule {
  readonly text: string;
  readonly line?: number;
  readonly group?: string;
  readonly match?: 'prefix' | 'wildcard' | 'anchored';
}

/** What a licence asks in return. */
export interface Payment {
  readonly type?: string;
  readonly amount?: string;
  readonly currency?: string;
  /** Where to get a licence. */
  readonly url?: string;
}

export interface Grounds {
  readonly source?: Source;
  readonly rule?: Rule;
  readonly reading?: { readonly path: string; readonly operations: readonly string[] };
  readonly payment?: Payment;
  /** Seconds until a retry can succeed. */
  readonly retryAfter?: number;
  /** The page was asked for before it was withheld. */
  readonly requested?: boolean;
  /** These two replace the catalogue's. */
  readonly status?: number;
  readonly remedy?: string;
}

/** A "no" with its reason. It is returned, never thrown; it is a class so that `instanceof` tells it from a value. */
export class Refusal {
  constructor(
    readonly code: RefusalCode,
    /** What happened and whose rule it is. A language model reads it: never quote a site's prose. */
    readonly detail: string,
    readonly grounds: Grounds = {},
  ) {}

  get status(): number {
    return this.grounds.status ?? CATALOGUE[this.code].status;
  }

  with(grounds: Grounds): Refusal {
    return new Refusal(this.code, this.detail, { ...this.grounds, ...grounds });
  }
}

const LONGEST_QUOTE = 200;

/** Caps a pattern or URL that a site chose. */
export function clip(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE - 3)}...` : text;
}
