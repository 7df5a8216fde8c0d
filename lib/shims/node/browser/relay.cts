import { createHash, randomUUID } from 'node:crypto';
import { createServer, type RequestListener } from 'node:http';
import { type AddressInfo, createServer as createProbe } from 'node:net';

/**
 * The loopback listener that the browser takes for its proxy. It forwards nothing, so the browser's own calls
 * and whatever the bridge misses end here. It serves only short-lived, secret URLs, at which the bridge and
 * the browser exchange what the DevTools protocol cannot carry.
 */
export class Relay {
  readonly url: string;
  readonly #listeners = new Map<string, RequestListener>();
  readonly #server = createServer({ requestTimeout: 0, maxHeaderSize: 256 * 1024 });

  constructor(onError: (error: Error) => void) {
    const port = freePort();
    this.url = `http://127.0.0.1:${port}`;
    this.#server
      .on('request', (request, response) =>
        (this.#listeners.get(request.url ?? '') ?? refuse)(request, response),
      )
      .on('connect', (_request, socket) => socket.on('error', () => {}).end('HTTP/1.1 403 No tunnel\r\n\r\n'))
      .on('connection', (socket) => socket.unref())
      .on('error', onError)
      .listen({ host: '127.0.0.1', port, exclusive: true })
      .unref();
  }

  /** Has `listener` serve a new URL, which stands in for one of `origin`, for as long as `use` takes. */
  async withUrl<Result>(
    origin: string,
    listener: RequestListener,
    use: (url: string) => Promise<Result>,
  ): Promise<Result> {
    // The browser remembers passwords by origin, so no two sites may share one here.
    const host = createHash('sha256').update(origin).digest('hex').slice(0, 32);
    const url = `http://${host}.goodguest.invalid/${randomUUID()}`;
    this.#listeners.set(url, listener);
    return use(url).finally(() => this.#listeners.delete(url));
  }

  serves(url: string): boolean {
    return this.#listeners.has(url);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}

const refuse: RequestListener = (_request, response) => {
  response.writeHead(403, { 'Content-Type': 'text/plain' });
  response.end('goodguest: this request did not pass the browser bridge, so it was not sent.\n');
};

/** The browser's flags need the port at once, and Node binds at once only if it is given no host. */
function freePort(): number {
  const probe = createProbe().listen({ port: 0, exclusive: true });
  const { port } = probe.address() as AddressInfo;
  probe.close();
  return port;
}
