import { LRUCache } from 'lru-cache';
import type { Settings } from '../../config/schema.js';
import { Failure } from '../../outbound/failure.js';
import type { Outbound } from '../../outbound/outbound.js';
import { Refusal } from '../../refusal/refusal.js';
import { andThen, type Soon } from '../../store/soon.js';
import { type Origin, overTls, type Target, targetAt } from '../../terms/path/target.js';
import type { TlsMarks } from './tls-marks.js';

/** A firewall that drops port 443 must not cost a plain site the whole connect timeout, or cost it often. */
const TRIAL_MS = 4000;
const SILENT_PORT_MS = 600_000;

export function upgraded({ origin, path }: Target): Target {
  return targetAt(overTls(origin), path);
}

/** Decides which origin will really be asked for an `http://` URL: the plain one, or the same host over TLS. */
export class Locator {
  readonly #settings: Settings;
  readonly #marks: TlsMarks;
  readonly #outbound: Outbound;
  readonly #trials = new Map<string, Promise<boolean | Refusal>>();
  readonly #plainUntil = new LRUCache<string, number>({ max: 16_384 });

  constructor(settings: Settings, marks: TlsMarks, outbound: Outbound) {
    this.#settings = settings;
    this.#marks = marks;
    this.#outbound = outbound;
  }

  /** `isSensitive`: the request has credentials or a body, which a failure of TLS must not expose. */
  locate(target: Target, isSensitive: boolean): Soon<Target | Refusal> {
    const { origin } = target;
    if (origin.secure) return target;
    const secure = overTls(origin);
    const policy = origin.port === 80 ? this.#settings.network.tls : 'as-asked';
    const mustUseTls = origin.port === 443 || policy === 'require' || (policy === 'prefer' && isSensitive);
    const isTlsOnly = mustUseTls || this.#marks.isTlsOnly(secure);
    const usesTls = andThen(isTlsOnly, (isSo) => isSo || (policy === 'prefer' && this.#hasTls(secure)));
    return andThen(usesTls, (isSo) =>
      isSo instanceof Refusal ? isSo : isSo ? targetAt(secure, target.path) : target,
    );
  }

  /** For a document that others will rely on: plain HTTP only within the operator's own network. */
  async secured(located: Target): Promise<Target> {
    const vetted = located.origin.secure ? undefined : await this.#outbound.vet(located.origin);
    return !vetted || vetted instanceof Refusal || vetted.isPrivate ? located : upgraded(located);
  }

  #hasTls(secure: Origin): Soon<boolean | Refusal> {
    if ((this.#plainUntil.get(secure.hostname) ?? 0) > Date.now()) return false;
    const trial =
      this.#trials.get(secure.hostname) ??
      this.#tryTls(secure).finally(() => this.#trials.delete(secure.hostname));
    this.#trials.set(secure.hostname, trial);
    return trial;
  }

  async #tryTls(secure: Origin): Promise<boolean | Refusal> {
    const { cache, limits } = this.#settings;
    const failure = await this.#outbound.reach(secure, Math.min(TRIAL_MS, limits.connectSeconds * 1000));
    if (!failure) {
      this.#marks.worked(secure);
      return true;
    }
    // The proxy's own trouble says nothing about the site, and is no reason to go without TLS.
    if (!(failure instanceof Failure)) return failure.code === 'private-address' ? false : failure;
    const rememberMs = Math.max(cache.minSeconds * 1000, failure.isTimeout ? SILENT_PORT_MS : 0);
    this.#plainUntil.set(secure.hostname, Date.now() + rememberMs);
    return false;
  }
}
