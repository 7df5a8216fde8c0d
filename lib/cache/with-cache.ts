import type { HttpRequest, HttpResponse } from '../http/message.js';
import { isSensitive } from '../http/secrets.js';
import { overTls, parseTarget, resolveUrl, targetAt } from '../http/target.js';
import { type Receipt, type Send, type SendOptions, STALE_CONNECTION } from '../outbound/send.js';
import type { WaitBudget } from '../pacing/wait-budget.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { KeepOptions, PageCache } from './page-cache.js';
import { SharedFetch, type SharedResult } from './shared-fetch.js';
import { StoredPage } from './stored-page.js';

export type CacheUse = 'hit' | 'collapsed';

export interface CachedOptions extends SendOptions {
  readonly receipt: Receipt;
  readonly wait: WaitBudget;
  /** The site has a Crawl-delay. */
  readonly isPaced: boolean;
  /** False where the site's terms, or the way in which the page is got, rule out sharing it. */
  readonly mayShare: boolean;
}

export interface CachedResponse extends HttpResponse {
  /** Absent if the site answered this very request. */
  readonly cacheUse?: CacheUse;
  /** Of the other client's request, if the response was collapsed. */
  readonly sharedReceipt?: Receipt;
}

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);
/** A part of a page, or a precondition. */
const OF_ONE_REQUEST = ['range', 'if-match', 'if-unmodified-since'];
/** Refusals that any agent would get at that moment. */
const COMMON_REFUSALS = ['crawl-delay', 'back-off', 'store-unavailable'];
/** How long to wait for another client's response, which may be a long poll or a stream. */
const FOLLOW_MS = 5000;

/** Serves pages from the cache, and lets requests for one page share one fetch. It goes above the scheduler. */
export function withCache<Options extends SendOptions>(
  send: Send<Options>,
  cache: PageCache,
): Send<Options & CachedOptions, CachedResponse> {
  const fetches = new Map<string, SharedFetch>();

  async function get(
    request: HttpRequest,
    options: Options & CachedOptions,
  ): Promise<CachedResponse | Refusal> {
    const { target, headers } = request;
    const wantsReload = /no-cache|max-age=0(?!\d)/i.test(
      headers.get('cache-control') ?? headers.get('pragma') ?? '',
    );
    const isConditional = headers.has('if-none-match') || headers.has('if-modified-since');
    // A fetch can turn out to be of another variant, once; after that the key tells the variants apart.
    for (let triesLeft = wantsReload || isConditional ? 0 : 2; ;) {
      const stored = cache.find(request);
      if (stored && !wantsReload && stored.isFreshFor(request))
        return { ...stored.serve('hit'), cacheUse: 'hit' };
      const stale = isConditional ? undefined : stored;
      if (triesLeft === 0 || cache.isUnshareable(target))
        return fetchAndKeep(request, options, stale, { version: cache.version });

      const key = cache.keyOf(request);
      const fetch = fetches.get(key);
      if (!fetch || cache.wasForgottenSince(target, fetch.version)) return lead(key, request, options, stale);
      const result = fetch.isSlow ? undefined : await follow(fetch, options);
      if (result instanceof Refusal) return result;
      const isOtherVariant = result instanceof StoredPage && !result.matches(request);
      if (result instanceof StoredPage && !isOtherVariant && result.isFreshFor(request)) {
        const response = result.serve('fwd=uri-miss; collapsed');
        return { ...response, cacheUse: 'collapsed', sharedReceipt: fetch.receipt };
      }
      if (result !== 'again') triesLeft = isOtherVariant ? triesLeft - 1 : 0;
    }
  }

  async function lead(
    key: string,
    request: HttpRequest,
    options: Options & CachedOptions,
    stale: StoredPage | undefined,
  ): Promise<HttpResponse | Refusal> {
    const fetch: SharedFetch = new SharedFetch(
      cache.version,
      options.receipt,
      () => fetches.get(key) === fetch && fetches.delete(key),
    );
    fetches.set(key, fetch);
    const leave = fetch.join(options.cancellation);
    const shared = { ...options, cancellation: fetch.cancellation };
    const fetching = fetchAndKeep(request, shared, stale, {
      version: fetch.version,
      onKept: (page) => fetch.settle(page),
      onAbandoned: leave,
    });
    fetching.then(
      (response) => {
        // The site's terms are judged for each client, and a stale connection is tried again.
        if (response instanceof Refusal)
          fetch.settle(response.terms || response === STALE_CONNECTION ? 'again' : response);
      },
      () => fetch.settle(undefined),
    );
    const response = await options.cancellation.race(fetching);
    if (!(response instanceof Refusal))
      options.cancellation.onCancel((reason) => response.body.cancel(reason));
    return response;
  }

  async function fetchAndKeep(
    request: HttpRequest,
    options: Options,
    stale: StoredPage | undefined,
    keeping: KeepOptions,
  ): Promise<HttpResponse | Refusal> {
    const response = await send(stale ? stale.revalidation(request) : request, options);
    if (response instanceof Refusal) return response;
    if (!stale || response.status !== 304) return cache.keep(request, response, keeping);
    response.body.cancel();
    const renewed = cache.keep(request, stale.renewedBy(response.headers), keeping);
    return {
      ...response,
      ...renewed,
      headers: renewed.headers.with('Cache-Status', 'goodguest; fwd=stale; fwd-status=304'),
    };
  }

  /** RFC 9111 §4.4. A request that failed, or whose client left, may have reached the site all the same. */
  async function sendAndInvalidate(request: HttpRequest, options: Options): Promise<HttpResponse | Refusal> {
    const { target } = request;
    const response = await send(request, options);
    const isRefusal = response instanceof Refusal;
    const mayHaveChanged = isRefusal
      ? response instanceof UpstreamFailure || options.cancellation.reason
      : response.status < 400;
    if (!mayHaveChanged) return response;
    const named = isRefusal
      ? []
      : ['location', 'content-location'].flatMap((name) => response.headers.first(name) ?? []);
    for (const url of [target, ...named.map((reference) => resolveUrl(reference, target))]) {
      if (url?.origin.authority !== target.origin.authority) continue;
      // A request with a body goes over TLS where a GET of the same page may not.
      cache.forget(targetAt(overTls(url.origin), url.path));
      cache.forget(parseTarget(`http://${url.origin.authority}${url.path}`) ?? url);
    }
    return response;
  }

  return (request, options) => {
    if (!SAFE_METHODS.has(request.method)) return sendAndInvalidate(request, options);
    return options.mayShare && !options.protocol && isShareable(request)
      ? get(request, options)
      : send(request, options);
  };
}

