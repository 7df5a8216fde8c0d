import { LRUCache } from 'lru-cache';
import { matchesHost } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import type { Introduction, Signable, Signer } from '../outbound/signer.js';
import { Refusal } from '../refusal/refusal.js';
import { unmetWish } from '../signature/accept.js';
import { toSeconds } from '../signature/lifetimes.js';
import { signRequest, type Style, styleOf } from '../signature/request.js';
import { signingAt } from './keys/ring.js';
import { noncePool } from './nonces.js';
import type { Stance } from './stance.js';

const REMEMBERED_HOSTS = 2048;
const WAITING_NONCES = 256;

interface Styles {
  readonly usual: Style;
  /** The most exact pattern first. */
  readonly byHost: readonly { readonly pattern: string; readonly style: Style }[];
}

function stylesOf({ form, formByHost, cover }: Settings['identity']): Styles {
  const rank = (pattern: string): number => (pattern.startsWith('*.') ? pattern.length : 1000);
  const byHost = Object.entries(formByHost)
    .map(([pattern, hostForm]) => ({ pattern, style: styleOf(hostForm, cover) }))
    .sort((a, b) => rank(b.pattern) - rank(a.pattern));
  return { usual: styleOf(form, cover), byHost };
}

export class RequestSigner implements Signer {
  readonly #freshNonce = noncePool();
  /** What each host asked for with `Accept-Signature`. */
  readonly #asked = new LRUCache<string, Style>({ max: REMEMBERED_HOSTS });
  /** Nonces that sites chose, each waiting for the repeat of the request that it answered. */
  readonly #siteNonces = new LRUCache<string, string>({ max: WAITING_NONCES });
  #styles: Styles;

  constructor(
    public stance: Stance,
    settings: Settings['identity'],
    private readonly now: () => number,
  ) {
    this.#styles = stylesOf(settings);
  }

  reconfigure(settings: Settings['identity']): void {
    this.#styles = stylesOf(settings);
    this.#asked.clear();
  }

  get keyId(): string {
    return signingAt(this.stance.ring, toSeconds(this.now())).key.id;
  }

  blocked(): Refusal | undefined {
    const { privateSites } = this.stance;
    return privateSites instanceof Refusal ? privateSites : undefined;
  }

  signs(isPrivate: boolean): boolean {
    return (isPrivate ? this.stance.privateSites : this.stance.publicSites) === 'signed';
  }

  introduce(request: Signable, isPrivate: boolean): Introduction | Refusal {
    const { ring, agentUrl, signedUserAgent, unsignedUserAgent, privateSites, publicSites } = this.stance;
    const treatment = isPrivate ? privateSites : publicSites;
    if (treatment === 'unsigned') return { headers: ['User-Agent', unsignedUserAgent], keyId: undefined };
    if (treatment !== 'signed') return treatment;
    const created = toSeconds(this.now());
    const { key } = signingAt(ring, created);
    const style = this.#asked.get(request.target.origin.authority) ?? this.#configuredStyle(request);
    const signatory = { key, agentUrl, userAgent: signedUserAgent };
    return {
      headers: signRequest(request, signatory, style, created, this.#nonceFor(request)),
      keyId: key.id,
    };
  }

  adapt(request: Signable, sent: Introduction, acceptSignature: string): boolean {
    if (sent.keyId === undefined) return false;
    const { method, target } = request;
    const message = { method, target, headers: [...request.headers, ...sent.headers] };
    const wish = unmetWish(acceptSignature, message, this.keyId, this.#configuredStyle(request));
    if (!wish) return false;
    this.#asked.set(target.origin.authority, wish.style);
    if (wish.nonce !== undefined) this.#siteNonces.set(target.href, wish.nonce);
    return true;
  }

  #configuredStyle({ target }: Signable): Style {
    const { usual, byHost } = this.#styles;
    for (const { pattern, style } of byHost) if (matchesHost(pattern, target.origin.hostname)) return style;
    return usual;
  }

  #nonceFor({ target }: Signable): string {
    const chosen = this.#siteNonces.size === 0 ? undefined : this.#siteNonces.get(target.href);
    if (chosen === undefined) return `"${this.#freshNonce()}"`;
    this.#siteNonces.delete(target.href);
    return chosen;
  }
}
