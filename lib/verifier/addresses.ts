import { LRUCache } from 'lru-cache';
import { readTextFile } from '../config/text-file.js';
import { UsageError } from '../config/usage-error.js';
import { forTerminal } from '../refusal/escape.js';
import { clip } from '../refusal/refusal.js';
import { parseUrl } from '../terms/path/target.js';
import { type IpAddress, parseIpList, type Prefix, rangeOf } from './ip-list.js';
import { isAuthenticated, type Retrieve, textOf } from './retrieve.js';
import { type Dns, reverseName } from './reverse-dns.js';

const LARGEST_LIST = 4 * 1024 * 1024;
const REMEMBERED_ADDRESSES = 100_000;

export interface AddressCheck {
  readonly check: 'ip-list' | 'rdns';
  /** `unknown`: the list or DNS could not be had. */
  readonly result: 'pass' | 'fail' | 'unknown';
  readonly detail: string;
  /** The list or the domain that vouches for the address. */
  readonly agent?: string;
}

export interface AddressSources {
  /** URLs and files. */
  readonly lists: readonly string[];
  readonly domains: readonly string[];
  readonly retrieve: Retrieve;
  readonly dns: Dns;
}

export type CheckAddress = (address: IpAddress) => Promise<AddressCheck[]>;

/** The checks left for an unsigned request. For one run: each list is read once, and each address checked once. */
export function addressChecker({ lists, domains, retrieve, dns }: AddressSources): CheckAddress {
  const loaders = lists.map((list) => ({ list, load: listLoader(list, retrieve) }));
  const checked = new LRUCache<string, Promise<AddressCheck[]>>({ max: REMEMBERED_ADDRESSES });
  return (address) => {
    const checks =
      checked.get(address.toString()) ??
      Promise.all([
        ...loaders.map(async ({ list, load }) => checkList(address, list, await load())),
        ...(domains.length > 0 ? [checkName(address, domains, dns)] : []),
      ]);
    checked.set(address.toString(), checks);
    return checks;
  };
}

/** A file is read at once, so that a mistake in it stops the command. A URL is fetched when first needed. */
function listLoader(list: string, retrieve: Retrieve): () => Promise<Prefix[] | Error> {
  if (!/^\s*https?:/i.test(list)) {
    const prefixes = parseIpList(readTextFile(list, 'the IP list'));
    if (prefixes instanceof Error)
      throw new UsageError(forTerminal(`The IP list ${list} ${prefixes.message}.`));
    return () => Promise.resolve(prefixes);
  }
  const target = parseUrl(list);
  if (!target || !isAuthenticated(target)) {
    throw new UsageError(`The IP list ${JSON.stringify(list)} is not an https URL (http only for loopback).`);
  }
  let loading: Promise<Prefix[] | Error> | undefined;
  return () =>
    (loading ??= retrieve(target, 'application/json, text/plain', LARGEST_LIST).then((answer) => {
      const text = answer instanceof Error ? answer : textOf(answer);
      return text instanceof Error ? text : parseIpList(text);
    }));
}

function checkList(address: IpAddress, list: string, prefixes: Prefix[] | Error): AddressCheck {
  const [check, ip] = ['ip-list', address.toString()] as const;
  if (prefixes instanceof Error) return { check, result: 'unknown', detail: `${list} ${prefixes.message}.` };
  const range = rangeOf(address, prefixes);
  if (!range) return { check, result: 'fail', detail: `${ip} is in no range of ${list}.` };
  return { check, result: 'pass', detail: `${ip} is in ${range}, a range of ${list}.`, agent: list };
}

async function checkName(address: IpAddress, domains: readonly string[], dns: Dns): Promise<AddressCheck> {
  const [check, ip] = ['rdns', address.toString()] as const;
  const found = await reverseName(address, domains, dns);
  if (found instanceof Error)
    return { check, result: 'unknown', detail: `DNS failed for ${ip} (${found.message}).` };
  if (!found) return { check, result: 'fail', detail: `${ip} has no name in reverse DNS.` };

  const named = `${ip} is named ${clip(found.name)}, which`;
  if (!found.domain) return { check, result: 'fail', detail: `${named} is not in ${domains.join(' or ')}.` };
  if (!found.isConfirmed) return { check, result: 'fail', detail: `${named} does not resolve back to it.` };
  return { check, result: 'pass', detail: `${named} resolves back to it.`, agent: found.domain };
}
