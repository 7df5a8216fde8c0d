import { constants, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIP, type Socket } from 'node:net';
import tls, { type SecureContext, type TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';
import type { Origin } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import type { Issuers } from './issuers.js';

/** How the handshake with one site differs from the usual. */
export interface Adjustments {
  /** The site prefers a DHE group that is too small. Browsers offer no DHE, so they never meet it. */
  readonly withoutDhe: boolean;
  /** The site has refused HTTP/1.1. It is offered HTTP/2 only then, since most sites would choose that. */
  readonly offersHttp2: boolean;
  /** The certificates that it leaves out of its chain. */
  readonly intermediates: readonly X509Certificate[];
}

const NONE: Adjustments = { withoutDhe: false, offersHttp2: false, intermediates: [] };
const MAX_INTERMEDIATES = 3;
const MAX_CHAIN_LENGTH = 10;
const SMALL_DHE_GROUP = /^ERR_(SSL_(DH_KEY_TOO_SMALL|BAD_DH_VALUE)|TLS_DH_PARAM_SIZE)$/;
const NO_COMMON_PROTOCOL = /NO_APPLICATION_PROTOCOL$/;
const MISSING_ISSUER = /^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT(_LOCALLY)?)$/;

/** A handshake that failed, with the last certificate of the site's chain if it got that far. */
class HandshakeError extends Error {
  constructor(
    readonly code: string,
    readonly lastCertificate?: Buffer,
  ) {
    super(`The TLS handshake failed: ${code}`);
  }
}

/** Opens and verifies TLS, and learns what a site needs beyond the usual. */
export class TlsClient {
  readonly #issuers: Issuers;
  readonly #sessions = new LRUCache<string, Buffer>({ max: 512 });
  readonly #adjustments = new LRUCache<string, Adjustments>({ max: 4096 });
  readonly #contexts = new LRUCache<string, SecureContext>({ max: 64 });

  constructor(issuers: Issuers) {
    this.#issuers = issuers;
  }

  adjustmentsFor({ href }: Origin): Adjustments {
    return this.#adjustments.get(href) ?? NONE;
  }

  /** Offers the site HTTP/2 from now on. */
  offerHttp2(origin: Origin): void {
    this.#adjustments.set(origin.href, { ...this.adjustmentsFor(origin), offersHttp2: true });
  }

  /** Resolves only once the certificate is verified, for this name and up to a trusted root. */
  handshake(socket: Socket, { hostname, href }: Origin, adjustments: Adjustments): Promise<TLSSocket> {
    return new Promise((resolve, reject) => {
      const secure = tls.connect({
        socket,
        host: hostname,
        servername: isIP(hostname) ? undefined : hostname,
        secureContext: this.#contextFor(adjustments),
        ALPNProtocols: adjustments.offersHttp2 ? ['h2', 'http/1.1'] : ['http/1.1'],
        // Node would discard a chain that it cannot verify. Its verdict is enforced below, whatever the environment says.
        rejectUnauthorized: false,
        session: this.#sessions.get(href),
      });
      secure.on('error', reject);
      // A resumed session skips the name check, so keep only those of a verified connection.
      secure.on('session', (session: Buffer) => secure.authorized && this.#sessions.set(href, session));
      secure.once('secureConnect', () => {
        if (secure.authorized) {
          if (adjustments !== NONE) this.#adjustments.set(href, adjustments);
          return resolve(secure);
        }
        reject(new HandshakeError(String(secure.authorizationError), lastCertificateOf(secure)));
        secure.destroy();
      });
    });
  }

  /** What to try after a handshake with `tried` ended in `error`, if anything may help. */
  async adjust(tried: Adjustments, error: unknown): Promise<Adjustments | Refusal | undefined> {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (!tried.withoutDhe && SMALL_DHE_GROUP.test(code)) return { ...tried, withoutDhe: true };
    if (!tried.offersHttp2 && NO_COMMON_PROTOCOL.test(code)) return { ...tried, offersHttp2: true };
    if (!(error instanceof HandshakeError && error.lastCertificate && MISSING_ISSUER.test(error.code)))
      return undefined;
    const issuer = await this.#issuers.find(new X509Certificate(error.lastCertificate));
    if (!issuer || issuer instanceof Refusal) return issuer;
    if (tried.intermediates.some(({ raw }) => raw.equals(issuer.raw))) return undefined;
    return { ...tried, intermediates: [...tried.intermediates, issuer].slice(-MAX_INTERMEDIATES) };
  }

  #contextFor({ withoutDhe, intermediates }: Adjustments): SecureContext {
    const key = [withoutDhe, ...intermediates.map(({ fingerprint256 }) => fingerprint256)].join();
    let context = this.#contexts.get(key);
    if (context) return context;
    context = tls.createSecureContext({
      ciphers: withoutDhe ? `${tls.DEFAULT_CIPHERS}:!DHE` : undefined,
      // Browsers accept a site with no renegotiation_info (RFC 5746 §4.1).
      secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
    });
    if (intermediates.length > 0) {
      // The `ca` option would replace the roots. This adds to them, though Node 20 then forgets the extra ones.
      const store = context.context as { addCACert(pem: string): void };
      for (const pem of [extraRoots(), ...intermediates.map(String)]) if (pem) store.addCACert(pem);
    }
    this.#contexts.set(key, context);
    return context;
  }
}

function lastCertificateOf(socket: TLSSocket): Buffer | undefined {
  let last = socket.getPeerCertificate(true);
  for (let length = 1; last.issuerCertificate && length < MAX_CHAIN_LENGTH; length++)
    last = last.issuerCertificate;
  return last.raw;
}

// Node reads this variable only as it starts.
const EXTRA_ROOTS_FILE = process.env.NODE_EXTRA_CA_CERTS;

function extraRoots(): string | undefined {
  try {
    return EXTRA_ROOTS_FILE && readFileSync(EXTRA_ROOTS_FILE, 'latin1');
  } catch {
    // Node has warned of the file, and goes on without it.
    return undefined;
  }
}
