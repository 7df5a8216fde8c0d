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

/** The source is paused once this much is held, and a block more than `peek` has read. */
const HIGH_WATER_BYTES = 65_536;
const BLOCK_BYTES = 16_384;
const NOT_READ = new Refusal('upstream-failed', 'The answer was not read to its end.');
/** Takes the place of a sink that has been told of the end, so that it hears nothing more. */
const ENDED: Sink = { write: () => false, end() {} };

/** Holds a body's first chunks while its response is judged, then hands on the rest as it comes. */
export class Body {
  failure: BodyFailure | undefined;
  readonly #source: BodySource;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #peekedBytes = 0;
  /** The block that the last of `#held` lies in, and how much of it is filled. */
  #block: Buffer | undefined;
  #filled = 0;
  #hasEnded = false;
  #sink: Sink | undefined;
  #wake: (() => void) | undefined;
  #closeListeners: (() => void)[] | undefined = [];

  constructor(source: BodySource) {
    this.#source = source;
  }

  /** All of it, if it is small, has arrived and is still held. */
  get whole(): Buffer | undefined {
    if (!this.#hasEnded || this.failure || this.#sink || this.#heldBytes > 2 * HIGH_WATER_BYTES)
      return undefined;
    return this.#held.length === 1 ? this.#held[0] : Buffer.concat(this.#held);
  }

  get hasBegun(): boolean {
    return this.#heldBytes > 0;
  }

  /** For the source. Returns false to have it pause. */
  push(chunk: Buffer): boolean {
    if (this.#held.length > 0) this.#append(chunk);
    else if (this.#sink) return this.#sink.write(chunk);
    else this.#held.push(chunk);
    this.#heldBytes += chunk.length;
    this.#wake?.();
    return !this.#sink && this.#heldBytes < Math.max(HIGH_WATER_BYTES, this.#peekedBytes + BLOCK_BYTES);
  }

  /** For the source. */
  end(failure?: BodyFailure): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.failure = failure;
    this.#wake?.();
    if (!this.#sink) return failure && this.#close();
    if (failure || this.#held.length === 0) this.#endSink();
  }

  /** Reads ahead, up to about `maxBytes`, without using the body up. Throws its failure if it is cut. */
  async *peek(maxBytes = Infinity): AsyncGenerator<Buffer> {
    for (let index = 0, offset = 0, bytes = 0; bytes < maxBytes && !this.#sink;) {
      const chunk = this.#held[index]?.subarray(offset);
      if (chunk?.length) {
        offset += chunk.length;
        bytes += chunk.length;
        this.#peekedBytes = bytes;
        yield chunk;
      } else if (index + 1 < this.#held.length) {
        [index, offset] = [index + 1, 0];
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

  /** Uses the body up in one piece, if it is `whole`. */
  take(): Buffer | undefined {
    const { whole } = this;
    if (whole) this.#close();
    return whole;
  }

  /** What is held so far. Whatever arrives later goes into further chunks. */
  heldChunks(): Buffer[] {
    this.#block = undefined;
    return [...this.#held];
  }

  /** Lets go of the first `count` of `heldChunks`, which the caller will hand on itself. */
  drop(count: number): void {
    this.#held.splice(0, count);
  }

  pipe(sink: Sink): void {
    this.#sink = sink;
    this.resume();
  }

  resume(): void {
    let hasRoom = true;
    if (this.#sink) {
      for (let chunk; (hasRoom || this.failure) && (chunk = this.#held.shift());)
        hasRoom = this.#sink.write(chunk);
      if (this.#held.length > 0) return;
      this.#block = undefined;
      if (this.#hasEnded) this.#endSink();
    }
    // After the end, the connection may be carrying someone else's response.
    if (hasRoom && !this.#hasEnded) this.#source.resume();
  }

  /** Gives up on the rest. Whoever is reading it is told `reason`. */
  cancel(reason: Refusal = NOT_READ): void {
    if (!this.#hasEnded) {
      this.end(reason);
      this.#source.abort();
    } else if (this.#sink && this.#held.length > 0) {
      this.failure = reason;
      this.#endSink();
    } else this.#close();
  }

  /** Calls `listener` once the body has been used up, cancelled or cut. */
  onClose(listener: () => void): void {
    if (this.#closeListeners) this.#closeListeners.push(listener);
    else listener();
  }

  /** Copies a chunk into blocks. A chunk of one byte would cost an object, and keep its whole read alive. */
  #append(chunk: Buffer): void {
    for (let at = 0; at < chunk.length;) {
      if (this.#block && this.#filled < BLOCK_BYTES) this.#held.pop();
      else [this.#block, this.#filled] = [Buffer.allocUnsafe(BLOCK_BYTES), 0];
      const copied = chunk.copy(this.#block, this.#filled, at);
      at += copied;
      this.#held.push(this.#block.subarray(0, (this.#filled += copied)));
    }
  }

  #endSink(): void {
    const sink = this.#sink;
    this.#sink = ENDED;
    this.#held = [];
    sink?.end(this.failure);
    this.#close();
  }

  #close(): void {
    const listeners = this.#closeListeners ?? [];
    this.#closeListeners = undefined;
    this.#block = undefined;
    for (const listener of listeners) listener();
  }
}

/** A body of `chunks`, which are taken at its reader's pace, and then of `rest`. */
export function bodyFrom(chunks: Iterable<Buffer> | AsyncIterable<Buffer>, rest?: Body): Body {
  let resume = (): void => {};
  const body = new Body({
    resume: () => resume(),
    abort() {
      rest?.cancel();
      resume();
    },
  });
  async function pump(source: typeof chunks): Promise<void> {
    for await (const chunk of source) {
      const hasRoom = !body.failure && body.push(chunk);
      if (!hasRoom && !body.failure) await new Promise<void>((resolve) => (resume = resolve));
      if (body.failure) return;
    }
    if (!rest) return body.end();
    resume = () => rest.resume();
    rest.pipe({ write: (chunk) => body.push(chunk), end: (failure) => body.end(failure) });
  }
  pump(chunks).catch((error: Error) => {
    body.end(error);
    rest?.cancel();
  });
  return body;
}
