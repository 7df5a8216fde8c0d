import { Refusal } from '../refusal/refusal.js';

/** Why a body was cut: a refusal, or an exception of the proxy's own. */
export type BodyFailure = Refusal | Error;

/** The connection's end of a body. */
export interface BodySource {
  resume(): void;
  abort(): void;
}

export interface Sink {
  /** Returns false to hear no more until the body is resumed. */
  write(chunk: Buffer): boolean;
  end(failure: BodyFailure | undefined): void;
}

const HELD_BYTES = 65_536;
const NOT_READ = new Refusal('upstream-failed', 'The answer was not read to its end.');

/** Holds a body's first chunks while its response is judged, then hands on the rest as it comes. */
export class Body {
  failure: BodyFailure | undefined;
  readonly #source: BodySource;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #hasEnded = false;
  #sink: Sink | undefined;
  #wake: (() => void) | undefined;
  #closeListeners: (() => void)[] | undefined = [];

  constructor(source: BodySource) {
    this.#source = source;
  }

  /** All of it, if it has arrived and is still held. */
  get whole(): Buffer | undefined {
    if (!this.#hasEnded || this.failure || this.#sink) return undefined;
    return this.#held.length === 1 ? this.#held[0] : Buffer.concat(this.#held);
  }

  get hasBegun(): boolean {
    return this.#heldBytes > 0;
  }

  /** For the source. Returns false to have it pause. */
  push(chunk: Buffer): boolean {
    if (this.#sink) return this.#sink.write(chunk);
    this.#held.push(chunk);
    this.#wake?.();
    return (this.#heldBytes += chunk.length) < HELD_BYTES;
  }

  /** For the source. */
  end(failure?: BodyFailure): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.failure = failure;
    this.#sink?.end(failure);
    this.#wake?.();
    if (this.#sink || failure) this.#close();
  }

  /** Reads ahead, up to about `maxBytes`, without using the body up. Throws its failure if it is cut. */
  async *peek(maxBytes: number): AsyncGenerator<Buffer> {
    for (let index = 0, bytes = 0; bytes < maxBytes && !this.#sink;) {
      const chunk = this.#held[index];
      if (chunk) {
        index++;
        bytes += chunk.length;
        yield chunk;
      } else if (!this.#hasEnded) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
          this.resume();
        });
      } else if (this.failure) {
        // eslint-disable-next-line @typescript-eslint/only-throw-error -- an iterator has no other way to say it
        throw this.failure;
      } else return;
    }
  }

  /** Uses the body up in one piece, if it is whole. */
  take(): Buffer | undefined {
    const { whole } = this;
    if (whole) this.#close();
    return whole;
  }

  pipe(sink: Sink): void {
    this.#sink = sink;
    let hasRoom = true;
    for (const chunk of this.#held.splice(0)) hasRoom = sink.write(chunk);
    if (this.#hasEnded) {
      sink.end(this.failure);
      this.#close();
    } else if (hasRoom) this.resume();
  }

  resume(): void {
    // After the end, the connection may be carrying someone else's response.
    if (!this.#hasEnded) this.#source.resume();
  }

  /** Gives up on the rest. Whoever is reading it is told `reason`. */
  cancel(reason: Refusal = NOT_READ): void {
    if (this.#hasEnded) return this.#close();
    this.end(reason);
    this.#source.abort();
  }

  /** Calls `listener` once the body has been used up, cancelled or cut. */
  onClose(listener: () => void): void {
    if (this.#closeListeners) this.#closeListeners.push(listener);
    else listener();
  }

  #close(): void {
    const listeners = this.#closeListeners ?? [];
    this.#closeListeners = undefined;
    for (const listener of listeners) listener();
  }
}
