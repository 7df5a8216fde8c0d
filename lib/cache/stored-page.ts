import type CachePolicy from 'http-cache-semantics';
import { lazyPackage } from '../config/package.js';
import { Body } from '../http/body.js';
import { canDecode } from '../http/codings.js';
import { freshnessSeconds } from '../http/freshness.js';
import { HeaderList } from '../http/headers.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';

const loadCachePolicy = lazyPackage<typeof CachePolicy>('http-cache-semantics');

const STREAM_TYPE = /^\s*(?:text\/event-stream|multipart\/x-mixed-replace)/i;
/** Wherever they stand, since sites also part directives with semicolons or spaces. */
const NOT_FOR_SHARING = /private|no-store|no-cache/i;
const OF_ONE_CLIENT = [
  'set-cookie',
  'crawler-charged',
  'payment-response',
  'x-payment-response',
  'payment-receipt',
];
const ACCEPTED_CODING = /^\s*([\w-]+)\s*(?:$|;\s*q=(?:1|0\.0*[1-9]))/i;
const CHUNK_BYTES = 65_536;
const ENTRY_BYTES = 1500;

/** One response that a shared cache may keep (RFC 9111). */
export class StoredPage {
  /** The names of the request headers that choose between a URL's variants. */
  readonly vary: readonly string[];
  readonly variant: string;
  body: Buffer = Buffer.alloc(0);
  readonly #head: Omit<HttpResponse, 'body'>;
  readonly #policy: CachePolicy;
  readonly #codings: readonly string[];
  /** By `performance.now()`, so that a change of the system's clock cannot make a page fresh again. */
  readonly #madeAt: number;
  readonly #freshUntil: number;

  private constructor(request: HttpRequest, { status, reason, headers }: HttpResponse, policy: CachePolicy) {
    const apparentAgeMs = Date.now() - Date.parse(headers.first('date') ?? '') - 1000 || 0;
    this.#head = { status, reason, headers: headers.without('age') };
    this.#policy = policy;
    this.#codings = headers
      .tokens('content-encoding')
      .filter((coding) => coding !== 'identity' && canDecode(coding));
    this.#madeAt = performance.now() - Math.max(apparentAgeMs, policy.age() * 1000);
    // The library takes the last of two lifetimes, and `Expires: 3600` for a year.
    const isForSharedCaches = /s-maxage/i.test(headers.get('cache-control') ?? '');
    const atMost = isForSharedCaches ? Infinity : (freshnessSeconds(headers, Date.now()) ?? 0);
    this.#freshUntil = Math.min(this.#madeAt + policy.maxAge() * 1000, performance.now() + atMost * 1000);
    this.vary = headers.tokens('vary');
    this.variant = variantOf(request, this.vary);
  }

  /** The page, still without its body; or `undefined` if it has no lifetime left, or it is not for sharing. */
  static of(request: HttpRequest, response: HttpResponse): StoredPage | undefined {
    const { status, headers } = response;
    if (!headers.has('cache-control') && !headers.has('expires')) return undefined;
    if (status >= 500 || NOT_FOR_SHARING.test(headers.get('cache-control') ?? '')) return undefined;
    if (OF_ONE_CLIENT.some((name) => headers.has(name))) return undefined;
    if (headers.tokens('vary').includes('*') || STREAM_TYPE.test(headers.get('content-type') ?? ''))
      return undefined;
    const policy = new (loadCachePolicy())(
      { headers: objectOf(request.headers) },
      { status, headers: objectOf(headers) },
      { shared: true, cacheHeuristic: 0, immutableMinTimeToLive: 0 },
    );
    const page = policy.maxAge() > 0 ? new StoredPage(request, response, policy) : undefined;
    return page && page.#freshUntil > performance.now() ? page : undefined;
  }

