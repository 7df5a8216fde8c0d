import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';
import { type Address, formatAddress, matchesHost } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { type Origin, parseUrl } from '../terms/path/target.js';
import { destinationOf, isLocalName, isPrivateAddress, isWithin, type Range } from './address.js';
import { failureOf } from './failure.js';

/** What is never reachable through the proxy, whatever the settings allow. */
export interface Home {
  readonly listeners: readonly Address[];
  readonly hubUrl: string | undefined;
}

/** The addresses that may be dialled for an origin. Nothing else is. */
export interface Route {
  readonly addresses: readonly string[];
  readonly port: number;
}

const NO_WAY_HOME = { remedy: 'Use another host. No setting allows this, so retrying will not help.' };

/** The address guard. */
export class Guard {
  readonly #network: Settings['network'];
  readonly #home: () => Home;
  readonly #ranges: Range[];
  readonly #names: string[];
  // Lookups share a few threads, so a name with a slow DNS server gets one lookup at a time.
  readonly #lookups = new LRUCache<string, Promise<string[]>>({ max: 2048, ttl: 30_000 });

  constructor(network: Settings['network'], home: () => Home) {
    this.#network = network;
    this.#home = home;
    const isRange = (entry: string): boolean => entry.includes('/') || isIP(entry) !== 0;
    this.#ranges = network.allowPrivate.filter(isRange).map(rangeOf);
    this.#names = network.allowPrivate.filter((entry) => !isRange(entry));
  }

  async route(origin: Origin): Promise<Route | Refusal> {
    const { host, port } = this.#redirected(origin);
    if (isLocalName(host) && this.#network.allowPrivate.length === 0) return refusePrivate(origin);
    try {
      const found = await this.#resolve(host);
      const home = await this.#refuseHome(origin, { addresses: found, port });
      if (home) return home;
      const isNamed = this.#names.some(
        (name) => matchesHost(name, origin.hostname) || matchesHost(name, host),
      );
      const addresses = found.filter((address) => isNamed || this.#allows(address));
      return addresses.length > 0 ? { addresses, port } : refusePrivate(origin);
    } catch (error) {
      return failureOf(error);
    }
  }

  #redirected({ hostname: host, port }: Origin): Address {
    return this.#network.connectTo[formatAddress({ host, port })] ?? { host, port };
  }

  #allows(address: string): boolean {
    return (
      !isPrivateAddress(address) || this.#ranges.some((range) => isWithin(destinationOf(address), range))
    );
  }

  async #resolve(host: string): Promise<string[]> {
    if (isIP(host)) return [host];
    let found = this.#lookups.get(host);
    if (!found) {
      found = lookup(host, { all: true }).then((all) => all.map(({ address }) => address));
      found.catch(() => this.#lookups.delete(host));
      this.#lookups.set(host, found);
    }
    return found;
  }

  async #refuseHome(origin: Origin, route: Route): Promise<Refusal | undefined> {
    const { listeners, hubUrl } = this.#home();
    if (listeners.some((listener) => reaches(route, listener))) {
      return new Refusal('private-address', "That is one of the proxy's own listeners.", NO_WAY_HOME);
    }
    const hub = hubUrl === undefined ? undefined : parseUrl(hubUrl)?.origin;
    if (!hub) return undefined;
    const { host, port } = this.#redirected(hub);
    // A public address can serve many sites besides the hub, so there the name alone counts.
    const sameAddress = async (): Promise<boolean> =>
      (await this.#resolve(host).catch(() => []))
        .filter(isPrivateAddress)
        .some((address) => reaches(route, { host: address, port }));
    return origin.authority === hub.authority || (route.port === port && (await sameAddress()))
      ? new Refusal('private-address', "That is the proxy's own hub.", NO_WAY_HOME)
      : undefined;
  }
}

function rangeOf(entry: string): Range {
  if (entry.includes('/')) return ipaddr.parseCIDR(entry);
  const address = destinationOf(entry);
  return [address, address.toByteArray().length * 8];
}

function reaches({ addresses, port }: Route, listener: Address): boolean {
  if (port !== listener.port) return false;
  const bound = destinationOf(listener.host);
  return addresses.map(destinationOf).some((address) => {
    // The system takes 0.0.0.0 and :: to mean this machine.
    if (address.range() === 'unspecified' || address.toString() === bound.toString()) return true;
    return bound.range() === 'unspecified' && (address.range() === 'loopback' || isOurs(address.toString()));
  });
}

function isOurs(address: string): boolean {
  return Object.values(networkInterfaces())
    .flat()
    .some((own) => own && destinationOf(own.address).toString() === address);
}

function refusePrivate({ authority }: Origin): Refusal {
  const detail = `${authority} leads to a private or reserved address, which the operator has not allowed.`;
  return new Refusal('private-address', detail);
}
