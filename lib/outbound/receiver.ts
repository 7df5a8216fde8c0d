import type { Socket } from 'node:net';
import type { Dispatcher } from 'undici';
import type { Refusal } from '../refusal/refusal.js';
import { type Answer, Body } from './answer.js';
import { Failure, failureOf } from './failure.js';
import { Fields } from './fields.js';
import type { Introduction } from './signer.js';

export interface Listener {
  /** The head is being written. */
  sent(): void;
  /** Once, with the head of the answer or with why there is none. */
  answered(answer: Answer | Refusal): void;
  /** Once, when the connection has nothing more to do for this request. */
  done(): void;
}

/** Turns undici's callbacks for one request into an `Answer`. */
export class Receiver implements Dispatcher.DispatchHandler {
  #body: Body | undefined;
  #endsByClosing = false;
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
    this.#endsByClosing = framing === undefined && fields.first('content-length') === undefined;
    // RFC 9110 §8.6 lets a 304 state the length of the page, which undici then misses.
    if (status === 204 || status === 304) body.finish();
    this.listener.answered({ status, reason, fields, body, introduction: this.introduction });
    return true;
  }

  onData(chunk: Buffer): boolean {
    return chunk.length === 0 || (this.#body?.push(chunk) ?? true);
  }

  onComplete(): void {
    // undici takes a reset for the end of a body that has no stated length.
    const isCut = this.#endsByClosing && (this.socket.destroyed || this.socket.errored);
    this.#end(isCut ? new Failure('the answer was cut short') : undefined);
  }

  /** The site has closed the connection, and undici is about to hear of it. */
  beforeEnd(): void {
    if (this.#isDone) return;
    // libuv can report a reset as a plain end. An empty write sends nothing, and fails after a reset.
    if (this.#endsByClosing) this.socket.write('');
    // Paused on the last byte of a body, undici would take it for unfinished.
    else this.#body?.resume();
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
