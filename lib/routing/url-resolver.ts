import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../concurrency/single-flight.js';
import type { Settings } from '../config/schema.js';
import { type Origin, overTls, type Target, targetAt } from '../http/target.js';
import { ParentRefusal } from '../outbound/parent.js';
import { LookupFailure } from '../outbound/resolver.js';
import type { Transport } from '../outbound/transport.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { HstsStore } from './hsts-store.js';

/** A firewall that drops port 443 must not cost a plain site the whole connect timeout, or cost it often. */
const TRIAL_MS = 4000;
const SILENT_PORT_MS = 600_000;

export function upgraded({ origin, path }: Target): Target {
  return targetAt(overTls(origin), path);
}

/** Decides which origin will really be asked for an `http://` URL: the plain one, or the same host over TLS. */
export class UrlResolver {
  readonly #trials = new SingleFlight<boolean | Refusal>();
  /** The hosts at which TLS was tried and failed, and whether to use it there all the same. */
  readonly #failures = new LRUCache<string, { usesTls: boolean; until: number }>({ max: 16_384 });

  constructor(
    private readonly settings: () => Settings,
    private readonly hsts: HstsStore,
    private readonly transport: Transport,
  ) {}

  /** `isSensitive`: the request has credentials or a body, which a failure of TLS must not expose. */
  async resolve(target: Target, isSensitive = (): boolean => false): Promise<Target | Refusal> {
    const { origin } = target;
    if (origin.secure) return target;
    const secure = overTls(origin);
    const policy = origin.port === 80 ? this.settings().network.tls : 'as-asked';
    const mustUseTls = origin.port === 443 || policy === 'require' || (policy === 'prefer' && isSensitive());
    const usesTls =
      mustUseTls ||
      (await this.hsts.isTlsOnly(secure)) ||
      (policy === 'prefer' && (await this.#hasTls(secure)));
    return usesTls instanceof Refusal ? usesTls : usesTls ? targetAt(secure, target.path) : target;
  }

  /** Moves a URL to TLS unless it is within the operator's own network. */
  async secured(located: Target): Promise<Target> {
    const route = located.origin.secure ? undefined : await this.transport.route(located.origin);
    // A lookup that failed does not show that the site is private.
    const isPrivate = route instanceof Refusal ? route.code === 'private-address' : route?.isPrivate;
    return !route || isPrivate ? located : upgraded(located);
  }

  /** Lets the hosts at which TLS failed be tried again. */
  forgetFailures(): void {
    this.#failures.clear();
  }

  forgetFailure(hostname: string): void {
    this.#failures.delete(hostname);
  }

  async #hasTls(secure: Origin): Promise<boolean | Refusal> {
    const failed = this.#failures.get(secure.hostname);
    if (failed && failed.until > Date.now()) return failed.usesTls;
    return this.#trials.run(secure.hostname, () => this.#tryTls(secure));
  }

  async #tryTls(secure: Origin): Promise<boolean | Refusal> {
    const { cache, limits } = this.settings();
    const failure = await this.transport.reach(secure, Math.min(TRIAL_MS, limits.connectSeconds * 1000));
    if (!failure) {
      this.hsts.worked(secure);
      return true;
    }
    // The proxy's own trouble, or its parent's, says nothing about the site, and is no reason to go without TLS.
    const isSiteFault =
      failure instanceof UpstreamFailure || (failure instanceof ParentRefusal && failure.isPortClosed);
    if (!isSiteFault) return failure.code === 'private-address' ? false : failure;
    // A failure of DNS says nothing about TLS either, so the request goes on over TLS and fails there.
    const usesTls = failure instanceof LookupFailure;
    const isSilent = !usesTls && failure.code === 'upstream-timeout';
    const rememberMs = Math.max(cache.minSeconds * 1000, isSilent ? SILENT_PORT_MS : 0);
    this.#failures.set(secure.hostname, { usesTls, until: Date.now() + rememberMs });
    return usesTls;
  }
}
