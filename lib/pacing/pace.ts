import { Refusal, type Source } from '../refusal/refusal.js';
import { describeRuleLocation } from '../terms/robots/match.js';
import type { CrawlDelay } from '../terms/robots/parse.js';

/** A host's Crawl-delay, if it has one, and the robots.txt that says so. */
export interface Pace {
  readonly crawlDelay: CrawlDelay | undefined;
  readonly source: Source;
}

/** Keeps the sums finite: a site can write any number of digits. */
const MAX_DELAY_MS = 100 * 365 * 86_400_000;

/** How long after the previous request to the host this one may go. */
export function gapMsOf(pace: Pace | undefined): number {
  return Math.min((pace?.crawlDelay?.seconds ?? 0) * 1000, MAX_DELAY_MS);
}

export function isWaitRefusal({ code }: Refusal): boolean {
  return code === 'crawl-delay' || code === 'back-off';
}

/** Refuses a wait that is too long: one for the Crawl-delay in `pace` or, with none, for a back-off. */
export function refuseWait(host: string, waitMs: number, pace?: Pace): Refusal {
  const retryAfter = Math.ceil(waitMs / 1000);
  if (!pace?.crawlDelay) {
    const detail = `${host} answered an earlier request by asking for a pause. The next request can go in ${retryAfter} s.`;
    return new Refusal('back-off', detail, { retryAfter });
  }
  const { seconds, line, group } = pace.crawlDelay;
  const detail = `${describeRuleLocation(pace.crawlDelay)} asks for ${seconds} s between requests. The next free turn is in ${retryAfter} s.`;
  const rule = { text: `Crawl-delay: ${seconds}`, line, group };
  return new Refusal('crawl-delay', detail, { retryAfter, source: pace.source, rule });
}
