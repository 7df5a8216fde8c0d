import { X509Certificate } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../concurrency/single-flight.js';
import { HeaderList } from '../http/headers.js';
import { redirectTarget } from '../http/redirect.js';
import { parseUrl, type Target } from '../http/target.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import { download } from './download.js';
import type { Send } from './send.js';

const MAX_URLS = 2;
const MAX_REDIRECTS = 2;
const MAX_BYTES = 32_768;
const MAX_CANDIDATES = 8;
const TIMEOUT_MS = 5000;
const FOUND_MS = 86_400_000;
const MISSING_MS = 60_000;

/** Fetches the intermediate certificate that a site left out, as browsers do (RFC 5280 §4.2.2.1). */
export class Issuers {
  readonly #send: Send;
  readonly #fetches = new SingleFlight<X509Certificate[] | Refusal>();
  readonly #served = new LRUCache<string, X509Certificate[]>({ max: 128, ttl: FOUND_MS });

  constructor(send: Send) {
    this.#send = send;
  }

  /** The intermediate that signed `certificate`. A refusal is the proxy's own trouble, or its parent's. */
  async find(certificate: X509Certificate): Promise<X509Certificate | Refusal | undefined> {
    const urls = [...(certificate.infoAccess ?? '').matchAll(/^CA Issuers - URI:(http:.+)$/gim)];
    for (const target of urls.slice(0, MAX_URLS).flatMap(([, url = '']) => parseUrl(url) ?? [])) {
      const served =
        this.#served.get(target.href) ?? (await this.#fetches.run(target.href, () => this.#fetch(target)));
      if (served instanceof Refusal) return served;
      const issuer = served.find((candidate) => isIntermediateOf(certificate, candidate));
      if (issuer) return issuer;
    }
    return undefined;
  }

  async #fetch(target: Target): Promise<X509Certificate[] | Refusal> {
    const body = await this.#download(target, MAX_REDIRECTS);
    if (body instanceof Refusal) return body;
    const served = body ? certificatesIn(body) : [];
    this.#served.set(target.href, served, { ttl: served.length > 0 ? FOUND_MS : MISSING_MS });
    return served;
  }

  async #download(target: Target, redirectsLeft: number): Promise<Buffer | Refusal | undefined> {
    const request = { target, headers: new HeaderList(), maxBytes: MAX_BYTES, timeoutMs: TIMEOUT_MS };
    const answer = await download(this.#send, request);
    if (answer instanceof Refusal)
      return answer instanceof UpstreamFailure || answer.code === 'private-address' ? undefined : answer;
    const next = redirectTarget(answer.status, answer.headers, target);
    // Over TLS, the fetch could need an issuer in its turn, and wait for itself.
    if (next && !next.origin.secure && redirectsLeft > 0) return this.#download(next, redirectsLeft - 1);
    return answer.status === 200 && !answer.truncated ? answer.body : undefined;
  }
}

/**
 * OpenSSL trusts a certificate in its store outright if it names itself as its issuer, whoever signed it.
 * Any other must lead on to a root. `checkIssued` compares names as OpenSSL does, which ignores case and spacing.
 */
function isIntermediateOf(certificate: X509Certificate, candidate: X509Certificate): boolean {
  return (
    candidate.ca &&
    !candidate.checkIssued(candidate) &&
    certificate.checkIssued(candidate) &&
    certificate.verify(candidate.publicKey)
  );
}

/** A file holds one certificate, in DER or PEM, or a PKCS #7 bundle, within which each stands whole in DER. */
function certificatesIn(file: Buffer): X509Certificate[] {
  // A certificate opens with two nested sequences, and then its version.
  const starts = file.toString('latin1').matchAll(/0\x82..0(?:\x82.|\x81).\xa0/gs);
  const offsets = new Set([0, ...[...starts].slice(0, MAX_CANDIDATES).map(({ index }) => index)]);
  return [...offsets].flatMap((offset) => {
    try {
      // Read again from its DER, which leaves out any trust settings that a PEM file attached.
      return new X509Certificate(new X509Certificate(file.subarray(offset)).raw);
    } catch {
      return [];
    }
  });
}
