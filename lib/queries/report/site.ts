// What the requests to one site add up to.
import { formatMicros } from '../../payment/money.js';
import { FETCHED, listed, type Page, REFUSED } from './page.js';

type Topic =
  'result' | 'agent' | 'use' | 'licence' | 'credit' | 'statement' | 'paid' | 'refusal' | 'document';

/** How many requests had this value. For `paid`, the value is a currency and the count is in millionths of it. */
type Tally = [topic: Topic, value: string, count: number];

/** It is plain data, so that it can wait on disk as JSON. */
export interface Site {
  readonly name: string;
  first: string;
  last: string;
  requests: number;
  readonly tallies: Tally[];
}

/** A site may give each of its pages a licence of its own. */
const MAX_VALUES = 20;
const OTHERS = 'Others, which pages.csv lists';

export const SITE_COLUMNS: Record<string, (site: Site) => string | number> = {
  Site: ({ name }) => name,
  'First request (UTC)': ({ first }) => first,
  'Last request (UTC)': ({ last }) => last,
  Requests: ({ requests }) => requests,
  Fetched: (site) => countOf(site, 'result', FETCHED),
  Refused: (site) => countOf(site, 'result', REFUSED),
  Agents: (site) => listedValues(site, 'agent'),
  Uses: (site) => listedValues(site, 'use'),
  Licences: (site) => listedValues(site, 'licence'),
  'Fetches that owe credit': (site) => countOf(site, 'credit'),
  'Stated by pages': (site) => listedValues(site, 'statement'),
  Paid: (site) => listed(paymentsOf(site)),
  'Reasons for refusal': (site) =>
    listed(talliesOf(site, 'refusal').map(([, why, count]) => `${why} (${count})`)),
  'Governing documents': (site) => listedValues(site, 'document'),
};

/** The sums of a single request. */
export function siteOf(page: Page): Site {
  const { record, result, credit, paid, reason } = page;
  const tallies: Tally[] = [
    ['result', result, 1],
    ['agent', page.agent, 1],
  ];
  for (const use of page.uses) tallies.push(['use', use, 1]);
  for (const { name, url } of page.licences) tallies.push(['licence', `${name}: ${url}`, 1]);
  for (const statement of record.statements ?? []) tallies.push(['statement', statement, 1]);
  for (const document of page.documents) tallies.push(['document', document, 1]);
  if (credit) tallies.push(['credit', credit, 1]);
  if (paid) tallies.push(['paid', paid.currency, paid.micros]);
  if (reason && result === REFUSED) tallies.push(['refusal', reason, 1]);
  return { name: page.site, first: record.time, last: record.time, requests: 1, tallies };
}

export function emptySite(name: string): Site {
  return { name, first: '', last: '', requests: 0, tallies: [] };
}

/** Adds `more` to `site`. Returns how many bytes of memory that takes, roughly. */
export function addToSite(site: Site, more: Site): number {
  if (site.requests === 0 || more.first < site.first) site.first = more.first;
  if (more.last > site.last) site.last = more.last;
  site.requests += more.requests;
  return more.tallies.reduce((bytes, tally) => bytes + addTally(site.tallies, tally), 0);
}

function addTally(tallies: Tally[], [topic, value, count]: Tally): number {
  let values = 0;
  for (const tally of tallies) {
    if (tally[0] !== topic) continue;
    if (tally[1] === value) {
      tally[2] += count;
      return 0;
    }
    values++;
  }
  if (values >= MAX_VALUES && value !== OTHERS && topic !== 'paid')
    return addTally(tallies, [topic, OTHERS, count]);
  tallies.push([topic, value, count]);
  return 150 + value.length;
}

export function talliesOf({ tallies }: Site, topic: Topic): Tally[] {
  return tallies.filter((tally) => tally[0] === topic);
}

export function countOf({ tallies }: Site, topic: Topic, value?: string): number {
  let count = 0;
  for (const tally of tallies) if (tally[0] === topic && (value ?? tally[1]) === tally[1]) count += tally[2];
  return count;
}

/** One sum for each currency. */
export function paymentsOf(site: Site): string[] {
  return talliesOf(site, 'paid').map(([, currency, micros]) => `${formatMicros(micros)} ${currency}`);
}

function listedValues(site: Site, topic: Topic): string {
  return listed(talliesOf(site, topic).map(([, value]) => value));
}
