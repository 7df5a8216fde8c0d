import { EventEmitter, once } from 'node:events';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { addAbortSignal, finished, type Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Session } from './devtools.cjs';
import type { Relay } from './relay.cjs';
import type { PageResponse } from './send.cjs';

/** The parameters of `Fetch.requestPaused`. */
export interface PauseEvent {
  readonly requestId: string;
  readonly redirectedRequestId?: string;
  readonly frameId: string;
  readonly resourceType: string;
  readonly request: {
    readonly url: string;
    readonly method: string;
    readonly headers: Readonly<Record<string, string>>;
    readonly hasPostData?: boolean;
    /** A file on disk has no `bytes`. */
    readonly postDataEntries?: readonly { readonly bytes?: string }[];
  };
}

/** Tells the second session to which URL of the relay it should send a request. */
export const DIVERT_HEADER = 'Goodguest-Divert';

/** Chromium closes its pipe at a message of 100 MB, and a body grows by a third in base64. */
const MAX_WHOLE_BYTES = 32 * 1024 * 1024;
/** A body that a script may be reading as it comes is taken for a stream if it lasts longer than this. */
const STREAM_AFTER_MS = 500;
const POLL_MS = 500;

/** A request that the browser holds until the bridge answers it: what can be read of it, and done with it. */
export class PausedRequest {
  readonly #cancellation = new AbortController();
  /** Aborts once the page no longer wants an answer. */
  readonly signal: AbortSignal = this.#cancellation.signal;
  // Chromium does not report that a page has given up a paused request, so the bridge asks.
  readonly #poll = setInterval(() => void this.checkWanted().catch(() => {}), POLL_MS).unref();
  readonly #events = new EventEmitter();
  #wasDiverted = false;

  constructor(
    private readonly session: Session,
    private readonly relay: Relay,
    readonly event: PauseEvent,
  ) {}

  get url(): URL {
    return new URL(this.event.request.url);
  }

