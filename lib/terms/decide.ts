import { Refusal, type Source } from '../refusal/refusal.js';
import type { Budget } from './path/budget.js';
import type { Reading } from './path/readings.js';
import type { Target } from '../http/target.js';
import type { RslDocument, TokenRequest } from './rsl/document.js';
import { refuseLicence } from './rsl/refuse.js';
import { type ScopeMatch, matchScopes } from './rsl/select.js';
import { type Licensee, type Denial, evaluateOffers } from './rsl/evaluate.js';
import { refuseUse, type Statement } from './usage/statement.js';
import type { Use } from './uses.js';

export interface Licence {
  readonly document: RslDocument;
  readonly source: Source;
  /** It came with the page, in a `Link` header or its head, not from robots.txt. */
  readonly fromPage: boolean;
}

/** The declared uses of one page, and all that its site states. */
export interface DecisionInput extends Licensee {
  readonly uses: readonly Use[];
  readonly page: Target;
  readonly readings: readonly Reading[];
  readonly statements: readonly Statement[];
  readonly licences: readonly Licence[];
  /** The same one that the statements were matched under. */
  readonly budget: Budget;
}

/** What is owed for a page that its terms allow. */
export interface Conditions {
  /** The licences that apply to the page. */
  readonly licences: { url: string; attribution: boolean; standard?: string }[];
  /** Every standard licence that the chosen offers name. Each of `licences` has only its first. */
  standards?: string[];
  /** Where the retrieval must be reported; with no endpoint, wherever that `manifest` or the site's says. */
  readonly reports: { endpoint: string | undefined; manifest?: string; licenceUrl: string }[];
  /** The operator's account met a price. */
  usedAccount: boolean;
  /** The tokens that must be obtained before the page is requested. */
  readonly tokens: (TokenRequest & { licenceUrl: string })[];
}

// Or a licence could turn each fetch into a flood of requests to others.
const MAX_REPORTS = 8;
const MAX_TOKENS = 8;
const TOO_MANY_REPORTS: Denial = {
  kind: 'reporting',
  reason: `they must go to more than ${MAX_REPORTS} endpoints`,
};
const TOO_MANY_TOKENS = new Refusal(
  'terms-too-costly',
  `The site's licences ask for more than ${MAX_TOKENS} tokens for this one page.`,
);

/** Every declared use must pass. Any refusal wins, and silence never refuses. */
export function decide(input: DecisionInput): Conditions | Refusal {
  const { uses, page, readings, statements, licences, budget } = input;
  const conditions: Conditions = { licences: [], reports: [], usedAccount: false, tokens: [] };
  // The file that states the terms must be readable by those whom they bind.
  if (page.path === '/robots.txt' && !budget.exhausted) return conditions;

  const scopeMatches = licences.map(({ document }) =>
    matchScopes(document, page.origin.authority, readings, budget),
  );
  if (budget.exhausted) {
    return new Refusal('terms-too-costly', "Matching this URL against the site's rules takes too much work.");
  }
  for (const statement of statements) {
    const use = uses.find((use) => statement.disallows.includes(use));
    if (use) return refuseUse(statement, use);
  }

  const pageSetsObligations = licences.some(
    ({ fromPage }, index) => fromPage && scopeMatches[index]?.some(({ offers }) => offers.length > 0),
  );
  let refusal: Refusal | undefined;
  licences.forEach((licence, index) => {
    const next = applyLicence(
      licence,
      scopeMatches[index] ?? [],
      input,
      pageSetsObligations && !licence.fromPage,
      conditions,
    );
    refusal = stricter(refusal, next);
  });
  return refusal ?? conditions;
}

/** Adds to the conditions what one licence asks for these uses, unless it refuses any. */
function applyLicence(
  { source }: Licence,
  scopeMatches: readonly ScopeMatch[],
  input: DecisionInput,
  dutiesReplaced: boolean,
  conditions: Conditions,
): Refusal | undefined {
  if (scopeMatches.length === 0) return undefined;
  let terms = conditions.licences.find(({ url }) => url === source.url);
  if (!terms) conditions.licences.push((terms = { url: source.url, attribution: false }));

  let refusal: Refusal | undefined;
  for (const use of input.uses) {
    for (const scope of scopeMatches) {
      const result = evaluateOffers(scope, use, input, dutiesReplaced);
      if (!result) continue;
      if ('kind' in result) {
        refusal = stricter(refusal, refuseLicence(result, use, scope, source, input.operator));
        continue;
      }
      const { offer, means } = result;
      if (means === 'account') conditions.usedAccount = true;
      else if (means !== 'free' && !conditions.tokens.some((token) => isSameToken(token, means))) {
        if (conditions.tokens.push({ ...means, licenceUrl: source.url }) > MAX_TOKENS)
          return refusal ?? TOO_MANY_TOKENS;
      }
      terms.attribution ||= offer.attribution;
      for (const standard of offer.standards) {
        terms.standard ??= standard;
        if (!conditions.standards?.includes(standard)) (conditions.standards ??= []).push(standard);
      }
      for (const { endpoint, manifest } of dutiesReplaced ? [] : offer.demands) {
        if (conditions.reports.some((report) => report.endpoint === endpoint && report.manifest === manifest))
          continue;
        const report = { endpoint, ...(manifest !== undefined && { manifest }), licenceUrl: source.url };
        if (conditions.reports.push(report) <= MAX_REPORTS) continue;
        return refusal ?? refuseLicence(TOO_MANY_REPORTS, use, scope, source, input.operator);
      }
    }
  }
  return refusal;
}

function isSameToken(one: TokenRequest, other: TokenRequest): boolean {
  return (
    one.server === other.server && one.resource === other.resource && one.licenceText === other.licenceText
  );
}

/** A prohibition is reported before a price, since paying would not lift it. */
function stricter(first: Refusal | undefined, second: Refusal | undefined): Refusal | undefined {
  return first?.code !== 'licence-prohibits' && second?.code === 'licence-prohibits'
    ? second
    : (first ?? second);
}
