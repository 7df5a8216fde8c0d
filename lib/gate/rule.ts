import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { andThen, type Soon } from '../store/soon.js';
import { decide, type Grant } from '../terms/decide.js';
import type { PageTerms } from '../terms/page/terms.js';
import { Budget } from '../terms/path/budget.js';
import { MOST_READINGS, readingsOf } from '../terms/path/readings.js';
import type { Target } from '../terms/path/target.js';
import { type AccessMatch, matchAccess, refuseAccess } from '../terms/robots/match.js';
import { robotsStatements } from '../terms/usage/robots.js';
import type { Use } from '../terms/uses.js';
import { type Documents, paceOf } from './documents/documents.js';
import { Unreadable } from './documents/kind.js';
import { gather } from './gather.js';
import type { Pace } from './pacing/pacer.js';

/** Leave to request a page, with what is owed for it. */
export interface Permit extends Grant {
  readonly target: Target;
  readonly pace: Pace;
  /** The Allow line that decided, if one did. */
  readonly access: AccessMatch | undefined;
  /** Spent on licences, which take turns as the page does. */
  readonly waitedMs: number;
}

export interface Court {
  readonly settings: Settings;
  readonly documents: Documents;
  /** Why a usage report cannot be sent there, as a clause; `undefined` if it can. */
  readonly cannotReport: (endpoint: string | undefined) => string | undefined;
}

const AMBIGUOUS = new Refusal(
  'path-ambiguous',
  `Servers could read this path in more than ${MOST_READINGS} ways, too many to check against the site's rules.`,
);

/** May this page be fetched for these uses? It gathers all that the site states, and decides. */
export function rule(
  { settings, documents, cannotReport }: Court,
  target: Target,
  uses: readonly Use[],
  page: PageTerms | undefined,
): Soon<Permit | Refusal> {
  const readings = readingsOf(target.path);
  if (!readings) return AMBIGUOUS;
  return andThen(documents.robots(target.origin), (robots) => {
    if (robots instanceof Refusal) return robots;
    if (robots instanceof Unreadable) return withoutRobots(target, robots);

    const { value, source } = robots;
    const budget = new Budget(settings.limits.decisionWork);
    const access = value && matchAccess(value.txt, readings, budget);
    if (access?.rule.allow === false && !budget.exhausted) return refuseAccess(access, source);
    const statements = value?.usage ? robotsStatements(value.usage, readings, source, budget) : [];
    if (page) statements.push(...page.statements);

    const [pace, since, named] = [paceOf(robots), performance.now(), value?.licences ?? []];
    const inquiry = { documents, target, readings, uses, page, named, statements, budget, pace, since };
    return andThen(gather(inquiry), (licences) => {
      if (licences instanceof Refusal) return licences;
      const { operator } = settings;
      const grant = decide({
        uses,
        operator,
        page: target,
        readings,
        statements,
        licences,
        cannotReport,
        budget,
      });
      if (grant instanceof Refusal) return grant;
      const waitedMs = performance.now() - since;
      return { licences: grant.licences, reports: grant.reports, target, pace, access, waitedMs };
    });
  });
}

/** RFC 9309 §2.3.1.4: with no copy of an unreachable robots.txt, all is disallowed but the file itself. */
function withoutRobots(target: Target, { cause, retryAfter }: Unreadable): Permit | Refusal {
  const source = { url: `${target.origin.href}/robots.txt` };
  const pace = { crawlDelay: undefined, source };
  if (target.href === source.url)
    return { licences: [], reports: [], target, pace, access: undefined, waitedMs: 0 };
  const detail = `The site's robots.txt cannot be read: ${cause}. No earlier copy is held, so the whole site counts as disallowed for now.`;
  return new Refusal('robots-unreachable', detail, { source, retryAfter });
}
