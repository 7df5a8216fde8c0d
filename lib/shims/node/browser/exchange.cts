import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { CookieJar, isPartitioned } from './cookies.cjs';
import type { Frame } from './frames.cjs';
import { ID_HEADER } from './relay.cjs';
import { type PageResponse, send } from './send.cjs';
import { isTrustworthy, parseUrl, type Relation, relationOf } from './sites.cjs';
import { asBytes, forStandIn, targetOf } from './stand-in.cjs';

/** A request as the DevTools protocol describes it. */
export interface PausedRequest {
  readonly url: string;
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
}

const RELATIONS: readonly Relation[] = ['same-origin', 'same-site', 'cross-site'];

/** One request of a page: what the bridge knows of its real URL, and what the relay gets for it from the proxy. */
export class Exchange {
  readonly url: URL;
  readonly jar?: CookieJar;
  readonly isForServiceWorker: boolean;
  /** Every `Set-Cookie` so far. The browser asks twice if it answers a challenge. */
  readonly setCookies: string[] = [];
  /** Whether the response may store cookies. The protocol does not say so, and a script's request may not show it. */
  hasCredentials?: boolean;
  clearSiteData?: string;
  /** Settles once the browser has been sent the whole response. */
  sent: Promise<void> = Promise.resolve();
  /** The response for the https URL to which the browser has been redirected. */
  upgraded?: PageResponse;

  /** As the page made them, with names in lower case. */
  readonly #headers: Record<string, string | undefined>;
  readonly #isNavigation: boolean;
  readonly #initiator?: URL;
  readonly #relation: Relation;
  #prefetched?: PageResponse;

  /** `previous` is the request that was redirected here. */
  constructor(
    { url, headers }: PausedRequest,
    private readonly isDocument: boolean,
    frame?: Frame,
    previous?: Exchange,
  ) {
    this.url = new URL(url);
    this.jar = frame && new CookieJar(frame, this.url, isDocument);
    this.#headers = Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
    );
    this.isForServiceWorker = frame?.kind === 'service_worker' || 'service-worker' in this.#headers;
    this.#isNavigation = isDocument && frame?.kind === 'top';
    const { origin, referer, cookie } = this.#headers;
    const isNewFrame = isDocument && !this.#isNavigation;
    const own = parseUrl(origin) ?? parseUrl(referer) ?? (isNewFrame ? frame?.topUrl : frame?.origin);
    this.#initiator = previous ? previous.#initiator : own;
    // After a redirect, the most distant of the steps counts.
    const steps = [relationOf(this.#initiator, this.url), previous && previous.#relation];
    this.#relation = RELATIONS.findLast((relation) => steps.includes(relation))!;
    // With Secure cookies to send, an upgraded page must be asked for again.
    if (previous?.upgraded && previous.#headers.cookie === cookie) this.#prefetched = previous.upgraded;
    else previous?.upgraded?.body.destroy();
  }

  /** Answers the browser's request for the stand-in URL with the proxy's response for the real one. */
  async serve(request: IncomingMessage, sink: ServerResponse): Promise<void> {
    const cancellation = new AbortController();
    sink.on('close', () => sink.writableFinished || cancellation.abort());
    const { url } = this;
    const { method = 'GET', headers } = request;
    const body = await buffer(request);
    const prefetched = this.#prefetched;
    this.#prefetched = undefined;
    const response =
      prefetched ??
      (await send(
        { url, method, headers: this.#forSite(headers), body, isNavigation: this.#isNavigation },
        cancellation.signal,
      ));

    // The proxy fetches an http URL over TLS where it can. A page must have the origin that it came from.
    const [secureOrigin] = /^https:\/\/[^/]+/.exec(String(response.fields['goodguest-url'])) ?? [];
    if (secureOrigin && url.protocol === 'http:' && method === 'GET' && this.isDocument) {
      this.upgraded = response;
      return void sink.writeHead(307, 'Internal Redirect', { Location: secureOrigin + targetOf(url) }).end();
    }

    const { status, reason, fields } = response;
    const mode = headers['sec-fetch-mode'];
    this.setCookies.push(...(fields['set-cookie'] ?? []));
    this.clearSiteData = isTrustworthy(url) ? fields['clear-site-data']?.toString() : undefined;
    const isForeign = mode === 'cors' && this.#relation !== 'same-origin';
    if (this.#headers.cookie || (headers['sec-fetch-dest'] !== 'empty' && !isForeign))
      this.hasCredentials = true;
    else if (isForeign && fields['access-control-allow-credentials'] !== 'true') this.hasCredentials = false;
    // The browser is shown only the cookies that the jar can remove from the stand-in again.
    const kept = response.headers.filter(
      ([name, value]) => !/^set-cookie$/i.test(name) || (this.jar && !isPartitioned(value)),
    );
    const relayed = forStandIn(kept, url, mode === 'no-cors' ? this.#relation : undefined);
    sink.sendDate = false;
    // Unlike flushHeaders(), an empty write leaves the bytes of the headers as they are.
    sink.writeHead(status, reason, relayed.flat()).write(Buffer.alloc(0));
    await (this.sent = pipeline(response.body, sink));
  }

  /** Makes a GET without the browser's network stack. */
  fetch(): Promise<PageResponse> {
    const request = { url: this.url, method: 'GET', body: Buffer.alloc(0), isNavigation: false };
    return send({ ...request, headers: this.#forSite(this.#headers) }, new AbortController().signal);
  }

  /** The headers of the network stack, with those that depend on the origin put right. */
  #forSite(sent: IncomingHttpHeaders): IncomingHttpHeaders {
    const site = sent['sec-fetch-site'];
    const headers: IncomingHttpHeaders = {
      ...sent,
      host: undefined,
      [ID_HEADER]: undefined,
      'sec-fetch-site': site === 'cross-site' ? this.#relation : site,
      cookie: this.#headers.cookie && asBytes(this.#headers.cookie),
      referer: this.#headers.referer,
    };
    if (isTrustworthy(this.url)) return headers;
    return Object.fromEntries(Object.entries(headers).filter(([name]) => !name.startsWith('sec-fetch-')));
  }
}
