import type * as ToughCookie from 'tough-cookie';
import { lazyPackage } from '../../config/package.js';
import { redirectTarget } from '../../http/redirect.js';
import { parseUrl, type Target } from '../../http/target.js';
import { clip } from '../../refusal/refusal.js';
import { paymentNotes } from './notes.js';
import { type ProxyClient, type Refused, REQUEST_HEADERS, type SiteResponse, ToolError } from './proxy.js';

/** A response that is no redirect. */
export interface Arrival extends SiteResponse {
  /** What was really requested: the proxy may have used TLS for an http URL. */
  readonly target: Target;
}

/** As in the Fetch Standard. */
const MAX_REDIRECTS = 20;
/** More than this in one header would be refused by most servers, and by the proxy. */
const MAX_COOKIE_LENGTH = 8192;

const loadToughCookie = lazyPackage<typeof ToughCookie>('tough-cookie');

/** The requests of one call. Each is judged by the proxy, and they share cookies that no other call sees. */
export class Visit {
  /** Notes on what the requests cost, or would have. */
  readonly payments: string[] = [];
  readonly #proxy: ProxyClient;
  #jar: ToughCookie.CookieJar | undefined;

  constructor(proxy: ProxyClient) {
    this.#proxy = proxy;
  }

  /** Follows redirects. `trail` has the requests that led here, and gains those that are made. */
  async open(first: Target, signal: AbortSignal, trail = new Set<string>()): Promise<Arrival | Refused> {
    for (let asked = first; ;) {
      const isLoop = this.wouldRepeat(asked, trail);
      if (isLoop || trail.size > MAX_REDIRECTS) {
        const fault = isLoop ? 'in a loop' : `more than ${MAX_REDIRECTS} times`;
        const message = `The site redirects ${fault}, last to ${clip(asked.href)}\nUse another source.`;
        throw new ToolError([message, ...this.payments].join('\n'));
      }
      const cookie = this.#cookieFor(asked);
      trail.add(`${asked.href} ${cookie}`);
      const fields = cookie ? REQUEST_HEADERS.with('Cookie', cookie) : REQUEST_HEADERS;
      const response = await this.#proxy.get(asked, fields, signal);
      if ('refusal' in response) return response;

      const { status, headers } = response;
      const target = parseUrl(headers.first('goodguest-url') ?? '') ?? asked;
      this.payments.push(...paymentNotes(headers));
      for (const [name, value] of headers.entries()) {
        if (name !== 'set-cookie') continue;
        this.#jar ??= new (loadToughCookie().CookieJar)(undefined, { looseMode: true });
        this.#jar.setCookieSync(value, target.href, { ignoreError: true });
      }
      const next = redirectTarget(status, headers, asked);
      if (!next) return { ...response, target };
      // The proxy spells an https `Location` as http, to which no `Secure` cookie would go.
      asked = parseUrl(headers.first('goodguest-location') ?? '') ?? next;
    }
  }

  /** With a new cookie, the same URL is a new request. */
  wouldRepeat(target: Target, trail: ReadonlySet<string>): boolean {
    return trail.has(`${target.href} ${this.#cookieFor(target)}`);
  }

  #cookieFor({ href }: Target): string {
    const cookie = this.#jar?.getCookieStringSync(href) ?? '';
    return cookie.length > MAX_COOKIE_LENGTH
      ? cookie.slice(0, cookie.lastIndexOf(';', MAX_COOKIE_LENGTH) + 1)
      : cookie;
  }
}
