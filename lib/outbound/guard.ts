import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { type Address, formatAddress, isLoopback, matchesHost } from '../config/hosts.js';
import type { Network } from '../config/inherited-proxy.js';
import { Refusal } from '../refusal/refusal.js';
import { type Origin, parseUrl } from '../http/target.js';
import { destinationOf, isLocalName, isPrivateAddress, isWithin, type Range } from '../http/address.js';
import { blameParent, Parent, ParentRefusal } from './parent.js';
import { LookupFailure, Resolver } from './resolver.js';

/** What is never reachable through the proxy, whatever the settings allow. */
export interface OwnAddresses {
  readonly listeners: readonly Address[];
  readonly hubUrl: string | undefined;
}

/** The addresses that may be dialled for an origin. Nothing else is. */
export interface Route {
  readonly addresses: readonly string[];
  readonly port: number;
  /** All of the site's addresses are private, so it is within the operator's own network. */
  readonly isPrivate: boolean;
  /** If there is one, the addresses and the port are the parent's, which is then given the site's name. */
  readonly parent?: Parent;
}

type Endpoints = Pick<Route, 'addresses' | 'port'>;

const NEVER_ALLOWED = { remedy: 'Use another host. No setting allows this, so retrying will not help.' };

/** A setting that lists host names, `*.names`, addresses and ranges. */
class HostList {
  readonly #ranges: Range[];
  readonly #names: string[];

  constructor(entries: readonly string[]) {
    const isRange = (entry: string): boolean => entry.includes('/') || isIP(entry) !== 0;
    this.#ranges = entries.filter(isRange).map(rangeOf);
    this.#names = entries.filter((entry) => !isRange(entry));
  }

  hasName(...hostnames: string[]): boolean {
    return this.#names.some((name) => hostnames.some((hostname) => matchesHost(name, hostname)));
  }

  hasAddress(address: string): boolean {
    return this.#ranges.some((range) => isWithin(destinationOf(address), range));
  }
}

/** The address guard. It also decides whether a site is dialled directly or through the parent proxy. */
export class Guard {
  readonly #network: Network;
  readonly #ownAddresses: () => OwnAddresses;
  readonly #resolver: Resolver;
  readonly #allowed: HostList;
  readonly #bypassed: HostList;
  readonly #parent: Parent | undefined;

  constructor(
    network: Network,
    ownAddresses = (): OwnAddresses => ({ listeners: [], hubUrl: undefined }),
    resolver = new Resolver(),
  ) {
    this.#network = network;
    this.#ownAddresses = ownAddresses;
    this.#resolver = resolver;
    this.#allowed = new HostList(network.allowPrivate);
    this.#bypassed = new HostList(network.parentBypass);
    this.#parent = network.parentProxy === undefined ? undefined : new Parent(network.parentProxy);
  }

  async route(origin: Origin): Promise<Route | Refusal> {
    const { host, port } = this.#redirected(origin);
    if (isLocalName(host) && this.#network.allowPrivate.length === 0) return refusePrivate(origin);
    const isBypassed =
      this.#bypassed.hasName(origin.hostname, host) ||
      (this.#network.isParentInherited && isLoopback(origin.hostname));
    const parent = isBypassed ? undefined : this.#parent;
    const found = await (parent ? this.#addressesBehindParent(host) : this.#resolver.resolve(host));
    if (found instanceof Refusal) return found;
    const own = await this.#refuseOwn(origin, { addresses: found, port });
    if (own) return own;

    const isNamed = this.#allowed.hasName(origin.hostname, host);
    const allowed = found.filter(
      (address) => isNamed || !isPrivateAddress(address) || this.#allowed.hasAddress(address),
    );
    const addresses = parent ? allowed.filter((address) => this.#bypassed.hasAddress(address)) : allowed;
    if (addresses.length > 0) return { addresses, port, isPrivate: addresses.every(isPrivateAddress) };
    // The parent chooses among the addresses, so every one of them must pass.
    if (!parent || allowed.length < found.length) return refusePrivate(origin);
    if (found.length > 0) return this.#through(parent, found.every(isPrivateAddress));
    return isLocalName(host) && !isNamed ? refusePrivate(origin) : this.#through(parent, isLocalName(host));
  }

  /** None, for a name that only the parent will look up. */
  async #addressesBehindParent(host: string): Promise<string[] | Refusal> {
    const { parentResolves, isParentInherited } = this.#network;
    if (parentResolves) return evidentAddresses(host);
    const found = await this.#resolver.resolve(host);
    return isParentInherited && found instanceof LookupFailure ? evidentAddresses(host) : found;
  }

  /** The parent's own address is not judged: the operator named it. */
  async #through(parent: Parent, isPrivate: boolean): Promise<Route | Refusal> {
    const addresses = await this.#resolver.resolve(parent.host);
    if (addresses instanceof Refusal) return blameParent(addresses);
    const route = { addresses, port: parent.port, isPrivate, parent };
    return this.#ownAddresses().listeners.some((listener) => reaches(route, listener))
      ? new ParentRefusal("is one of this proxy's own listeners")
      : route;
  }

  #redirected({ hostname: host, port }: Origin): Address {
    return this.#network.connectTo[formatAddress({ host, port })] ?? { host, port };
  }

  async #refuseOwn(origin: Origin, route: Endpoints): Promise<Refusal | undefined> {
    const { listeners, hubUrl } = this.#ownAddresses();
    if (listeners.some((listener) => reaches(route, listener))) {
      return new Refusal('private-address', "That is one of the proxy's own listeners.", NEVER_ALLOWED);
    }
    const hub = hubUrl === undefined ? undefined : parseUrl(hubUrl)?.origin;
    if (!hub) return undefined;
    const { host, port } = this.#redirected(hub);
    // A public address can serve many sites besides the hub, so there the name alone counts.
    const sameAddress = async (): Promise<boolean> => {
      const found = route.addresses.some(isPrivateAddress) && (await this.#resolver.resolve(host));
      return (
        Array.isArray(found) &&
        found.filter(isPrivateAddress).some((address) => reaches(route, { host: address, port }))
      );
    };
    return origin.authority === hub.authority || (route.port === port && (await sameAddress()))
      ? new Refusal('private-address', "That is the proxy's own hub.", NEVER_ALLOWED)
      : undefined;
  }
}

/** What a host is known to stand for with no lookup. RFC 6761 §6.3 reserves localhost names for loopback. */
function evidentAddresses(host: string): string[] {
  if (isIP(host)) return [host];
  return /(^|\.)localhost$/.test(host) ? ['127.0.0.1'] : [];
}

function rangeOf(entry: string): Range {
  if (entry.includes('/')) return ipaddr.parseCIDR(entry);
  const address = destinationOf(entry);
  return [address, address.toByteArray().length * 8];
}

function reaches({ addresses, port }: Endpoints, listener: Address): boolean {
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
