import { type Origin, overTls } from '../http/target.js';

/** The name under which an origin's terms are forgotten. It is the same over http and https. */
export function siteOf(origin: Origin): string {
  return overTls(origin).authority;
}

export function isAtSite(href: string, site: string): boolean {
  return href.startsWith(`${site}/`, href.indexOf('://') + '://'.length);
}
