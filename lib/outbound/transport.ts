import type { Cancellation } from '../concurrency/cancellation.js';
import { VERSION } from '../config/package.js';
import type { Settings } from '../config/schema.js';
import { HeaderList } from '../http/headers.js';
import { type HttpRequest, type HttpResponse, isRepeatable } from '../http/message.js';
import type { Origin } from '../http/target.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { Connection, ResponseListener, WireRequest } from './connection.js';
import { type ConnectOptions, Connector } from './connector.js';
import { Guard, type OwnAddresses, type Route } from './guard.js';
import { Issuers } from './issuers.js';
import type { LookUp } from './lookup.js';
import { blameParent } from './parent.js';
import { Pool } from './pool.js';
import { Resolver } from './resolver.js';
import { type Send, type SendOptions, STALE_CONNECTION } from './send.js';
import type { IdentityHeaders, Signer } from './signer.js';
import { StartQueue } from './start-queue.js';

export interface TransportDeps {
  /** Without one, requests go unsigned, in the name of the program. */
  readonly signer?: Pick<Signer, 'blocked' | 'identify'>;
  /** Where the bot's name and key must never appear, though a site may keep a document there. */
  readonly isService?: (origin: Origin) => boolean;
  readonly ownAddresses?: () => OwnAddresses;
  /** Hears of every response that came over TLS. */
  readonly onSecureResponse?: (origin: Origin, headers: HeaderList) => void;
  /** Goes around the fetch of a certificate that a site left out of its chain. */
  readonly aroundIssuers?: (send: Send) => Send;
  /** Takes the place of the system's, for a test. */
  readonly lookUp?: LookUp;
}

/** How a request goes where the bot is not named: in the name of the program, with no signature. */
const UNSIGNED: IdentityHeaders = {
  headers: new HeaderList(['User-Agent', `goodguest/${VERSION}`]),
  keyId: undefined,
};

/** A thousand handshakes at once would keep the processor busy past the time limit of each. */
const HANDSHAKES = { running: Infinity, recent: { count: 64, ms: 500 } };

/** The one way out: every request to a site is guarded and signed here, and sent once. */
export class Transport {
  readonly #deps: TransportDeps;
  readonly #resolver: Resolver;
  readonly #connector: Connector;
  readonly #handshakes = new StartQueue(HANDSHAKES);
  readonly #pool = new Pool();
  #limits: Settings['limits'];
  #guard: Guard;

  constructor({ network, limits }: Pick<Settings, 'network' | 'limits'>, deps: TransportDeps = {}) {
    this.#deps = deps;
    this.#limits = limits;
    this.#connector = new Connector(new Issuers(deps.aroundIssuers?.(this.send) ?? this.send));
    this.#resolver = new Resolver(() => this.#connectMs, deps.lookUp);
    this.#guard = new Guard(network, deps.ownAddresses, this.#resolver);
  }

  /** Requests in flight finish, but their connections are not used again: the new guard has not judged them. */
  reconfigure({ network, limits }: Settings): void {
    this.#limits = limits;
    this.#guard = new Guard(network, this.#deps.ownAddresses, this.#resolver);
    this.#pool.retireAll();
  }

  get connections(): number {
    return this.#pool.size;
  }

