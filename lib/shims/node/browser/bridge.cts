import type { ProxyConfig } from '../proxy.cjs';
import type { DevToolsPipe, Session } from './devtools.cjs';
import { DIVERT_HEADER, PausedRequest, type PauseEvent } from './paused.cjs';
import type { Relay } from './relay.cjs';
import { type PageRequest, type PageResponse, send, targetOf } from './send.cjs';
import { Turns } from './turns.cjs';

/** How long the browser may take to follow a redirect to https. */
const MAX_UPGRADE_MS = 30_000;

/** Pauses each request of a browser's pages, makes it through the proxy, and hands the response to the page. */
export class Bridge {
  readonly #turns = new Turns();
  /** By the id of a request that was redirected to https: what the proxy got there, and for which cookies. */
  readonly #upgrades = new Map<string, { readonly cookie?: string; readonly response: PageResponse }>();

  constructor(
    private readonly proxy: ProxyConfig,
    private readonly relay: Relay,
  ) {}

  /**
   * A request passes two sessions in a row, in an order that Chromium chooses. The first answers it, and the
   * second sees only what the first lets through.
   */
  async attach(pipe: DevToolsPipe): Promise<void> {
    // Should this fail, the relay refuses every request.
    await Promise.allSettled([this.#intercept(pipe), this.#intercept(pipe)]);
    pipe.release();
  }

  async #intercept(pipe: DevToolsPipe): Promise<void> {
    const inFlight = new Map<string, PausedRequest>();
    const session: Session = await pipe.openSession((method, params) => {
      if (method !== 'Fetch.requestPaused') return;
      const event = params as PauseEvent;
      if (inFlight.has(event.requestId)) return inFlight.get(event.requestId)?.onPausedAgain();
      const paused = new PausedRequest(session, this.relay, event);
      inFlight.set(event.requestId, paused);
      void this.#serve(paused)
        .catch(() => paused.fail())
        .finally(() => inFlight.delete(event.requestId));
    });
    await session('Fetch.enable', { patterns: [{ urlPattern: 'http://*' }, { urlPattern: 'https://*' }] });
  }

  async #serve(paused: PausedRequest): Promise<void> {
    const { url: href, method, headers } = paused.event.request;
    const relayUrl = headers[DIVERT_HEADER] ?? href;
    if (this.relay.serves(relayUrl)) return paused.continue(relayUrl);
    const { url } = paused;
    const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
    if (this.proxy.isDirect(url.hostname, port)) return paused.continue();

    const request = { url, method, headers, body: await paused.body() };
    const response = this.#takeUpgraded(paused.event) ?? (await this.#fetch(paused, request));
    const [fetchedFrom] = /^https:\/\/[^/]+/.exec(String(response.fields['goodguest-url'])) ?? [];
    if (
      fetchedFrom &&
      url.protocol === 'http:' &&
      method === 'GET' &&
      paused.event.resourceType === 'Document'
    ) {
      return this.#upgrade(paused, fetchedFrom + targetOf(url), response);
    }
    return paused.respond(await this.#authenticated(paused, request, response));
  }

  /** An asset waits for its turn however long. A navigation does not, since its agent can read why. */
  async #fetch(paused: PausedRequest, request: PageRequest): Promise<PageResponse> {
    if (await paused.isNavigation()) return send(request, paused.signal);
    const attempt = (): Promise<PageResponse> =>
      paused.checkWanted().then(() => send(request, paused.signal));
    return this.#turns.take(request.url.host, attempt, paused.signal);
  }

  /** Chromium answers no challenge that the protocol hands it, so the bridge asks it for the password. */
  async #authenticated(
    paused: PausedRequest,
    request: PageRequest,
    response: PageResponse,
  ): Promise<PageResponse> {
    const [challenge] = /\bbasic\b( +realm="[^"]*")?/i.exec(response.fields['www-authenticate'] ?? '') ?? [];
    const authorization = response.status === 401 && challenge && (await paused.authorization(challenge));
    if (!authorization) return response;
    response.body.destroy();
    return this.#fetch(paused, { ...request, headers: { ...request.headers, authorization } });
  }

  /**
   * The proxy fetches an http URL over TLS where it can, and follows a site's redirect to https itself. The
   * page must get the origin that it came from, so the browser is redirected, and then given this response.
   */
  #upgrade(paused: PausedRequest, location: string, response: PageResponse): Promise<void> {
    const { requestId, request } = paused.event;
    this.#upgrades.set(requestId, { cookie: request.headers.Cookie, response });
    setTimeout(() => this.#upgrades.delete(requestId) && response.body.destroy(), MAX_UPGRADE_MS).unref();
    const redirect = { status: 307, reason: 'Internal Redirect', headers: [['Location', location] as const] };
    return paused.fulfil(redirect, Buffer.alloc(0));
  }

  /** With `Secure` cookies to send, the page must be asked for again. */
  #takeUpgraded({ redirectedRequestId = '', request }: PauseEvent): PageResponse | undefined {
    const held = this.#upgrades.get(redirectedRequestId);
    this.#upgrades.delete(redirectedRequestId);
    if (held?.cookie === request.headers.Cookie) return held?.response;
    held?.response.body.destroy();
    return undefined;
  }
}
