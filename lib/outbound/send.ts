import type { Cancellation } from '../concurrency/cancellation.js';
import type { HttpRequest, HttpResponse, InterimResponse } from '../http/message.js';
import { UpstreamFailure } from '../refusal/failure.js';
import type { Refusal } from '../refusal/refusal.js';
import type { Protocol } from './connection.js';
import type { IdentityHeaders, Signer } from './signer.js';

/**
 * A probe is the proxy's own request, as for robots.txt. A service is the operator's own account somewhere: the
 * proxy neither names itself there nor holds back.
 */
export type RequestKind = 'page' | 'probe' | 'service';

export interface SendOptions {
  readonly kind: RequestKind;
  readonly cancellation: Cancellation;
  /** The identity that the request goes out under, if not the transport's own. */
  readonly signer?: Signer;
  readonly protocol?: Protocol;
  readonly needsNewConnection?: boolean;
  /** Several requests may follow this one at once, so a second connection is opened while it is under way. */
  readonly opensSpare?: boolean;
  /** The site's time begins: the proxy's own queues, the DNS lookup and a parent's tunnel are behind. */
  readonly onStart?: () => void;
  readonly onInterim?: (response: InterimResponse) => void;
  readonly turn?: {
    /** Asked once the connection is open: the site may have begun a back-off since the turn was given. */
    refusal(): Refusal | undefined;
    /** The request is being written, and the Crawl-delay runs from now. */
    sent(): void;
  };
  readonly receipt?: Receipt;
}

/**
 * Says whether a request has gone out, and how. A result could not: it must be known while the response is still
 * awaited, by a client that leaves or that shares the fetch.
 */
export class Receipt {
  /** By `performance.now()`; `undefined` while nothing has been sent. */
  sentAt: number | undefined;
  /** A service gets none. */
  identity: IdentityHeaders | undefined;

  get isSent(): boolean {
    return this.sentAt !== undefined;
  }

  stamp(identity: IdentityHeaders | undefined): void {
    this.sentAt = performance.now();
    this.identity = identity;
  }
}

/** Sends a request, and returns when the head of the response is in. The transport and each layer over it are one. */
export type Send<Options extends SendOptions = SendOptions, Response extends HttpResponse = HttpResponse> = (
  request: HttpRequest,
  options: Options,
) => Promise<Response | Refusal>;

/** The fault may lie with the connection, and the request is safe to repeat on a new one. */
export const STALE_CONNECTION = new UpstreamFailure('the connection was closed or reset');

/** Repeats a probe or a call to a service that met a stale connection, once. A page is repeated by `handle`. */
export function withStaleRetry<Options extends SendOptions>(send: Send<Options>): Send<Options> {
  return async (request, options) => {
    const response = await send(request, options);
    return response === STALE_CONNECTION ? send(request, { ...options, needsNewConnection: true }) : response;
  };
}