function isShareable(request: HttpRequest): boolean {
  const { method, headers } = request;
  return (
    method === 'GET' &&
    !isSensitive(request) &&
    !OF_ONE_REQUEST.some((name) => headers.has(name)) &&
    !/no-store/i.test(headers.get('cache-control') ?? '') &&
    !headers.get('accept')?.includes('text/event-stream')
  );
}

/** Waits for another client's fetch. With `undefined` this request goes alone, and with `again` it starts again. */
async function follow(
  fetch: SharedFetch,
  { cancellation, wait, isPaced }: CachedOptions,
): Promise<SharedResult> {
  const leave = fetch.join(cancellation);
  const { receipt } = fetch;
  const joinedAt = performance.now();
  // Going alone would cost a turn, so on a paced site the wait is worth that much more.
  const patienceMs = FOLLOW_MS + (isPaced ? wait.deadline - joinedAt : 0);
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<undefined>((resolve) => {
    // The time runs only from when the request has gone out.
    const check = (): void => {
      const leftMs = Math.max(joinedAt, receipt.sentAt ?? performance.now()) + patienceMs - performance.now();
      fetch.isSlow ||= leftMs <= 0;
      if (leftMs > 0) timer = setTimeout(check, leftMs);
      else resolve(undefined);
    };
    check();
  });
  try {
    const result = await cancellation.race(Promise.race([fetch.result, timeout]));
    wait.spend(Math.max(0, (receipt.sentAt ?? performance.now()) - joinedAt));
    if (cancellation.reason) return cancellation.reason;
    if (result instanceof Refusal && COMMON_REFUSALS.includes(result.code)) return result;
    return result instanceof Refusal ? undefined : result;
  } finally {
    clearTimeout(timer);
    leave();
  }
}
