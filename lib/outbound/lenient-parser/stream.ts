import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { BodyFailure } from '../../http/body.js';
import type { InterimResponse } from '../../http/message.js';
import { classifyError } from '../../refusal/failure.js';
import { CUT_SHORT, LenientParser } from './parser.js';

type Callback = (error?: Error | null) => void;

const PAUSE_AT_BYTES = 16_384;

/**
 * Wraps a socket to a site for a strict HTTP client: what it reads has been through a `LenientParser`.
 * However the site ends the connection, the stream first gives up all that had arrived, and then ends.
 */
export class LenientStream extends Duplex {
  /** Why the response stops short. To be read once the client has met the end of the stream. */
  failure: BodyFailure | undefined;
  readonly #socket: Socket;
  readonly #parser: LenientParser;
  #hasUpload = false;
  #hasWriteFailed = false;
  #hasEnded = false;

  constructor(socket: Socket, maxHeadBytes: number, onInterim?: (response: InterimResponse) => void) {
    // A stream that read ahead would hold another 64 KB for each client that has stopped reading.
    super({ decodeStrings: false, readableHighWaterMark: 0 });
    this.#socket = socket;
    const output = (bytes: Buffer): void => {
      this.push(bytes);
      if (this.readableLength >= PAUSE_AT_BYTES) socket.pause();
    };
    const parser = (this.#parser = new LenientParser(maxHeadBytes, output, onInterim));
    socket.on('data', (bytes: Buffer) => {
      if (this.#hasEnded) return;
      parser.write(bytes);
      if (parser.isFinished) this.#end(parser.failure);
    });
    socket.on('end', () => this.#onEnd());
    socket.on('error', (error) => this.#onBreak(classifyError(error)));
    socket.on('close', () => this.#hasEnded || this.destroy());
  }

  get hasStatusLine(): boolean {
    return this.#parser.hasStatusLine;
  }

  /** A request is about to be written. */
  expect(method: string, { hasUpload = false, mayUpgrade = false }): void {
    this.#hasUpload = hasUpload;
    this.#parser.expect(method, mayUpgrade);
  }

  ref(): void {
    this.#socket.ref();
  }

  unref(): void {
    this.#socket.unref();
  }

  override _read(): void {
    this.#socket.resume();
  }

  // A site that refuses an upload answers and resets. `socket.write` would destroy the socket on the failed
  // write, with the answer still unread, so this stream takes the place of the socket's own write queue.
  override _write(chunk: Buffer | string, encoding: BufferEncoding, callback: Callback): void {
    this.#socket._write(chunk, encoding, (error) => this.#afterWrite(error, callback));
  }

  override _writev(chunks: { chunk: Buffer; encoding: BufferEncoding }[], callback: Callback): void {
    this.#socket._writev?.(chunks, (error) => this.#afterWrite(error, callback));
  }

  override _final(callback: Callback): void {
    this.#socket.end();
    callback();
  }

  override _destroy(error: Error | null, callback: Callback): void {
    this.#socket.destroy();
    callback(error);
  }

  /** After a failure the writer is left waiting: the reading side is about to end, and tells it. */
  #afterWrite(error: Error | null | undefined, callback: Callback): void {
    if (error) this.#hasWriteFailed = true;
    else callback();
  }

  #onEnd(): void {
    const parser = this.#parser;
    // libuv can report a reset as a plain end. An empty write sends nothing, and fails after a reset.
    if (parser.endsByClosing && this.writable && this.writableLength === 0) this.write('');
    if (parser.endsByClosing && this.#hasWriteFailed) return this.#onBreak(CUT_SHORT);
    parser.end();
    this.#end(parser.failure);
  }

  #onBreak(failure: BodyFailure): void {
    const { isAwaitingBytes, endsByClosing, status } = this.#parser;
    // To close with an upload unread is to reset, so that is how an answer that declines one ends.
    const isWhole = !isAwaitingBytes || (endsByClosing && this.#hasUpload && status >= 300);
    this.#end(isWhole ? undefined : failure);
  }

  #end(failure: BodyFailure | undefined): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.failure = failure;
    this.#socket.destroy();
    this.push(null);
  }
}
