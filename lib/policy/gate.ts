import { freshnessSeconds } from '../http/freshness.js';
import type { HeaderList } from '../http/headers.js';
import type { Origin, Target } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import { mergePageTerms, type PageTerms } from '../terms/page/terms.js';
import { DAY_SECONDS } from '../documents/kind.js';
import type { ResumePoints } from '../pacing/resume-points.js';
import type { PageMemory } from './page-memory.js';
import { keepMsOf, type Permit, rule, type RuleDeps, type TermsQuery } from './rule.js';

export interface GateDeps extends RuleDeps {
  readonly pageMemory: PageMemory;
  readonly resumePoints: ResumePoints;
}

/** What a response was found to say about its own use. */
export interface ResponseTerms {
  readonly terms: PageTerms | undefined;
  /** All of the page's terms were in view, as they are not in a response to HEAD or in a part of a page. */
  readonly isWhole: boolean;
  readonly readBytes: number;
}

/** A page whose own terms name documents that are still to be fetched. */
interface Review extends Pick<TermsQuery, 'target' | 'uses'> {
  readonly terms: PageTerms | undefined;
}

const UNSTATED_PAGE_SECONDS = 3600;

/** Rules on a page before it is fetched, and again by the terms that come with it. */
export class Gate {
  constructor(private readonly deps: GateDeps) {}

  /** Applies all that the site states, with whatever is remembered of the page's own terms. */
  async rule(query: TermsQuery): Promise<Permit | Refusal> {
    const { pageMemory, resumePoints } = this.deps;
    // Other pages are likely to link a licence that found no turn, so every request waits for it first.
    const key = keyOf(query.target.origin);
    const unfinished = resumePoints.peek<Review>(key);
    if (unfinished) await this.#review(unfinished, query);
    return await rule(this.deps, query, pageMemory.recall(query.target));
  }

  /** Whether a page of this origin linked a licence that has found no turn yet. */
  awaitsLicence(origin: Origin): boolean {
    return this.deps.resumePoints.peek(keyOf(origin)) !== undefined;
  }

  /**
   * For a request that holds its host's turn, and so cannot wait for a document that needs one. Gives `undefined`
   * unless the documents at hand allow the page; only `rule` can then say more.
   */
  async confirm(query: TermsQuery): Promise<Permit | undefined> {
    const pageTerms = this.deps.pageMemory.recall(query.target);
    const ruling = await rule(this.deps, { ...query, onlyIfCached: true }, pageTerms);
    return ruling instanceof Refusal ? undefined : ruling;
  }

  /** Rules again on a page, now that its own terms are known, and remembers them. */
  async review(
    query: TermsQuery,
    permit: Permit,
    headers: HeaderList,
    { terms, isWhole, readBytes }: ResponseTerms,
  ): Promise<Permit | Refusal> {
    const { settings, pageMemory } = this.deps;
    const { target, uses } = query;
    const earlier = pageMemory.recall(target);
    if (!terms && !(earlier && isWhole)) return permit;
    if (!terms) pageMemory.forget(target);
    else if (isWhole || !earlier) {
      const seconds = Math.min(freshnessSeconds(headers, Date.now()) ?? UNSTATED_PAGE_SECONDS, DAY_SECONDS);
      // On a paced site they must outlast the turns that their licences take.
      const turnsMs = keepMsOf(permit.pace, terms.licenceUrls.length);
      const keepMs = Math.max(seconds * 1000, settings.cache.minSeconds * 1000, turnsMs);
      pageMemory.remember(target, terms, keepMs, readBytes);
    }
    return this.#review({ target, uses, terms: isWhole ? terms : mergePageTerms(terms, earlier) }, query);
  }

  /** Forgets the terms that came with a site's pages. Returns the licences that they linked. */
  forgetPages(site: string): Target[] {
    return this.deps.pageMemory.forgetSite(site).flatMap(({ licenceUrls }) => licenceUrls);
  }

  async #review(review: Review, query: TermsQuery): Promise<Permit | Refusal> {
    const { target, uses, terms } = review;
    const result = await rule(this.deps, { ...query, target, uses }, terms);
    const { resumePoints } = this.deps;
    const key = keyOf(target.origin);
    if (resumePoints.peek(key) === review) resumePoints.take(key);
    return resumePoints.save(key, review, result);
  }
}

function keyOf({ href }: Origin): string {
  return `review ${href}`;
}
