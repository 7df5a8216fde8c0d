import { Refusal, type Source } from '../refusal/refusal.js';
import type { Budget } from './path/budget.js';
import type { Reading } from './path/readings.js';
import type { Target } from './path/target.js';
import type { RslDocument } from './rsl/document.js';
import { refuseLicence } from './rsl/refuse.js';
import { type Cover, coversOf } from './rsl/select.js';
import { type Licensee, type Obstacle, weigh } from './rsl/weigh.js';
import { refuseUse, type Statement } from './usage/statement.js';
import type { Use } from './uses.js';

export interface Licence {
  readonly document: RslDocument;
  readonly source: Source;
  /** It came with the page, in a `Link` header or its head, not from robots.txt. */
  readonly fromPage: boolean;
}

/** The declared uses of one page, and all that its site states. */
export interface Question extends Licensee {
  readonly uses: readonly Use[];
  readonly page: Target;
  readonly readings: readonly Reading[];
  readonly statements: readonly Statement[];
  readonly licences: readonly Licence[];
  /** The same one that the statements were matched under. */
  readonly budget: Budget;
}

/** A "yes", with what is owed for it. */
export interface Grant {
  /** The licences that cover the page. */
  readonly licences: { url: string; attribution: boolean; standard?: string }[];
  /** Where the retrieval must be reported; with no endpoint, wherever the site's manifest says. */
  readonly reports: { endpoint: string | undefined; licenceUrl: string }[];
}

// Or a licence could turn each fetch into a flood of requests to others.
const MOST_REPORTS = 8;
const TOO_MANY_REPORTS: Obstacle = {
  kind: 'reporting',
  reason: `they must go to more than ${MOST_REPORTS} endpoints`,
};

/** Every declared use must pass. Any refusal wins, and silence never refuses. */
export function decide(question: Question): Grant | Refusal {
  const { uses, page, readings, statements, licences, budget } = question;
  const grant: Grant = { licences: [], reports: [] };
  // The file that states the terms must be readable by those whom they bind.
  if (page.path === '/robots.txt' && !budget.exhausted) return grant;

  const covers = licences.map(({ document }) => coversOf(document, page.origin.authority, readings, budget));
  if (budget.exhausted) {
    return new Refusal('terms-too-costly', "Matching this URL against the site's rules takes too much work.");
  }
  for (const statement of statements) {
    const use = uses.find((use) => statement.disallows.includes(use));
    if (use) return refuseUse(statement, use);
  }

  const pageSetsDuties = licences.some(
    ({ fromPage }, index) => fromPage && covers[index]?.some(({ offers }) => offers.length > 0),
  );
  let refusal: Refusal | undefined;
  licences.forEach((licence, index) => {
    const next = accept(licence, covers[index] ?? [], question, pageSetsDuties && !licence.fromPage, grant);
    refusal = firmer(refusal, next);
  });
  return refusal ?? grant;
}

/** Adds to the grant what one licence asks for these uses, unless it refuses any. */
function accept(
  { source }: Licence,
  covers: readonly Cover[],
  question: Question,
  dutiesReplaced: boolean,
  grant: Grant,
): Refusal | undefined {
  if (covers.length === 0) return undefined;
  let terms = grant.licences.find(({ url }) => url === source.url);
  if (!terms) grant.licences.push((terms = { url: source.url, attribution: false }));

  let refusal: Refusal | undefined;
  for (const use of question.uses) {
    for (const cover of covers) {
      const outcome = weigh(cover, use, question, dutiesReplaced);
      if (!outcome) continue;
      if ('kind' in outcome) {
        refusal = firmer(refusal, refuseLicence(outcome, use, cover, source, question.operator));
        continue;
      }
      terms.attribution ||= outcome.attribution;
      if (outcome.standard) terms.standard ??= outcome.standard;
      for (const { endpoint } of dutiesReplaced ? [] : outcome.demands) {
        if (grant.reports.some((report) => report.endpoint === endpoint)) continue;
        if (grant.reports.push({ endpoint, licenceUrl: source.url }) <= MOST_REPORTS) continue;
        return refusal ?? refuseLicence(TOO_MANY_REPORTS, use, cover, source, question.operator);
      }
    }
  }
  return refusal;
}

/** A prohibition is told before a price, since paying would not lift it. */
function firmer(first: Refusal | undefined, second: Refusal | undefined): Refusal | undefined {
  return first?.code !== 'licence-prohibits' && second?.code === 'licence-prohibits'
    ? second
    : (first ?? second);
}
