import type * as ToughCookie from 'tough-cookie';
import { lazyPackage } from '../config/package.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import type { Target } from '../http/target.js';

const loadToughCookie = lazyPackage<typeof ToughCookie>('tough-cookie');

/** Browsers have much the same limits. */
const MAX_COOKIES = 180;
const MAX_COOKIE_LENGTH = 4096;

/**
 * The cookies that a site sets for the operator's account or licence token. They would let an agent in without the
 * proxy, so the proxy keeps them and sends them back itself.
 */
export class Session {
  #jar: ToughCookie.CookieJar | undefined;

  /** Adds the session's cookies to a request's, in place of any with the same names. */
  addTo(headers: HeaderList, { href }: Target): HeaderList {
    const kept = this.#jar?.getCookiesSync(href, { sort: true }) ?? [];
    if (kept.length === 0) return headers;
    const others = headers
      .entries()
      .flatMap(([name, value]) => (name === 'cookie' ? value.split(/;\s*/) : []))
      .filter((pair) => pair && !kept.some(({ key }) => pair.startsWith(`${key}=`)));
    const all = [...others, ...kept.map((cookie) => cookie.cookieString())];
    return headers.without('cookie').with('Cookie', all.join('; '));
  }

  /** Takes the cookies out of a response. */
  takeFrom(response: HttpResponse, { href }: Target): HttpResponse {
    if (!response.headers.has('set-cookie')) return response;
    const jar = (this.#jar ??= new (loadToughCookie().CookieJar)());
    // Sites set a session's cookie again when it is missing, so a full jar can start afresh.
    if ((jar.serializeSync()?.cookies.length ?? 0) > MAX_COOKIES) jar.removeAllCookiesSync();
    response.headers.forEach((name, value) => {
      if (name === 'set-cookie' && value.length <= MAX_COOKIE_LENGTH)
        jar.setCookieSync(value, href, { ignoreError: true });
    });
    return { ...response, headers: response.headers.without('set-cookie') };
  }
}
