import type { HeaderList } from './headers.js';
import { encodeUnsafe } from './percent-encoding.js';
import { type Origin, overTls, resolveUrl, type Target } from './target.js';

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

function resolveLocation(location: string, requested: Target): Target | undefined {
  // A field holds bytes, which go on as they came; a space is kept, to be trimmed or encoded.
  return resolveUrl(
    location.replace(/[\x80-\xff]+/g, (bytes) => encodeUnsafe(bytes, 'latin1')),
    requested,
  );
}

export function isRedirect(status: number): boolean {
  return REDIRECTS.has(status);
}

/** Where an answer redirects to, if it does, and to an http or https URL. */
export function redirectTarget(status: number, headers: HeaderList, requested: Target): Target | undefined {
  const location = isRedirect(status) ? headers.first('location') : undefined;
  return location === undefined ? undefined : resolveLocation(location, requested);
}

/** Whether a redirect leads to the same page under the other scheme. */
export function schemeChange(from: Target, to: Target): 'upgrade' | 'downgrade' | undefined {
  if (from.path !== to.path || from.origin.hostname !== to.origin.hostname) return undefined;
  if (to.origin.secure) return from.origin.secure ? undefined : 'upgrade';
  // On another port, the http URL is a page of its own, which the client can ask for without being upgraded.
  return from.origin.secure && overTls(to.origin).port === from.origin.port ? 'downgrade' : undefined;
}

export interface Respelling {
  readonly location: string;
  /** The whole URL that the site meant. */
  readonly meant: string;
  /** The https origin that the new spelling stands for. */
  readonly standsFor?: Origin;
}

/**
 * A `Location` for a client that asked with `http://`. Given an https one, such a client would send CONNECT
 * or go around the proxy.
 */
export function respell(location: string, asked: Target, requested: Target): Respelling {
  const to = resolveLocation(location, requested);
  if (!to) return { location: location.replace(/^\s*https:/i, 'http:'), meant: location.trim() };
  const fragment = /#.*/s.exec(location)?.[0] ?? '';
  const meant = /^https?:\/\//i.test(location) ? location : to.href + fragment;
  if (!to.origin.secure) return { location, meant };
  // A relative one needs no change, if the client will resolve it to the same place.
  const understood = resolveLocation(location, asked)?.origin;
  const isRight = understood && !understood.secure && overTls(understood).href === to.origin.href;
  const respelled = `http://${to.origin.authority}${to.path}${fragment}`;
  return { location: isRight ? location : respelled, meant, standsFor: to.origin };
}
