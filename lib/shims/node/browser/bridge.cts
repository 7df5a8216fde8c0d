import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { bareHost, type ProxyConfig } from '../proxy.cjs';
import { CookieJar, isPartitioned } from './cookies.cjs';
import type { DevToolsPipe, Session } from './devtools.cjs';
import { Exchange, type PausedRequest } from './exchange.cjs';
import { Frames } from './frames.cjs';
import { ID_HEADER, type Relay } from './relay.cjs';
import type { PageResponse } from './send.cjs';
import { asBytes, fromStandIn, type Header, standInFor } from './stand-in.cjs';

/** The parameters of `Fetch.requestPaused`. */
interface PauseEvent {
  readonly requestId: string;
  readonly redirectedRequestId?: string;
  readonly frameId: string;
  readonly resourceType: string;
  readonly request: PausedRequest;
  readonly responseErrorReason?: string;
  readonly responseStatusCode?: number;
  readonly responseStatusText?: string;
  readonly responseHeaders?: readonly { readonly name: string; readonly value: string }[];
}

const REDIRECTS = [301, 302, 303, 307, 308];
/** A response with cookies is held back this long, in the hope that it ends. */
const MAX_HOLD_MS = 250;
/** How long the browser may take to follow a redirect. */
const MAX_REDIRECT_MS = 30_000;

/**
 * Has the browser's own network stack send each request of a page to the relay, in plain HTTP and under a stand-in
 * URL that the page does not see. So caching, streaming, passwords, uploads and offline mode are Chromium's own.
 *
 * A request passes two sessions in a row. The second changes its URL. The first still has the real one, which it
 * needs for the cookies and redirects of the response.
 */
export class Bridge {
  /** By the id of its pause, each request that has just been redirected. */
  readonly #redirected = new Map<string, Exchange>();
  #frames!: Frames;

  constructor(
    private readonly proxy: ProxyConfig,
    private readonly pipe: DevToolsPipe,
    private readonly relay: Relay<Exchange>,
  ) {}

