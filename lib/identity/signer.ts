import { randomFillSync } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { matchesHost } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { HeaderList } from '../http/headers.js';
import type { HttpRequest } from '../http/message.js';
import type { IdentityHeaders, Signer } from '../outbound/signer.js';
import { Refusal } from '../refusal/refusal.js';
import { unmetSignatureRequest } from '../signature/accept.js';
import { toSeconds } from '../signature/lifetimes.js';
import { layoutOf, type SignatureLayout, signRequest } from '../signature/request.js';
import { signingAt } from './keys/ring.js';
import { formOf } from './publish/profile.js';
import type { SigningPolicy } from './signing-policy.js';

/** A multiple of three, so that base64 needs no padding. */
const NONCE_BYTES = 24;
const NONCES_PER_POOL = 256;

/** Fresh nonces. Asking the system for random bytes costs the same for one nonce as for hundreds. */
function noncePool(): () => string {
  const pool = Buffer.alloc(NONCE_BYTES * NONCES_PER_POOL);
  let used = pool.length;
  return () => {
    if (used === pool.length) {
      randomFillSync(pool);
      used = 0;
    }
    return pool.toString('base64', used, (used += NONCE_BYTES));
  };
}

const MAX_CACHED_HOSTS = 2048;
const MAX_PENDING_NONCES = 256;

interface ConfiguredLayouts {
  readonly configured: SignatureLayout;
  /** The most exact pattern first. */
  readonly byHost: readonly { readonly pattern: string; readonly layout: SignatureLayout }[];
}

function layoutsOf({ form, formByHost, cover }: Settings['identity'], agentUrl: string): ConfiguredLayouts {
  const rank = (pattern: string): number => (pattern.startsWith('*.') ? pattern.length : 1000);
  const byHost = Object.entries(formByHost)
    .map(([pattern, hostForm]) => ({ pattern, layout: layoutOf(formOf(hostForm, agentUrl), cover) }))
    .sort((a, b) => rank(b.pattern) - rank(a.pattern));
  return { configured: layoutOf(formOf(form, agentUrl), cover), byHost };
}

export class RequestSigner implements Signer {
  readonly #freshNonce = noncePool();
  /** What each host asked for with `Accept-Signature`. */
  readonly #requestedLayouts = new LRUCache<string, SignatureLayout>({ max: MAX_CACHED_HOSTS });
  /** Nonces that sites chose, each waiting for the repeat of the request that it answered. */
  readonly #siteNonces = new LRUCache<string, string>({ max: MAX_PENDING_NONCES });
  #layouts: ConfiguredLayouts;

  constructor(
    public policy: SigningPolicy,
    settings: Settings['identity'],
    private readonly now: () => number,
  ) {
    this.#layouts = layoutsOf(settings, policy.agentUrl);
  }

  reconfigure(settings: Settings['identity']): void {
    this.#layouts = layoutsOf(settings, this.policy.agentUrl);
    this.#requestedLayouts.clear();
  }

  get keyId(): string {
    return signingAt(this.policy.ring, toSeconds(this.now())).key.id;
  }

  blocked(): Refusal | undefined {
    const { privateSites } = this.policy;
    return privateSites instanceof Refusal ? privateSites : undefined;
  }

  signs(isPrivate: boolean): boolean {
    return (isPrivate ? this.policy.privateSites : this.policy.publicSites) === 'signed';
  }

  identify(request: HttpRequest, isPrivate: boolean): IdentityHeaders | Refusal {
    const { ring, agentUrl, signedUserAgent, unsignedUserAgent, privateSites, publicSites } = this.policy;
    const mode = isPrivate ? privateSites : publicSites;
    if (mode === 'unsigned')
      return { headers: new HeaderList(['User-Agent', unsignedUserAgent]), keyId: undefined };
    if (mode !== 'signed') return mode;
    const created = toSeconds(this.now());
    const { key } = signingAt(ring, created);
    const layout =
      this.#requestedLayouts.get(request.target.origin.authority) ?? this.#configuredLayout(request);
    const identity = { key, agentUrl, userAgent: signedUserAgent };
    const nonce = this.#nonceFor(request);
    return {
      headers: signRequest(request, identity, layout, created, nonce),
      keyId: key.id,
      nonce: nonce.slice(1, -1),
    };
  }

  adapt(request: HttpRequest, sent: IdentityHeaders, acceptSignature: string): boolean {
    if (sent.keyId === undefined) return false;
    const { method, target } = request;
    const message = { method, target, headers: request.headers.with(...sent.headers.raw) };
    const requested = unmetSignatureRequest(
      acceptSignature,
      message,
      this.keyId,
      this.#configuredLayout(request),
    );
    if (!requested) return false;
    if (requested.layout.member === undefined && formOf('string', this.policy.agentUrl) !== 'string')
      return false;
    this.#requestedLayouts.set(target.origin.authority, requested.layout);
    if (requested.nonce !== undefined) this.#siteNonces.set(target.href, requested.nonce);
    return true;
  }

  #configuredLayout({ target }: HttpRequest): SignatureLayout {
    const { configured, byHost } = this.#layouts;
    for (const { pattern, layout } of byHost) if (matchesHost(pattern, target.origin.hostname)) return layout;
    return configured;
  }

  #nonceFor({ target }: HttpRequest): string {
    const chosen = this.#siteNonces.size === 0 ? undefined : this.#siteNonces.get(target.href);
    if (chosen === undefined) return `"${this.#freshNonce()}"`;
    this.#siteNonces.delete(target.href);
    return chosen;
  }
}
