import { setImmediate } from 'node:timers/promises';
import type { Settings } from '../config/schema.js';
import { VERSION } from '../config/version.js';
import { Refusal } from '../refusal/refusal.js';
import type { Origin } from '../terms/path/target.js';
import { isPrivateAddress } from './address.js';
import type { Answer } from './answer.js';
import type { Connection, Message } from './connection.js';
import { ACCEPTED_CODINGS } from './decode.js';
import { Dialler } from './dial.js';
import { type Download, type DownloadRequest, readDownload } from './download.js';
import { Failure } from './failure.js';
import type { Fields } from './fields.js';
import { Guard, type Home } from './guard.js';
import { Pool } from './pool.js';
import { Presence } from './presence.js';
import type { Listener } from './receiver.js';
import { isRepeatable, type OutgoingRequest, type Pacing, type Turn } from './request.js';
import type { Introduction, Signer } from './signer.js';
import { Slots } from './slots.js';

export interface OutboundParts {
  /** Without one, requests go unsigned, in the name of the program. */
  readonly signer?: Signer;
  readonly home?: () => Home;
  /** Hears of every answer that came over TLS. */
  readonly onSecureAnswer?: (origin: Origin, fields: Fields) => void;
}

/** Speaks something other than undici's HTTP on a connection, which is then its own to close. */
export type Speaker = (connection: Connection, message: Message, listener: Listener) => void;

export interface Sending extends Pacing {
  readonly speaker?: Speaker;
  readonly onSent?: (introduction: Introduction | undefined) => void;
}

const UNSIGNED: Introduction = { headers: ['User-Agent', `goodguest/${VERSION}`], keyId: undefined };

/** The one way out: every request to a site is guarded, limited and signed here. */
export class Outbound {
  readonly #limits: Settings['limits'];
  readonly #parts: OutboundParts;
  readonly #guard: Guard;
  readonly #pool: Pool;
  readonly #slots: Slots;

  constructor({ network, limits }: Settings, parts: OutboundParts = {}) {
    this.#limits = limits;
    this.#parts = parts;
    this.#guard = new Guard(network, parts.home ?? (() => ({ listeners: [], hubUrl: undefined })));
    this.#pool = new Pool(new Dialler(this.#guard), limits);
    this.#slots = new Slots(limits);
  }

  get connections(): number {
    return this.#pool.size;
  }