  async attach(): Promise<void> {
    await Promise.all([this.#intercept(), this.#intercept()]);
  }

  async #intercept(): Promise<void> {
    const session: Session = await this.pipe.openSession((method, params) => {
      if (method !== 'Fetch.requestPaused') return;
      const event = params as PauseEvent;
      const command: Session = (name, more) => session(name, { requestId: event.requestId, ...more });
      const isResponse = event.responseStatusCode ?? event.responseErrorReason;
      (isResponse ? this.#onResponse(event, command) : this.#onRequest(event, command))
        .catch(() => command('Fetch.failRequest', { errorReason: 'Failed' }))
        // The page has given the request up.
        .catch(() => {});
    });
    this.#frames = new Frames(this.pipe, session);
    await session('Fetch.enable', { patterns: [{ urlPattern: 'http://*' }, { urlPattern: 'https://*' }] });
  }

  async #onRequest(event: PauseEvent, command: Session): Promise<void> {
    const url = new URL(event.request.url);
    if (this.relay.find(event.request.headers[ID_HEADER]))
      return command('Fetch.continueRequest', { url: standInFor(url) });
    const [host, port] = [bareHost(url.hostname), Number(url.port || (url.protocol === 'https:' ? 443 : 80))];
    if (this.proxy.isListed(host, port)) return command('Fetch.continueRequest');
    // The agent may reach the ports that control its browsers, but a page may not.
    if (this.proxy.ownPorts.has(host, port))
      return command('Fetch.failRequest', { errorReason: 'AccessDenied' });

    const isDocument = event.resourceType === 'Document';
    const frame = await this.#frames.find(event.frameId);
    const isPreflight = 'Access-Control-Request-Method' in event.request.headers;
    const partitioned =
      frame && !isPreflight ? await new CookieJar(frame, url, isDocument).partitioned().catch(() => []) : [];
    const cookie = [event.request.headers.Cookie ?? [], partitioned].flat().join('; ');
    const headers = { ...event.request.headers, ...(cookie && { Cookie: cookie }) };
    const previous = this.#redirected.get(event.redirectedRequestId ?? '');
    this.#redirected.delete(event.redirectedRequestId ?? '');
    const id = this.relay.expect(new Exchange({ ...event.request, headers }, isDocument, frame, previous));
    // Over plain HTTP, Chromium would neither offer nor read Brotli.
    const codings = { 'Accept-Encoding': 'Range' in headers ? 'identity' : 'gzip, deflate, br' };
    const sent = Object.entries({ ...codings, ...headers, [ID_HEADER]: id });
    return command('Fetch.continueRequest', {
      headers: sent.map(([name, value]) => ({ name, value })),
      interceptResponse: true,
    });
  }

  /**
   * Chromium resolves a redirect against the real URL only if it is handed the whole response. It then stores the
   * cookies too, partitioned ones apart, but hides them from the agent. So any other response goes on as a stream,
   * and its cookies through the jar, unless only Chromium knows whether they may be stored.
   */
  async #onResponse(event: PauseEvent, command: Session): Promise<void> {
    const id = event.request.headers[ID_HEADER] ?? '';
    const exchange = this.relay.find(id);
    this.relay.forget(id);
    // Chromium loads a service worker's scripts from no other origin, and so not from a stand-in.
    const wasBlocked = event.responseErrorReason === 'Failed' && event.request.method === 'GET';
    if (wasBlocked && exchange?.isForServiceWorker) return fulfil(command, await exchange.fetch());

    const { responseStatusCode: status = 0, responseStatusText: reason = '', responseHeaders = [] } = event;
    const relayed = responseHeaders.map(({ name, value }): Header => [name, asBytes(value)]);
    const restored = fromStandIn(relayed);
    const headers = (restored ?? relayed).filter(([name]) => !/^set-cookie$/i.test(name));
    const isRedirect = REDIRECTS.includes(status) && headers.some(([name]) => /^location$/i.test(name));
    const { setCookies = [], clearSiteData, jar, hasCredentials } = exchange ?? {};

    const isUnsure = status > 0 && setCookies.length > 0 && (!jar || hasCredentials === undefined);
    const isWhole = isRedirect || (isUnsure && (await endsSoon(exchange!)));
    const forJar = isWhole ? setCookies.filter(isPartitioned) : setCookies;
    await jar?.removeFromStandIn(setCookies);
    if (hasCredentials !== false) {
      if (clearSiteData) await jar?.clear(clearSiteData);
      for (const line of forJar) await jar?.store(Buffer.from(line, 'latin1').toString());
    }
    if (!isWhole)
      return restored
        ? command('Fetch.continueResponse', headOf(status, reason, headers))
        : command('Fetch.continueRequest');

    if (isRedirect && exchange) this.#awaitNextStep(event.requestId, exchange);
    const cookies = setCookies
      .filter((line) => !forJar.includes(line))
      .map((line): Header => ['Set-Cookie', line]);
    const body = isRedirect ? '' : await bodyOf(command);
    return command('Fetch.fulfillRequest', { ...headOf(status, reason, [...headers, ...cookies]), body });
  }

  #awaitNextStep(requestId: string, exchange: Exchange): void {
    this.#redirected.set(requestId, exchange);
    setTimeout(
      () => this.#redirected.delete(requestId) && exchange.upgraded?.body.destroy(),
      MAX_REDIRECT_MS,
    );
  }
}

/** A large body never does, as the browser reads little of a response that is paused. */
function endsSoon({ sent }: Exchange): Promise<boolean> {
  return Promise.race([sent.then(() => true), sleep(MAX_HOLD_MS, false)]).catch(() => false);
}

async function fulfil(command: Session, { status, reason, headers, body }: PageResponse): Promise<void> {
  const bytes = await buffer(body);
  return command('Fetch.fulfillRequest', {
    ...headOf(status, reason, headers),
    body: bytes.toString('base64'),
  });
}

/** In base64. */
async function bodyOf(command: Session): Promise<string> {
  const { body, base64Encoded } = await command<{ body: string; base64Encoded: boolean }>(
    'Fetch.getResponseBody',
  );
  return base64Encoded ? body : Buffer.from(body).toString('base64');
}

function headOf(status: number, reason: string, headers: readonly Header[]): object {
  const lines = headers.map(([name, value]) => `${name}: ${value}`);
  return {
    responseCode: status,
    // Chromium rejects a status that it does not know, unless it has a phrase.
    responsePhrase: reason || ' ',
    binaryResponseHeaders: Buffer.from(lines.join('\0'), 'latin1').toString('base64'),
  };
}
