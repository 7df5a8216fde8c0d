import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { authorityOf, type ProxyConfig } from './proxy.cjs';
import { ProxySocket } from './socket.cjs';

interface Connection {
  readonly connectParams: { readonly protocol: string; readonly hostname: string; readonly port: string };
  readonly socket: Socket;
}

interface Sending {
  readonly request: { readonly method: string; readonly path: string };
  readonly socket: Socket;
}

/**
 * Watches every copy of undici (the one behind `fetch`, one from npm, one in a bundle) and every
 * dispatcher, through the diagnostics channels that they share. Returns a test of whether undici
 * is now opening a connection to an authority.
 */
export function followUndici(proxy: ProxyConfig): (authority: string) => boolean {
  const opening = new Map<string, number>();
  const count = (change: number) => (message: unknown) => {
    const authority = authorityOf(...addressOf(message as Connection));
    const total = (opening.get(authority) ?? 0) + change;
    if (total > 0) opening.set(authority, total);
    else opening.delete(authority);
  };
  subscribe('undici:client:beforeConnect', count(1));
  subscribe('undici:client:connected', count(-1));
  subscribe('undici:client:connectError', count(-1));

  subscribe('undici:client:connected', (message) => {
    const { socket } = message as Connection;
    const address = addressOf(message as Connection);
    const isUnixSocket = !socket.remoteAddress;
    if (socket instanceof ProxySocket || isUnixSocket || proxy.isDirect(...address)) return;
    const cause = `a custom connector went around the proxy to ${authorityOf(...address)}`;
    socket.destroy(
      new Error(`goodguest: ${cause}, so nothing was sent. To allow it, pass --direct to goodguest run.`),
    );
  });

  subscribe('undici:client:sendHeaders', (message) => {
    const { request, socket } = message as Sending;
    if (!(socket instanceof ProxySocket)) return;
    // This is how ProxyAgent and EnvHttpProxyAgent open a connection.
    if (request.method === 'CONNECT' && opening.has(request.path)) socket.expectTunnel(request.path);
    else socket.expectRequest();
  });

  // fetch reports a 407 as "fetch failed", with no cause.
  subscribe('undici:request:headers', (message) => {
    if ((message as { response: { statusCode: number } }).response.statusCode !== 407) return;
    process.emitWarning('goodguest: the proxy answered 407. Its URL needs a valid NAME:PASSWORD@.');
  });

  return (authority) => opening.has(authority);
}

function addressOf({ connectParams: { protocol, hostname, port } }: Connection): [string, number] {
  return [hostname, Number(port || (protocol === 'https:' ? 443 : 80))];
}
