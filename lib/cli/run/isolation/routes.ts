import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { UsageError } from '../../../config/errors.js';
import { type Address, isLoopback, parseAddress, parseHostname } from '../../../config/hosts.js';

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

const WEB_PORTS = [80, 443];
const TCP_LISTEN = '0A';

/** The routes for the values of `--direct`. Each needs a listener, so none can be a range or a wildcard. */
export function directRoutes(entries: readonly string[], localPorts = listeningPorts): DirectRoutes {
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
  for (const entry of entries.flatMap((list) => list.split(/\s+/)).filter(Boolean)) {
    const withPort = parseAddress(entry);
    const host = withPort?.host ?? parseHostname(entry);
    if (!host || !/^[\w:][\w.:-]*$/.test(host) || withPort?.port === 0) {
      throw new UsageError(
        `With --isolate, --direct takes one host or address, with or without a port, such as db.example.com:5432; not ${JSON.stringify(entry)}.`,
      );
    }
    const ports = withPort ? [withPort.port] : isLoopback(host) ? localPorts() : WEB_PORTS;
    for (const address of addressesOf(host)) {
      for (const port of ports)
        routes.set(`${address} ${port}`, { inside: { host: address, port }, outside: { host, port } });
    }
  }
  return { routes: [...routes.values()], names: Object.fromEntries(names) };
}

/** The TCP ports on which something listens on this machine. */
function listeningPorts(): number[] {
  const rows = ['tcp', 'tcp6'].flatMap((table) => {
    try {
      return readFileSync(`/proc/net/${table}`, 'latin1').split('\n');
    } catch {
      // A kernel without IPv6 has no second table.
      return [];
    }
  });
  return rows.flatMap((row) => {
    const [, local = '', , state] = row.trim().split(/\s+/);
    return state === TCP_LISTEN ? [parseInt(local.slice(-4), 16)] : [];
  });
}
