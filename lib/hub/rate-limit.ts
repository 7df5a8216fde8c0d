import type { IncomingMessage } from 'node:http';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';

const MAX_FAILURES = 10;
const WINDOW_SECONDS = 60;

/** The caller's address, for rate limiting. For IPv6 it is the /64, all of which one subscriber holds. */
export function callerOf(request: IncomingMessage, trustsForwardedFor: boolean): string {
  // Only the last entry was written by the reverse proxy; the rest came from the caller.
  const forwarded = trustsForwardedFor
    ? String(request.headers['x-forwarded-for']).split(',').at(-1)?.trim()
    : '';
  const text = forwarded && ipaddr.isValid(forwarded) ? forwarded : request.socket.remoteAddress;
  if (!text || !ipaddr.isValid(text)) return '';
  const bytes = ipaddr.process(text).toByteArray();
  return bytes.slice(0, 8).join('.');
}

/** Counts each caller's failed enrolments. */
export class FailureRateLimiter {
  readonly #windows = new LRUCache<string, { readonly endsAt: number; count: number }>({ max: 10_000 });

  /** Seconds until `caller` may try again; 0 if it may now. */
  wait(caller: string, now: number): number {
    const window = this.#windows.get(caller);
    return window && window.count >= MAX_FAILURES ? Math.max(window.endsAt - now, 0) : 0;
  }

  count(caller: string, now: number): void {
    const window = this.#windows.get(caller);
    if (window && now < window.endsAt) window.count += 1;
    else this.#windows.set(caller, { endsAt: now + WINDOW_SECONDS, count: 1 });
  }
}
