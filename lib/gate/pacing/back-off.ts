import type { Fields } from '../../outbound/fields.js';
import { retryAfterSeconds } from '../../outbound/freshness.js';
import type { Line } from './line.js';

export const LONGEST_PAUSE_MS = 3_600_000;
const FIRST_UNSTATED_MS = 10_000;
const LONGEST_UNSTATED_MS = 900_000;

/** Any other 5xx is a fault of one page, not a request to slow down. */
export function asksForPause(status: number, fields: Fields): boolean {
  return status === 429 || (status === 503 && fields.first('retry-after') !== undefined);
}

export function statedPauseMs(fields: Fields, nowMs: number): number | undefined {
  const seconds = retryAfterSeconds(fields, nowMs);
  return seconds === undefined ? undefined : Math.min(seconds * 1000, LONGEST_PAUSE_MS);
}

export function pauseMs(statedMs: number | undefined, strikes: number): number {
  return statedMs ?? Math.min(FIRST_UNSTATED_MS * 2 ** strikes, LONGEST_UNSTATED_MS);
}

/** Requests that were already under way when a pause began do not lengthen it, unless the site says so. */
export function hold(line: Line, statedMs: number | undefined, now: number): Line {
  return line.heldUntil > now
    ? { ...line, heldUntil: Math.max(line.heldUntil, now + (statedMs ?? 0)) }
    : { ...line, heldUntil: now + pauseMs(statedMs, line.strikes), strikes: line.strikes + 1 };
}

export function forgive(line: Line, now: number): Line {
  return line.heldUntil > now ? line : { ...line, heldUntil: 0, strikes: 0 };
}
