import { LRUCache } from 'lru-cache';
import { UsageError } from '../config/errors.js';
import { readTextFile } from '../config/text-file.js';
import type { IpAddress } from '../http/address.js';
import { parseUrl } from '../http/target.js';
import { forTerminal } from '../refusal/escape.js';
import { clip } from '../refusal/refusal.js';
import { likelyName, namesIn } from './claim.js';
import { parseIpList, type Prefix, rangeOf } from './ip-list.js';
import { isAuthenticated, type Retrieve, textOf } from './retrieve.js';
import { type Dns, reverseName } from './reverse-dns.js';

const MAX_LIST_BYTES = 4 * 1024 * 1024;
const MAX_CACHED_ADDRESSES = 100_000;

export interface AddressCheck {
  readonly check: 'ip-list' | 'rdns';
  /** `unknown`: the list or DNS could not be had. */
  readonly result: 'pass' | 'fail' | 'unknown';
  readonly detail: string;
  /** The list or the domain that vouches for the address. */
  readonly agent?: string;
  /** The name that the list or the domain is bound to. Without one, a pass says nothing of the name claimed. */
  readonly name?: string;
}

/** A list's URL or file, or a domain, and the bot that it belongs to if the operator said. */
export interface AddressSource {
  readonly value: string;
  readonly name?: string;
}

export interface AddressSources {
  readonly lists: readonly AddressSource[];
  readonly domains: readonly AddressSource[];
  readonly retrieve: Retrieve;
  readonly dns: Dns;
}

/** Checks where requests came from. For one run: each list is read once, and each address checked once. */
export class AddressChecker {
  /** The names that lists and domains are bound to, each as it was first spelt. */
  readonly names: readonly string[];
  readonly #loaders: ReadonlyMap<string, () => Promise<Prefix[] | Error>>;
  readonly #checked = new LRUCache<string, Promise<AddressCheck>>({ max: MAX_CACHED_ADDRESSES });

  constructor(private readonly sources: AddressSources) {
    const { lists, domains, retrieve } = sources;
    const names = [...lists, ...domains].flatMap(({ name }) => name ?? []);
    this.names = names.filter((name, at) => names.findIndex((other) => isSameName(name, other)) === at);
    this.#loaders = new Map(lists.map(({ value }) => [value, listLoader(value, retrieve)]));
  }

  /** The checks that can speak for a request with this `User-Agent`, which may be none. */
  async check(address: IpAddress, userAgent: string): Promise<AddressCheck[]> {
    const { lists, domains } = this.sources;
    const checkAs = (
      name: string | undefined,
      isOwn: (source: AddressSource) => boolean,
    ): Promise<AddressCheck>[] =>
      this.#checks(address, lists.filter(isOwn), domains.filter(isOwn)).map(async (check) => ({
        ...(await check),
        ...(name && { name }),
      }));

    const bound = namesIn(userAgent, this.names);
    if (bound.length > 0)
      return Promise.all(bound.flatMap((name) => checkAs(name, (source) => isSameName(name, source.name))));

    const name = likelyName(userAgent);
    const called = name ? checkAs(name, (source) => !source.name && isSameName(name, labelOf(source))) : [];
    if (called.length > 0) return Promise.all(called);
    // Where the sources may be several operators', one's addresses must not pass a request in another's name.
    const isOneOperator = this.names.length === 0 && lists.length <= 1 && domains.length <= 1;
    if (name && !isOneOperator) return [];
    return Promise.all(checkAs(undefined, (source) => !source.name && !(name && isAnothers(source, name))));
  }

  #checks(address: IpAddress, lists: AddressSource[], domains: AddressSource[]): Promise<AddressCheck>[] {
    const once = (what: string, check: () => Promise<AddressCheck>): Promise<AddressCheck> => {
      const key = `${address.toString()} ${what}`;
      const result = this.#checked.get(key) ?? check();
      this.#checked.set(key, result);
      return result;
    };
    const checks = [...this.#loaders]
      .filter(([list]) => lists.some(({ value }) => value === list))
      .map(([list, load]) => once(`in ${list}`, async () => checkList(address, list, await load())));
    const suffixes = domains.map(({ value }) => value);
    if (suffixes.length > 0)
      checks.push(once(`under ${suffixes.join()}`, () => checkName(address, suffixes, this.sources.dns)));
    return checks;
  }
}

function isSameName(name: string, other: string | undefined): boolean {
  return name.toLowerCase() === other?.toLowerCase();
}

/** The first part of a list's file name or of a domain, which often names its bot: `gptbot.json`, `googlebot.com`. */
function labelOf({ value }: AddressSource): string {
  return (value.split(/[/\\]/).at(-1)?.split('.', 1)[0] ?? '').toLowerCase();
}

/** `googlebot.json` is plainly not the list of `GPTBot`, though it may be that of `Googlebot-Image`. */
function isAnothers(source: AddressSource, name: string): boolean {
  const label = labelOf(source);
  return /^[a-z\d]+bot$/.test(label) && !name.toLowerCase().includes(label);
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
    (loading ??= retrieve(target, 'application/json, text/plain', MAX_LIST_BYTES).then((answer) => {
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
