import { STATUS_CODES } from 'node:http';
import type { Body } from '../http/body.js';
import { ageSeconds, type Directives, directivesOf, lifetimeSeconds } from '../http/freshness.js';
import { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import { holdsSecret } from '../http/secrets.js';
import { fits, type PageKey, type Variant, variantOf } from './page-key.js';

/** A stored page with its body, as either store gives it. */
export interface Copy {
  readonly page: StoredPage;
  readonly length: number;
  /** Gives `undefined` if the body has since been lost or damaged. */
  open(): Body | Promise<Body | undefined>;
}

/** A stored page as JSON. Its times are in milliseconds, and `storedAt` is by the system's clock. */
export interface PageRecord {
  readonly status: number;
  readonly reason: string;
  readonly headers: readonly string[];
  readonly variant: Variant;
  readonly lifetimeMs: number;
  readonly ageMs: number;
  readonly storedAt: number;
}

/** These answer the client or its request, and not the URL. */
const STATUSES_OF_ONE_CLIENT = [206, 304, 401, 402, 403, 407, 408, 412, 416, 429, 431];
const HEADERS_OF_ONE_CLIENT = [
  'set-cookie',
  'crawler-charged',
  'payment-response',
  'x-payment-response',
  'payment-receipt',
];
const STREAM_TYPE = /^\s*(?:text\/event-stream|multipart\/x-mixed-replace)/i;
const FRAMING = ['content-length', 'transfer-encoding'];
/** Many sites put one lifetime on every answer, and a client that retries a failure should soon reach the site. */
const MAX_FAILURE_SECONDS = 10;

/** The head of a response that a shared cache may keep (RFC 9111). */
export class StoredPage {
  /** It is on disk, or on its way there. */
  isSaved = false;
  readonly variant: Variant;
  readonly headers: HeaderList;
  readonly #record: PageRecord;
  /** By `performance.now()`, so that a change of the system's clock cannot make a page fresh again. */
  readonly #madeAt: number;

  constructor(
    record: PageRecord,
    /** It may outlast its lifetime, by revalidation, and this process, on disk. */
    readonly isDurable = true,
  ) {
    const storedMs = Date.now() - record.storedAt;
    this.variant = record.variant;
    this.headers = new HeaderList(record.headers);
    this.#record = record;
    // If the clock has been set back, the page's age is unknown.
    this.#madeAt = performance.now() - record.ageMs - (storedMs < 0 ? record.lifetimeMs : storedMs);
  }

  /** `undefined` if the response is not for sharing, or has neither a lifetime left nor a validator. */
  static of(key: PageKey, { status, reason, headers }: HttpResponse): StoredPage | undefined {
    const now = Date.now();
    const directives = directivesOf(headers);
    const lifetime = lifetimeSeconds(headers, directives, now) ?? 0;
    if (lifetime === 0 && !headers.has('etag') && !headers.has('last-modified')) return undefined;
    if (!isForSharing(status, headers, directives)) return undefined;
    const age = ageSeconds(headers, now);
    const record = {
      status,
      reason,
      headers: headers.without('age', ...FRAMING).raw,
      variant: variantOf(key, headers),
      lifetimeMs: 1000 * (status >= 500 ? Math.min(lifetime, age + MAX_FAILURE_SECONDS) : lifetime),
      ageMs: 1000 * age,
      storedAt: now,
    };
    // A body that ends with its connection may have been cut unnoticed.
    const isFramed = FRAMING.some((name) => headers.has(name));
    const page = new StoredPage(record, status === 200 && isFramed && !holdsSecret(headers));
    return page.isUseful ? page : undefined;
  }

  get isFresh(): boolean {
    return this.#ageMs < this.#record.lifetimeMs;
  }

  get hasLifetime(): boolean {
    return this.#record.lifetimeMs > this.#record.ageMs;
  }

  get isUseful(): boolean {
    return this.isFresh || this.validators.length > 0;
  }

  /** The request headers that ask the site whether this page still holds: name, value, name, value. */
  get validators(): string[] {
    if (!this.isDurable) return [];
    const [etag, lastModified] = ['etag', 'last-modified'].map((name) => this.headers.first(name));
    return [
      ...(etag ? ['If-None-Match', etag] : []),
      ...(lastModified ? ['If-Modified-Since', lastModified] : []),
    ];
  }

  get #ageMs(): number {
    return performance.now() - this.#madeAt;
  }

  matches(key: PageKey): boolean {
    return fits(key, this.variant, this.headers);
  }

  /** Whether it may be served without asking the site, to a request with these directives (RFC 9111 §5.2.1). */
  isFreshFor(asked: Directives): boolean {
    const age = this.#ageMs / 1000;
    return (
      age < (asked.get('max-age') ?? Infinity) &&
      age + (asked.get('min-fresh') ?? 0) < this.#record.lifetimeMs / 1000
    );
  }

  /** `cacheStatus` follows our name in `Cache-Status` (RFC 9211). */
  serve(body: Body, length: number, cacheStatus: string): HttpResponse {
    const age = String(Math.floor(this.#ageMs / 1000));
    return this.#response(
      this.headers,
      body,
      length,
      'Age',
      age,
      'Cache-Status',
      `goodguest; ${cacheStatus}`,
    );
  }

  /** RFC 9111 §4.3.4. Servers add `W/` or a suffix to a tag when they compress, and often not in their 304. */
  isConfirmedBy(notModified: HeaderList): boolean {
    const [own = '', confirmed = own] = [this.headers, notModified].map((headers) =>
      headers.first('etag')?.replace(/^W\/|(?:-(?:gzip|br|deflate|zstd))?"$/g, ''),
    );
    return own === '' || own === confirmed;
  }

  /** RFC 9111 §3.2: this page under the headers of a 304, but for those that describe the stored bytes. */
  renewedBy(notModified: HeaderList, body: Body, length: number): HttpResponse {
    const updates = notModified.without(...FRAMING, 'content-encoding', 'content-type', 'etag', 'connection');
    const kept = this.headers.without('date', ...updates.entries().map(([name]) => name));
    return this.#response(kept, body, length, ...updates.raw);
  }

  /** Whether storing `renewed` in this page's place would change nothing that counts. */
  isEquivalentTo(renewed: StoredPage): boolean {
    const isSame = ([name]: [string, string]): boolean =>
      name === 'date' || renewed.headers.get(name) === this.headers.get(name);
    return !renewed.isFresh && renewed.headers.entries().every(isSame);
  }

  toJSON(): PageRecord {
    return this.#record;
  }

  #response(headers: HeaderList, body: Body, length: number, ...added: string[]): HttpResponse {
    const { status, reason } = this.#record;
    if (status !== 204) added.push('Content-Length', String(length));
    return { status, reason, headers: headers.with(...added), body };
  }
}

function isForSharing(status: number, headers: HeaderList, directives: Directives): boolean {
  // RFC 9111 §5.2.2.3: `must-understand` takes the place of `no-store` for a cache that knows the status.
  const mayStore = directives.has('must-understand') ? status in STATUS_CODES : !directives.has('no-store');
  return (
    mayStore &&
    !directives.has('private') &&
    !STATUSES_OF_ONE_CLIENT.includes(status) &&
    !HEADERS_OF_ONE_CLIENT.some((name) => headers.has(name)) &&
    !headers.tokens('vary').includes('*') &&
    !STREAM_TYPE.test(headers.get('content-type') ?? '')
  );
}
