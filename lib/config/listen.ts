import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { type Address, formatAddress } from './hosts.js';
import { messageOf, UsageError } from './errors.js';

const CAUSES: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
};

/** Binds `server` and returns the address it got. `setting` is the name to give if that fails. */
export async function listen(server: Server, address: Address, setting: string): Promise<Address> {
  try {
    await once(server.listen(address.port, address.host), 'listening');
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UsageError(`Cannot listen on ${formatAddress(address)}: ${cause}; change ${setting}.`);
  }
  const bound = server.address() as AddressInfo;
  return { host: bound.address, port: bound.port };
}

/** The URL at which a listener is reached from its own machine. */
export function localUrl({ host, port }: Address): string {
  return `http://${formatAddress({ host: host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host, port })}`;
}
