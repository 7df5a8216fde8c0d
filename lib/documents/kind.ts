import type { Evidence, Source } from '../refusal/refusal.js';
import type { Target } from '../http/target.js';
import type { NoteListener } from '../terms/notes.js';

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
    /** What the site answered, if it did. */
    readonly evidence?: Evidence,
  ) {}
}

/** All that differs between robots.txt, licences, TDMRep files and manifests. */
export interface Kind<Value> {
  readonly name: Evidence['kind'];
  /** For the `Accept` field. */
  readonly mediaType: string;
  /** Seconds to keep a file that was found, or was missing, if the response states no lifetime. */
  readonly foundSeconds: number;
  readonly missingSeconds: number;
  /** About how many bytes of memory each character takes once it is parsed. */
  readonly weight: number;
  /** Bytes of memory beyond that, where they depend on what the file says more than on its length. */
  extraBytes?(value: Value): number;
  /** Whether a file that was found states nothing, as an empty one or a web page does. */
  isBlank?(value: Value): boolean;
  /** Seconds for which redirects that never end count as "there is none". Without it, they are a failure. */
  readonly endlessRedirectSeconds?: number;
  /** Whether a status says "there is none", which is an answer, not a failure. */
  isMissing(status: number): boolean;
  parse(served: Served, note?: NoteListener): Value | Unreadable | Promise<Value | Unreadable>;
  /** How old a copy may be and still govern while the site fails. */
  usableDays(value: Value | undefined): number;
}

export interface Document<Value> {
  /** `undefined` if the site has none. */
  readonly value: Value | undefined;
  readonly source: Source;
  readonly evidence: Evidence;
}

/** RFC 9309 §2.5 asks for at least 500 KiB. */
export const MAX_DOCUMENT_BYTES = 512 * 1024;
export const DAY_SECONDS = 86_400;
export const KEPT_DAYS = 90;

/** RFC 9309 §2.3.1.3. A 408 or a 429 asks for another try, and does not say that there is nothing. */
export function isUnavailable(status: number): boolean {
  return status >= 400 && status < 500 && status !== 408 && status !== 429;
}
