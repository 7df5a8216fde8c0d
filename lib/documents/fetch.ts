import type { HeaderList } from '../http/headers.js';
import { redirectTarget } from '../http/redirect.js';
import type { Target } from '../http/target.js';
import { type Download, download } from '../outbound/download.js';
import type { Send } from '../outbound/send.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { ScheduledOptions } from '../pacing/scheduler.js';
import type { ResumePoints } from '../pacing/resume-points.js';
import { MAX_DOCUMENT_BYTES, Unreadable } from './kind.js';

/** The headers for a request to one URL, which depend on the copy that is held. */
export type HeadersFor = (url: Target) => HeaderList;

/** The last response to a request for a document. */
export interface DocumentResponse extends Download {
  readonly url: Target;
  /** It is one redirect more than is followed. */
  readonly isEndless?: boolean;
}

/** An `UpstreamFailure` is the site's doing. Any other refusal is the proxy's own, and is not held against the site. */
export type FetchedDocument = DocumentResponse | Unreadable | Refusal;

/** One request in a chain of redirects, and how it waits for its host. */
export interface Hop extends Pick<ScheduledOptions, 'wait' | 'pace' | 'isBackground' | 'opensSpare'> {
  readonly target: Target;
}

export type PreparedHop = Promise<Hop | Unreadable | Refusal>;

export interface DocumentFetchOptions {
  readonly headersFor: HeadersFor;
  readonly prepare: (url: Target, isRedirected: boolean) => PreparedHop;
  readonly send: Send<ScheduledOptions>;
  readonly resumePoints: ResumePoints;
  /** It covers all hops, but not the waits for turns. */
  readonly timeoutMs: number;
}

// RFC 9309 §2.3.1.2.
export const MAX_REDIRECTS = 5;

/** Requests a document and follows its redirects. */
export async function fetchDocument(first: Target, options: DocumentFetchOptions): Promise<FetchedDocument> {
  const { headersFor, prepare, send, resumePoints } = options;
  const key = `document ${first.href}`;
  const start = { url: first, redirects: 0 };
  let { timeoutMs } = options;
  for (let { url, redirects } = resumePoints.take<typeof start>(key) ?? start; ; redirects++) {
    const hop = await prepare(url, redirects > 0);
    if (hop instanceof Refusal || hop instanceof Unreadable) return hop;
    const { target } = hop;
    const request = { target, headers: headersFor(target), maxBytes: MAX_DOCUMENT_BYTES, timeoutMs };
    const response = await download((sent, how) => send(sent, { ...how, ...hop }), request);
    if (response instanceof Refusal) {
      if (redirects === 0) return response;
      if (response.code === 'private-address')
        return new UpstreamFailure('it redirects to a private address');
      return resumePoints.save(key, { url, redirects }, response);
    }
    timeoutMs = Math.max(1, timeoutMs - response.elapsedMs);
    const location = redirectTarget(response.status, response.headers, target);
    if (!location || redirects >= MAX_REDIRECTS)
      return { ...response, url: target, isEndless: location !== undefined };
    url = location;
  }
}
