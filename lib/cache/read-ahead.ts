import { Body, type BodyFailure } from '../http/body.js';

export interface ReadAheadOptions {
  /** From `Content-Length`, or 0. */
  readonly expectedBytes: number;
  /** Asks to hold this many bytes in all. */
  readonly reserve: (bytes: number) => boolean;
  /** They are no longer held. */
  readonly release: () => void;
  /** Once: with the body as soon as it is whole, or with `undefined` as soon as it cannot be collected. */
  readonly onCollected: (bytes: Buffer | undefined) => void;
  /** The reader has given up. By default the rest is not fetched. */
  readonly onAbandoned?: () => void;
}

/** A body is handed on in chunks of this size, and any response may hold as much. */
export const CHUNK_BYTES = 65_536;
const FIRST_CAPACITY = 16_384;
const EMPTY = Buffer.alloc(0);

/**
 * Collects a body in one buffer as fast as it comes, and returns it for a reader whose pace then holds up nobody.
 * Once no more may be held, the rest passes at the reader's pace.
 */
export function readAhead(source: Body, options: ReadAheadOptions): Body {
  const { expectedBytes, reserve, release, onCollected, onAbandoned } = options;
  let state: 'collecting' | 'whole' | 'passing' = 'collecting';
  let buffer: Buffer = EMPTY;
  let [length, given] = [0, 0];
  let [hasRoom, isAbandoned] = [true, false];

  const reader = new Body({
    resume() {
      hasRoom = true;
      if (state === 'passing') source.resume();
      else give();
    },
    abort() {
      isAbandoned = true;
      if (onAbandoned && state !== 'passing') onAbandoned();
      else source.cancel();
    },
  });
  let users = 2;
  const leave = (): unknown => --users === 0 && release();
  reader.onClose(leave);

  function give(): void {
    while (hasRoom && !isAbandoned && given < length) {
      const chunk = chunkOf(buffer, given, length);
      given += chunk.length;
      hasRoom = reader.push(chunk);
    }
    if (state === 'whole' && given === length) reader.end();
  }

  function collect(chunk: Buffer): boolean {
    const needed = length + chunk.length;
    if (needed > buffer.length) {
      const capacity = needed <= expectedBytes ? expectedBytes : powerOfTwo(Math.max(needed, FIRST_CAPACITY));
      if (!reserve(capacity)) return false;
      buffer = resized(buffer, length, capacity);
    }
    length += chunk.copy(buffer, length);
    give();
    return true;
  }

  function stopCollecting(): void {
    state = 'passing';
    if (given < length && !isAbandoned) reader.push(buffer.subarray(given, length));
    buffer = EMPTY;
    onCollected(undefined);
    leave();
    if (isAbandoned) source.cancel();
  }

  source.pipe({
    write(chunk) {
      if (state === 'collecting' && collect(chunk)) return true;
      if (state === 'collecting') stopCollecting();
      return !isAbandoned && reader.push(chunk);
    },
    end(failure: BodyFailure | undefined) {
      if (state === 'collecting' && failure) stopCollecting();
      if (state === 'passing') return reader.end(failure);
      state = 'whole';
      if (length < buffer.length) buffer = resized(buffer, length, length);
      onCollected(buffer);
      leave();
      give();
    },
  });
  return reader;
}

/** Gives the bytes at the pace at which they are read. */
export function bodyOf(bytes: Buffer): Body {
  let given = 0;
  const resume = (): void => {
    for (let hasRoom = true; hasRoom && given < bytes.length;) {
      const chunk = chunkOf(bytes, given, bytes.length);
      given += chunk.length;
      hasRoom = body.push(chunk);
    }
    if (given === bytes.length) body.end();
  };
  const body = new Body({ resume, abort() {} });
  resume();
  return body;
}

/** The first `length` bytes, in a buffer of their own: a slice of a pooled one would keep all of that alive. */
export function resized(bytes: Buffer, length: number, capacity: number): Buffer {
  const buffer = Buffer.allocUnsafeSlow(capacity);
  bytes.copy(buffer, 0, 0, length);
  return buffer;
}

/** The last chunk of a large buffer is a copy, since it may wait in a socket after the buffer has been released. */
function chunkOf(buffer: Buffer, start: number, length: number): Buffer {
  const end = Math.min(start + CHUNK_BYTES, length);
  const chunk = buffer.subarray(start, end);
  return end === buffer.length && end > CHUNK_BYTES ? Buffer.from(chunk) : chunk;
}

function powerOfTwo(atLeast: number): number {
  return 2 ** Math.ceil(Math.log2(atLeast));
}
