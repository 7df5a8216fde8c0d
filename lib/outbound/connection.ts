import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';
import Client from 'undici/lib/dispatcher/client.js';
import type { Origin } from '../terms/path/target.js';
import { isPrivateAddress } from './address.js';
import { type Listener, Receiver } from './receiver.js';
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

const KEEP_ALIVE_MS = 30_000;

/**
 * One open socket, with undici speaking HTTP/1.1 on it. undici is handed the socket and cannot open
 * another, so the address is known, and has been judged, before a request is signed.
 */
export class Connection {
  readonly isPrivate: boolean;
  #client: Client | undefined;
  #receiver: Receiver | undefined;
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
    this.#receiver = new Receiver(this.socket, introduction, listener);
    this.#client.dispatch(options, this.#receiver);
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
    this.socket.prependOnceListener('end', () => this.#receiver?.beforeEnd());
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
