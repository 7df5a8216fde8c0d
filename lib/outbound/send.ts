import type { Cancellation } from '../concurrency/cancellation.js';
import { type HttpRequest, type HttpResponse, isRepeatable } from '../http/message.js';
import { UpstreamFailure } from '../refusal/failure.js';
import type { Refusal } from '../refusal/refusal.js';
import type { Protocol } from './connection.js';
import type { IdentityHeaders } from './signer.js';

export interface SendOptions {
  /**
   * A probe is the proxy's own request, and never queues behind pages. A service is the operator's own
   * account somewhere: the proxy neither names itself there nor holds back.
   */
  readonly kind: 'page' | 'probe' | 'service';
  readonly cancellation: Cancellation;
  readonly protocol?: Protocol;
  readonly needsNewConnection?: boolean;
  /** Several requests may follow this one at once, so a second connection is opened while it is under way. */
  readonly opensSpare?: boolean;
  /** The site's time begins: the proxy's own queues, the DNS lookup and a parent's tunnel are behind. */
  readonly onStart?: () => void;
  /** The head is being written. A service gets no identity. */
  readonly onSent?: (identity: IdentityHeaders | undefined) => void;
}

/** Sends a request, and returns when the head of the response is in. The transport and each layer over it are one. */
export type Send<Options extends SendOptions = SendOptions> = (
  request: HttpRequest,
  options: Options,
) => Promise<HttpResponse | Refusal>;

/** RFC 9112 §9.3.1: a site may close an idle connection just as a request goes out on it. */
export const STALE_CONNECTION = new UpstreamFailure('the connection was closed or reset');

/** Repeats a request that met a stale connection, once. It goes above pacing, so that the repeat takes a turn. */
export function withStaleRetry<Options extends SendOptions>(send: Send<Options>): Send<Options> {
  return async (request, options) => {
    const response = await send(request, options);
    return response === STALE_CONNECTION && isRepeatable(request)
      ? send(request, { ...options, needsNewConnection: true })
      : response;
  };
}
