import { once } from 'node:events';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { HttpResponse } from '../http/message.js';
import type { Origin } from '../http/target.js';
import { failureOf, UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { Connection } from './connection.js';
import type { Route } from './guard.js';
import { Http1Connection } from './http1.js';
import { Http2Connection } from './http2.js';
import type { Issuers } from './issuers.js';
import { blameParent, type Parent, ParentRefusal } from './parent.js';
import { startTimeLimit } from './time-limit.js';
import { type Adjustments, TlsClient } from './tls.js';

export interface ConnectOptions {
  /** For TCP and TLS together. A parent proxy has as long again to open its tunnel. */
  readonly timeoutMs: number;
  readonly headBytes: number;
  /** The site's own time begins. */
  readonly onStart?: () => void;
  /** A WebSocket follows, which a parent cannot relay. */
  readonly needsTunnel?: boolean;
}

// Node abandons an address when it moves on to the next, and its own 250 ms is too short for a far site.
const NEXT_ADDRESS_MS = 2000;
/** Enough for HTTP/2, a small DHE group and three missing intermediates. */
const MAX_HANDSHAKES = 6;

const STOPPING = new Refusal('overloaded', 'The proxy is stopping.');
const NO_WEBSOCKET = new UpstreamFailure('the site has only HTTP/2, and a WebSocket needs HTTP/1.1');

/** Opens every connection that the proxy makes to a site, directly or through its parent. */
export class Connector {
  readonly #tls: TlsClient;
  readonly #opening = new Set<Socket>();
  readonly #relays = new WeakMap<Connection, Parent>();
  readonly #offeredOnlyHttp1 = new WeakSet<Connection>();
  #isClosed = false;

  constructor(issuers: Issuers) {
    this.#tls = new TlsClient(issuers);
  }

  /** A connection by a route that the guard has passed; for https, with the certificate verified. */
  async connect(origin: Origin, route: Route, options: ConnectOptions): Promise<Connection | Refusal> {
    let adjustments = this.#tls.adjustmentsFor(origin);
    if (options.needsTunnel && adjustments.offersHttp2) adjustments = { ...adjustments, offersHttp2: false };
    for (let handshakes = 1; ; handshakes++) {
      try {
        return await this.#attempt(origin, route, options, adjustments);
      } catch (error) {
        const next = handshakes < MAX_HANDSHAKES ? await this.#tls.adjust(adjustments, error) : undefined;
        if (!next || next instanceof Refusal) return next ?? failureOf(error);
        adjustments = next;
      }
    }
  }

  /** The parent, if the connection ends there and is no tunnel to the site. */
  relayOf(connection: Connection): Parent | undefined {
    return this.#relays.get(connection);
  }

  /**
   * Most sites that have only HTTP/2 say so in the handshake. Others answer 505, or name no protocol and then
   * fail to answer. True if that has just happened, so that the next connection may fare better.
   */
  learnsHttp2(connection: Connection, response: HttpResponse | Refusal): boolean {
    if (!this.#offeredOnlyHttp1.has(connection)) return false;
    const { origin, socket } = connection;
    const isBroken = response instanceof UpstreamFailure && !response.isTimeout;
    const isRejected = isBroken
      ? connection.progress !== 'answered' && !alpnOf(socket)
      : response.status === 505;
    if (!isRejected) return false;
    this.#tls.offerHttp2(origin);
    socket.destroy();
    return true;
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#opening) socket.destroy(errorWith('ECONNABORTED'));
  }

  async #attempt(
    origin: Origin,
    route: Route,
    options: ConnectOptions,
    adjustments: Adjustments,
  ): Promise<Connection | Refusal> {
    if (this.#isClosed) return STOPPING;
    const { parent, isPrivate } = route;
    const { timeoutMs, headBytes, needsTunnel, onStart } = options;
    const isRelayed = !needsTunnel && parent?.relays(origin);
    const socket = dial(route);

    if (parent) {
      // A tunnel is asked for even to a plain site, since nothing that comes through it can be the parent's.
      const opening = once(socket, 'connect').then(() =>
        isRelayed ? undefined : parent.tunnel(socket, origin),
      );
      const refusal = await this.#within(timeoutMs, socket, opening).catch((error: unknown) =>
        blameParent(failureOf(error)),
      );
      if (refusal) {
        socket.destroy();
        const mayRelay =
          !needsTunnel && refusal instanceof ParentRefusal && parent.fallBackToRelay(origin, refusal);
        return mayRelay ? this.#attempt(origin, route, options, adjustments) : refusal;
      }
    }

    onStart?.();
    const connected: Promise<unknown> = parent ? Promise.resolve() : once(socket, 'connect');
    const opening = connected.then<Socket>(() =>
      origin.secure ? this.#tls.handshake(socket, origin, adjustments) : socket,
    );
    const opened = await this.#within(timeoutMs, socket, opening);
    const isHttp2 = alpnOf(opened) === 'h2';
    if (isHttp2 && needsTunnel) {
      opened.destroy();
      return NO_WEBSOCKET;
    }
    const ConnectionClass = isHttp2 ? Http2Connection : Http1Connection;
    const connection = new ConnectionClass(origin, opened, isPrivate, headBytes);
    if (origin.secure && !adjustments.offersHttp2) this.#offeredOnlyHttp1.add(connection);
    if (parent && isRelayed) this.#relays.set(connection, parent);
    return connection;
  }

  /** Waits for one step in the opening of `socket`, which is closed if the step fails or takes too long. */
  async #within<Result>(timeoutMs: number, socket: Socket, step: Promise<Result>): Promise<Result> {
    const stopTimer = startTimeLimit(timeoutMs, () => socket.destroy(errorWith('ETIMEDOUT')));
    this.#opening.add(socket);
    try {
      return await new Promise((resolve, reject) => {
        socket.on('error', reject);
        step.then(resolve, reject);
      });
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      stopTimer();
      this.#opening.delete(socket);
    }
  }
}

function dial({ addresses, port }: Route): Socket {
  // The name is a placeholder: Node asks `lookup`, which answers with the addresses already judged.
  const lookup: LookupFunction = (_name, _options, answer) => {
    const all = addresses.map((address) => ({ address, family: isIP(address) }));
    setImmediate(answer, null, all);
  };
  return connect({
    host: addresses.length === 1 ? addresses[0] : 'guarded.invalid',
    port,
    lookup,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS,
    noDelay: true,
  });
}

function alpnOf(socket: Socket): string | undefined {
  return (socket as TLSSocket).alpnProtocol || undefined;
}

function errorWith(code: string): Error {
  return Object.assign(new Error(code), { code });
}
