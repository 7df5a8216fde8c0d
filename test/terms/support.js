import fc from 'fast-check';
import { Refusal } from '#lib/refusal/refusal.js';
import { decide } from '#lib/terms/decide.js';
import { Budget } from '#lib/terms/path/budget.js';
import { readingsOf } from '#lib/terms/path/readings.js';
import { parseTarget } from '#lib/http/target.js';
import { matchAccess } from '#lib/terms/robots/match.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { parseRsl } from '#lib/terms/rsl/parse.js';
import { compileUsageRules, robotsStatements } from '#lib/terms/usage/robots.js';

export const TOKEN = 'GoodGuestBot';
export const SITE = 'https://example.com';
export const PAGE = parseTarget(`${SITE}/docs/page`);
export const ROBOTS = { url: `${SITE}/robots.txt` };

/** The default of limits.decisionWork. */
export const budget = () => new Budget(8_000_000);

export const rsl = (...contents) => `<rsl xmlns="https://rslstandard.org/rsl">${contents.join('')}</rsl>`;
export const content = (url, ...offers) =>
  `<content url="${url}">${offers.map((terms) => `<license>${terms}</license>`).join('')}</content>`;
export const permits = (tokens, type = 'usage') => `<permits type="${type}">${tokens}</permits>`;
export const prohibits = (tokens, type = 'usage') => `<prohibits type="${type}">${tokens}</prohibits>`;

export function licence(text, { url = `${SITE}/licence.xml`, fromPage = false } = {}) {
  const document = parseRsl(text);
  if (document.unreadable) throw new Error(`The licence ${document.unreadable}`);
  return { document, source: { url }, fromPage };
}

/** The decision on a path of the sample site, or on a whole URL, for an agent that reads pages. */
export function ask(where, input = {}) {
  const page = parseTarget(where.startsWith('/') ? SITE + where : where);
  return decide({
    uses: ['ai-input'],
    operator: { user: [], geo: undefined },
    page,
    readings: readingsOf(page.path),
    statements: [],
    licences: [],
    cannotReport: () => undefined,
    budget: budget(),
    ...input,
  });
}

export const outcome = (verdict) => (verdict instanceof Refusal ? verdict.code : 'granted');

export function accessTo(path, robotsTxt, token = TOKEN) {
  return matchAccess(parseRobotsTxt(robotsTxt, token), readingsOf(path), budget());
}

export function statementsAt(path, robotsTxt) {
  const rules = compileUsageRules(parseRobotsTxt(robotsTxt, TOKEN).usageLines);
  return robotsStatements(rules, readingsOf(path), ROBOTS, budget());
}

/** The uses that any of these statements rules out, sorted and joined by spaces. */
export const ruledOut = (statements = []) =>
  [...new Set(statements.flatMap(({ disallows }) => disallows))].sort().join(' ');

/** Seeded, so that a failure can be run again. FUZZ_RUNS makes a search longer, and FUZZ_SEED another. */
export const SEARCH = {
  numRuns: Number(process.env.FUZZ_RUNS ?? 500),
  seed: Number(process.env.FUZZ_SEED ?? 9309),
};

/** Text made of these fragments, which meets a parser's corners far more often than random characters do. */
export const madeOf = (fragments, maxLength) =>
  fc.array(fc.constantFrom(...fragments), { maxLength, size: 'max' }).map((parts) => parts.join(''));

/** A test that fails with the smallest input for which `check` throws. */
export function holds(t, name, arbitraries, check) {
  t.test(name, async (t) => {
    const property = fc.property(...arbitraries, (...input) => void check(...input));
    const run = fc.check(property, SEARCH);
    t.notOk(run.failed, `${run.numRuns} inputs`, {
      report: fc.defaultReportMessage(run),
      cause: run.errorInstance?.message,
    });
  });
}
