import { Socket } from 'node:net';
import type { ProxyConfig } from './proxy.cjs';

const REQUEST_LINE = /^(\S+) (\S+) HTTP\/1\.[01]\r\n/;

type Written = (error?: Error | null) => void;

/**
 * A connection to the proxy, handed to a client that wanted one to a site. The client writes its
 * requests as ever, and each leaves in absolute form with the proxy's credentials. Since those are
 * added here, they cannot follow a redirect elsewhere or show in the client's errors.
 */
export class ProxySocket extends Socket {
  readonly alpnProtocol = 'http/1.1';
  /** Some clients look at this. It is the proxy that verifies the site's certificate. */
  readonly authorized = true;
  readonly #authorization?: string;
  #authority: string;
  #scheme = 'http';
  #nextWrite?: 'request' | 'tunnel';

  constructor(proxy: ProxyConfig, authority: string) {
    super();
    this.#authorization = proxy.authorization;
    this.#authority = authority;
    this.connect({ host: proxy.host, port: proxy.port, noDelay: true });
    // connect() has just hidden our write() behind Socket's.
    Reflect.deleteProperty(this, 'write');
  }

  /** Stands in for a TLS handshake, which the proxy makes with the site. */
  secure(): this {
    this.#scheme = 'https';
    const announce = (): void => process.nextTick(() => this.emit('secureConnect'));
    if (this.connecting) this.once('connect', announce);
    else announce();
    return this;
  }

  /** Only the client knows where a request starts: a body may look just like one. */
  expectRequest(): void {
    this.#nextWrite = 'request';
  }

  /** The next write is a CONNECT to `authority`. It is answered here, and never reaches the proxy. */
  expectTunnel(authority: string): void {
    this.#nextWrite = 'tunnel';
    this.#authority = authority;
    this.#scheme = 'http';
  }

  override write(chunk: string | Uint8Array, encoding?: BufferEncoding | Written, done?: Written): boolean {
    const expected = this.#nextWrite;
    this.#nextWrite = undefined;
    if (expected === 'tunnel') process.nextTick(() => this.push('HTTP/1.1 200 OK\r\n\r\n'));
    const sent = expected === 'tunnel' ? '' : expected ? this.#addressed(chunk) : chunk;
    if (sent !== undefined) return super.write(sent, encoding as BufferEncoding, done);
    this.destroy(new Error('goodguest: cannot find the start of this request, so it was not sent.'));
    return false;
  }

  #addressed(chunk: string | Uint8Array): string | undefined {
    const [line, method, target] = (typeof chunk === 'string' && REQUEST_LINE.exec(chunk)) || [];
    if (!line || !target) return undefined;
    const origin = `${this.#scheme}://${this.#authority}`.replace(/^(http:.*):80$|^(https:.*):443$/, '$1$2');
    const requestLine = `${method} ${target.startsWith('/') ? origin : ''}${target} HTTP/1.1`;
    const rest = chunk.slice(line.length - '\r\n'.length) as string;
    if (!this.#authorization) return requestLine + rest;
    const [fields = ''] = rest.split('\r\n\r\n', 1);
    const kept = fields.replace(/\r\nproxy-authorization:.*/gi, '');
    return `${requestLine}\r\nProxy-Authorization: ${this.#authorization}${kept}${rest.slice(fields.length)}`;
  }
}