  /** Throws if the request has gone, with its page or otherwise. */
  async checkWanted(): Promise<void> {
    // This changes nothing, and fails while there is no response. The message tells if that is the only cause.
    await this.#command('Fetch.getResponseBody').catch(({ message }: Error) => {
      if (/Invalid InterceptionId|has closed/.test(message)) this.#cancellation.abort();
    });
    this.signal.throwIfAborted();
  }

  /** Whether it loads the page of a tab, and not that of a frame. */
  async isNavigation(): Promise<boolean> {
    if (this.event.resourceType !== 'Document') return false;
    const found = await this.session<{ targetInfo: { type: string } }>('Target.getTargetInfo', {
      targetId: this.event.frameId,
    }).catch(() => undefined);
    return found?.targetInfo.type === 'page';
  }

  async body(): Promise<Buffer | undefined> {
    const { hasPostData, postDataEntries: entries } = this.event.request;
    if (!hasPostData) return undefined;
    if (entries?.every(({ bytes }) => bytes !== undefined)) {
      return Buffer.concat(entries.map(({ bytes = '' }) => Buffer.from(bytes, 'base64')));
    }
    let body: Buffer | undefined;
    await this.#divert((request, response) => {
      buffer(request).then(
        (bytes) => {
          body = bytes;
          response.writeHead(204).end();
        },
        () => response.destroy(),
      );
    });
    if (!body) throw new Error('The browser did not send the body');
    return body;
  }

  /** The `Authorization` with which the browser, or the agent behind it, answers a `WWW-Authenticate`. */
  async authorization(challenge: string): Promise<string | undefined> {
    const { username, password } = this.url;
    if (username)
      return `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}`;
    if (this.#wasDiverted) return undefined;
    let authorization: string | undefined;
    await this.#divert((request, response) => {
      ({ authorization } = request.resume().headers);
      response.writeHead(authorization ? 204 : 401, { 'WWW-Authenticate': challenge }).end();
    });
    return authorization;
  }

  /** The browser keeps the cookies of a whole response only, so no more is streamed than has to be. */
  async respond(response: PageResponse): Promise<void> {
    const mayStream = !this.#wasDiverted && isStream(this.event, response);
    const body = addAbortSignal(this.signal, response.body);
    const { chunks, isWhole } = await readStart(body, mayStream ? STREAM_AFTER_MS : undefined);
    if (isWhole) await this.fulfil(response, Buffer.concat(chunks));
    else if (this.#wasDiverted) throw new Error('The response is too large');
    else await this.#stream(response, chunks);
  }

  fulfil({ status, reason, headers }: Omit<PageResponse, 'fields' | 'body'>, body: Buffer): Promise<void> {
    clearInterval(this.#poll);
    const lines = headers.map(([name, value]) => `${name}: ${value}`);
    return this.#command('Fetch.fulfillRequest', {
      responseCode: status,
      // Chromium rejects a status that it does not know, unless it has a phrase.
      responsePhrase: reason || ' ',
      binaryResponseHeaders: Buffer.from(lines.join('\0'), 'latin1').toString('base64'),
      body: body.toString('base64'),
    });
  }

  /** Lets the browser go on with it, to `url` if that is given. The page does not see the change. */
  continue(url?: string): Promise<void> {
    clearInterval(this.#poll);
    return this.#command('Fetch.continueRequest', { url });
  }

  async fail(): Promise<void> {
    clearInterval(this.#poll);
    this.#cancellation.abort();
    await this.#command('Fetch.failRequest', { errorReason: 'ConnectionFailed' }).catch(() => {});
  }

  onPausedAgain(): void {
    this.#events.emit('paused');
  }

  /**
   * Has the browser send the request to the relay, and pause again at the answer, which the real one can then
   * replace. The second session changes the URL: if this one did, the site's cookies would go to the relay's.
   */
  async #divert(listener: RequestListener): Promise<void> {
    this.#wasDiverted = true;
    await this.relay.withUrl(this.url.origin, listener, (url) => {
      const changes = { headers: [{ name: DIVERT_HEADER, value: url }], interceptResponse: true };
      const paused = once(this.#events, 'paused', { signal: this.signal });
      return Promise.all([paused, this.#command('Fetch.continueRequest', changes)]);
    });
  }

  async #stream({ status, reason, headers, body }: PageResponse, start: Buffer[]): Promise<void> {
    const listener: RequestListener = (request, sink) => void this.#events.emit('request', request, sink);
    const [arrived] = await this.relay.withUrl(this.url.origin, listener, (url) => {
      const requested = once(this.#events, 'request', { signal: this.signal });
      return Promise.all([requested, this.#command('Fetch.continueRequest', { url })]);
    });
    clearInterval(this.#poll);
    const [request, sink] = arrived as [IncomingMessage, ServerResponse];
    request.resume();
    // The browser would apply these to the relay's origin.
    const kept = headers.filter(([name]) => !/^(set-cookie|cross-origin-resource-policy)$/i.test(name));
    sink.writeHead(status, reason, kept.flat()).flushHeaders();
    for (const chunk of start.splice(0)) sink.write(chunk);
    await pipeline(body, sink);
  }

  #command(method: string, params?: object): Promise<void> {
    return this.session(method, { requestId: this.event.requestId, ...params });
  }
}

function isStream({ resourceType }: PauseEvent, { status, fields }: PageResponse): boolean {
  if (status !== 200) return false;
  if (/^(text\/event-stream|multipart\/x-mixed-replace)/i.test(fields['content-type'] ?? '')) return true;
  const isReadAsItComes = ['Fetch', 'XHR', 'Media'].includes(resourceType);
  return isReadAsItComes && !fields['content-length'] && !fields['set-cookie'];
}

/** Reads until the body ends, outgrows a message, or has taken `maxMs`. */
function readStart(body: Readable, maxMs?: number): Promise<{ chunks: Buffer[]; isWhole: boolean }> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const stop = (): void => {
      body.pause().off('data', onData);
      resolve({ chunks, isWhole: false });
    };
    const timer = maxMs === undefined ? undefined : setTimeout(stop, maxMs);
    const onData = (chunk: Buffer): void => {
      chunks.push(chunk);
      size += chunk.length;
      if (size <= MAX_WHOLE_BYTES) return;
      clearTimeout(timer);
      stop();
    };
    finished(body.on('data', onData), (error) => {
      clearTimeout(timer);
      if (error) reject(error);
      else resolve({ chunks, isWhole: true });
    });
  });
}