  get #connectMs(): number {
    return this.#limits.connectSeconds * 1000;
  }

  readonly send: Send = (request, options) => {
    const { kind, cancellation, signer = this.#deps.signer } = options;
    const refusal = cancellation.reason ?? (kind === 'service' ? undefined : signer?.blocked());
    return refusal ? Promise.resolve(refusal) : this.#send(request, options);
  };

  async #send(request: HttpRequest, options: SendOptions): Promise<HttpResponse | Refusal> {
    const { origin } = request.target;
    const mayReuse = !options.needsNewConnection && !options.protocol;
    const idle = mayReuse ? this.#pool.takeIdle(origin) : undefined;
    const connection = idle ?? (await this.#awaitConnection(request, options, mayReuse));
    if (connection instanceof Refusal) return connection;
    if (connection.wasPooled) options.onStart?.();
    const exchange = this.#exchange(connection, request, options);
    if (options.opensSpare)
      this.#pool.addSpare(origin, this.#limits.connections, () => this.reach(origin, this.#connectMs));

    const response = await exchange;
    if (options.cancellation.reason || options.protocol)
      return this.#attribute(response, connection, options);
    // If nothing was sent, any request may take another connection.
    if (response instanceof UpstreamFailure && connection.wasPooled && connection.progress === 'unsent')
      return this.#send(request, { ...options, needsNewConnection: true });
    const isStale =
      this.#connector.learnsHttp2(connection, response) || mayBeStale(connection, request, response);
    if (isStale && isRepeatable(request) && !options.needsNewConnection) {
      if ('body' in response) response.body.cancel();
      return STALE_CONNECTION;
    }
    return this.#attribute(response, connection, options);
  }

  async #awaitConnection(
    request: HttpRequest,
    { kind, cancellation, protocol, onStart }: SendOptions,
    mayReuse: boolean,
  ): Promise<Connection | Refusal> {
    const { origin } = request.target;
    const options = {
      timeoutMs: this.#connectMs,
      onStart,
      needsTunnel: !!protocol,
    };
    const connect = (): Promise<Connection | Refusal> => this.#connect(origin, options, cancellation);
    // Waiting for another probe to finish is often a round trip quicker than a handshake. Pages do not, since
    // each would leave a handshake running, past limits.connectionsPerHost.
    const takesNext = mayReuse && (kind === 'probe' ? isRepeatable(request) : this.#pool.hasSpare(origin));
    const connecting = takesNext ? this.#pool.takeNext(origin, connect) : connect();
    const connection = await cancellation.race(connecting);
    if (!cancellation.reason) return connection;
    connecting.then((unused) => unused instanceof Refusal || this.#pool.park(unused)).catch(() => {});
    return cancellation.reason;
  }

  /** Finds out whether a connection can be had, and keeps it for the request that follows. */
  async reach(origin: Origin, timeoutMs: number): Promise<Refusal | undefined> {
    const connection = this.#deps.signer?.blocked() ?? (await this.#connect(origin, { timeoutMs }));
    if (connection instanceof Refusal) return connection;
    this.#pool.park(connection);
    return undefined;
  }

  /** What the guard makes of an origin, with no connection opened. */
  route(origin: Origin): Promise<Route | Refusal> {
    return this.#guard.route(origin);
  }

  close(): void {
    this.#connector.close();
    this.#pool.close();
  }

  async #connect(
    origin: Origin,
    options: Omit<ConnectOptions, 'headBytes'>,
    cancellation?: Cancellation,
  ): Promise<Connection | Refusal> {
    const guard = this.#guard;
    const route = await guard.route(origin);
    if (route instanceof Refusal) return route;
    const connection = await this.#handshakes.run(origin.authority, async () => {
      if (guard !== this.#guard || cancellation?.reason) return cancellation?.reason;
      const { connections, headBytes } = this.#limits;
      return this.#pool.add(connections, () =>
        this.#connector.connect(origin, route, { ...options, headBytes }),
      );
    });
    // After a reload, the new guard has its say.
    return connection ?? this.#connect(origin, options, cancellation);
  }

  /** Where the parent relays requests, an answer or a broken connection may be its own and not the site's. */
  #attribute(
    response: HttpResponse | Refusal,
    connection: Connection,
    { kind }: SendOptions,
  ): HttpResponse | Refusal {
    const parent = this.#connector.relayOf(connection);
    if (!parent) return response;
    if (response instanceof Refusal) return blameParent(response);
    const refusal = parent.refusalIn(response, connection.origin, kind === 'probe');
    if (refusal) response.body.cancel();
    return refusal ?? response;
  }

  #exchange(
    connection: Connection,
    request: HttpRequest,
    options: SendOptions,
  ): Promise<HttpResponse | Refusal> {
    const { kind, cancellation, protocol, turn, receipt, onInterim } = options;
    const { origin } = request.target;
    const signer = this.#deps.isService?.(origin) ? undefined : (options.signer ?? this.#deps.signer);
    return new Promise((resolve, reject) => {
      const identity =
        kind === 'service'
          ? undefined
          : (turn?.refusal() ?? signer?.identify(request, connection.isPrivate) ?? UNSIGNED);
      if (identity instanceof Refusal) {
        this.#pool.park(connection);
        return resolve(identity);
      }
      let result: HttpResponse | Refusal | Error | undefined;
      const listener: ResponseListener = {
        onSent() {
          receipt?.stamp(identity);
          turn?.sent();
        },
        onInterim,
        onResponse: (response) => {
          result ??= response;
          if (response instanceof Error) return reject(response);
          if (origin.secure && 'body' in response) this.#deps.onSecureResponse?.(origin, response.headers);
          resolve(response);
        },
        onDone: () => protocol ?? this.#pool.release(connection),
      };
      cancellation.onCancel((reason) => {
        if (!result) connection.socket.destroy();
        else if ('body' in result) result.body.cancel(reason);
        resolve(reason);
      });
      const direct = this.#toWire(request, identity);
      const wireRequest = this.#connector.relayOf(connection)?.toRelay(direct) ?? direct;
      if (protocol) protocol(connection, wireRequest, listener);
      else connection.send(wireRequest, listener);
    });
  }

  #toWire(
    { method, target, headers, body }: HttpRequest,
    identity: IdentityHeaders | undefined,
  ): WireRequest {
    const { firstByteSeconds, idleSeconds, serviceSeconds } = this.#limits;
    return {
      method,
      target,
      headers: new HeaderList(
        ['Host', target.origin.authority].concat(identity?.headers.raw ?? [], headers.raw),
      ),
      body,
      firstByteMs: Math.ceil((identity ? firstByteSeconds : serviceSeconds) * 1000),
      idleMs: Math.ceil((identity ? idleSeconds : serviceSeconds) * 1000),
    };
  }
}

/** Whether the answer, or the lack of one, may stem from what the connection did before this request. */
function mayBeStale(
  { wasPooled, progress }: Connection,
  { method }: HttpRequest,
  response: HttpResponse | Refusal,
): boolean {
  if (!wasPooled) return false;
  // RFC 9112 §9.3.1: a site may close an idle connection, perhaps with a 408, just as a request goes out on it.
  if (!(response instanceof Refusal)) return response.status === 408;
  if (!(response instanceof UpstreamFailure) || response.isTimeout) return false;
  // After stray bytes from the answer before, the site has probably acted on this request too.
  return progress === 'sent' || (progress === 'garbled' && (method === 'GET' || method === 'HEAD'));
}
