import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { MAX_HEADER_BYTES } from './send.cjs';

/** Carries the secret id by which the relay knows a request that the bridge has sent its way. */
export const ID_HEADER = 'goodguest-request';

/** Chromium does not report a request that its page gave up before it was sent. */
const FORGET_AFTER_MS = 3_600_000;

type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/**
 * The loopback listener that the browser takes for its proxy. It serves only the requests that it has been told to
 * expect, so the browser's own calls, and whatever the bridge misses, end here.
 */
export class Relay<Exchange extends { readonly serve: Handler }> {
  readonly #expected = new Map<string, { exchange: Exchange; timer: NodeJS.Timeout }>();
  readonly #server = createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: MAX_HEADER_BYTES })
    .on('request', (request, response) => {
      const exchange = this.find(request.headers[ID_HEADER]);
      if (exchange) return void exchange.serve(request, response).catch(() => response.destroy());
      response.writeHead(403, { 'Content-Type': 'text/plain' });
      response.end('goodguest: this request did not pass the browser bridge, so it was not sent.\n');
    })
    .on('connect', (_request, socket) => socket.on('error', () => {}).end('HTTP/1.1 403 No tunnel\r\n\r\n'));

  /** Resolves to its address. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Returns the value for `ID_HEADER`. */
  expect(exchange: Exchange): string {
    const id = randomUUID();
    this.#expected.set(id, { exchange, timer: setTimeout(() => this.forget(id), FORGET_AFTER_MS) });
    return id;
  }

  find(id: unknown): Exchange | undefined {
    return this.#expected.get(String(id))?.exchange;
  }

  forget(id: string): void {
    clearTimeout(this.#expected.get(id)?.timer);
    this.#expected.delete(id);
  }
}
