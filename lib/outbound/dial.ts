import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';
import type { Origin } from '../terms/path/target.js';
import { Failure, failureOf } from './failure.js';
import type { Guard, Route } from './guard.js';

// Node abandons an address when it moves on to the next, and its own 250 ms is too short for a far site.
const NEXT_ADDRESS_MS = 2000;

/** Opens every connection that the proxy makes to a site. */
export class Dialler {
  readonly #guard: Guard;
  readonly #sessions = new LRUCache<string, Buffer>({ max: 512 });
  #context: SecureContext | undefined;

  constructor(guard: Guard) {
    this.#guard = guard;
  }

  /** A socket to an address that the guard has passed; for https, with the certificate verified. */
  dial(origin: Origin, timeoutMs: number): Promise<Socket | Refusal> {
    return new Promise((resolve, reject) => {
      let socket: Socket | undefined;
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        socket?.destroy();
        resolve(new Failure(socket ? 'the connection timed out' : 'the DNS lookup timed out', true));
      }, timeoutMs).unref();
      const settle = (result: Socket | Refusal): void => {
        clearTimeout(timer);
        resolve(result);
      };
      const open = (route: Route | Refusal): void => {
        if (route instanceof Refusal) return settle(route);
        if (isLate) return;
        const opened = (socket = this.#open(origin, route));
        opened.on('error', (error) => settle(failureOf(error)));
        opened.once(origin.secure ? 'secureConnect' : 'connect', () => settle(opened));
      };
      this.#guard.route(origin).then(open).catch(reject);
    });
  }

  #open({ secure, hostname, href }: Origin, { addresses, port }: Route): Socket {
    // The name is a placeholder: Node asks `lookup`, which answers with the addresses already judged.
    const lookup: LookupFunction = (_name, _options, answer) => {
      const all = addresses.map((address) => ({ address, family: isIP(address) }));
      setImmediate(answer, null, all);
    };
    const socket = connect({
      host: addresses.length === 1 ? addresses[0] : 'guarded.invalid',
      port,
      lookup,
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS,
      noDelay: true,
    });
    if (!secure) return socket;
    const tls = connectTls({
      socket,
      host: hostname,
      servername: isIP(hostname) ? undefined : hostname,
      secureContext: (this.#context ??= createSecureContext()),
      ALPNProtocols: ['http/1.1'],
      // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot switch it off.
      rejectUnauthorized: true,
      session: this.#sessions.get(href),
    });
    // A resumed session skips the name check, so keep only those of a verified connection.
    return tls.on('session', (session: Buffer) => tls.authorized && this.#sessions.set(href, session));
  }
}
