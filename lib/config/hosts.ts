import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { parseOrigin, parseUrl } from '../http/target.js';

export interface Address {
  /** A name or an IP address, IPv6 without brackets. */
  readonly host: string;
  readonly port: number;
}

const HOST_AND_PORT = /^(\[[^\]]+\]|[^:]+):(\d{1,5})$/;

/** A host name as requests carry it: lower case, punycode, no trailing dot. */
export function parseHostname(text: string): string | undefined {
  if (isIP(text) === 6) return parseOrigin(false, `[${text}]`)?.hostname;
  return /[*/]|:\d*$/.test(text) ? undefined : parseOrigin(false, text)?.hostname;
}

/** `example.com` or `*.example.com`. */
export function parseHostPattern(text: string): string | undefined {
  if (!text.startsWith('*.')) return parseHostname(text);
  const parent = parseHostname(text.slice(2));
  return parent && `*.${parent}`;
}

/** `*.example.com` covers every name below example.com, and not example.com itself. */
export function matchesHost(pattern: string, hostname: string): boolean {
  return pattern.startsWith('*.') ? hostname.endsWith(pattern.slice(1)) : hostname === pattern;
}

export function parseAddress(text: string): Address | undefined {
  const [, name, port] = HOST_AND_PORT.exec(text) ?? [];
  const host = name && parseHostname(name);
  return host && Number(port) <= 65535 ? { host, port: Number(port) } : undefined;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function isLoopback(hostname: string): boolean {
  return isIP(hostname) ? ipaddr.process(hostname).range() === 'loopback' : hostname === 'localhost';
}

/** An origin that a verifier could fetch keys from: https, or http on loopback. */
export function parsePublishedOrigin(text: string): string | undefined {
  const [, scheme, authority] = /^(https?):\/\/([^/?#@]+)\/?$/i.exec(text) ?? [];
  const origin = authority ? parseOrigin(scheme?.toLowerCase() === 'https', authority) : undefined;
  return origin && (origin.secure || isLoopback(origin.hostname)) ? origin.href : undefined;
}

/** The same, or a folder below one. Its path needs no escaping in a header or in a host's configuration. */
export function parseIdentityUrl(text: string): string | undefined {
  const [, start = '', path = ''] = /^(https?:\/\/[^/]+)((?:\/[\w~-][\w.~-]*)*)\/?$/i.exec(text) ?? [];
  const origin = parsePublishedOrigin(start);
  return origin && origin + path;
}

/** A licence server's base URL in its one spelling: https, with no query and no slash at its end. */
export function parseServerUrl(text: string): string | undefined {
  const url = parseUrl(text);
  return url?.origin.secure && !url.path.includes('?') ? url.href.replace(/\/$/, '') : undefined;
}