  get bytes(): number {
    return this.#head.headers.raw.reduce(
      (sum, text) => sum + 2 * text.length,
      ENTRY_BYTES + this.variant.length + this.body.length,
    );
  }

  /** Some sites compress by `Accept-Encoding` and do not say so in `Vary`. */
  matches(request: HttpRequest): boolean {
    const isAccepted = (coding: string): boolean =>
      (request.headers.get('accept-encoding') ?? '')
        .split(',')
        .some((offer) => ACCEPTED_CODING.exec(offer)?.[1]?.toLowerCase() === coding);
    return variantOf(request, this.vary) === this.variant && this.#codings.every(isAccepted);
  }

  isFreshFor({ headers }: HttpRequest): boolean {
    if (performance.now() >= this.#freshUntil) return false;
    return (
      !headers.has('cache-control') ||
      this.#policy.satisfiesWithoutRevalidation({ headers: objectOf(headers) })
    );
  }

  /** A response of its own for each client. `cacheStatus` follows our name in `Cache-Status` (RFC 9211). */
  serve(cacheStatus: string): HttpResponse {
    const { status, reason, headers } = this.#head;
    const age = String(Math.floor((performance.now() - this.#madeAt) / 1000));
    return {
      status,
      reason,
      headers: headers.with('Age', age, 'Cache-Status', `goodguest; ${cacheStatus}`),
      body: bodyOf(this.body),
    };
  }

  /** The request that asks the site whether this page still holds. */
  revalidation(request: HttpRequest): HttpRequest {
    const [etag, lastModified] = ['etag', 'last-modified'].map((name) => this.#head.headers.first(name));
    const validators = [
      ...(etag ? ['If-None-Match', etag] : []),
      ...(lastModified ? ['If-Modified-Since', lastModified] : []),
    ];
    return { ...request, headers: request.headers.with(...validators) };
  }

  /** RFC 9111 §3.2: this page under the headers of a 304, but for those that describe the body's bytes. */
  renewedBy(notModified: HeaderList): HttpResponse {
    const { status, reason, headers } = this.#head;
    const updates = notModified.without(
      'content-length',
      'content-encoding',
      'content-type',
      'transfer-encoding',
    );
    const kept = headers.without('date', ...updates.entries().map(([name]) => name));
    return {
      status,
      reason,
      headers: new HeaderList([...kept.raw, ...updates.raw]),
      body: bodyOf(this.body),
    };
  }
}

/** RFC 9111 §4.3.2: a 304 in place of a stored page, if the client says that it has this very one. */
export function unlessUnchanged({ headers: asked }: HttpRequest, response: HttpResponse): HttpResponse {
  const { status, headers, body } = response;
  const tags = asked.get('if-none-match');
  const since = asked.first('if-modified-since');
  if (status !== 200 || (tags ?? since) === undefined) return response;
  const etag = headers.first('etag')?.replace(/^W\//, '');
  const isUnchanged =
    tags === undefined
      ? Date.parse(headers.first('last-modified') ?? '') <= Date.parse(since ?? '')
      : tags.split(',').some((tag) => ['*', etag].includes(tag.trim().replace(/^W\//, '')));
  if (!isUnchanged) return response;
  body.cancel();
  const kept = headers.without('content-length', 'content-encoding', 'content-type');
  return { status: 304, reason: 'Not Modified', headers: kept, body: bodyOf(Buffer.alloc(0)) };
}

export function variantOf({ headers }: HttpRequest, vary: readonly string[]): string {
  return vary.length === 0 ? '' : JSON.stringify(vary.map((name) => headers.get(name)));
}

function objectOf(headers: HeaderList): Record<string, string> {
  const object = Object.fromEntries(headers.entries().map(([name]) => [name, headers.get(name) ?? '']));
  // The library matches directives in lower case only.
  if (object['cache-control']) object['cache-control'] = object['cache-control'].toLowerCase();
  return object;
}

/** Gives the bytes at the pace at which they are read. */
function bodyOf(bytes: Buffer): Body {
  let offset = 0;
  const resume = (): void => {
    while (offset < bytes.length) if (!body.push(bytes.subarray(offset, (offset += CHUNK_BYTES)))) return;
    body.end();
  };
  const body = new Body({ resume, abort: () => {} });
  resume();
  return body;
}
