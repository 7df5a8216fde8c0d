import { encodeUnsafe } from './percent-encoding.js';

export interface Origin {
  readonly secure: boolean;
  /** Lower case, in punycode, with no trailing dot; an IPv6 address has no brackets. */
  readonly hostname: string;
  readonly port: number;
  /** The `Host` field: it has a port only where that is not the scheme's default. */
  readonly authority: string;
  /** `https://example.com`, with no slash. */
  readonly href: string;
}

export interface Target {
  readonly origin: Origin;
  /** Path and query, byte for byte as they are sent. */
  readonly path: string;
  /** The whole URL, in ASCII, and never with userinfo. */
  readonly href: string;
}

const ABSOLUTE_FORM = /^(https?):\/\/(?:[^/?#\\]*@)?([^/?#\\@]+)([/?][^#]*)?$/i;
const URI_REFERENCE = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^#]*)/i;
const LENIENT_AUTHORITY = /^(?:[a-z][a-z\d+.-]*:|[/\\]{2})[/\\]*([^/\\?#]*)/i;
// A lower-case name that ends in letters, or four decimal bytes; and a port with no leading zero.
const PLAIN_AUTHORITY =
  /^((?:[a-z\d-]+\.)+[a-z]+|(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?=\d)|(?=:|$))){4})(?::([1-9]\d*))?$/;
const MAX_HOSTNAME_LENGTH = 253;
// Turning a name into punycode takes time that grows with the square of its length.
const MAX_AUTHORITY_LENGTH = 300;

export function parseOrigin(secure: boolean, authority: string): Origin | undefined {
  if (authority.length > MAX_AUTHORITY_LENGTH) return undefined;
  const scheme = secure ? 'https' : 'http';
  const url =
    plainHost(authority) ??
    (/[\s\p{Cc}/?#\\@]/u.test(authority) ? null : URL.parse(`${scheme}://${authority}`));
  if (!url || url.port === '0') return undefined;
  // A trailing dot names the same site, and must not slip past a rule about it.
  const name = url.hostname.endsWith('.') ? url.hostname.slice(0, -1) : url.hostname;
  if (name.length > MAX_HOSTNAME_LENGTH || !/^(\[.+\]|[\w-]+(\.[\w-]+)*)$/.test(name)) return undefined;
  const host = url.port ? `${name}:${url.port}` : name;
  return {
    secure,
    hostname: name.startsWith('[') ? name.slice(1, -1) : name,
    port: url.port ? Number(url.port) : secure ? 443 : 80,
    authority: host,
    href: `${scheme}://${host}`,
  };
}

/** Most authorities are already in their one spelling, and need no `URL`. */
function plainHost(authority: string): Pick<URL, 'hostname' | 'port'> | undefined {
  const [, hostname, port = ''] = PLAIN_AUTHORITY.exec(authority) ?? [];
  const isPlain =
    hostname && !hostname.includes('xn--') && port !== '80' && port !== '443' && Number(port) < 65_536;
  return isPlain ? { hostname, port } : undefined;
}

export function targetAt(origin: Origin, path: string): Target {
  return { origin, path, href: origin.href + encodeUnsafe(path, 'latin1') };
}

/** An absolute-form request target. `URL` reads only the authority, since it would rewrite the path. */
export function parseTarget(text: string): Target | undefined {
  const [, scheme, authority, path = ''] = ABSOLUTE_FORM.exec(text) ?? [];
  const origin = authority && parseOrigin(scheme?.length === 'https'.length, authority);
  return origin ? targetAt(origin, path.startsWith('/') ? path : `/${path}`) : undefined;
}

/** A URL as a person types it or a document holds it: it may have a fragment, spaces or letters beyond ASCII. */
export function parseUrl(text: string): Target | undefined {
  const target = parseTarget(text.trim().split('#', 1)[0] ?? '');
  return target && targetAt(target.origin, encodeUnsafe(target.path));
}

/** Resolves a `Location`, `Link` or `href` against the URL that it came from, as a client would. */
export function resolveUrl(reference: string, base: Target): Target | undefined {
  const [, scheme, authority] = URI_REFERENCE.exec(reference.trim()) ?? [];
  if (scheme && authority) return parseUrl(reference);
  // `URL` finds a host after backslashes and tabs too.
  const host = LENIENT_AUTHORITY.exec(reference.replace(/[\s\p{Cc}]+/gu, ''))?.[1] ?? '';
  const url = host.length > MAX_AUTHORITY_LENGTH ? null : URL.parse(reference, base.href);
  return url ? parseUrl(url.href) : undefined;
}

/** The same host over TLS. Port 80 stands for 443; any other port stays (RFC 6797 §8.3). */
export function overTls(origin: Origin): Origin {
  if (origin.secure) return origin;
  const authority = origin.port === 443 ? origin.authority.slice(0, -':443'.length) : origin.authority;
  const port = origin.port === 80 ? 443 : origin.port;
  return { secure: true, hostname: origin.hostname, port, authority, href: `https://${authority}` };
}
