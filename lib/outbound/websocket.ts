import { Agent, type ClientRequest, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type HttpProxy from 'http-proxy';
import { lazyPackage } from '../config/package.js';
import { Body } from '../http/body.js';
import { HeaderList } from '../http/headers.js';
import { classifyError } from '../refusal/failure.js';
import type { Connection, Protocol, ResponseListener, WireRequest } from './connection.js';
import { CUT_SHORT } from './lenient-parser/parser.js';
import { LenientStream } from './lenient-parser/stream.js';

type Splice = (response: { headers: object }, site: Duplex, head: Buffer) => void;

const loadHttpProxy = lazyPackage<typeof HttpProxy>('http-proxy');

/**
 * A WebSocket between a client and a site, by http-proxy. That library would pass on the site's response
 * unseen, so its listeners are taken over: the response goes down the normal path, and only `open` joins the two.
 */
export class WebSocketRelay {
  readonly #httpProxy = loadHttpProxy();
  readonly #client: Socket;
  #open: ((headers: HeaderList) => void) | undefined;

  constructor(client: Socket) {
    this.#client = client;
  }

  readonly protocol: Protocol = (connection, request, listener) => {
    const { socket } = connection;
    const stream = new LenientStream(socket, connection.maxHeadBytes);
    stream.expect('GET', { mayUpgrade: true });
    const handshake = this.#begin(connection, stream, request);
    const [splice] = handshake.listeners('upgrade') as Splice[];
    for (const event of ['upgrade', 'response', 'error']) handshake.removeAllListeners(event);
    stream.once('close', () => listener.onDone());
    handshake.once('finish', () => listener.onSent());
    socket.setTimeout(request.firstByteMs, () =>
      stream.destroy(this.#open ? undefined : Object.assign(new Error(), { code: 'ETIMEDOUT' })),
    );
    handshake.on('error', (error) => listener.onResponse(stream.failure ?? classifyError(error)));
    handshake.on('response', (response) => {
      const body = announce(response, stream, listener);
      response.on('data', (chunk: Buffer) => body.push(chunk) || response.pause());
      response.on('end', () => body.end(stream.failure));
      response.on('error', () => body.end(stream.failure ?? CUT_SHORT));
      response.on('close', () => stream.destroy());
    });
    handshake.on('upgrade', (response, _stream, head) => {
      const body = announce(response, stream, listener);
      stream.once('end', () => stream.destroy()).once('close', () => body.end());
      this.#open = (headers) => {
        // http-proxy sets these options on what it takes for a socket.
        const options = {
          setTimeout: socket.setTimeout.bind(socket),
          setNoDelay: socket.setNoDelay.bind(socket),
          setKeepAlive: socket.setKeepAlive.bind(socket),
        };
        splice?.({ headers: groupByName(headers) }, Object.assign(stream, options), head);
        socket.setTimeout(request.idleMs);
        if (stream.destroyed) this.#client.destroySoon();
        else stream.once('close', () => this.#client.destroySoon());
      };
    });
  };

  /** Answers the client with 101 and these headers, then relays frames both ways until either side closes. */
  open(headers: HeaderList): void {
    this.#open?.(headers.with('Connection', 'Upgrade', 'Upgrade', 'websocket'));
  }

  #begin({ origin, maxHeadBytes }: Connection, stream: Duplex, request: WireRequest): ClientRequest {
    const headers = {
      ...groupByName(request.headers),
      host: origin.authority,
      connection: 'Upgrade',
      upgrade: 'websocket',
    };
    // The socket is already guarded and, for https, already TLS.
    const agent = Object.assign(new Agent(), { createConnection: () => stream });
    const proxy = this.#httpProxy.createProxyServer({
      target: { host: origin.hostname, port: origin.port },
      agent,
      toProxy: true,
    });
    let handshake!: ClientRequest;
    // http-proxy would merge the slashes of a path that it was given.
    const overrides = { path: request.target.path, maxHeaderSize: maxHeadBytes, maxHeadersCount: 0 };
    proxy.on('proxyReqWs', (begun) => (handshake = Object.assign(begun, overrides)));
    const incoming = { method: 'GET', url: '/', headers } as IncomingMessage;
    proxy.ws(incoming, this.#client, Buffer.alloc(0), {}, () => this.#client.destroy());
    return handshake;
  }
}

function announce(response: IncomingMessage, stream: Duplex, listener: ResponseListener): Body {
  const { statusCode: status = 0, statusMessage: reason = '', rawHeaders } = response;
  const body = new Body({ resume: () => response.resume(), abort: () => stream.destroy() });
  listener.onResponse({ status, reason, headers: new HeaderList(rawHeaders), body });
  return body;
}

function groupByName(headers: HeaderList): Record<string, string[]> {
  const groups = new Map<string, string[]>();
  headers.forEach((name, value) => groups.set(name, [...(groups.get(name) ?? []), value]));
  return Object.fromEntries(groups);
}
