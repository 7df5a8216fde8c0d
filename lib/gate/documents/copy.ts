import type { Download } from '../../outbound/download.js';
import { freshnessSeconds } from '../../outbound/freshness.js';
import type { Target } from '../../terms/path/target.js';
import { decodeText } from '../../terms/text.js';
import { DAY_SECONDS, type Kind } from './kind.js';

/** A site's answer about one document, as the store keeps it. */
export interface Copy {
  /** Where it was found, after any redirects. */
  readonly url: string;
  /** Absent if the site has none. */
  readonly text?: string;
  readonly truncated: boolean;
  readonly fetchedAt: number;
  /** How long the site lets it be used. */
  readonly freshSeconds: number;
  readonly etag?: string;
  readonly lastModified?: string;
}

/** The copy that an answer gives or renews; `undefined` if its status is a failure. */
export function copyOf(
  kind: Kind<unknown>,
  { status, fields, body, truncated, url }: Download & { readonly url: Target },
  earlier: Copy | undefined,
  now: number,
): Copy | undefined {
  const lifetime = (unstated: number): number =>
    Math.min(freshnessSeconds(fields, now) ?? unstated, DAY_SECONDS);
  if (status === 304 && earlier?.url === url.href) {
    return { ...earlier, fetchedAt: now, freshSeconds: lifetime(earlier.freshSeconds) };
  }
  const answer = { url: url.href, truncated, fetchedAt: now };
  if (kind.isMissing(status)) return { ...answer, freshSeconds: lifetime(kind.missingSeconds) };
  if (status >= 300) return undefined;
  return {
    ...answer,
    text: decodeText(body),
    freshSeconds: lifetime(kind.foundSeconds),
    etag: fields.first('etag'),
    lastModified: fields.first('last-modified'),
  };
}

/** Validators go only to the URL that gave them. */
export function fieldsToAsk(kind: Kind<unknown>, url: Target, held: Copy | undefined): string[] {
  const fields = ['Accept', `${kind.mediaType}, */*;q=0.1`];
  if (held?.url !== url.href) return fields;
  if (held.etag) fields.push('If-None-Match', held.etag);
  if (held.lastModified) fields.push('If-Modified-Since', held.lastModified);
  return fields;
}
