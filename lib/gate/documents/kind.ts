import type { Source } from '../../refusal/refusal.js';
import type { Target } from '../../terms/path/target.js';

/** A document as a site served it. */
export interface Served {
  readonly text: string;
  /** There was more than the size limit. */
  readonly truncated: boolean;
  /** Where it was found, after any redirects. */
  readonly url: Target;
}

/** Why a document cannot be had or understood: a clause in our own words. */
export class Unreadable {
  constructor(
    readonly cause: string,
    /** Seconds until it is asked for again. */
    readonly retryAfter?: number,
  ) {}
}

/** All that differs between robots.txt, licences, TDMRep files and manifests. */
export interface Kind<Value> {
  readonly name: 'robots' | 'licence' | 'tdmrep' | 'manifest';
  /** For the `Accept` field. */
  readonly mediaType: string;
  /** Seconds to keep an answer whose own fields do not say. */
  readonly foundSeconds: number;
  readonly missingSeconds: number;
  /** About how many bytes of memory each character takes once it is parsed. */
  readonly weight: number;
  /** Whether a status says "there is none", which is an answer, not a failure. */
  isMissing(status: number): boolean;
  parse(served: Served): Value | Unreadable | Promise<Value | Unreadable>;
  /** How old a copy may be and still govern while the site fails. */
  usableDays(value: Value | undefined): number;
}

export interface Document<Value> {
  /** `undefined` if the site has none. */
  readonly value: Value | undefined;
  readonly source: Source;
}

/** RFC 9309 §2.5 asks for at least 500 KiB. */
export const MOST_DOCUMENT_BYTES = 512 * 1024;
export const DAY_SECONDS = 86_400;
export const KEPT_DAYS = 90;

/** RFC 9309 §2.3.1.3. A 429 is the site asking for patience, not saying that there is nothing. */
export function isUnavailable(status: number): boolean {
  return status >= 400 && status < 500 && status !== 429;
}
