// The build bundles tldts into this file, since the shims can load no package.
import { getDomain } from 'tldts';

/** In the words of `Sec-Fetch-Site`. */
export type Relation = 'same-origin' | 'same-site' | 'cross-site';

/** The registrable domain, or the host itself if it has none. */
export function domainOf(host: string): string {
  return getDomain(host, { allowPrivateDomains: true }) ?? host;
}

export function siteOf({ protocol, hostname }: URL): string {
  return `${protocol}//${domainOf(hostname)}`;
}

export function relationOf(from: URL | undefined, to: URL): Relation {
  if (from?.origin === to.origin) return 'same-origin';
  return from && siteOf(from) === siteOf(to) ? 'same-site' : 'cross-site';
}

/** Whether the browser takes it for secure. */
export function isTrustworthy({ protocol, hostname }: URL): boolean {
  return protocol === 'https:' || /^(127(\.\d+){3}|\[::1]|(.+\.)?localhost)$/.test(hostname);
}

export function parseUrl(text = ''): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}
