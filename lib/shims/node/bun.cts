// Bun's fetch and WebSocket are native, so no socket can be slipped under them. They are given other URLs and options.
import { subscribe } from 'node:diagnostics_channel';
import { behindProxy } from './environment.cjs';
import { noteRefusal } from './notes.cjs';
import { authorityOf, type ProxyConfig } from './proxy.cjs';
import { tlsSettingsError } from './tls-settings.cjs';
import { isObject, wrap } from './wrap.cjs';

/** Bun's own options include `proxy`, `unix` and `tls`. */
type Options = RequestInit & { proxy?: string; unix?: string; tls?: unknown };

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 20;
const CREDENTIALS = ['authorization', 'cookie', 'host'];
const BODY_HEADERS = [
  'content-encoding',
  'content-language',
  'content-length',
  'content-location',
  'content-type',
];

const nativeFetch = globalThis.fetch as (input: string | Request, options?: Options) => Promise<Response>;

/** `inherited` is what a child needs in order to find the proxy. */
export function forwardBun(proxy: ProxyConfig, inherited: Record<string, string>, notesFile?: string): void {
  const client = new BunClient(proxy, notesFile);
  wrap(globalThis, 'fetch', ([input, given], proceed) => {
    const options = (given ?? {}) as Options;
    const href = input instanceof Request ? input.url : String(input);
    if (options.unix || !/^\s*https?:/i.test(href) || !URL.canParse(href)) return proceed(input, given);
    return client.fetch(input instanceof Request ? input : href, options);
  });
  // Bun reports its own fetch on undici's channels, with a stand-in for the socket. The shim's watch on undici
  // takes that for a way around the proxy and would close it, so this must be subscribed first.
  subscribe('undici:client:connected', (message) => {
    (message as { socket: { destroy?: () => void } }).socket.destroy ??= () => {};
  });
  // WebSocket reads no proxy variable.
  wrap(globalThis, 'WebSocket', ([url, given], proceed) => {
    if (!URL.canParse(String(url)) || client.isDirect(new URL(String(url)))) return proceed(url, given);
    const options =
      isObject(given) && !Array.isArray(given) ? given : given ? { protocols: [given].flat() } : {};
    return proceed(url, { ...options, proxy: proxy.url });
  });
  guardWs(client);

  const restore = (arg: unknown): unknown =>
    isObject(arg) && 'env' in arg && isObject(arg.env)
      ? { ...arg, env: behindProxy({ ...arg.env }, inherited) }
      : arg;
  for (const name of ['spawn', 'spawnSync'])
    wrap(Reflect.get(globalThis, 'Bun') as object, name, (args, proceed) => proceed(...args.map(restore)));
}

/** Bun puts a native client in place of the package ws. That cannot be replaced or given a proxy, only stopped. */
function guardWs(client: BunClient): void {
  const Ws = module.require('ws') as new () => object;
  const refuse = (): never => {
    throw new Error("goodguest: Bun's ws would go around the proxy. Use Node, or --direct.");
  };
  // Bun 1.3 does not show the URL, so there even a direct host is refused.
  if (String(Ws).startsWith('class BunWebSocket')) {
    Object.setPrototypeOf(Ws, new Proxy(Object.getPrototypeOf(Ws) as object, { construct: refuse }));
  }
  Object.defineProperty(Ws.prototype, '_url', {
    set(this: object, value: string) {
      if (/^(ws|http)s?:/.test(value) && !client.isDirect(new URL(value))) refuse();
      Object.defineProperty(this, '_url', { value, writable: true, enumerable: true });
    },
  });
}

class BunClient {
  #isGoodguest = false;

  constructor(
    private readonly proxy: ProxyConfig,
    private readonly notesFile?: string,
  ) {}

  isDirect(url: URL): boolean {
    return this.proxy.isDirect(url.hostname, portOf(url));
  }

  /** Follows redirects itself, since each hop has its own route. */
  async fetch(input: string | Request, options: Options): Promise<Response> {
    const request = new Request(input, options);
    const { headers, redirect, signal } = request;
    let { method } = request;
    let url = new URL(request.url);
    // A stream is sent as it comes, and so cannot be sent again.
    const isStream = isObject(options.body) && Symbol.asyncIterator in options.body;
    let body: RequestInit['body'] = isStream ? request.body : request.body && (await request.arrayBuffer());

    for (let hops = 0; ; hops++) {
      const response = await this.#send(url, {
        ...options,
        method,
        headers,
        body,
        signal,
        redirect: 'manual',
      });
      const { status } = response;
      const location = REDIRECTS.includes(status) ? response.headers.get('location') : null;
      const next = location === null ? undefined : new URL(location, url);
      if (!next || redirect === 'manual') return asFetched(response, url, hops > 0);
      await response.body?.cancel();

      const becomesGet = status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST';
      const isLost = isStream && body && !becomesGet;
      if (redirect === 'error' || hops === MAX_REDIRECTS || isLost || !/^https?:$/.test(next.protocol))
        throw new TypeError(`Cannot follow the redirect from ${url.origin}${url.pathname}`);
      if (becomesGet) [method, body] = ['GET', null];
      for (const name of becomesGet ? BODY_HEADERS : []) headers.delete(name);
      for (const name of next.origin === url.origin ? [] : CREDENTIALS) headers.delete(name);
      url = next;
    }
  }

  async #send(url: URL, options: Options): Promise<Response> {
    if (this.isDirect(url)) return nativeFetch(url.href, options);
    const headers = new Headers(options.headers);
    let { href } = url;
    headers.set('Goodguest-Shim', 'https-locations');
    if (url.protocol === 'https:') {
      const error = tlsSettingsError(url.hostname, options.tls);
      if (error) throw error;
      await this.#requireGoodguest();
      const user = url.username || url.password ? `${url.username}:${url.password}@` : '';
      href = `http://${user}${url.host}${url.pathname}${url.search}`;
      headers.set('Goodguest-Tls', 'required');
    }
    const response = await nativeFetch(href, { ...options, headers, proxy: this.proxy.url });
    if (this.notesFile) noteRefusal(this.notesFile, (name) => response.headers.get(name));
    return response;
  }

  /** Any other proxy would send a respelled URL in the clear. */
  async #requireGoodguest(): Promise<void> {
    if (this.#isGoodguest) return;
    const address = authorityOf(this.proxy.host, this.proxy.port);
    const options = { method: 'OPTIONS', headers: { 'Max-Forwards': '0' }, proxy: this.proxy.url };
    this.#isGoodguest = (await nativeFetch(`http://${address}/`, options)).headers.has('goodguest-id');
    if (!this.#isGoodguest)
      throw new Error(`goodguest: no goodguest proxy answers at ${address}, so nothing was sent.`);
  }
}

function portOf({ port, protocol }: URL): number {
  return Number(port || (/^(https|wss):/.test(protocol) ? 443 : 80));
}

/** Shows the URL that was meant, in place of the one that was sent. */
function asFetched(response: Response, url: URL, redirected: boolean): Response {
  const isTls = response.headers.get('goodguest-url')?.startsWith('https:') && redirected;
  const href = url.href.replace(/#.*/s, '').replace(/^http:/, isTls ? 'https:' : 'http:');
  return Object.defineProperties(response, { url: { value: href }, redirected: { value: redirected } });
}
