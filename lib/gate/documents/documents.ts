import type { Settings } from '../../config/schema.js';
import type { Outbound } from '../../outbound/outbound.js';
import type { Turn } from '../../outbound/request.js';
import { Refusal } from '../../refusal/refusal.js';
import { andThen, type Soon } from '../../store/soon.js';
import { Budget } from '../../terms/path/budget.js';
import { readingsOf } from '../../terms/path/readings.js';
import { type Origin, type Target, targetAt } from '../../terms/path/target.js';
import { matchAccess } from '../../terms/robots/match.js';
import { isOffLimits } from '../admit/host-rules.js';
import type { Locator } from '../locate/locator.js';
import { Bookmarks } from '../pacing/bookmarks.js';
import type { Pace, Pacer } from '../pacing/pacer.js';
import type { DocumentCache, Lookup } from './cache.js';
import { type Clearance, fetchDocument, type Hop } from './fetch.js';
import { type Document, type Kind, Unreadable } from './kind.js';
import { type Robots, robotsKind } from './kinds.js';

export interface DocumentParts {
  readonly settings: Settings;
  readonly cache: DocumentCache;
  readonly locator: Locator;
  readonly pacer: Pacer;
  readonly outbound: Outbound;
  readonly onLookup?: (kind: Kind<unknown>['name'], wasFresh: boolean) => void;
}

export interface ProbeOptions {
  /** The origin whose own robots.txt named the document, and so cannot mean to refuse it. */
  readonly namedBy?: Origin;
  /** The URL is at a page's own origin, whose scheme has been settled. */
  readonly isLocated?: boolean;
  /** Plain HTTP will do only within the operator's own network. */
  readonly needsTls?: boolean;
  /** The answer is kept at least this long, whatever the site says. */
  readonly keepMs?: number;
  /** When its client began to wait, by `performance.now()`. All of one client's probes share one patience. */
  readonly since?: number;
  /** It lets every page go first. */
  readonly yields?: boolean;
}

export const DISALLOWED = new Unreadable('robots.txt at its own origin disallows it');
const OFF_LIMITS = new Unreadable("it is on a host that the operator's rules deny");

export function paceOf({ value, source }: Document<Robots>): Pace {
  return { crawlDelay: value?.txt.crawlDelay, source };
}

/**
 * Gets a site's documents, under the rules that bind a page. robots.txt waits on no other document, and the
 * others consult only robots.txt and turns, so no probe can wait on itself.
 */
export class Documents {
  readonly #parts: DocumentParts;
  readonly #robotsKind: Kind<Robots>;
  readonly #bookmarks = new Bookmarks<Hop>();

  constructor(parts: DocumentParts) {
    this.#parts = parts;
    this.#robotsKind = robotsKind(parts.settings.identity.productToken);
  }

  robots(origin: Origin): Soon<Lookup<Robots>> {
    return this.#get(this.#robotsKind, targetAt(origin, '/robots.txt'), this.#clearForRobots, 0);
  }

  /** Any document but robots.txt. */
  probe<Value>(kind: Kind<Value>, named: Target, options: ProbeOptions = {}): Soon<Lookup<Value>> {
    const { namedBy, isLocated = named.origin.href === namedBy?.href, needsTls, keepMs = 0 } = options;
    if (isOffLimits(this.#parts.settings.rules, named.origin)) return OFF_LIMITS;
    return andThen(isLocated ? named : this.#locate(named, needsTls), (target) => {
      if (target instanceof Refusal || target instanceof Unreadable) return target;
      // This is judged outside the cache, or a stranger's link could mark the owner's licence as unreadable.
      const allowing = target.origin.href === namedBy?.href ? undefined : this.#robotsAllowing(target);
      return andThen(allowing, (robots) =>
        robots instanceof Refusal || robots instanceof Unreadable
          ? robots
          : this.#get(kind, target, (hop, isRedirected) => this.#clear(hop, isRedirected, options), keepMs),
      );
    });
  }

  /** The last that is known of a document, with no request to its site. */
  recall<Value>(kind: Kind<Value>, target: Target): Promise<Document<Value> | Unreadable | undefined> {
    return this.#parts.cache.recall(kind, target.href);
  }

  #get<Value>(kind: Kind<Value>, target: Target, clear: Clearance, keepMs: number): Soon<Lookup<Value>> {
    const { settings, cache, outbound, onLookup } = this.#parts;
    const fresh = cache.fresh(kind, target.href);
    onLookup?.(kind.name, fresh !== undefined);
    return (
      fresh ??
      cache.obtain(kind, target.href, {
        fetch: (fieldsFor) =>
          fetchDocument(target, fieldsFor, {
            outbound,
            clear,
            bookmarks: this.#bookmarks,
            timeoutMs: settings.limits.probeSeconds * 1000,
          }),
        keepMs: Math.max(keepMs, settings.cache.minSeconds * 1000),
      })
    );
  }

