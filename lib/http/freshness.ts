import type { HeaderList } from './headers.js';

/** How much longer an answer may be used (RFC 9111 §4.2); `undefined` if it does not say. */
export function freshnessSeconds(headers: HeaderList, nowMs: number): number | undefined {
  const lifetime = lifetimeSeconds(headers, nowMs);
  const age = /^\d+$/.exec(headers.first('age') ?? '')?.[0] ?? 0;
  return lifetime === undefined ? undefined : Math.max(0, lifetime - Number(age) || 0);
}

function lifetimeSeconds(headers: HeaderList, nowMs: number): number | undefined {
  const directives = headers.tokens('cache-control');
  if (directives.includes('no-store') || directives.includes('no-cache')) return 0;
  // §4.2.1: of conflicting values the most restrictive counts, and an invalid one means stale.
  const ages = directives
    .filter((directive) => /^(max-age|s-maxage)=/.test(directive))
    .map((directive) => Number(/="?(\d+)"?$/.exec(directive)?.[1] ?? 0));
  if (ages.length > 0) return Math.min(...ages);
  const expires = headers.first('expires');
  return expires === undefined ? undefined : (secondsUntil(expires, headers, nowMs) ?? 0);
}

/** `Retry-After`, as seconds or as a date (RFC 9110 §10.2.3). */
export function retryAfterSeconds(headers: HeaderList, nowMs: number): number | undefined {
  const value = headers.first('retry-after')?.trim();
  if (value === undefined) return undefined;
  return /^\d+(\.\d+)?$/.test(value) ? Number(value) : secondsUntil(value, headers, nowMs);
}

/** Measured on the site's own clock where it gives one, so that a wrong clock changes nothing. */
function secondsUntil(date: string, headers: HeaderList, nowMs: number): number | undefined {
  const until = parseDate(date);
  return until === undefined
    ? undefined
    : Math.max(0, until - (parseDate(headers.first('date')) ?? nowMs)) / 1000;
}

function parseDate(text = ''): number | undefined {
  // Date.parse finds a date in nearly anything, and takes one with no zone to be local.
  if (!/\d\d:\d\d:\d\d/.test(text)) return undefined;
  const time = Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text);
  return Number.isNaN(time) ? undefined : time;
}
