import type { Settings } from '../config/schema.js';
import { type Origin, type Target, targetAt } from '../http/target.js';
import type { Send } from '../outbound/send.js';
import { type Evidence, Refusal } from '../refusal/refusal.js';
import type { NoteListener } from '../terms/notes.js';
import { Budget } from '../terms/path/budget.js';
import { readingsOf } from '../terms/path/readings.js';
import { matchAccess } from '../terms/robots/match.js';
import { isOffLimits } from '../routing/operator-rules.js';
import type { UrlResolver } from '../routing/url-resolver.js';
import type { Pace } from '../pacing/pace.js';
import type { ResumePoints } from '../pacing/resume-points.js';
import type { ScheduledOptions } from '../pacing/scheduler.js';
import type { WaitBudget } from '../pacing/wait-budget.js';
import type { DocumentCache, Lookup } from './cache.js';
import { fetchDocument, type DocumentFetchOptions, type PreparedHop } from './fetch.js';
import { type Document, type Kind, Unreadable } from './kind.js';
import { LICENCE, type Robots, robotsKind, TDMREP } from './kinds.js';

export interface DocumentDeps {
  readonly settings: Settings;
  readonly cache: DocumentCache;
  readonly urlResolver: UrlResolver;
  readonly sendFor: (kind: Kind<unknown>['name']) => Send<ScheduledOptions>;
  readonly resumePoints: ResumePoints;
  readonly onLookup?: (kind: Kind<unknown>['name'], wasFresh: boolean) => void;
}

export interface ProbeOptions {
  readonly wait: WaitBudget;
  /** The origin whose own robots.txt named the document, and so cannot mean to refuse it. */
  readonly namedBy?: Origin;
  /** The URL is at a page's own origin, so the choice between http and https has been made. */
  readonly isLocated?: boolean;
  /** Plain HTTP will do only within the operator's own network. */
  readonly needsTls?: boolean;
  /** The document is kept at least this long, whatever the site says. */
  readonly keepMs?: number;
  /** No page waits for it, so it lets them all go first. */
  readonly isBackground?: boolean;
  /** Gives the last copy, however old, and requests nothing but robots.txt. */
  readonly onlyIfCached?: boolean;
}

export const DISALLOWED = new Unreadable('robots.txt at its own origin disallows it');
const OFF_LIMITS = new Unreadable("it is on a host that the operator's rules deny");
const NOT_CACHED = new Unreadable('it has not been fetched yet');

export function paceOf({ value, source }: Document<Robots>): Pace {
  return { crawlDelay: value?.txt.crawlDelay, source };
}

/**
 * Gets a site's documents, under the rules that bind a page. robots.txt waits on no other document, and the
 * others consult only robots.txt and turns, so no probe can wait on itself.
 */
export class Documents {
  readonly #deps: DocumentDeps;
  readonly #robotsKind: Kind<Robots>;

  constructor(deps: DocumentDeps) {
    this.#deps = deps;
    this.#robotsKind = robotsKind(deps.settings.identity.productToken, deps.settings.identity.alsoObey);
  }

