import { createServer, IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { AuditRecord } from '../audit/record.js';
import { Refusal } from '../refusal/refusal.js';
import { passageFor } from './connect.js';
import { type Entrance, identify } from './errand.js';
import type { Exchange } from './exchange.js';
import { refuseMalformed } from './malformed.js';
import type { Passage } from './receive.js';
import { UnderWay } from './under-way.js';
import { visit } from './visit.js';
import type { Visitor } from './visitor.js';

export interface ListenerParts {
  /** The one for the settings now in force. */
  readonly visitor: () => Visitor;
  /** What `OPTIONS *` is answered with. */
  readonly describe: () => object;
  readonly record: (record: AuditRecord) => void;
  readonly warn: (line: string) => void;
}

/** Longer than the 60 s after which many clients and load balancers drop an idle connection themselves. */
const KEEP_ALIVE_MS = 65_000;
/** Closing at once with input unread would reset the connection, and the client would lose the refusal. */
const LINGER_MS = 2000;

/** The proxy's own listener: it turns each way that a request can come in into an `Exchange`. */
export class ProxyListener {
  readonly server: Server;
  readonly #parts: ListenerParts;
  readonly #underWay: UnderWay;
  readonly #passages = new WeakMap<Socket, Passage>();

  constructor(parts: ListenerParts) {
    this.#parts = parts;
    this.#underWay = new UnderWay(parts.record);
    const { headBytes, clientHeadSeconds } = parts.visitor().settings.limits;
    this.server = createServer({
      maxHeaderSize: headBytes,
      headersTimeout: Math.ceil(clientHeadSeconds * 1000),
      connectionsCheckingInterval: Math.ceil(Math.min(1000, clientHeadSeconds * 250)),
      // An upload may take any time, so long as it keeps moving.
      requestTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      requireHostHeader: false,
    });
    // Past its default count, Node would drop fields in silence.
    this.server.maxHeadersCount = 0;
    const onRequest = (request: IncomingMessage, response: ServerResponse): void =>
      this.#serve(this.#underWay.begin(request, response), { passage: this.#passages.get(request.socket) });
    for (const event of ['request', 'checkContinue', 'checkExpectation']) this.server.on(event, onRequest);
    this.server.on('connect', (request: IncomingMessage, _socket, head: Buffer) =>
      this.#onConnect(request, head),
    );
    this.server.on('upgrade', (request: IncomingMessage, _socket, head: Buffer) =>
      this.#onUpgrade(request, head),
    );
    this.server.on('clientError', (error, socket) => this.#onMalformed(error, socket as Socket));
  }

  /** Takes no more requests, and gives those under way `patienceMs` to finish. */
  async drain(patienceMs: number): Promise<void> {
    this.server.close();
    await this.#underWay.drain(patienceMs);
    this.server.closeAllConnections();
  }

  #serve(exchange: Exchange, entrance: Entrance): void {
    const visitor = this.#parts.visitor();
    if (exchange.request.url === '*' && exchange.request.method === 'OPTIONS')
      return this.#describe(exchange);
    visit(visitor, exchange, entrance).then(
      (refusal) => refusal && exchange.refuse(refusal),
      (error: unknown) => this.#fail(exchange, error),
    );
  }

  #fail(exchange: Exchange, error: unknown): void {
    this.#parts.warn(
      `Request ${exchange.id} met a fault: ${error instanceof Error ? error.stack : String(error)}`,
    );
    exchange.refuse(new Refusal('internal-error', 'The proxy met a fault of its own.'));
  }

  #describe(exchange: Exchange): void {
    const agent = identify(this.#parts.visitor(), exchange);
    if (agent instanceof Refusal) return exchange.refuse(agent);
    const fields = { 'Content-Type': 'application/json', 'Goodguest-Id': exchange.id };
    exchange.response.writeHead(200, fields).end(JSON.stringify(this.#parts.describe()));
  }

  /** For a connection that Node's server has let go of. It closes after one answer. */
  #adopt(request: IncomingMessage): Exchange | undefined {
    const { socket } = request;
    socket.on('error', () => {}).once('end', () => socket.end());
    if (this.#underWay.newestOn(socket) || socket.destroyed) return void socket.destroy();
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    const exchange = this.#underWay.begin(request, response);
    socket.on('drain', () => response.emit('drain')).on('timeout', () => socket.destroy());
    response.once('finish', () => {
      this.#underWay.finish(exchange);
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
    const passage = passageFor(this.#parts.visitor(), exchange, this.#passages.get(socket));
    if (passage instanceof Refusal) return exchange.refuse(passage);
    exchange.handedOver = 200;
    exchange.response.detachSocket(socket);
    this.#underWay.finish(exchange);
    this.#passages.set(socket, passage);
    socket.write(`HTTP/1.1 200 Send plain HTTP\r\nGoodguest-Id: ${exchange.id}\r\n\r\n`);
    this.#readAgain(socket, head);
  }

  #onUpgrade(request: IncomingMessage, head: Buffer): void {
    const { socket, method, headers } = request;
    if (method !== 'GET' || headers.upgrade?.toLowerCase() !== 'websocket') {
      if (this.#underWay.newestOn(socket)) return void socket.destroy();
      // RFC 9110 §7.8 lets any other upgrade be ignored, and some clients offer h2c with every request.
      return this.#readAgain(socket, Buffer.concat([headWithoutUpgrade(request), head]));
    }
    const exchange = this.#adopt(request);
    if (!exchange) return;
    socket.unshift(head);
    import('../outbound/websocket.js')
      .then(({ WebSocketRelay }) => {
        this.#serve(exchange, { passage: this.#passages.get(socket), webSocket: new WebSocketRelay(socket) });
      })
      .catch((error: unknown) => this.#fail(exchange, error));
  }

  #onMalformed(error: NodeJS.ErrnoException, socket: Socket): void {
    if (socket.writableEnded) return;
    const refusal = refuseMalformed(error, socket, this.#parts.visitor().settings.limits);
    const begun = this.#underWay.newestOn(socket);
    if (!refusal) return void socket.destroy();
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

function headWithoutUpgrade({ method, url, httpVersion, rawHeaders }: IncomingMessage): Buffer {
  const lines = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && name.toLowerCase() !== 'upgrade' ? `${name}: ${rawHeaders[index + 1]}\r\n` : [],
  );
  return Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`, 'latin1');
}
