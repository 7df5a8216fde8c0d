import type { Resolver } from 'node:dns/promises';
import type { IpAddress } from '../http/address.js';
import { parseIp } from './ip-list.js';

/** Whoever holds an address chooses its names, and how many there are. */
const MAX_PTR_NAMES = 10;
const NO_SUCH_RECORD = ['ENOTFOUND', 'ENODATA'];

export type Dns = Pick<Resolver, 'resolvePtr' | 'resolve4' | 'resolve6'>;

export interface ReverseName {
  readonly name: string;
  /** Which of the domains asked about it is in. */
  readonly domain?: string;
  /** It is in one of them, and resolves back to the address. */
  readonly isConfirmed: boolean;
}

/**
 * Forward-confirmed reverse DNS: the best of the address's names, or `undefined` if it has none.
 * The reverse record alone proves nothing, since the holder of the address writes it.
 */
export async function reverseName(
  address: IpAddress,
  domains: readonly string[],
  dns: Dns,
): Promise<ReverseName | undefined | Error> {
  const records = await recordsOf(dns.resolvePtr(pointerName(address)));
  if (records instanceof Error) return records;
  const names = records.map((record) => {
    const name = record.toLowerCase().replace(/\.$/, '');
    return { name, domain: domains.find((domain) => `.${name}`.endsWith(`.${domain}`)), isConfirmed: false };
  });

  const candidates = names.filter(({ domain }) => domain).slice(0, MAX_PTR_NAMES);
  let outage: Error | undefined;
  for (const candidate of candidates) {
    const found = await recordsOf(dns[address.kind() === 'ipv4' ? 'resolve4' : 'resolve6'](candidate.name));
    if (found instanceof Error) outage = found;
    else if (found.some((text) => parseIp(text)?.toString() === address.toString())) {
      return { ...candidate, isConfirmed: true };
    }
  }
  return outage ?? candidates[0] ?? names[0];
}

/** RFC 1035 §3.5, RFC 3596 §2.5. Node's own `reverse` reports an outage as if there were no such name. */
function pointerName(address: IpAddress): string {
  const bytes = address.toByteArray();
  if (address.kind() === 'ipv4') return `${bytes.reverse().join('.')}.in-addr.arpa`;
  return `${[...Buffer.from(bytes).toString('hex')].reverse().join('.')}.ip6.arpa`;
}

function recordsOf(query: Promise<string[]>): Promise<string[] | Error> {
  return query.catch(({ code = 'unknown' }: NodeJS.ErrnoException) =>
    NO_SUCH_RECORD.includes(code) ? [] : new Error(code),
  );
}
