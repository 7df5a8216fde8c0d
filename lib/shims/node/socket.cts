import { Socket } from 'node:net';
import type { ProxyConfig } from './proxy.cjs';
import { unmetSettingError } from './tls-settings.cjs';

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
    // connect() copies Socket's write() onto this object, where it would shadow the override below.
    Reflect.deleteProperty(this, 'write');
  }

  /** The site, as `--direct` would name it. */
  get site(): string {
    return this.#authority.replace(/:443$/, '');
  }

  /** Stands in for a TLS handshake, which the proxy makes with the site. */
  secure(): this {
    this.#scheme = 'https';
    const announce = (): void => process.nextTick(() => this.emit('secureConnect'));
    if (this.connecting) this.once('connect', announce);
    else announce();
    return this;
  }

  /** For a client that checks a pin by itself. */
  getPeerCertificate(): never {
    throw unmetSettingError('a check of getPeerCertificate()', this.site);
  }

  /** The next write begins a request. It cannot be told from the bytes, since a body may look like a request. */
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
    const start = `${requestLine}\r\nGoodguest-Shim: https-locations`;
    const rest = chunk.slice(line.length - '\r\n'.length) as string;
    if (!this.#authorization) return start + rest;
    const [fields = ''] = rest.split('\r\n\r\n', 1);
    const kept = fields.replace(/\r\nproxy-authorization:.*/gi, '');
    return `${start}\r\nProxy-Authorization: ${this.#authorization}${kept}${rest.slice(fields.length)}`;
  }
}
