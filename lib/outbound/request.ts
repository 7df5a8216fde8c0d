import type { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
import type { Presence } from './presence.js';
import type { Signable } from './signer.js';

export interface OutgoingRequest extends Signable {
  /**
   * A probe is the proxy's own request, and never queues behind pages. A service is the operator's own
   * account somewhere: the proxy neither introduces itself there nor holds back.
   */
  readonly kind: 'page' | 'probe' | 'service';
  /** A function is called when the connection is ready, and at most once. */
  readonly body?: Buffer | (() => AsyncIterable<Buffer>);
  readonly presence: Presence;
}

/** The right to be the next to send to a host. */
export interface Turn {
  /** The request is going out now. */
  use(): void;
  /** Nothing was sent. It has no effect after `use`. */
  giveUp(): void;
}

export interface Pacing {
  /** Absent where the host needs none. */
  readonly turn?: Turn;
  /** Queues afresh, for a repeat or after a wait in which the host may have asked for a pause. */
  readonly nextTurn?: () => Soon<Turn | Refusal | undefined>;
}

const IDEMPOTENT_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE']);

/** RFC 9110 §9.2.2; and a streamed body can be read only once. */
export function isRepeatable({ method, body }: Pick<OutgoingRequest, 'method' | 'body'>): boolean {
  return IDEMPOTENT_METHODS.has(method) && typeof body !== 'function';
}
