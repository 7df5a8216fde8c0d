import net from 'node:net';
import tls from 'node:tls';
import { authorityOf, type ProxyConfig } from './proxy.cjs';
import { ProxySocket } from './socket.cjs';
import { tlsSettingsError } from './tls-settings.cjs';
import { isObject, wrap } from './wrap.cjs';

/**
 * Leads to the proxy each connection that is known to be for HTTP: `isForHttp` says so, or it offers
 * HTTP in its TLS handshake. Any other, such as a database's, is left alone.
 */
export function divertConnections(proxy: ProxyConfig, isForHttp: (authority: string) => boolean): void {
  const divert = (options: tls.ConnectionOptions): net.Socket | undefined => {
    const [host, port] = [options.host || 'localhost', Number(options.port)];
    if (options.path || options.socket || proxy.isDirect(host, port)) return undefined;
    const authority = authorityOf(host, port);
    const offered = Array.isArray(options.ALPNProtocols) ? options.ALPNProtocols.map(String) : [];
    if (isForHttp(authority) || offered.includes('http/1.1')) return new ProxySocket(proxy, authority);
    if (!offered.includes('h2')) return undefined;
    throw new Error(`goodguest: HTTP/2 to ${authority} cannot pass the proxy. Use HTTP/1.1, or --direct.`);
  };

  for (const name of ['connect', 'createConnection']) {
    wrap(net, name, (args, proceed) => {
      const socket = divert(optionsIn(args));
      return socket ? withListener(socket, 'connect', args) : proceed(...args);
    });
  }
  wrap(tls, 'connect', (args, proceed) => {
    const options = optionsIn(args);
    const socket = options.socket ?? divert(options);
    if (!(socket instanceof ProxySocket)) return proceed(...args);
    const error = tlsSettingsError(socket.site, options);
    return error ? socket.destroy(error) : withListener(socket.secure(), 'secureConnect', args);
  });
}

/** `(options)` or `(port, host, options)`, as one object. */
function optionsIn(args: unknown[]): tls.ConnectionOptions {
  const [port, host] = args;
  return {
    port: Number(isObject(port) ? NaN : port),
    ...(typeof host === 'string' && { host }),
    ...args.find(isObject),
  };
}

function withListener(socket: net.Socket, event: string, args: unknown[]): net.Socket {
  const listener = args.at(-1);
  return typeof listener === 'function' ? socket.once(event, listener as () => void) : socket;
}
