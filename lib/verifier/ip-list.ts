import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { IpAddress } from '../http/address.js';
import { clip } from '../refusal/refusal.js';
import { parseJson } from '../http/text.js';
import { isObject } from './json.js';

export type Prefix = [network: IpAddress, bits: number];

const WITH_PORT = /^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/;

/** An address as a server logs it: with or without a port, IPv4 perhaps mapped into IPv6. */
export function parseIp(text: string): IpAddress | undefined {
  const [, bracketed, dotted] = WITH_PORT.exec(text.trim()) ?? [];
  const address = bracketed ?? dotted ?? text.trim();
  // On its own, ipaddr.js would also take 010.1.1.1 as octal, and 1 as 0.0.0.1.
  return isIP(address) && ipaddr.isValid(address) ? ipaddr.process(address) : undefined;
}

/**
 * An operator's `{"prefixes": [{"ipv4Prefix": …}, {"ipv6Prefix": …}]}`, or one range or address a line.
 * An error's message completes a sentence that starts with the list's name.
 */
export function parseIpList(text: string): Prefix[] | Error {
  const entries = text.trimStart().startsWith('{') ? entriesOfJson(text) : entriesOfLines(text);
  if (entries instanceof Error) return entries;
  const prefixes: Prefix[] = [];
  for (const entry of entries) {
    const prefix = parsePrefix(entry.trim());
    if (!prefix)
      return new Error(`has ${clip(JSON.stringify(entry))}, which is not an address or a CIDR range`);
    prefixes.push(prefix);
  }
  return prefixes.length > 0 ? prefixes : new Error('lists no address');
}

/** The range that holds `address`, in CIDR notation. */
export function rangeOf(address: IpAddress, prefixes: readonly Prefix[]): string | undefined {
  const found = prefixes.find((prefix) => prefix[0].kind() === address.kind() && address.match(prefix));
  return found && `${found[0].toString()}/${found[1]}`;
}

function entriesOfJson(text: string): string[] | Error {
  const document = parseJson(text);
  if (!isObject(document)) return new Error('is not valid JSON');
  if (!Array.isArray(document.prefixes)) return new Error('has no "prefixes" list');
  const entries = document.prefixes.map((entry: unknown) =>
    (isObject(entry) ? [entry.ipv4Prefix, entry.ipv6Prefix] : [entry]).filter(
      (range) => typeof range === 'string',
    ),
  );
  const bare = entries.findIndex((ranges) => ranges.length === 0);
  return bare < 0 ? entries.flat() : new Error(`has no ipv4Prefix or ipv6Prefix in entry ${bare + 1}`);
}

function entriesOfLines(text: string): string[] {
  return text
    .split(/[\r\n]/)
    .map((line) => line.split('#', 1)[0]?.trim() ?? '')
    .filter(Boolean);
}

function parsePrefix(text: string): Prefix | undefined {
  const [address = '', bits] = text.split('/');
  const version = isIP(address);
  const range = bits === undefined ? `${address}/${version === 4 ? 32 : 128}` : text;
  return version && ipaddr.isValidCIDR(range) ? ipaddr.parseCIDR(range) : undefined;
}
