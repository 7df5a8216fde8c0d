import { FETCHED, type Page } from './page.js';
import { addToSite, emptySite, type Site } from './site.js';

const MAX_SITES = 100;
/** Of the pages that were fetched, and again of the rest, so that neither crowds the other out. */
const MAX_PAGES = 1000;

/** As much of a report as one can read or print: the totals, the busiest sites and the first requests. */
export class Excerpt {
  readonly total = emptySite('');
  /** The busiest first, and then the earliest. */
  readonly sites: Site[] = [];
  readonly #fetched: Page[] = [];
  readonly #others: Page[] = [];

  addPage(page: Page): void {
    const pages = page.result === FETCHED ? this.#fetched : this.#others;
    if (pages.length < MAX_PAGES) pages.push(page);
  }

  addSite(site: Site): void {
    const { sites } = this;
    addToSite(this.total, { ...site, tallies: site.tallies.filter(([topic]) => topic !== 'document') });
    const isAhead = ({ requests, first }: Site): boolean =>
      requests === site.requests ? first <= site.first : requests > site.requests;
    sites.splice(sites.findLastIndex(isAhead) + 1, 0, site);
    if (sites.length > MAX_SITES) sites.pop();
  }

  /** The earliest first. */
  pagesOf({ name }: Site): Page[] {
    return [...this.#fetched, ...this.#others]
      .filter(({ site }) => site === name)
      .sort((a, b) => (a.record.time < b.record.time ? -1 : 1));
  }
}