  /** Sends a request, and returns when the head of the answer is in. */
  async send(request: OutgoingRequest, sending: Sending): Promise<Answer | Refusal> {
    const { kind, target, presence } = request;
    let { turn } = sending;
    for (let isFirst = true; ; isFirst = false) {
      const refusal = presence.ended ?? (kind === 'service' ? undefined : this.#parts.signer?.blocked());
      if (refusal || (kind === 'page' && !this.#slots.take(target.origin.authority))) {
        turn?.giveUp();
        const next = refusal ?? (await this.#awaitSlot(request, sending));
        if (next instanceof Refusal) return next;
        turn = next;
      }
      const idle = isFirst && !sending.speaker ? this.#pool.takeIdle(target.origin) : undefined;
      const answer = await this.#transmit(idle ?? (await this.#dial(request)), request, turn, sending);
      turn?.giveUp();

      // RFC 9112 §9.3.1: a site may close an idle connection just as a request goes out on it.
      const wasStale = idle && answer instanceof Failure && !answer.isTimeout && !presence.ended;
      if (!wasStale || !isRepeatable(request)) return answer;
      const next = await sending.nextTurn?.();
      if (next instanceof Refusal) return answer;
      turn = next;
    }
  }

  /** Fetches a small document for the proxy's own use. It follows no redirect. */
  async download(request: DownloadRequest, pacing: Pacing = {}): Promise<Download | Refusal> {
    const { target, body, maxBytes, timeoutMs } = request;
    const presence = new Presence();
    const timer = setTimeout(
      () => presence.end(new Failure('no complete answer came in time', true)),
      timeoutMs,
    );
    const headers = ['Accept-Encoding', ACCEPTED_CODINGS, ...(request.headers ?? [])];
    const method = body ? 'POST' : 'GET';
    try {
      const answer = await this.send({ kind: 'probe', method, target, headers, body, presence }, pacing);
      return answer instanceof Refusal ? answer : await readDownload(answer, maxBytes);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Finds out whether a connection can be had, and keeps it for the request that follows. */
  async reach(origin: Origin, timeoutMs: number): Promise<Refusal | undefined> {
    const connection = this.#parts.signer?.blocked() ?? (await this.#pool.dial(origin, timeoutMs));
    if (connection instanceof Refusal) return connection;
    this.#pool.park(connection);
    return undefined;
  }

  /** What the guard makes of an origin, with no connection opened. */
  async vet(origin: Origin): Promise<{ readonly isPrivate: boolean } | Refusal> {
    const route = await this.#guard.route(origin);
    return route instanceof Refusal ? route : { isPrivate: route.addresses.every(isPrivateAddress) };
  }

  /** Lets requests under way finish, and keeps no connection after them. */
  retire(): void {
    this.#pool.retire();
  }

  close(): void {
    this.#pool.close();
  }

  async #awaitSlot(
    { target, presence }: OutgoingRequest,
    { nextTurn }: Pacing,
  ): Promise<Turn | Refusal | undefined> {
    const refusal = await this.#slots.wait(target.origin.authority, presence);
    if (refusal) return refusal;
    // The answer that freed the slot may ask for a pause, and has yet to be heard.
    await setImmediate();
    const turn = await nextTurn?.();
    if (turn instanceof Refusal) this.#slots.release(target.origin.authority);
    return turn;
  }

  async #dial({ target, presence }: OutgoingRequest): Promise<Connection | Refusal> {
    const dialling = this.#pool.dial(target.origin, this.#limits.connectSeconds * 1000);
    const connection = await presence.race(dialling);
    if (connection instanceof Refusal)
      void dialling.then((late) => late instanceof Refusal || this.#pool.park(late));
    return connection;
  }

  #transmit(
    connection: Connection | Refusal,
    request: OutgoingRequest,
    turn: Turn | undefined,
    { speaker, onSent }: Sending,
  ): Promise<Answer | Refusal> | Refusal {
    const { kind, target, presence } = request;
    const freeSlot = (): void => (kind === 'page' ? this.#slots.release(target.origin.authority) : undefined);
    if (connection instanceof Refusal) {
      freeSlot();
      return connection;
    }
    const message = presence.ended ?? this.#compose(request, connection.isPrivate);
    if (message instanceof Refusal) {
      freeSlot();
      this.#pool.park(connection);
      return message;
    }
    return new Promise((resolve) => {
      presence.onEnd = (reason) => {
        connection.socket.destroy();
        resolve(reason);
      };
      const listener: Listener = {
        sent: () => {
          turn?.use();
          onSent?.(message.introduction);
        },
        answered: (answer) => {
          if (!(answer instanceof Refusal)) {
            presence.onEnd = (reason) => answer.body.discard(reason);
            if (target.origin.secure) this.#parts.onSecureAnswer?.(target.origin, answer.fields);
          }
          resolve(answer);
        },
        done: () => {
          if (!speaker) this.#pool.release(connection);
          freeSlot();
        },
      };
      if (speaker) speaker(connection, message, listener);
      else connection.send(message, listener);
    });
  }

  #compose(request: OutgoingRequest, isPrivate: boolean): Message | Refusal {
    const { kind, method, target, body } = request;
    const isService = kind === 'service';
    const introduction = isService
      ? undefined
      : (this.#parts.signer?.introduce(request, isPrivate) ?? UNSIGNED);
    if (introduction instanceof Refusal) return introduction;
    const { firstByteSeconds, idleSeconds, serviceSeconds } = this.#limits;
    return {
      method,
      path: target.path,
      headers: ['Host', target.origin.authority].concat(introduction?.headers ?? [], request.headers),
      body: typeof body === 'function' ? body() : body,
      introduction,
      firstByteMs: Math.ceil((isService ? serviceSeconds : firstByteSeconds) * 1000),
      idleMs: Math.ceil((isService ? serviceSeconds : idleSeconds) * 1000),
    };
  }
}
