import type { Socket } from 'node:net';
import type { BodyFailure } from '../http/body.js';
import type { HttpRequest, HttpResponse, InterimResponse } from '../http/message.js';
import type { Origin } from '../http/target.js';

/** A request as it goes on the wire, with `Host` and the identity among its headers. */
export interface WireRequest extends HttpRequest {
  readonly firstByteMs: number;
  readonly idleMs: number;
}

export interface ResponseListener {
  /** The request's head is being written. */
  onSent(): void;
  onInterim?(response: InterimResponse): void;
  /** Once, with the head of the response or with why there is none. */
  onResponse(response: HttpResponse | BodyFailure): void;
  /** Once, when the connection has nothing more to do for this request. */
  onDone(): void;
}

/** Speaks something other than plain HTTP on a new connection, which is then its own to close. */
export type Protocol = (connection: Connection, request: WireRequest, listener: ResponseListener) => void;

/** How far a request got. `garbled`: bytes came back, but no status line. */
export type Progress = 'unsent' | 'sent' | 'garbled' | 'answered';

export const KEEP_ALIVE_MS = 30_000;

/** One open socket, whose address has been judged. It carries one request at a time. */
export abstract class Connection {
  /** It has been in the pool, where the site is free to close it at any moment. */
  wasPooled = false;
  /** That of the latest request. */
  abstract readonly progress: Progress;
  abstract readonly isOpen: boolean;

  constructor(
    readonly origin: Origin,
    readonly socket: Socket,
    readonly isPrivate: boolean,
    readonly maxHeadBytes: number,
  ) {}

  abstract send(request: WireRequest, listener: ResponseListener): void;
}
