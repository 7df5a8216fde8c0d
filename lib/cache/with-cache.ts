import { type Directives, directivesOf } from '../http/freshness.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import { overTls, parseTarget, resolveUrl, targetAt } from '../http/target.js';
import type { Receipt, Send, SendOptions } from '../outbound/send.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { KeepOptions, PageCache, SaveToDisk } from './page-cache.js';
import { keyOf, type PageKey } from './page-key.js';
import { type Follower, SharedFetch } from './shared-fetch.js';
import { type Copy, StoredPage } from './stored-page.js';

export type CacheUse = 'hit' | 'collapsed';

export interface CachedOptions extends SendOptions, Follower {
  readonly receipt: Receipt;
  /** False where the site's terms, or the way in which the page is got, rule out sharing it. */
  readonly mayShare: boolean;
  /** The name that the page is asked for under. */
  readonly identity: string;
}

export interface CachedResponse extends HttpResponse {
  /** Absent if the site answered this very request. */
  readonly cacheUse?: CacheUse;
  /** The site answered 304, and the body is the stored one. */
  readonly isRevalidated?: true;
  /** Of the other client's request, if the response was collapsed. */
  readonly sharedReceipt?: Receipt;
  readonly saveToDisk?: SaveToDisk;
}

type Result = CachedResponse | Refusal;

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);
const NOT_CACHED = new Refusal('not-cached', 'The request has only-if-cached, and no fresh copy fits it.');

