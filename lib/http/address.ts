import ipaddr from 'ipaddr.js';

export type IpAddress = ipaddr.IPv4 | ipaddr.IPv6;
export type Range = [IpAddress, number];

// IANA's special-purpose registries: what is not globally reachable, and multicast.
const PRIVATE_RANGES = `
  0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
  192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
  ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20`
  .trim()
  .split(/\s+/)
  .map((range) => ipaddr.parseCIDR(range));

/** IPv6 ranges that lead to an IPv4 address, each with the byte at which that address starts. */
const CARRIERS: [Range, number][] = [
  [ipaddr.parseCIDR('::ffff:0:0/96'), 12],
  [ipaddr.parseCIDR('::/96'), 12],
  [ipaddr.parseCIDR('64:ff9b::/96'), 12],
  [ipaddr.parseCIDR('2002::/16'), 2],
];

/** The address that a packet ends up at: the embedded IPv4 one, where there is one. */
export function destinationOf(text: string): IpAddress {
  // ipaddr.js would read the dotted tail of `::1.2.3.4` as a mapped address, which comes to the same.
  const address = ipaddr.parse(text);
  if (address.kind() === 'ipv4' || address.range() === 'loopback' || address.range() === 'unspecified') {
    return address;
  }
  const start = CARRIERS.find(([range]) => isWithin(address, range))?.[1];
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}

export function isWithin(address: IpAddress, range: Range): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}

export function isPrivateAddress(text: string): boolean {
  const address = destinationOf(text);
  return PRIVATE_RANGES.some((range) => isWithin(address, range));
}

/** Names that are local by definition (RFC 6761, RFC 6762, ICANN's `.internal`). */
export function isLocalName(hostname: string): boolean {
  return /(^|\.)localhost$|\.(local|internal)$/.test(hostname);
}
