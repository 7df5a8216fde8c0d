import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { noteIfOutsideBrowser } from './notes.cjs';
import { authorityOf, type ProxyConfig } from './proxy.cjs';
import { ProxySocket } from './socket.cjs';
import { tlsSettingsError } from './tls-settings.cjs';
import { isObject, wrap } from './wrap.cjs';

// Below the five seconds after which many servers drop an idle connection.
const IDLE_MILLISECONDS = 4000;

class ForwardingAgent extends http.Agent {
  readonly defaultPort: number;

  constructor(
    private readonly proxy: ProxyConfig,
    readonly protocol: 'http:' | 'https:',
  ) {
    super({ keepAlive: true });
    this.defaultPort = protocol === 'https:' ? 443 : 80;
  }

  override createConnection({ host, port }: http.ClientRequestArgs): ProxySocket {
    const socket = new ProxySocket(this.proxy, authorityOf(String(host), Number(port)));
    return this.protocol === 'https:' ? socket.secure() : socket;
  }

  // The `timeout` option would do this, but would also fire on a request that set none.
  override keepSocketAlive(socket: Duplex): unknown {
    const isKept: unknown = super.keepSocketAlive(socket);
    (socket as ProxySocket).setTimeout(IDLE_MILLISECONDS);
    return isKept;
  }

  override reuseSocket(socket: Duplex, request: http.ClientRequest): void {
    super.reuseSocket(socket, request);
    (socket as ProxySocket).setTimeout(0);
  }
}

/** Fails a request as a failed handshake would: with an `error` event. */
class FailingAgent extends https.Agent {
  constructor(private readonly error: Error) {
    super();
  }

  override createConnection(_: unknown, done?: (error: Error, socket: Duplex) => void): undefined {
    done?.(this.error, undefined as never);
  }
}

/** An agent that opens tunnels, such as axios makes, keeps its TLS options under one of two other names. */
function settingsOf(agent: unknown): unknown[] {
  return isObject(agent)
    ? ['options', 'proxy', 'connectOpts'].map((name): unknown => Reflect.get(agent, name))
    : [];
}

/** Gives each request of node:http and node:https an agent that leads to the proxy, in place of its own. */
export function forwardHttp(proxy: ProxyConfig): void {
  const [plain, secure] = [new ForwardingAgent(proxy, 'http:'), new ForwardingAgent(proxy, 'https:')];
  const entryPoints = [
    [http, ['request', 'get', 'ClientRequest']],
    [https, ['request', 'get']],
  ] as const;
  for (const [module, names] of entryPoints) {
    for (const name of names) {
      wrap(module, name, (args, proceed) => {
        const options = optionsIn(args);
        const agent = module === https || options.protocol === 'https:' ? secure : plain;
        const port = Number(options.port || options.defaultPort || agent.defaultPort);
        const host = String(options.hostname || options.host || 'localhost');
        noteIfOutsideBrowser(proxy, host, port, options.path ?? '');
        if (options.socketPath || proxy.isDirect(host, port)) return proceed(...args);
        const onResponse = args.find((arg) => typeof arg === 'function');
        const browser = ownBrowserIn(proxy, options.path);
        if (browser) return proceed({ ...options, ...browser, agent: false }, onResponse);
        const error =
          agent === secure &&
          tlsSettingsError(host, options, ...settingsOf(options.agent ?? https.globalAgent));
        if (error) return proceed({ ...options, agent: new FailingAgent(error) }, onResponse);
        const request = proceed({ ...options, agent }, onResponse) as http.ClientRequest;
        return request.prependOnceListener('socket', (socket) => {
          // A mocking library puts its own socket here.
          if (socket instanceof ProxySocket) socket.expectRequest();
        });
      });
    }
  }
}

/** A client that reads the proxy variables, as Playwright does, asks the proxy even for its own browser. */
function ownBrowserIn(proxy: ProxyConfig, target?: string | null): http.RequestOptions | undefined {
  if (!target?.startsWith('http://') || !URL.canParse(target)) return undefined;
  const { hostname, port, path } = urlToHttpOptions(new URL(target));
  return proxy.ownPorts.has(String(hostname), Number(port))
    ? { hostname, port, path, auth: undefined }
    : undefined;
}

/** `(url, options)`, `(url)` or `(options)`, as one object. */
function optionsIn([first, second]: unknown[]): http.RequestOptions {
  const url = typeof first === 'string' ? new URL(first) : first;
  if (url instanceof URL) return { ...urlToHttpOptions(url), ...(isObject(second) && second) };
  return isObject(first) ? first : {};
}
