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

/** x402's `PAYMENT-SIGNATURE` and `X-PAYMENT`, and the `Payment` scheme of `Authorization`. `name` is in lower case. */
export function isPaymentHeader(name: string, value: string): boolean {
  return name === 'authorization' ? /^\s*payment\s/i.test(value) : /^(?:x-)?payment(?:-|$)/.test(name);
}

/** The agent pays for the request itself, and a site could collect on each copy. */
export function hasOwnPayment({ headers }: HttpRequest): boolean {
  let isFound = false;
  headers.forEach((name, value) => (isFound ||= isPaymentHeader(name, value)));
  return isFound;
}

/** The client spelled the URL with `http://`, since it would tunnel otherwise, and means https. */
export function requiresTls({ headers }: HttpRequest): boolean {
  return headers.has('goodguest-tls');
}

/**
 * What a shim asks for in `Goodguest-Shim`:
 * - `https-locations`: its client can be given an https `Location`.
 * - `http-locations`: its client sends every hop to the proxy, so each `Location` is respelled.
 * - `cookies`: `Secure` cookies are masked, since its client would neither keep nor send them.
 * - `referer`: its client makes `Referer` from a respelled URL.
 */
export const SHIM_FIELD = 'goodguest-shim';

export function isFromShim(headers: HeaderList): boolean {
  return headers.has(SHIM_FIELD);
}
