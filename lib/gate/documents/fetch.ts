import type { Download } from '../../outbound/download.js';
import { Failure } from '../../outbound/failure.js';
import type { Outbound } from '../../outbound/outbound.js';
import type { Turn } from '../../outbound/request.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Target } from '../../terms/path/target.js';
import { redirectTarget } from '../locate/redirect.js';
import { MOST_DOCUMENT_BYTES, Unreadable } from './kind.js';

/** The fields for a request to one URL, which depend on the copy that is held. */
export type FieldsFor = (url: Target) => string[];

/** A `Failure` is the site's doing. Any other refusal is the proxy's own, and is not held against the site. */
export type Fetched = (Download & { readonly url: Target }) | Unreadable | Refusal;

/** Readies one hop: where it really goes, and in which turn. */
export type Clearance = (
  target: Target,
  isRedirected: boolean,
) => Promise<{ readonly target: Target; readonly turn?: Turn } | Unreadable | Refusal>;

// RFC 9309 §2.3.1.2.
const MOST_REDIRECTS = 5;

/** Requests a document and follows its redirects. `timeoutMs` covers all hops, but not the waits for turns. */
export async function fetchDocument(
  outbound: Outbound,
  first: Target,
  fieldsFor: FieldsFor,
  clear: Clearance,
  timeoutMs: number,
): Promise<Fetched> {
  let next = first;
  let leftMs = timeoutMs;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const hop = await clear(next, redirects > 0);
    if (hop instanceof Refusal || hop instanceof Unreadable) return hop;
    const { target, turn } = hop;
    const startedAt = performance.now();
    const request = { target, headers: fieldsFor(target), maxBytes: MOST_DOCUMENT_BYTES, timeoutMs: leftMs };
    const download = await outbound.download(request, turn);
    leftMs = Math.max(1, leftMs - (performance.now() - startedAt));
    if (download instanceof Refusal) {
      const isLedAstray = redirects > 0 && download.code === 'private-address';
      return isLedAstray ? new Failure('it redirects to a private address') : download;
    }
    const location = redirectTarget(download.status, download.fields, target);
    if (!location) return { ...download, url: target };
    next = location;
  }
  return new Failure(`it redirects more than ${MOST_REDIRECTS} times`);
}