  // robots.txt takes no turn, and a redirect from it is followed as written, with no robots.txt consulted.
  readonly #clearForRobots: Clearance = async (target, isRedirected) => {
    const { settings, pacer } = this.#parts;
    if (isRedirected && isOffLimits(settings.rules, target.origin)) return OFF_LIMITS;
    const { secure, port } = target.origin;
    const hop =
      !secure && port === 80 && settings.network.tls === 'require' ? await this.#locate(target) : target;
    if (hop instanceof Refusal || hop instanceof Unreadable) return hop;
    return (await pacer.outwait(hop.origin, settings.pacing.maxWaitSeconds * 1000)) ?? { target: hop };
  };

  async #clear(
    hop: Target,
    isRedirected: boolean,
    { needsTls, yields, since = performance.now() }: ProbeOptions,
  ): ReturnType<Clearance> {
    const { settings, pacer, locator } = this.#parts;
    // The first hop has been located and judged; only its need of TLS can be left to see to.
    const target = isRedirected
      ? await this.#locate(hop, needsTls)
      : needsTls
        ? await locator.secured(hop)
        : hop;
    if (target instanceof Refusal || target instanceof Unreadable) return target;
    const robots = await (target === hop && !isRedirected
      ? this.#robotsOf(target)
      : this.#robotsAllowing(target));
    if (robots instanceof Refusal || robots instanceof Unreadable) return robots;
    const nextTurn = (): Soon<Turn | Refusal | undefined> =>
      pacer.turn(target.origin, {
        pace: paceOf(robots),
        maxWaitMs: Math.max(0, since + settings.pacing.maxWaitSeconds * 1000 - performance.now()),
        mostWaiting: settings.limits.waitingPerHost,
        yields,
      });
    const turn = await nextTurn();
    return turn instanceof Refusal ? turn : { target, turn, nextTurn };
  }

  async #locate(target: Target, needsTls = false): Promise<Target | Unreadable | Refusal> {
    const { settings, locator } = this.#parts;
    if (isOffLimits(settings.rules, target.origin)) return OFF_LIMITS;
    const located = await locator.locate(target, false);
    return needsTls && !(located instanceof Refusal) ? locator.secured(located) : located;
  }

  async #robotsOf({ origin }: Target): Promise<Lookup<Robots>> {
    const robots = await this.robots(origin);
    if (robots instanceof Refusal && robots.code === 'private-address')
      return new Unreadable('it is at a private address');
    return robots instanceof Unreadable
      ? new Unreadable(`robots.txt at its own origin cannot be read (${robots.cause})`, robots.retryAfter)
      : robots;
  }

  async #robotsAllowing(target: Target): Promise<Lookup<Robots>> {
    const robots = await this.#robotsOf(target);
    if (robots instanceof Refusal || robots instanceof Unreadable || !robots.value) return robots;
    const readings = readingsOf(target.path);
    const budget = new Budget(this.#parts.settings.limits.decisionWork);
    const isAllowed = readings && matchAccess(robots.value.txt, readings, budget)?.rule.allow !== false;
    return isAllowed && !budget.exhausted ? robots : DISALLOWED;
  }
}
