import { createServer, IncomingMessage, type Server, type ServerOptions, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { AuditRecord } from '../../audit/record.js';
import { nextBatch } from '../../concurrency/tick-batch.js';
import { isFromShim } from '../../http/message.js';
import { WebSocketRelay } from '../../outbound/websocket.js';
import { handle } from '../../pipeline/handle.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { Refusal } from '../../refusal/refusal.js';
import { Exchange } from './exchange.js';
import { InFlight } from './in-flight.js';
import { answerForProxy, isForProxy } from './own-requests.js';
import {
  type ConnectScope,
  findRawTarget,
  parseConnect,
  type ParseError,
  parseRequest,
  refuseMalformed,
} from './parse.js';
import { adaptResponse, type IsDirect, restoreRequest } from './shim-requests.js';

export interface ListenerDeps {
  /** The one for the settings now in force. */
  readonly runtime: () => Runtime;
  /** What `OPTIONS *` is answered with. */
  readonly describe: (agent: string | undefined) => object;
  readonly record: (record: AuditRecord) => void;
  /** Every client was started by `goodguest run`, so none needs that advice. */
  readonly isUnderRun?: boolean;
  readonly isDirect?: IsDirect;
}

/** Longer than the 60 s after which many clients and load balancers drop an idle connection themselves. */
const KEEP_ALIVE_MS = 65_000;
/** Closing at once with input unread would reset the connection, and the client would lose the refusal. */
const LINGER_MS = 2000;

/** The proxy's own listener: it turns each way that a request can come in into a call of `handle`. */
export class ProxyListener {
  readonly server: Server;
  readonly #deps: ListenerDeps;
  readonly #inFlight: InFlight;
  readonly #scopes = new WeakMap<Socket, ConnectScope>();
  /** The real target of a connection's next request, where the parser was shown another. */
  readonly #rawTargets = new WeakMap<Socket, string>();

  constructor(deps: ListenerDeps) {
    this.#deps = deps;
    this.#inFlight = new InFlight(deps.record);
    const { headBytes, clientHeadSeconds } = deps.runtime().settings.limits;
    this.server = createServer({
      maxHeaderSize: headBytes,
      headersTimeout: Math.ceil(clientHeadSeconds * 1000),
      connectionsCheckingInterval: Math.ceil(Math.min(1000, clientHeadSeconds * 250)),
      // An upload may take any time, so long as it keeps moving.
      requestTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      requireHostHeader: false,
      shouldUpgradeCallback: isWebSocketHandshake,
    } as ServerOptions);
    // Past its default count, Node would drop headers in silence.
    this.server.maxHeadersCount = 0;
    const onRequest = (request: IncomingMessage, response: ServerResponse): void =>
      void this.#serve(this.#begin(request, response));
    for (const event of ['request', 'checkContinue', 'checkExpectation']) this.server.on(event, onRequest);
    this.server.on('connect', (request: IncomingMessage, _socket, head: Buffer) =>
      this.#onConnect(request, head),
    );
    this.server.on('upgrade', (request: IncomingMessage, _socket, head: Buffer) =>
      this.#onUpgrade(request, head),
    );
    this.server.on('clientError', (error, socket) => this.#onMalformed(error, socket as Socket));
  }

  /** Takes no more requests, and gives those under way `timeoutMs` to finish. */
  async drain(timeoutMs: number): Promise<void> {
    this.server.close();
    await this.#inFlight.drain(timeoutMs);
    this.server.closeAllConnections();
  }

  #begin(request: IncomingMessage, response: ServerResponse): Exchange {
    const rawTarget = this.#rawTargets.get(request.socket);
    if (rawTarget !== undefined) {
      this.#rawTargets.delete(request.socket);
      request.url = rawTarget;
      // Each new parser leaves listeners on the connection.
      response.shouldKeepAlive = false;
    }
    return this.#inFlight.add(new Exchange(this.#deps.runtime(), request, response));
  }

  async #serve(exchange: Exchange, isWebSocket = false): Promise<void> {
    const { runtime, context } = exchange;
    const { socket } = exchange.request;
    const scope = this.#scopes.get(socket);
    try {
      if (isForProxy(exchange)) return await answerForProxy(exchange, scope, this.#deps.describe);
      const webSocket = isWebSocket ? new WebSocketRelay(socket) : undefined;
      let request = parseRequest(exchange, scope, webSocket?.protocol);
      if (!(request instanceof Refusal) && isFromShim(request.headers))
        request = await restoreRequest(runtime, request);
      if (request instanceof Refusal) return exchange.refuse(request);
      await nextBatch();

      const response = await handle(runtime, request, context);
      if (response instanceof Refusal) return exchange.refuse(response);
      if (!webSocket || response.status !== 101)
        return exchange.respond(adaptResponse(request.headers, response, this.#deps.isDirect));
      exchange.handedOver = 101;
      webSocket.open(response.headers);
    } catch (error) {
      exchange.refuse(context.refusalFor(error));
    }
  }

  /** For a connection that Node's server has let go of. It closes after one answer. */
  #adopt(request: IncomingMessage): Exchange | undefined {
    const { socket } = request;
    socket.on('error', () => {}).once('end', () => socket.end());
    if (this.#inFlight.newestOn(socket) || socket.destroyed) return void socket.destroy();
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    const exchange = this.#begin(request, response);
    socket.on('drain', () => response.emit('drain')).on('timeout', () => socket.destroy());
    response.once('finish', () => {
      this.#inFlight.finish(exchange);
      socket.end().resume();
      setTimeout(() => socket.destroy(), LINGER_MS).unref();
    });
    return exchange;
  }

  /** Has the server read `bytes`, and all that follows them, as HTTP. */
  #readAgain(socket: Socket, bytes: Buffer): void {
    socket.unshift(bytes);
    this.server.emit('connection', socket);
  }

  #onConnect(request: IncomingMessage, head: Buffer): void {
    const { socket } = request;
    const exchange = this.#adopt(request);
    if (!exchange) return;
    const scope = parseConnect(exchange, this.#scopes.get(socket), this.#deps.isUnderRun);
    if (scope instanceof Refusal) return exchange.refuse(scope);
    exchange.handedOver = 200;
    exchange.response.detachSocket(socket);
    this.#inFlight.finish(exchange);
    this.#scopes.set(socket, scope);
    socket.write(`HTTP/1.1 200 Send plain HTTP\r\nGoodguest-Id: ${exchange.context.id}\r\n\r\n`);
    this.#readAgain(socket, head);
  }

  #onUpgrade(request: IncomingMessage, head: Buffer): void {
    const { socket } = request;
    if (!isWebSocketHandshake(request)) {
      if (this.#inFlight.newestOn(socket)) return void socket.destroy();
      // Node 20 does not ask `shouldUpgradeCallback`, and has let go of the connection.
      return this.#readAgain(socket, Buffer.concat([headWithoutUpgrade(request), head]));
    }
    const exchange = this.#adopt(request);
    if (!exchange) return;
    socket.unshift(head);
    void this.#serve(exchange, true);
  }

  #onMalformed(error: ParseError, socket: Socket): void {
    if (socket.writableEnded) return;
    const refusal = refuseMalformed(error, socket, this.#deps.runtime().settings.limits);
    const begun = this.#inFlight.newestOn(socket);
    if (!refusal) return void socket.destroy();
    const raw = begun || this.#rawTargets.has(socket) ? undefined : findRawTarget(error);
    if (raw) {
      this.#rawTargets.set(socket, raw.target);
      detachParser(socket);
      return this.#readAgain(socket, raw.input);
    }
    if (!begun) {
      const unread = Object.assign(new IncomingMessage(socket), { method: '', httpVersionMinor: 1 });
      return this.#adopt(unread)?.refuse(refusal);
    }
    // The request before it, if that came whole, still gets its answer.
    begun.response.shouldKeepAlive = false;
    if (!begun.request.complete) begun.refuse(refusal);
    begun.response.once('close', () => socket.destroySoon());
  }
}

/** Takes a connection from a parser that has failed. Node has no public way to stop that parser's timeout. */
function detachParser(socket: Socket & { parser?: { remove(): void } }): void {
  socket.parser?.remove();
  // A listener for data makes Node stop feeding the parser directly.
  socket
    .on('data', () => {})
    .pause()
    .removeAllListeners('data')
    .removeAllListeners('end');
  process.nextTick(() => socket.resume());
}

/** RFC 9110 §7.8 lets any other upgrade be ignored, and some clients offer h2c with every request. */
function isWebSocketHandshake({ method, headers }: IncomingMessage): boolean {
  return method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket';
}

function headWithoutUpgrade({ method, url, httpVersion, rawHeaders }: IncomingMessage): Buffer {
  const lines = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && name.toLowerCase() !== 'upgrade' ? `${name}: ${rawHeaders[index + 1]}\r\n` : [],
  );
  return Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`, 'latin1');
}
