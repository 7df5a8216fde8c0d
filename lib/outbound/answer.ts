import { Refusal } from '../refusal/refusal.js';
import type { Fields } from './fields.js';
import type { Introduction } from './signer.js';

/** A site's answer, of which the head has arrived. Its body must be piped or discarded. */
export interface Answer {
  readonly status: number;
  readonly reason: string;
  readonly fields: Fields;
  readonly body: Body;
  /** How the request presented the proxy; absent if it did not. */
  readonly introduction: Introduction | undefined;
}

/** The connection's end of a body. */
export interface Flow {
  resume(): void;
  abort(): void;
}

export interface Sink {
  /** Returns false to hear no more until the body is resumed. */
  write(chunk: Buffer): boolean;
  /** With a refusal if the body was cut. */
  end(failure: Refusal | undefined): void;
}

const HELD_BYTES = 65_536;

/** Holds a body's first chunks while its answer is judged, then hands on the rest as it comes. */
export class Body {
  /** What has arrived and has not been piped. */
  readonly held: Buffer[] = [];
  state: 'open' | 'complete' | Refusal = 'open';
  readonly #flow: Flow;
  #heldBytes = 0;
  #sink: Sink | undefined;
  #wake: (() => void) | undefined;

  constructor(flow: Flow) {
    this.#flow = flow;
  }

  /** Returns false to have the connection pause. */
  push(chunk: Buffer): boolean {
    if (this.#sink) return this.#sink.write(chunk);
    this.held.push(chunk);
    this.#wake?.();
    return (this.#heldBytes += chunk.length) < HELD_BYTES;
  }

  finish(failure?: Refusal): void {
    if (this.state !== 'open') return;
    this.state = failure ?? 'complete';
    this.#sink?.end(failure);
    this.#wake?.();
  }

  /** Reads ahead, up to about `mostBytes`, without using the body up. Throws the refusal if it is cut. */
  async *peek(mostBytes: number): AsyncGenerator<Buffer> {
    for (let index = 0, bytes = 0; bytes < mostBytes && !this.#sink;) {
      const chunk = this.held[index];
      if (chunk) {
        index++;
        bytes += chunk.length;
        yield chunk;
      } else if (this.state === 'open') {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
          this.resume();
        });
      } else if (this.state instanceof Refusal) {
        // eslint-disable-next-line @typescript-eslint/only-throw-error -- an iterator has no other way to say it
        throw this.state;
      } else return;
    }
  }

  pipe(sink: Sink): void {
    this.#sink = sink;
    let hasRoom = true;
    for (const chunk of this.held.splice(0)) hasRoom = sink.write(chunk);
    if (this.state !== 'open') sink.end(this.state === 'complete' ? undefined : this.state);
    else if (hasRoom) this.resume();
  }

  resume(): void {
    // After the end, the connection may be carrying someone else's answer.
    if (this.state === 'open') this.#flow.resume();
  }

  /** Gives up on the rest. Whoever is reading it is told `reason`. */
  discard(reason?: Refusal): void {
    if (this.state !== 'open') return;
    this.finish(reason ?? new Refusal('upstream-failed', 'The answer was not read to its end.'));
    this.#flow.abort();
  }
}
