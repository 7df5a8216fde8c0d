import { CATALOGUE, type RefusalCode } from './catalogue.js';
import { clip, type Grounds, type Refusal } from './refusal.js';

/** A refusal as a client receives it: RFC 9457 problem details. See docs/reference/refusals.md. */
export interface Problem extends Grounds {
  readonly type: string;
  readonly code: RefusalCode;
  readonly status: number;
  readonly title: string;
  readonly detail: string;
  readonly remedy: string;
  readonly url: string | undefined;
  readonly requested: boolean;
  /** The id of the audit record. */
  readonly id: string;
  /** Where the SDKs of model APIs look for something to print. */
  readonly error: { readonly message: string };
}

export function problemOf(refusal: Refusal, url: string | undefined, id: string): Problem {
  const { code, status, detail, grounds } = refusal;
  const { source, rule, reading, payment, retryAfter, fix } = grounds;
  const { title = CATALOGUE[code].title, remedy = CATALOGUE[code].remedy } = grounds;
  return {
    type: `urn:goodguest:refusal:${code}`,
    code,
    status,
    title,
    detail,
    remedy,
    fix,
    url,
    requested: grounds.requested ?? false,
    source: source && { url: clip(source.url), fetchedAt: source.fetchedAt, stale: source.stale },
    rule,
    reading,
    payment,
    retryAfter,
    id,
    error: { message: `goodguest refused this request (${code}). ${detail} ${remedy}` },
  };
}
