import { freshnessSeconds } from '../http/freshness.js';
import { HeaderList } from '../http/headers.js';
import type { Target } from '../http/target.js';
import { decodeText } from '../http/text.js';
import { type DocumentResponse, MAX_REDIRECTS } from './fetch.js';
import { DAY_SECONDS, type Kind } from './kind.js';

/** A site's answer about one document, as the store keeps it. Copies outlive upgrades, so a new field must be optional. */
export interface Copy {
  /** Where it was found, after any redirects. */
  readonly url: string;
  /** Absent if the site has no such file. */
  readonly text?: string;
  /** The bytes were a UTF-8 byte order mark, then `text`. */
  readonly hasBom?: true;
  /** The bytes in base64, only where `text` cannot give them back: UTF-16, or bytes that are not UTF-8. */
  readonly base64?: string;
  readonly status?: number;
  readonly truncated: boolean;
  readonly fetchedAt: number;
  /** How long the site lets it be used. */
  readonly freshSeconds: number;
  /** Set if the file had rules and is now empty or missing: when that was first seen. It is then refetched sooner. */
  readonly vanishedAt?: number;
  readonly etag?: string;
  readonly lastModified?: string;
}

const BOM = '\uFEFF';

/** The header fields by which firewalls mark a challenge: Cloudflare, AWS, Vercel and SiteGround. */
const CHALLENGE_FIELDS = ['cf-mitigated', 'x-amzn-waf-action', 'x-vercel-mitigated', 'sg-captcha'];

/** Detects an answer that is not the document, such as a firewall's challenge. Gives the cause, for a refusal. */
export function interruptionIn({ status, headers, body, isEndless }: DocumentResponse): string | undefined {
  if (CHALLENGE_FIELDS.some((name) => /challenge|captcha/i.test(headers.get(name) ?? '')))
    return "a firewall answered with a challenge, in the site's place";
  // Some firewalls mark a challenge only by status 202, with a page of script or an empty body.
  if (status === 202 && /^\s*(?:<(?:!doctype\s+html|html|script)|$)/i.test(decodeText(body)))
    return 'it answered with status 202 and no file';
  return isEndless ? `it redirects more than ${MAX_REDIRECTS} times` : undefined;
}

/** Makes a copy from an answer, or renews `earlier` after a 304. Gives `undefined` if the status is a failure. */
export function copyOf(
  kind: Kind<unknown>,
  { status, headers, body, truncated, url }: DocumentResponse,
  earlier: Copy | undefined,
  now: number,
): Copy | undefined {
  const lifetime = (unstated: number): number =>
    Math.min(freshnessSeconds(headers, now) ?? unstated, DAY_SECONDS);
  if (status === 304 && earlier?.url === url.href) {
    return { ...earlier, fetchedAt: now, freshSeconds: lifetime(earlier.freshSeconds) };
  }
  const answer = { url: url.href, status, truncated, fetchedAt: now };
  if (kind.isMissing(status)) return { ...answer, freshSeconds: lifetime(kind.missingSeconds) };
  if (status >= 300) return undefined;
  return {
    ...answer,
    ...textOf(body),
    freshSeconds: lifetime(kind.foundSeconds),
    etag: headers.first('etag'),
    lastModified: headers.first('last-modified'),
  };
}

/** Takes redirects that never end for a missing file, if the kind of document allows that, as robots.txt does. */
export function copyOfEndless(kind: Kind<unknown>, answer: DocumentResponse, now: number): Copy | undefined {
  const { url, status, isEndless } = answer;
  const freshSeconds = isEndless ? kind.endlessRedirectSeconds : undefined;
  return freshSeconds ? { url: url.href, status, truncated: false, fetchedAt: now, freshSeconds } : undefined;
}

function textOf(body: Buffer): Pick<Copy, 'text' | 'hasBom' | 'base64'> {
  const text = decodeText(body);
  if (body.equals(Buffer.from(text))) return { text };
  return body.equals(Buffer.from(BOM + text))
    ? { text, hasBom: true }
    : { text, base64: body.toString('base64') };
}

/** The bytes that were read; `undefined` if the site has no such file. */
export function bytesOf({ text, hasBom, base64 }: Copy): Buffer | undefined {
  if (base64 !== undefined) return Buffer.from(base64, 'base64');
  return text === undefined ? undefined : Buffer.from(hasBom ? BOM + text : text);
}

/** The headers of a request for a document. It is conditional only if the copy `held` came from this very URL. */
export function headersToAsk(kind: Kind<unknown>, url: Target, held: Copy | undefined): HeaderList {
  const headers = ['Accept', `${kind.mediaType}, */*;q=0.1`];
  const validators = held?.url === url.href ? held : undefined;
  if (validators?.etag) headers.push('If-None-Match', validators.etag);
  if (validators?.lastModified) headers.push('If-Modified-Since', validators.lastModified);
  return new HeaderList(headers);
}
