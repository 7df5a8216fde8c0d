// Guards against a web page that the operator happens to visit.
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import type { Settings } from '../../config/schema.js';
import { parseOrigin } from '../../http/target.js';

/**
 * A site can point its own name at this listener (DNS rebinding), and its page could then read
 * the answers. It can do no such thing with an IP address, and no browser leaves `Host` out.
 */
export function isOwnHost(host: string | undefined, { listen, hosts }: Settings['admin']): boolean {
  if (host === undefined) return true;
  const name = parseOrigin(false, host)?.hostname;
  return name !== undefined && (isIP(name) !== 0 || ['localhost', listen.host, ...hosts].includes(name));
}

/**
 * Whether another site's page could have made a browser send this. `Sec-Fetch-Site` cannot settle it:
 * over plain HTTP it goes to loopback only. But a page cannot hide that a browser is calling, nor add
 * a field of its own to a request for another origin without a CORS preflight, which is never granted.
 */
export function mayBeForged(headers: IncomingHttpHeaders): boolean {
  const isBrowser =
    headers['user-agent']?.startsWith('Mozilla/') === true ||
    ['sec-fetch-site', 'origin', 'referer'].some((name) => name in headers);
  return isBrowser && !('goodguest-check' in headers);
}
