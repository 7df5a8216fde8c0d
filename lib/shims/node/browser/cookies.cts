// What Chromium leaves undone for a request whose URL the bridge has changed.
import { isIP } from 'node:net';
import type { Session } from './devtools.cjs';
import type { Frame } from './frames.cjs';
import { domainOf, isTrustworthy, relationOf, siteOf } from './sites.cjs';
import { standInFor } from './stand-in.cjs';

interface PartitionKey {
  readonly topLevelSite: string;
  readonly hasCrossSiteAncestor: boolean;
}

interface Cookie {
  readonly name: string;
  readonly value: string;
  readonly domain: string;
  readonly path: string;
  readonly sameSite?: string;
  readonly partitionKey?: PartitionKey;
}

const SAME_SITE = ['Strict', 'Lax', 'None'];

export function isPartitioned(setCookie: string): boolean {
  return /;\s*partitioned\s*(;|=|$)/i.test(setCookie);
}

/** The cookies and storage of the context from which `frame` requests `url`. */
export class CookieJar {
  readonly #session: Session;
  readonly #partition: PartitionKey;

  constructor(
    { session, kind, origin, topUrl }: Frame,
    private readonly url: URL,
    isDocument: boolean,
  ) {
    const top = (kind !== 'top' ? topUrl : isDocument ? url : origin) ?? new URL('about:blank');
    const chain = isDocument ? [url] : [url, origin];
    this.#session = session;
    this.#partition = {
      topLevelSite: siteOf(top),
      hasCrossSiteAncestor: chain.some((step) => relationOf(step, top) === 'cross-site'),
    };
  }

  /** The `Cookie` of a paused request lacks the partitioned cookies. These are those of its partition. */
  async partitioned(): Promise<string[]> {
    const { cookies } = await this.#session<{ cookies: Cookie[] }>('Network.getCookies', {
      urls: [this.url.href],
    });
    const { hasCrossSiteAncestor } = this.#partition;
    return cookies
      .filter((cookie) => cookie.partitionKey && this.#isVisible(cookie))
      .filter(({ sameSite }) => !hasCrossSiteAncestor || sameSite === 'None')
      .map(({ name, value }) => (name ? `${name}=${value}` : value));
  }

  /** Stores one `Set-Cookie` as RFC 6265 says. Chromium checks the rest, such as prefixes and sizes. */
  async store(line: string): Promise<void> {
    const [[name, value] = [], ...rest] = line.split(';').map((part) => part.split(/=(.*)/s, 2));
    const attributes = new Map(rest.map(([key = '', text = '']) => [key.trim().toLowerCase(), text.trim()]));
    const { hostname, port, pathname } = this.url;
    const isSecure = isTrustworthy(this.url);
    const domain = attributes.get('domain')?.replace(/^\./, '').toLowerCase();
    const path = attributes.get('path');
    const sameSite = SAME_SITE.find((it) => it.toLowerCase() === attributes.get('samesite')?.toLowerCase());
    const expires = expiryOf(attributes.get('max-age'), attributes.get('expires'));

    if (domain && !(`.${hostname}`.endsWith(`.${domain}`) && domain.endsWith(domainOf(hostname)))) return;
    if (attributes.has('secure') && !isSecure) return;
    if (this.#partition.hasCrossSiteAncestor && sameSite !== 'None') return;
    const cookie = {
      name: value === undefined ? '' : name?.trim(),
      value: (value ?? name)?.trim(),
      // Given an https URL, Chromium would make the cookie Secure.
      url: `http://${hostname}`,
      sourceScheme: isSecure ? 'Secure' : 'NonSecure',
      sourcePort: Number(port || (isSecure ? 443 : 80)),
      domain: domain?.includes('.') && !isIP(domain) ? `.${domain}` : undefined,
      path: path?.startsWith('/') ? path : pathname.slice(0, pathname.lastIndexOf('/')) || '/',
      secure: attributes.has('secure'),
      httpOnly: attributes.has('httponly'),
      sameSite,
      expires,
      partitionKey: attributes.has('partitioned') ? this.#partition : undefined,
    };
    // An error means that Chromium rejects the cookie, as it would from the site.
    await this.#session('Network.setCookie', cookie).catch(() => {});
  }

  /** The network stack is shown each `Set-Cookie` so that it reports them to the agent, and it stores them too. */
  async removeFromStandIn(lines: readonly string[]): Promise<void> {
    const domain = new URL(standInFor(this.url)).hostname;
    const names = lines.map((line) => /^([^;=]*)=/.exec(line)?.[1]?.trim() ?? '');
    await Promise.allSettled(names.map((name) => this.#session('Network.deleteCookies', { name, domain })));
  }

  /** Obeys `Clear-Site-Data`, but for "cache", which Chromium clears by itself. */
  async clear(directives: string): Promise<void> {
    const has = (type: string): boolean => directives.includes(`"${type}"`) || directives.includes('"*"');
    if (has('storage')) {
      const storageTypes = 'local_storage,indexeddb,file_systems,service_workers,cache_storage';
      await this.#session('Storage.clearDataForOrigin', { origin: this.url.origin, storageTypes });
    }
    if (!has('cookies')) return;
    const { cookies } = await this.#session<{ cookies: Cookie[] }>('Network.getAllCookies');
    for (const cookie of cookies) {
      const { name, domain, path, partitionKey } = cookie;
      if (domainOf(domain.replace(/^\./, '')) === domainOf(this.url.hostname) && this.#isVisible(cookie))
        await this.#session('Network.deleteCookies', { name, domain, path, partitionKey });
    }
  }

  #isVisible({ partitionKey = this.#partition }: Cookie): boolean {
    const { topLevelSite, hasCrossSiteAncestor } = this.#partition;
    return (
      partitionKey.topLevelSite === topLevelSite && partitionKey.hasCrossSiteAncestor === hasCrossSiteAncestor
    );
  }
}

/** In seconds since 1970, or `undefined` for a session cookie. */
function expiryOf(maxAge = '', date = ''): number | undefined {
  // Date.parse() would take even "-1" for a date.
  const stated = /\d:\d+:\d/.test(date) ? Date.parse(date) : NaN;
  const ms = /^-?\d+$/.test(maxAge) ? Date.now() + Number(maxAge) * 1000 : stated;
  return Number.isNaN(ms) ? undefined : Math.max(1, ms / 1000);
}
