import type { Download } from '../../outbound/download.js';
import { Failure } from '../../outbound/failure.js';
import type { Outbound } from '../../outbound/outbound.js';
import type { Pacing } from '../../outbound/request.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Target } from '../../terms/path/target.js';
import { redirectTarget } from '../locate/redirect.js';
import type { Bookmarks } from '../pacing/bookmarks.js';
import { MOST_DOCUMENT_BYTES, Unreadable } from './kind.js';

/** The fields for a request to one URL, which depend on the copy that is held. */
export type FieldsFor = (url: Target) => string[];

/** A `Failure` is the site's doing. Any other refusal is the proxy's own, and is not held against the site. */
export type Fetched = (Download & { readonly url: Target }) | Unreadable | Refusal;

/** Readies one hop: where it really goes, and in which turn. */
export type Clearance = (
  target: Target,
  isRedirected: boolean,
) => Promise<(Pacing & { readonly target: Target }) | Unreadable | Refusal>;

export interface Hop {
  readonly url: Target;
  readonly redirects: number;
}

export interface Fetching {
  readonly outbound: Outbound;
  readonly clear: Clearance;
  readonly bookmarks: Bookmarks<Hop>;
  /** It covers all hops, but not the waits for turns. */
  readonly timeoutMs: number;
}

// RFC 9309 §2.3.1.2.
const MOST_REDIRECTS = 5;

/** Requests a document and follows its redirects. */
export async function fetchDocument(
  first: Target,
  fieldsFor: FieldsFor,
  { outbound, clear, bookmarks, timeoutMs }: Fetching,
): Promise<Fetched> {
  let { url, redirects } = bookmarks.take(first.href) ?? { url: first, redirects: 0 };
  for (let leftMs = timeoutMs; redirects <= MOST_REDIRECTS; redirects++) {
    const cleared = await clear(url, redirects > 0);
    if (cleared instanceof Refusal && redirects > 0) bookmarks.leave(first.href, { url, redirects }, cleared);
    if (cleared instanceof Refusal || cleared instanceof Unreadable) return cleared;
    const { target } = cleared;
    const startedAt = performance.now();
    const request = { target, headers: fieldsFor(target), maxBytes: MOST_DOCUMENT_BYTES, timeoutMs: leftMs };
    const download = await outbound.download(request, cleared);
    leftMs = Math.max(1, leftMs - (performance.now() - startedAt));
    if (download instanceof Refusal) {
      const isLedAstray = redirects > 0 && download.code === 'private-address';
      return isLedAstray ? new Failure('it redirects to a private address') : download;
    }
    const location = redirectTarget(download.status, download.fields, target);
    if (!location) return { ...download, url: target };
    url = location;
  }
  return new Failure(`it redirects more than ${MOST_REDIRECTS} times`);
}
