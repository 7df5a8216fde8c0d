import { isIP } from 'node:net';
import type { BypassEntry } from '../../../config/bypass-list.js';
import { UsageError } from '../../../config/errors.js';
import type { Address } from '../../../config/hosts.js';
import { portsOf } from '../ports.js';

/** A way out of the namespace: a connection to `inside` is relayed to `outside`. */
export interface RelayRoute {
  readonly inside: Address;
  readonly outside: Address;
}

export interface DirectRoutes {
  readonly routes: RelayRoute[];
  /** The namespace has no DNS, so each name gets a loopback address of its own. */
  readonly names: Record<string, string>;
}

/** The routes for the values of `--direct`. Each needs a listener, so none can be a range or a wildcard. */
export function directRoutes(entries: readonly BypassEntry[], localPorts?: () => number[]): DirectRoutes {
  const names = new Map<string, string>();
  const addressesOf = (host: string): string[] => {
    if (isIP(host)) return [host];
    if (host === 'localhost') return ['127.0.0.1', '::1'];
    const count = names.size + 1;
    const address = names.get(host) ?? `127.77.${count >> 8}.${count & 255}`;
    names.set(host, address);
    return [address];
  };

  const routes = new Map<string, RelayRoute>();
  for (const entry of entries) {
    const { text, host } = entry;
    if (/^[*.]|\//.test(text)) {
      throw new UsageError(
        `With --isolate, --direct takes one host or address, with or without a port, such as db.example.com:5432; not ${JSON.stringify(text)}.`,
      );
    }
    const ports = portsOf(entry, localPorts);
    for (const address of addressesOf(host)) {
      for (const port of ports)
        routes.set(`${address} ${port}`, { inside: { host: address, port }, outside: { host, port } });
    }
  }
  return { routes: [...routes.values()], names: Object.fromEntries(names) };
}
