import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { decide, type Grant, type Licence } from '../terms/decide.js';
import type { PageTerms } from '../terms/page/terms.js';
import { Budget } from '../terms/path/budget.js';
import { MOST_READINGS, readingsOf } from '../terms/path/readings.js';
import { type Target, targetAt } from '../terms/path/target.js';
import { type AccessMatch, matchAccess, refuseAccess } from '../terms/robots/match.js';
import { robotsStatements } from '../terms/usage/robots.js';
import { needsTdmRep, tdmRepStatements } from '../terms/usage/tdmrep.js';
import type { Use } from '../terms/uses.js';
import { DISALLOWED, type Documents, paceOf, type ProbeOptions } from './documents/documents.js';
import { Unreadable } from './documents/kind.js';
import { LICENCE, TDMREP } from './documents/kinds.js';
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

const TDMREP_PATH = '/.well-known/tdmrep.json';

/** May this page be fetched for these uses? It gathers all that the site states, and decides. */
export async function rule(
  { settings, documents, cannotReport }: Court,
  target: Target,
  uses: readonly Use[],
  page: PageTerms | undefined,
): Promise<Permit | Refusal> {
  const readings = readingsOf(target.path);
  if (!readings) {
    const detail = `Servers could read this path in more than ${MOST_READINGS} ways, too many to check against the site's rules.`;
    return new Refusal('path-ambiguous', detail);
  }
  const robots = await documents.robots(target.origin);
  if (robots instanceof Refusal) return robots;
  if (robots instanceof Unreadable) return withoutRobots(target, robots);

  const { value, source } = robots;
  const budget = new Budget(settings.limits.decisionWork);
  const access = value && matchAccess(value.txt, readings, budget);
  if (access?.rule.allow === false && !budget.exhausted) return refuseAccess(access, source);
  const statements = value?.usage ? robotsStatements(value.usage, readings, source, budget) : [];
  if (page) statements.push(...page.statements);

  const pace = paceOf(robots);
  const since = performance.now();
  const named = value?.licences ?? [];
  const linked = page?.licenceUrls ?? [];
  const keep = { pace, turns: (named instanceof Unreadable ? 0 : named.length) + linked.length + 3 };
  // Nothing more is fetched for a page whose fate is sealed, or for robots.txt, which no terms govern.
  const isSettled = (): boolean =>
    target.path === '/robots.txt' ||
    statements.some(({ disallows }) => uses.some((use) => disallows.includes(use)));

  if (needsTdmRep(uses) && !isSettled()) {
    const url = targetAt(target.origin, TDMREP_PATH);
    const file = await documents.probe(TDMREP, url, { keep, since, isLocated: true });
    if (file instanceof Refusal) return file;
    // A site that closes the file to us has not stated it to us.
    if (file instanceof Unreadable && file.cause !== DISALLOWED.cause)
      return refuseUnread('terms-unreadable', 'TDMRep file', url, file);
    if ('value' in file && file.value)
      statements.push(...tdmRepStatements(file.value, readings, file.source, budget));
  }
  const licences = isSettled() ? [] : await gatherLicences(documents, target, named, page, { keep, since });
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
}

async function gatherLicences(
  documents: Documents,
  target: Target,
  named: readonly Target[] | Unreadable,
  page: PageTerms | undefined,
  { keep, since }: ProbeOptions,
): Promise<Licence[] | Refusal> {
  if (named instanceof Unreadable) {
    return refuseUnread('licence-unreadable', 'licence', targetAt(target.origin, '/robots.txt'), named);
  }
  if (page?.unreadable)
    return refuseUnread('licence-unreadable', 'licence', target, new Unreadable(`it ${page.unreadable}`));
  const source = { url: target.href };
  const licences: Licence[] =
    page?.inlineLicences.map((document) => ({ document, source, fromPage: true })) ?? [];
  for (const [index, url] of (page ? [...named, ...page.licenceUrls] : named).entries()) {
    const fromPage = index >= named.length;
    const isOwn = named.some(({ href }) => href === url.href);
    const found = await documents.probe(LICENCE, url, {
      namedBy: isOwn ? target.origin : undefined,
      needsTls: true,
      keep,
      since,
    });
    if (found instanceof Refusal) return found;
    if (found instanceof Unreadable) return refuseUnread('licence-unreadable', 'licence', url, found);
    if (found.value) licences.push({ document: found.value, source: found.source, fromPage });
  }
  return licences;
}

/** RFC 9309 §2.3.1.4: with no copy of an unreachable robots.txt, all is disallowed but the file itself. */
function withoutRobots(target: Target, { cause, retryAfter }: Unreadable): Permit | Refusal {
  const source = { url: `${target.origin.href}/robots.txt` };
  if (target.href === source.url) {
    return {
      licences: [],
      reports: [],
      target,
      pace: { crawlDelay: undefined, source },
      access: undefined,
      waitedMs: 0,
    };
  }
  const detail = `The site's robots.txt cannot be read: ${cause}. No earlier copy is held, so the whole site counts as disallowed for now.`;
  return new Refusal('robots-unreachable', detail, { source, retryAfter });
}

function refuseUnread(
  code: 'licence-unreadable' | 'terms-unreadable',
  what: string,
  { href }: Target,
  { cause, retryAfter }: Unreadable,
): Refusal {
  const detail = `The site's ${what} cannot be read: ${cause}. The proxy does not guess at a site's terms.`;
  return new Refusal(code, detail, { source: { url: href }, retryAfter });
}
