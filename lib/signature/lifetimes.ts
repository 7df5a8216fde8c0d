// All in seconds, as signatures count time.

/** How long a request's signature is good for. */
export const SIGNATURE_SECONDS = 300;

/** How far another machine's clock may be from ours. */
export const SKEW_SECONDS = 60;

/** How long a verifier may keep a key directory. */
export const CACHE_SECONDS = 3600;

export const DAY_SECONDS = 86_400;

export function toSeconds(milliseconds: number): number {
  return Math.floor(milliseconds / 1000);
}

/** RFC 3339, to the second; or the bare number, if no date can hold it. */
export function formatSeconds(seconds: number): string {
  const date = new Date(Math.floor(seconds) * 1000);
  return Number.isNaN(date.getTime()) ? String(seconds) : date.toISOString().replace('.000', '');
}
