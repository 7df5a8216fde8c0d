import { CATALOGUE, type RefusalCode } from './catalogue.js';

/** The document that decided. */
export interface Source {
  readonly url: string;
  /** RFC 3339. */
  readonly fetchedAt?: string;
  /** The site could not be reached, so an older copy governs. */
  readonly stale?: boolean;
}

/** A document as it stood when it governed a request. It goes to the audit record, never to the client. */
export interface Evidence {
  readonly kind: 'robots' | 'licence' | 'tdmrep' | 'manifest';
  readonly url: string;
  /** Absent for a licence within a page, and for a missing file whose stored copy does not say. */
  readonly status: number | undefined;
  /** Hex, of the decoded bytes that were read; absent if the site gave no file. */
  readonly sha256?: string;
  /** RFC 3339. */
  readonly fetchedAt: string;
  readonly stale: boolean;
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
  /** The flag with which the operator could mend it, such as `--service api.example.com`. */
  readonly fix?: string;
  /** These three replace the catalogue's. */
  readonly status?: number;
  readonly title?: string;
  readonly remedy?: string;
}

/** A "no" with its reason. It is returned, never thrown; it is a class so that `instanceof` tells it from a value. */
export class Refusal {
  constructor(
    readonly code: RefusalCode,
    /** What happened and whose rule it is. A language model reads it: never quote a site's prose. */
    readonly detail: string,
    readonly grounds: Grounds = {},
    /** The documents that governed, where a site's terms were consulted. */
    readonly terms?: readonly Evidence[],
  ) {}

  get status(): number {
    return this.grounds.status ?? CATALOGUE[this.code].status;
  }

  with(grounds: Grounds): Refusal {
    return new Refusal(this.code, this.detail, { ...this.grounds, ...grounds }, this.terms);
  }

  withTerms(terms: readonly Evidence[]): Refusal {
    return new Refusal(this.code, this.detail, this.grounds, terms);
  }
}

const MAX_QUOTE_LENGTH = 200;

/** Caps a pattern or URL that a site chose. */
export function clip(text: string): string {
  return text.length > MAX_QUOTE_LENGTH ? `${text.slice(0, MAX_QUOTE_LENGTH - 3)}...` : text;
}

export function badRequest(detail: string, grounds?: Grounds): Refusal {
  return new Refusal('bad-request', detail, grounds);
}

export function refuseLongUrl(url: string, maxBytes: number): Refusal | undefined {
  if (url.length <= maxBytes) return undefined;
  return badRequest(`The URL is longer than ${maxBytes} bytes (limits.urlBytes).`, { status: 414 });
}
