import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import Client from 'undici/lib/dispatcher/client.js';
import { Body, type BodyFailure } from '../http/body.js';
import { HeaderList } from '../http/headers.js';
import { classifyError } from '../refusal/failure.js';
import {
  Connection,
  KEEP_ALIVE_MS,
  type Progress,
  type ResponseListener,
  type WireRequest,
} from './connection.js';
import { CUT_SHORT } from './lenient-parser/parser.js';
import { LenientStream } from './lenient-parser/stream.js';

/** HTTP/1.1, by undici. It is handed the socket and cannot open another, which the guard would not have judged. */
export class Http1Connection extends Connection {
  #attached: { client: Client; stream: LenientStream } | undefined;
  #handler: ResponseHandler | undefined;
  /** The socket's counts before the latest request. */
  #bytesRead = 0;
  #bytesWritten = 0;

  get progress(): Progress {
    if (this.socket.bytesWritten === this.#bytesWritten) return 'unsent';
    if (this.socket.bytesRead === this.#bytesRead) return 'sent';
    return this.#attached?.stream.hasStatusLine ? 'answered' : 'garbled';
  }

  get isOpen(): boolean {
    // Bytes that wait on an unused connection, such as a 408, would pass for the answer to its first request.
    return this.socket.writable && this.socket.readable && this.socket.readableLength === 0;
  }

  send(
    { method, target, headers, body, firstByteMs, idleMs }: WireRequest,
    listener: ResponseListener,
  ): void {
    const options = {
      method,
      path: target.path,
      headers: headers.raw as string[],
      body: (typeof body === 'function' ? body() : body) as Dispatcher.DispatchOptions['body'],
      headersTimeout: firstByteMs,
      bodyTimeout: idleMs,
    };
    this.#bytesRead = this.socket.bytesRead;
    this.#bytesWritten = this.socket.bytesWritten;
    const { client, stream } = (this.#attached ??= this.#attach());
    this.#handler = new ResponseHandler(stream, method, body !== undefined, listener);
    client.dispatch(options, this.#handler);
  }

  #attach(): { client: Client; stream: LenientStream } {
    let isUnused = this.isOpen;
    const stream = new LenientStream(this.socket, this.maxHeadBytes, (interim) =>
      this.#handler?.listener.onInterim?.(interim),
    );
    stream.on('end', () => this.#handler?.beforeEnd());
    const client = new Client(this.origin.href, {
      connect: (_options, callback) => {
        const isFirst = isUnused;
        isUnused = false;
        // undici expects to hear back only after this call has returned.
        queueMicrotask(() => {
          if (isFirst && this.isOpen) callback(null, stream as Duplex as Socket);
          else callback(Object.assign(new Error('The connection is closed'), { code: 'EPIPE' }), null);
        });
      },
      maxHeaderSize: this.maxHeadBytes,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
    });
    return { client, stream };
  }
}

type Controller = Dispatcher.DispatchController;

/** Turns undici's callbacks for one request into an `HttpResponse`. */
class ResponseHandler implements Dispatcher.DispatchHandler {
  #body: Body | undefined;
  #controller: Controller | undefined;
  #isDone = false;

  constructor(
    readonly stream: LenientStream,
    readonly method: string,
    readonly hasUpload: boolean,
    readonly listener: ResponseListener,
  ) {}

  onRequestStart(controller: Controller): void {
    this.#controller = controller;
    this.stream.expect(this.method, { hasUpload: this.hasUpload });
    this.listener.onSent();
  }

  onResponseStart(controller: Controller, status: number, _parsed: unknown, reason = ''): void {
    if (status < 200) return;
    const headers = new HeaderList(
      (controller.rawHeaders as Buffer[]).map((bytes) => bytes.toString('latin1')),
    );
    const body = (this.#body = new Body({
      resume: () => controller.resume(),
      abort: () => this.stream.destroy(),
    }));
    this.listener.onResponse({ status, reason, headers, body });
  }

  onResponseData(controller: Controller, chunk: Buffer): void {
    if (chunk.length > 0 && this.#body?.push(chunk) === false) controller.pause();
  }

  onResponseEnd(): void {
    // undici takes any end of the stream for the end of a body that has no stated length.
    this.#end(this.stream.failure ?? (this.stream.destroyed ? CUT_SHORT : undefined));
  }

  onResponseError(_controller: Controller, error: Error): void {
    this.stream.destroy();
    this.#end(this.stream.failure ?? classifyError(error));
  }

  /** Paused on the last byte of a body, undici would take it for unfinished when the stream ends. */
  beforeEnd(): void {
    if (!this.#isDone) this.#controller?.resume();
  }

  #end(failure: BodyFailure | undefined): void {
    if (this.#isDone) return;
    this.#isDone = true;
    this.listener.onDone();
    if (this.#body) this.#body.end(failure);
    else if (failure) this.listener.onResponse(failure);
  }
}
