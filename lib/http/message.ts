import type { Body } from './body.js';
import type { HeaderList } from './headers.js';
import type { Target } from './target.js';

export interface HttpRequest {
  readonly method: string;
  readonly target: Target;
  readonly headers: HeaderList;
  /** A streamed body is read only when a connection is ready for it, and only once. */
  readonly body?: Buffer | (() => AsyncIterable<Buffer>);
}

/** A response of which the head has arrived. Whoever holds it must pipe, take or cancel its body. */
export interface HttpResponse {
  readonly status: number;
  readonly reason: string;
  readonly headers: HeaderList;
  readonly body: Body;
}

/** A 1xx response, which the final one will follow. */
export type InterimResponse = Pick<HttpResponse, 'status' | 'headers'>;

const IDEMPOTENT_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE']);

/** It may be sent twice with no harm (RFC 9110 §9.2.2). */
export function isRepeatable(request: HttpRequest): boolean {
  return (
    IDEMPOTENT_METHODS.has(request.method) && typeof request.body !== 'function' && !hasOwnPayment(request)
  );
}

/** The agent pays for it itself, by x402. */
export function hasOwnPayment({ headers }: HttpRequest): boolean {
  return headers.has('payment-signature') || headers.has('x-payment');
}

/** The client spelled the URL with `http://`, since it would tunnel otherwise, and means https. */
export function requiresTls({ headers }: HttpRequest): boolean {
  return headers.has('goodguest-tls');
}
