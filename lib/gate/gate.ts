import type { Settings } from '../config/schema.js';
import type { Answer } from '../outbound/answer.js';
import { freshnessSeconds } from '../outbound/freshness.js';
import type { Presence } from '../outbound/presence.js';
import type { Turn } from '../outbound/request.js';
import { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
import { mergePageTerms, type PageTerms } from '../terms/page/terms.js';
import type { Origin, Target } from '../terms/path/target.js';
import type { Use } from '../terms/uses.js';
import { type Admission, admit, type Agent } from './admit/admit.js';
import type { RateLimits } from './admit/rate-limits.js';
import { DAY_SECONDS } from './documents/kind.js';
import type { Locator } from './locate/locator.js';
import { Bookmarks } from './pacing/bookmarks.js';
import { gapMsOf, type Pacer } from './pacing/pacer.js';
import type { PageMemory } from './page-memory.js';
import { type Court, type Permit, rule } from './rule.js';

export interface GateParts extends Court {
  readonly locator: Locator;
  readonly pacer: Pacer;
  readonly rates: RateLimits;
  readonly pages: PageMemory;
}

/** What an answer was found to say about its own use. */
export interface Arrival {
  readonly terms: PageTerms | undefined;
  /** All of the page's terms were in view, as they are not in an answer to HEAD or in a part of a page. */
  readonly isWhole: boolean;
  readonly readBytes: number;
}

type Ruling = () => Soon<Permit | Refusal>;

const UNSTATED_PAGE_SECONDS = 3600;

/** May this URL be fetched for this use, and when? */
export class Gate {
  readonly #parts: GateParts;
  readonly #settings: Settings;
  readonly #pages: PageMemory;
  /** By origin, the ruling on a page whose own licences found no turn. */
  readonly #unfinished = new Bookmarks<Ruling>();

  constructor(parts: GateParts) {
    this.#parts = parts;
    this.#settings = parts.settings;
    this.#pages = parts.pages;
  }

  admit(agent: Agent, origin: Origin): Admission | Refusal {
    return admit(this.#settings, agent, origin, this.#parts.rates);
  }

  locate(target: Target, isSensitive: boolean): Soon<Target | Refusal> {
    return this.#parts.locator.locate(target, isSensitive);
  }

  rule(target: Target, uses: readonly Use[]): Soon<Permit | Refusal> {
    // Other pages are likely to link the same licence, so it gets the turn before they do.
    const unfinished = this.#unfinished.isEmpty ? undefined : this.#unfinished.take(target.origin.href);
    const ruling: Ruling = () => rule(this.#parts, target, uses, this.#pages.recall(target));
    return unfinished ? this.#pursue(target.origin, unfinished).then(ruling) : ruling();
  }

  awaitTurn({ target, pace, waitedMs }: Permit, presence: Presence): Soon<Turn | Refusal | undefined> {
    const { pacing, limits } = this.#settings;
    const maxWaitMs = Math.max(0, pacing.maxWaitSeconds * 1000 - waitedMs);
    return this.#parts.pacer.turn(target.origin, {
      pace,
      maxWaitMs,
      mostWaiting: limits.waitingPerHost,
      presence,
    });
  }

  /** Rules again on a page, now that its own terms are known, and remembers them. */
  review(permit: Permit, uses: readonly Use[], { fields }: Answer, arrival: Arrival): Soon<Permit | Refusal> {
    const { target, pace } = permit;
    const earlier = this.#pages.recall(target);
    const { terms, isWhole, readBytes } = arrival;
    if (!terms && !(earlier && isWhole)) return permit;
    if (!terms) this.#pages.forget(target);
    else if (isWhole || !earlier) {
      const seconds = Math.min(freshnessSeconds(fields, Date.now()) ?? UNSTATED_PAGE_SECONDS, DAY_SECONDS);
      // On a paced site they must outlast the turns that their licences take.
      const turnsMs = (terms.licenceUrls.length + 3) * gapMsOf(pace);
      const keepMs = Math.max(seconds * 1000, this.#settings.cache.minSeconds * 1000, turnsMs);
      this.#pages.remember(target, terms, keepMs, readBytes);
    }
    const all = isWhole ? terms : mergePageTerms(terms, earlier);
    return this.#pursue(target.origin, () => rule(this.#parts, target, uses, all));
  }

  async #pursue(origin: Origin, ruling: Ruling): Promise<Permit | Refusal> {
    const verdict = await ruling();
    if (verdict instanceof Refusal) this.#unfinished.leave(origin.href, ruling, verdict);
    return verdict;
  }
}