/** Serves pages from the cache, and lets requests for one page share one fetch. It goes above the scheduler. */
export function withCache<Options extends SendOptions>(
  send: Send<Options>,
  cache: PageCache,
): Send<Options & CachedOptions, CachedResponse> {
  const fetches = new Map<string, SharedFetch>();

  async function get(
    request: HttpRequest,
    key: PageKey,
    asked: Directives,
    options: Options & CachedOptions,
  ): Promise<Result> {
    const { target, headers } = request;
    const mayWait = !wantsReload(headers, asked) && !isConditional(headers);
    // A fetch can turn out to be of another variant, once; after that its name tells the variants apart.
    for (let triesLeft = mayWait ? 2 : 0; ;) {
      const found = await lookUp(key, asked);
      if (found && !(found instanceof StoredPage)) return closedWith(options, found);
      if (asked.has('only-if-cached')) return NOT_CACHED;
      if (headers.has('range')) return send(request, options);
      const keeping = { version: cache.version, previous: found };
      if (triesLeft === 0 || found?.hasLifetime === false || cache.isUnshareable(target))
        return closedWith(options, await fetchAndKeep(request, key, options, keeping));

      // A repeat may wait far longer for its turn than a first request, so neither follows the other.
      const name = cache.nameOf(key) + (options.wait.heldSince === undefined ? '' : ' held');
      const fetch = fetches.get(name);
      if (!fetch || cache.wasForgottenSince(target, fetch.version))
        return lead(name, request, key, options, keeping);
      const result = await fetch.follow(options);
      if (result instanceof Refusal) return result;
      if (result === 'again') continue;
      const fits = result?.page.matches(key);
      const response = result && fits && (await serve(key, asked, result, 'collapsed'));
      if (response) return closedWith(options, { ...response, sharedReceipt: fetch.receipt });
      triesLeft = fits === false ? triesLeft - 1 : 0;
    }
  }

  /** A hit; or else the stored page, without its body, which a request must not hold while it waits for a turn. */
  async function lookUp(key: PageKey, asked: Directives): Promise<CachedResponse | StoredPage | undefined> {
    const copy = await cache.find(key);
    if (!copy) return undefined;
    // A part is cut from the whole body, which is too much work for each part of a large one.
    const isTooLarge = copy.length > cache.maxMemoryBytes && key.headers.has('range');
    if (isTooLarge || wantsReload(key.headers, asked) || !copy.page.isFreshFor(asked)) return copy.page;
    return serve(key, asked, copy, 'hit');
  }

  async function serve(
    key: PageKey,
    asked: Directives,
    copy: Copy,
    cacheUse: CacheUse,
  ): Promise<CachedResponse | undefined> {
    const { page, length } = copy;
    const saveToDisk = cache.saverOf(key, page, length, cache.version);
    const body = page.isFreshFor(asked) && (await copy.open());
    if (!body) return undefined;
    const cacheStatus = cacheUse === 'hit' ? 'hit' : 'fwd=uri-miss; collapsed';
    const { status, reason, headers } = page.serve(body, length, cacheStatus);
    return { status, reason, headers, body, cacheUse, saveToDisk };
  }

  function lead(
    name: string,
    request: HttpRequest,
    key: PageKey,
    options: Options & CachedOptions,
    keeping: KeepOptions,
  ): Promise<Result> {
    const fetch: SharedFetch = new SharedFetch(
      keeping.version,
      options.receipt,
      () => fetches.get(name) === fetch && fetches.delete(name),
    );
    fetches.set(name, fetch);
    const leave = fetch.join(options.cancellation);
    const shared = { ...options, cancellation: fetch.cancellation };
    const fetching = fetchAndKeep(request, key, shared, {
      ...keeping,
      onKept: (copy) => fetch.settle(copy),
      onAbandoned: leave,
    });
    fetching.then(
      (response) => (response instanceof Refusal ? fetch.fail(response) : closedWith(options, response)),
      () => fetch.settle(undefined),
    );
    return options.cancellation.race(fetching);
  }

  async function fetchAndKeep(
    request: HttpRequest,
    key: PageKey,
    options: Options,
    keeping: KeepOptions,
  ): Promise<Result> {
    // A client's own validators go to the site alone, and the 304 is then the client's.
    const validators = isConditional(request.headers) ? [] : (keeping.previous?.validators ?? []);
    if (validators.length > 0) {
      const response = await send({ ...request, headers: request.headers.with(...validators) }, options);
      if (response instanceof Refusal) return response;
      if (response.status !== 304) return cache.keep(key, response, keeping);
      response.body.cancel();
      const renewed = await renew(key, validators, response, keeping);
      if (renewed) return renewed;
      cache.forget(key.target);
      return fetchAndKeep(request, key, options, { ...keeping, previous: undefined, version: cache.version });
    }
    const response = await send(request, options);
    return response instanceof Refusal ? response : cache.keep(key, response, keeping);
  }

  /** The page that a 304 confirms; `undefined` if it has been lost or replaced since the site was asked. */
  async function renew(
    key: PageKey,
    validators: readonly string[],
    notModified: HttpResponse,
    keeping: KeepOptions,
  ): Promise<CachedResponse | undefined> {
    const copy = await cache.find(key);
    const isSame = copy?.page.validators.join() === validators.join();
    const body = isSame && copy.page.isConfirmedBy(notModified.headers) && (await copy.open());
    if (!body) return undefined;
    const page = copy.page.renewedBy(notModified.headers, body, copy.length);
    const kept = cache.keep(key, page, { ...keeping, previous: copy.page, isRenewal: true });
    const headers = kept.headers.with('Cache-Status', 'goodguest; fwd=stale; fwd-status=304');
    return { ...notModified, ...kept, headers, isRevalidated: true };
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
    const asked = directivesOf(request.headers);
    const mayUse = cache.isOn && options.mayShare && !options.protocol && !asked.has('no-store');
    const key = mayUse ? keyOf(request, options.identity) : undefined;
    if (key) return get(request, key, asked, options);
    if (asked.has('only-if-cached')) return Promise.resolve(NOT_CACHED);
    return SAFE_METHODS.has(request.method) ? send(request, options) : sendAndInvalidate(request, options);
  };
}

function wantsReload(headers: HeaderList, asked: Directives): boolean {
  if (asked.size === 0) return headers.tokens('pragma').includes('no-cache');
  return asked.has('no-cache') || asked.get('max-age') === 0;
}

function isConditional(headers: HeaderList): boolean {
  return headers.has('if-none-match') || headers.has('if-modified-since');
}

/** A body from the cache holds memory or a file, which a client that leaves must give back. */
function closedWith({ cancellation }: SendOptions, result: Result): Result {
  if (!(result instanceof Refusal)) cancellation.onCancel((reason) => result.body.cancel(reason));
  return result;
}
