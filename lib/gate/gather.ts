import { Refusal } from '../refusal/refusal.js';
import { andThen, type Soon } from '../store/soon.js';
import type { Licence } from '../terms/decide.js';
import type { PageTerms } from '../terms/page/terms.js';
import type { Budget } from '../terms/path/budget.js';
import type { Reading } from '../terms/path/readings.js';
import { type Target, targetAt } from '../terms/path/target.js';
import type { Statement } from '../terms/usage/statement.js';
import { needsTdmRep, tdmRepStatements } from '../terms/usage/tdmrep.js';
import type { Use } from '../terms/uses.js';
import { DISALLOWED, type Documents } from './documents/documents.js';
import { Unreadable } from './documents/kind.js';
import { LICENCE, TDMREP } from './documents/kinds.js';
import { gapMsOf, type Pace } from './pacing/pacer.js';

/** A page that robots.txt allows, and what is known of its terms so far. */
export interface Inquiry {
  readonly documents: Documents;
  readonly target: Target;
  readonly readings: readonly Reading[];
  readonly uses: readonly Use[];
  readonly page: PageTerms | undefined;
  /** The licences that robots.txt names. */
  readonly named: readonly Target[] | Unreadable;
  readonly statements: Statement[];
  readonly budget: Budget;
  readonly pace: Pace;
  readonly since: number;
}

const TDMREP_PATH = '/.well-known/tdmrep.json';
/** The TDMRep file, the manifest and the page itself. */
const OTHER_TURNS = 3;

/** Fetches the rest of a site's terms: it adds the TDMRep file's statements, and returns the licences. */
export function gather(inquiry: Inquiry): Soon<Licence[] | Refusal> {
  const tdmRep = needsTdmRep(inquiry.uses) && !isSettled(inquiry) ? addTdmRep(inquiry) : undefined;
  return andThen(tdmRep, (refusal) => refusal ?? (isSettled(inquiry) ? [] : licencesOf(inquiry)));
}

/** Nothing more is fetched for a page whose fate is sealed, or for robots.txt, which no terms govern. */
function isSettled({ target, statements, uses }: Inquiry): boolean {
  return (
    target.path === '/robots.txt' ||
    statements.some(({ disallows }) => uses.some((use) => disallows.includes(use)))
  );
}

/** Each document must outlast the turns of all the others, or a paced site would be refused for ever. */
function keepMsOf({ named, page, pace }: Inquiry): number {
  const licences = (named instanceof Unreadable ? 0 : named.length) + (page?.licenceUrls.length ?? 0);
  return (licences + OTHER_TURNS) * gapMsOf(pace);
}

function addTdmRep(inquiry: Inquiry): Soon<Refusal | undefined> {
  const { documents, target, readings, statements, budget, since } = inquiry;
  const url = targetAt(target.origin, TDMREP_PATH);
  return andThen(
    documents.probe(TDMREP, url, { keepMs: keepMsOf(inquiry), since, isLocated: true }),
    (file) => {
      if (file instanceof Refusal) return file;
      // A site that closes the file to us has not stated it to us.
      if (file instanceof Unreadable)
        return file.cause === DISALLOWED.cause ? undefined : refuseUnread('terms-unreadable', url, file);
      if (file.value) statements.push(...tdmRepStatements(file.value, readings, file.source, budget));
      return undefined;
    },
  );
}

function licencesOf(inquiry: Inquiry): Soon<Licence[] | Refusal> {
  const { documents, target, named, page, since } = inquiry;
  if (named instanceof Unreadable)
    return refuseUnread('licence-unreadable', targetAt(target.origin, '/robots.txt'), named);
  if (page?.unreadable)
    return refuseUnread('licence-unreadable', target, new Unreadable(`it ${page.unreadable}`));
  const licences: Licence[] =
    page?.inlineLicences.map((document) => ({ document, source: { url: target.href }, fromPage: true })) ??
    [];
  const urls = page ? [...named, ...page.licenceUrls] : named;
  const keepMs = keepMsOf(inquiry);

  const addFrom = (index: number): Soon<Licence[] | Refusal> => {
    const url = urls[index];
    if (!url) return licences;
    const fromPage = index >= named.length;
    const namedBy = !fromPage || named.some(({ href }) => href === url.href) ? target.origin : undefined;
    return andThen(documents.probe(LICENCE, url, { namedBy, needsTls: true, keepMs, since }), (found) => {
      if (found instanceof Refusal) return found;
      if (found instanceof Unreadable) return refuseUnread('licence-unreadable', url, found);
      if (found.value) licences.push({ document: found.value, source: found.source, fromPage });
      return addFrom(index + 1);
    });
  };
  return addFrom(0);
}

function refuseUnread(
  code: 'licence-unreadable' | 'terms-unreadable',
  { href }: Target,
  { cause, retryAfter }: Unreadable,
): Refusal {
  const what = code === 'licence-unreadable' ? 'licence' : 'TDMRep file';
  const detail = `The site's ${what} cannot be read: ${cause}. The proxy does not guess at a site's terms.`;
  return new Refusal(code, detail, { source: { url: href }, retryAfter });
}
