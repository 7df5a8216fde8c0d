import type { Socket } from 'node:net';
import { Client, type Dispatcher } from 'undici';
import type { Refusal } from '../refusal/refusal.js';
import type { Origin } from '../terms/path/target.js';
import { isPrivateAddress } from './address.js';
import { type Answer, Body } from './answer.js';
import { Failure, failureOf } from './failure.js';
import { Fields } from './fields.js';
import type { Introduction } from './signer.js';

/** A request as it goes on the wire. */
export interface Message {
  readonly method: string;
  readonly path: string;
  /** Flat, with `Host` and the introduction. */
  readonly headers: string[];
  readonly body: AsyncIterable<Buffer> | Buffer | undefined;
  readonly introduction: Introduction | undefined;
  readonly firstByteMs: number;
  readonly idleMs: number;
}

export interface Listener {
  /** The head is being written. */
  sent(): void;
  /** Once, with the head of the answer or with why there is none. */
  answered(answer: Answer | Refusal): void;
  /** Once, when the connection has nothing more to do for this request. */
  done(): void;
}

const KEEP_ALIVE_MS = 30_000;

/**
 * One open socket, with undici speaking HTTP/1.1 on it. undici is handed the socket and cannot open
 * another, so the address is known, and has been judged, before a request is signed.
 */
export class Connection {
  readonly isPrivate: boolean;
  #client: Client | undefined;
  #awaitsHead = false;

  constructor(
    readonly origin: Origin,
    readonly socket: Socket,
    readonly mostHeadBytes: number,
  ) {
    this.isPrivate = socket.remoteAddress !== undefined && isPrivateAddress(socket.remoteAddress);
  }

  get isOpen(): boolean {
    return this.socket.writable && this.socket.readable;
  }

  send(
    { method, path, headers, body, introduction, firstByteMs, idleMs }: Message,
    listener: Listener,
  ): void {
    const options = {
      method,
      path,
      headers,
      body: body as Dispatcher.DispatchOptions['body'],
      headersTimeout: firstByteMs,
      bodyTimeout: idleMs,
    };
    this.#client ??= this.#attach();
    this.#awaitsHead = true;
    this.#client.dispatch(options, new Receiver(this.socket, introduction, listener));
  }

  /**
   * RFC 9110 §15.2: some sites say 100 unasked. undici hangs up on that, but passes over any other 1xx,
   * so it is shown a 102.
   */
  #disguiseContinue(): void {
    const read = this.socket.read.bind(this.socket);
    this.socket.read = (size) => {
      const chunk = read(size) as Buffer | null;
      if (!chunk || !this.#awaitsHead) return chunk;
      this.#awaitsHead = false;
      if (chunk.toString('latin1', 8, 12) === ' 100') chunk.write('2', 11);
      return chunk;
    };
  }

  #attach(): Client {
    this.#disguiseContinue();
    let unused: Socket | undefined = this.socket;
    return new Client(this.origin.href, {
      connect: (_options, callback) => {
        const socket = unused;
        unused = undefined;
        // undici expects to hear back only after this call has returned.
        queueMicrotask(() => {
          if (socket && this.isOpen) callback(null, socket);
          else callback(new Error('The connection is closed'), null);
        });
      },
      maxHeaderSize: this.mostHeadBytes,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
    });
  }
}

/** Turns undici's callbacks for one request into an `Answer`. */
class Receiver implements Dispatcher.DispatchHandler {
  #body: Body | undefined;
  #isDone = false;

  constructor(
    readonly socket: Socket,
    readonly introduction: Introduction | undefined,
    readonly listener: Listener,
  ) {}

  onConnect(): void {
    this.listener.sent();
  }

  onHeaders(status: number, rawFields: Buffer[], resume: () => void, reason: string): boolean {
    if (status >= 100 && status < 200) return true;
    const fields = new Fields(rawFields.map((bytes) => bytes.toString('latin1')));
    const framing = fields.get('transfer-encoding');
    if (status < 100 || (framing !== undefined && framing.toLowerCase() !== 'chunked')) {
      this.socket.destroy();
      this.#end(new Failure('the answer is not valid HTTP'));
      return true;
    }
    const body = (this.#body = new Body({ resume, abort: () => this.socket.destroy() }));
    this.listener.answered({ status, reason, fields, body, introduction: this.introduction });
    return true;
  }

  onData(chunk: Buffer): boolean {
    return chunk.length === 0 || (this.#body?.push(chunk) ?? true);
  }

  onComplete(): void {
    // undici takes a reset for the end of a body that has no stated length.
    this.#end(this.socket.destroyed ? new Failure('the answer was cut short') : undefined);
  }

  onError(error: Error): void {
    this.socket.destroy();
    this.#end(failureOf(error));
  }

  #end(failure: Refusal | undefined): void {
    if (this.#isDone) return;
    this.#isDone = true;
    this.listener.done();
    if (this.#body) this.#body.finish(failure);
    else if (failure) this.listener.answered(failure);
  }
}