  /** `expectsMore`: the caller will ask for a document of its own, beside any that robots.txt names. */
  async robots(origin: Origin, wait: WaitBudget, expectsMore = false): Promise<Lookup<Robots>> {
    const target = targetAt(origin, '/robots.txt');
    return (
      this.#fresh(this.#robotsKind, target) ??
      this.#obtain(this.#robotsKind, target, 0, wait, (url, isRedirected) =>
        this.#prepareRobotsHop(url, isRedirected, wait, expectsMore),
      )
    );
  }

  /** Any document but robots.txt. */
  async probe<Value>(kind: Kind<Value>, named: Target, options: ProbeOptions): Promise<Lookup<Value>> {
    const { wait, namedBy, isLocated = named.origin.href === namedBy?.href, needsTls, keepMs = 0 } = options;
    if (isOffLimits(this.#deps.settings.rules, named.origin)) return OFF_LIMITS;
    const target = isLocated ? named : await this.#locate(named, needsTls);
    if (target instanceof Refusal || target instanceof Unreadable) return target;
    // This check stays outside the cache. A site may name a licence that its robots.txt disallows, and a link
    // to it from another site must not get it cached as unreadable.
    const robots =
      target.origin.href === namedBy?.href ? undefined : await this.#robotsAllowing(target, wait);
    if (robots instanceof Refusal || robots instanceof Unreadable) return robots;
    if (options.onlyIfCached) return (await this.recall(kind, target)) ?? NOT_CACHED;
    return (
      this.#fresh(kind, target) ??
      wait.spendOn(
        this.#obtain(kind, target, keepMs, wait, (url, isRedirected) =>
          this.#prepareHop(url, isRedirected, options),
        ),
      )
    );
  }

  /** The last that is known of a document, with no request to its site. */
  recall<Value>(kind: Kind<Value>, target: Target): Promise<Document<Value> | Unreadable | undefined> {
    return this.#deps.cache.recall(kind, target);
  }

  recallRobots(origin: Origin): Promise<Document<Robots> | Unreadable | undefined> {
    return this.recall(this.#robotsKind, targetAt(origin, '/robots.txt'));
  }

  /** Says what was ignored or forgiven in getting and reading a document. */
  async annotate(lookup: Lookup<unknown>, note: NoteListener): Promise<void> {
    if (lookup instanceof Refusal) return note(undefined, 'not-fetched', { own: lookup.detail });
    if (lookup instanceof Unreadable) return note(undefined, 'unreadable', { own: lookup.cause });
    const { value, evidence } = lookup;
    const { status = 404, stale } = evidence;
    const kind = [this.#robotsKind, LICENCE, TDMREP].find(({ name }) => name === evidence.kind);
    if (stale) note(undefined, 'stale');
    if (kind && value !== undefined) await this.#deps.cache.annotate(kind, evidence, note);
    else if (status < 400) note(undefined, 'endless-redirects');
    // Nothing points to robots.txt or the TDMRep file, so a plain "not found" is no slip.
    else if (kind === LICENCE || (status !== 404 && status !== 410)) note(undefined, 'missing', status);
  }

  storedBytes(evidence: Evidence): Promise<Buffer | undefined> {
    return this.#deps.cache.storedBytes(evidence);
  }

  /** Has the documents of these sites fetched anew when they are next needed. */
  expire(sites: ReadonlySet<string>): Promise<void> {
    return this.#deps.cache.expire(sites);
  }

  #fresh<Value>(kind: Kind<Value>, target: Target): Lookup<Value> | undefined {
    const fresh = this.#deps.cache.fresh(kind, target.href);
    this.#deps.onLookup?.(kind.name, fresh !== undefined);
    return fresh;
  }

  async #obtain<Value>(
    kind: Kind<Value>,
    target: Target,
    keepMs: number,
    wait: WaitBudget,
    prepare: DocumentFetchOptions['prepare'],
  ): Promise<Lookup<Value>> {
    const { settings, cache, resumePoints, sendFor } = this.#deps;
    const timeoutMs = settings.limits.probeSeconds * 1000;
    const obtain = (): Promise<Lookup<Value>> =>
      cache.obtain(kind, target, Math.max(keepMs, settings.cache.minSeconds * 1000), (headersFor) =>
        fetchDocument(target, { headersFor, prepare, send: sendFor(kind.name), resumePoints, timeoutMs }),
      );
    const lookup = await obtain();
    // Requests share one fetch, and the one that began it may have had less time to wait for its turn.
    return lookup instanceof Refusal && wait.couldWaitOut(lookup) ? obtain() : lookup;
  }

  /** robots.txt takes no turn, and a redirect from it is followed as written, with no robots.txt consulted. */
  async #prepareRobotsHop(
    url: Target,
    isRedirected: boolean,
    wait: WaitBudget,
    expectsMore: boolean,
  ): PreparedHop {
    const { settings } = this.#deps;
    if (isRedirected && isOffLimits(settings.rules, url.origin)) return OFF_LIMITS;
    const { secure, port } = url.origin;
    const target =
      !secure && port === 80 && settings.network.tls === 'require' ? await this.#locate(url) : url;
    if (target instanceof Refusal || target instanceof Unreadable) return target;
    // Over TLS, a spare connection saves one round trip in the benchmark of a first page with licences.
    const opensSpare = expectsMore && !isRedirected && target.origin.secure;
    return { target, wait, opensSpare };
  }

  async #prepareHop(
    url: Target,
    isRedirected: boolean,
    { needsTls, isBackground, wait }: ProbeOptions,
  ): PreparedHop {
    const { urlResolver } = this.#deps;
    // `probe` has already chosen the first hop's scheme and checked robots.txt. It may still have to move to TLS.
    const target = isRedirected
      ? await this.#locate(url, needsTls)
      : needsTls
        ? await urlResolver.secured(url)
        : url;
    if (target instanceof Refusal || target instanceof Unreadable) return target;
    const isJudged = target === url && !isRedirected;
    const robots = await (isJudged ? this.#robotsOf(target, wait) : this.#robotsAllowing(target, wait));
    if (robots instanceof Refusal || robots instanceof Unreadable) return robots;
    return { target, wait, isBackground, pace: paceOf(robots) };
  }

  async #locate(target: Target, needsTls = false): Promise<Target | Unreadable | Refusal> {
    const { settings, urlResolver } = this.#deps;
    if (isOffLimits(settings.rules, target.origin)) return OFF_LIMITS;
    const located = await urlResolver.resolve(target);
    return needsTls && !(located instanceof Refusal) ? urlResolver.secured(located) : located;
  }

  async #robotsOf({ origin }: Target, wait: WaitBudget): Promise<Lookup<Robots>> {
    const robots = await this.robots(origin, wait);
    if (robots instanceof Refusal && robots.code === 'private-address')
      return new Unreadable('it is at a private address');
    return robots instanceof Unreadable
      ? new Unreadable(`robots.txt at its own origin cannot be read (${robots.cause})`, robots.retryAfter)
      : robots;
  }

  async #robotsAllowing(target: Target, wait: WaitBudget): Promise<Lookup<Robots>> {
    const robots = await this.#robotsOf(target, wait);
    if (robots instanceof Refusal || robots instanceof Unreadable || !robots.value) return robots;
    const readings = readingsOf(target.path);
    const budget = new Budget(this.#deps.settings.limits.decisionWork);
    const isAllowed = readings && matchAccess(robots.value.txt, readings, budget)?.rule.allow !== false;
    return isAllowed && !budget.exhausted ? robots : DISALLOWED;
  }
}
