import { LRUCache } from 'lru-cache';
import { Body } from '../http/body.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import type { Origin, Target } from '../http/target.js';
import { StoredPage, variantOf } from './stored-page.js';

export interface KeepOptions {
  /** `version` as it was before the request went out. */
  readonly version: number;
  /** Once, with the page as soon as it is whole, or with `undefined` as soon as it cannot be kept. */
  readonly onKept?: (page: StoredPage | undefined) => void;
  /** The response's own reader has given up. By default the rest is not fetched. */
  readonly onAbandoned?: () => void;
}

const PAGE_SHARE = 1 / 16;
const MAX_VARIANTS = 8;
const UNSHAREABLE_MS = 120_000;

const byUrl = (): LRUCache<string, number> =>
  new LRUCache({ maxSize: 1 << 20, sizeCalculation: (_, href) => 100 + href.length });

/** The pages that are kept in memory, by URL. */
export class PageCache {
  /** It grows with each `forget`, so that a response that was already on its way is not kept. */
  version = 0;
  readonly #maxBytes: number;
  readonly #pages: LRUCache<string, StoredPage[]>;
  readonly #forgottenAt = byUrl();
  readonly #unshareableUntil = byUrl();
  #arrivingBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#pages = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: (variants, href) => variants.reduce((sum, page) => sum + page.bytes, href.length),
    });
  }

  /** The stored variant that fits a request, fresh or not. */
  find(request: HttpRequest): StoredPage | undefined {
    return this.#pages.get(request.target.href)?.find((page) => page.matches(request));
  }

  /** The same for all requests that one response would fit, as far as the URL's `Vary` is known. */
  keyOf(request: HttpRequest): string {
    const { href } = request.target;
    return href + variantOf(request, this.#pages.peek(href)?.[0]?.vary ?? []);
  }

  /** The URL's last response could not be kept, so there is no point in waiting for another client's. */
  isUnshareable({ href }: Target): boolean {
    return (this.#unshareableUntil.get(href) ?? 0) > performance.now();
  }

  wasForgottenSince({ href, origin }: Target, version: number): boolean {
    if (version === this.version) return false;
    return Math.max(this.#forgottenAt.get(href) ?? 0, this.#forgottenAt.get(origin.href) ?? 0) > version;
  }

  forget({ href }: Target): void {
    this.#pages.delete(href);
    this.#forgottenAt.set(href, ++this.version);
  }

  forgetOrigins(origins: readonly Origin[]): void {
    const hrefs = [...this.#pages.keys()];
    for (const origin of origins) {
      for (const href of hrefs) if (href.startsWith(`${origin.href}/`)) this.#pages.delete(href);
      this.#forgottenAt.set(origin.href, ++this.version);
    }
  }

  /** Keeps a response if it may be kept, and returns it for its own reader, whose pace then holds up nobody. */
  keep(
    request: HttpRequest,
    response: HttpResponse,
    { version, onKept, onAbandoned }: KeepOptions,
  ): HttpResponse {
    const { target } = request;
    const { status, headers, body: source } = response;
    const maxPageBytes = this.#maxBytes * PAGE_SHARE;
    const page = StoredPage.of(request, response);
    if (!page || Number(headers.first('content-length')) > maxPageBytes) {
      // A failure, or a 304 for the client's own copy, says nothing about the page.
      if (status < 500 && status !== 429 && status !== 304) this.#markUnshareable(target);
      onKept?.(undefined);
      return response;
    }

    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    const finish = (isWhole: boolean): void => {
      if (!chunks) return;
      this.#arrivingBytes -= bytes;
      const isKept = isWhole && !this.wasForgottenSince(target, version);
      if (isKept) this.#store(target, page, chunks, bytes);
      chunks = undefined;
      onKept?.(isKept ? page : undefined);
    };
    const collect = (chunk: Buffer): void => {
      if (!chunks) return;
      chunks.push(chunk);
      bytes += chunk.length;
      this.#arrivingBytes += chunk.length;
      if (bytes > maxPageBytes) this.#markUnshareable(target);
      if (bytes > maxPageBytes || this.#arrivingBytes > this.#maxBytes) finish(false);
    };

    let isAbandoned = false;
    const copy = new Body({
      resume: () => source.resume(),
      abort() {
        isAbandoned = true;
        if (onAbandoned) onAbandoned();
        else source.cancel();
      },
    });
    source.pipe({
      write(chunk) {
        collect(chunk);
        const hasRoom = isAbandoned || copy.push(chunk);
        return hasRoom || chunks !== undefined;
      },
      end(failure) {
        finish(!failure);
        copy.end(failure);
      },
    });
    return { ...response, body: copy };
  }

  #store({ href }: Target, page: StoredPage, chunks: readonly Buffer[], bytes: number): void {
    // A buffer of its own: a slice of a pooled one would keep all of that alive.
    page.body = Buffer.allocUnsafeSlow(bytes);
    chunks.reduce((offset, chunk) => offset + chunk.copy(page.body, offset), 0);
    const others = this.#pages
      .peek(href)
      ?.filter(({ variant, vary }) => variant !== page.variant && vary.join() === page.vary.join());
    this.#pages.set(href, [page, ...(others ?? [])].slice(0, MAX_VARIANTS));
    this.#unshareableUntil.delete(href);
  }

  #markUnshareable(target: Target): void {
    if (this.#pages.size > 0) this.#pages.delete(target.href);
    if (!this.isUnshareable(target))
      this.#unshareableUntil.set(target.href, performance.now() + UNSHAREABLE_MS);
  }
}
