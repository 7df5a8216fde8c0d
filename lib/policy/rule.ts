import { createHash } from 'node:crypto';
import type { Settings } from '../config/schema.js';
import { hasSecret } from '../http/secrets.js';
import { type Target, targetAt } from '../http/target.js';
import { type Evidence, Refusal } from '../refusal/refusal.js';
import { decide, type Conditions, type Licence } from '../terms/decide.js';
import type { InlineLicence, PageTerms } from '../terms/page/terms.js';
import { Budget } from '../terms/path/budget.js';
import { MAX_READINGS, readingsOf } from '../terms/path/readings.js';
import { type AccessMatch, matchAccess, refuseAccess } from '../terms/robots/match.js';
import type { RslDocument } from '../terms/rsl/document.js';
import type { Entitlements } from '../terms/rsl/evaluate.js';
import { robotsStatements } from '../terms/usage/robots.js';
import type { Statement } from '../terms/usage/statement.js';
import { involvesMining, tdmRepStatements } from '../terms/usage/tdmrep.js';
import type { Use } from '../terms/uses.js';
import type { Lookup } from '../documents/cache.js';
import { DISALLOWED, type Documents, paceOf, type ProbeOptions } from '../documents/documents.js';
import { Unreadable } from '../documents/kind.js';
import { LICENCE, TDMREP, tdmRepAt } from '../documents/kinds.js';
import { gapMsOf, type Pace } from '../pacing/pace.js';
import type { WaitBudget } from '../pacing/wait-budget.js';

export interface TermsQuery {
  readonly target: Target;
  readonly uses: readonly Use[];
  readonly wait: WaitBudget;
  readonly entitlements?: Entitlements;
  /** Goes by the documents at hand, however old. Only robots.txt, which takes no turn, may be fetched. */
  readonly onlyIfCached?: boolean;
}

/** The yes: a page may be requested, on these conditions. */
export interface Permit extends Conditions {
  readonly target: Target;
  readonly pace: Pace;
  /** The Allow line that decided, if one did. */
  readonly access: AccessMatch | undefined;
  /** Nothing that the site states forbids keeping the page in a shared cache. */
  readonly mayCache: boolean;
  /** The documents that governed: robots.txt, then the TDMRep file, then the licences in the order they are named. */
  readonly terms: readonly Evidence[];
}

export interface RuleDeps {
  readonly settings: Settings;
  readonly documents: Documents;
  /** Puts a copy into the history. */
  readonly onDocument: (sha256: string, bytes: Buffer) => void;
  /** Why a usage report cannot be sent there, as a clause; `undefined` if it can. */
  readonly cannotReport: (endpoint: string | undefined) => string | undefined;
}

const AMBIGUOUS = new Refusal(
  'path-ambiguous',
  `Servers could read this path in more than ${MAX_READINGS} ways, too many to check against the site's rules.`,
);

const ALSO_OBEYED = ' The operator has this bot obey that group too (identity.alsoObey).';

/** A licence that has been asked for. */
interface LicenceProbe {
  readonly url: Target;
  readonly fromPage: boolean;
  readonly lookup: Promise<Lookup<RslDocument>>;
}

/** The TDMRep file, the manifest and the page itself. */
const OTHER_TURNS = 3;

/** How long to keep a document at least. If it expired before the others had had their turns, no page would ever go. */
export function keepMsOf(pace: Pace, licenceCount: number): number {
  return (licenceCount + OTHER_TURNS) * gapMsOf(pace);
}

/** May this page be fetched for these uses? It gathers all that the site states, and decides. */
export async function rule(
  { settings, documents, onDocument, cannotReport }: RuleDeps,
  query: TermsQuery,
  page: PageTerms | undefined,
): Promise<Permit | Refusal> {
  const { target, uses, wait, onlyIfCached, entitlements } = query;
  const readings = readingsOf(target.path);
  if (!readings) return AMBIGUOUS;

  const mines = involvesMining(uses);
  const robots = await documents.robots(target.origin, wait, mines);
  if (robots instanceof Refusal) return robots;
  if (robots instanceof Unreadable) return withoutRobots(target, robots);
  const { value, source } = robots;
  const terms = [robots.evidence];
  const budget = new Budget(settings.limits.decisionWork);
  const access = value && matchAccess(value.txt, readings, budget);
  if (access?.rule.allow === false && !budget.exhausted) return refuseAccess(access, source).withTerms(terms);
  const statements = value?.usage ? robotsStatements(value.usage, readings, source, budget) : [];
  // Other bots' groups bind pages alone. If they kept a site's documents from us, its refusals there would go unread.
  for (const other of value?.others ?? []) {
    const match = matchAccess(other.txt, readings, budget);
    if (match?.rule.allow === false && !budget.exhausted)
      return refuseAccess(match, source, ALSO_OBEYED).withTerms(terms);
    if (other.usage) statements.push(...robotsStatements(other.usage, readings, source, budget));
  }
  if (page) statements.push(...page.statements);

  const pace = paceOf(robots);
  const named = value?.licences ?? [];
  const licenceCount = (named instanceof Unreadable ? 0 : named.length) + (page?.licenceUrls.length ?? 0);
  const options = { wait, onlyIfCached, keepMs: keepMsOf(pace, licenceCount) };

  // All are asked for at once, but read in a fixed order, so the verdict does not depend on which arrives first.
  const isOpen = !isSettled(query, statements);
  const tdmRepUrl = isOpen && mines && tdmRepAt(target.origin);
  const tdmRep = tdmRepUrl && documents.probe(TDMREP, tdmRepUrl, { ...options, isLocated: true });
  const probes = isOpen ? probeLicences(documents, target, named, page, options) : [];

  if (tdmRep) {
    const file = noted(await tdmRep, terms);
    if (file instanceof Refusal) return file.withTerms(terms);
    if (file instanceof Unreadable) {
      // If robots.txt disallows the file, the site has made no statement to this bot.
      if (file.cause !== DISALLOWED.cause)
        return refuseUnread('terms-unreadable', tdmRepUrl, file).withTerms(terms);
    } else if (file.value) statements.push(...tdmRepStatements(file.value, readings, file.source, budget));
  }

  const licences = isSettled(query, statements) ? [] : await licencesOf(probes, target, page, terms);
  if (licences instanceof Refusal) return licences.withTerms(terms);
  for (const licence of page?.inlineLicences ?? []) terms.push(keepInline(licence, target, onDocument));
  const { operator } = settings;
  const conditions = decide({
    uses,
    operator,
    entitlements,
    page: target,
    readings,
    statements,
    licences,
    cannotReport,
    budget,
  });
  if (conditions instanceof Refusal) return conditions.withTerms(terms);
  const mayCache = !page?.forbidsCaching && !statements.some(({ forbidsCaching }) => forbidsCaching);
  // `decide` made the object for this request, and extending it is faster than a copy.
  return Object.assign(conditions, { target, pace, access, mayCache, terms });
}

/** Adds a document to the list of those that governed, unless it is there already. */
function noted<Value>(lookup: Lookup<Value>, terms: Evidence[]): Lookup<Value> {
  const evidence = lookup instanceof Refusal ? undefined : lookup.evidence;
  if (evidence && !terms.includes(evidence)) terms.push(evidence);
  return lookup;
}

/** A page may repeat its URL in its licence, so if that has a secret, only the hash is kept. */
function keepInline(
  { text, readAt }: InlineLicence,
  { href }: Target,
  keep: RuleDeps['onDocument'],
): Evidence {
  const bytes = Buffer.from(text);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  if (!hasSecret(href)) keep(sha256, bytes);
  const fetchedAt = new Date(readAt).toISOString();
  return { kind: 'licence', url: href, status: undefined, sha256, fetchedAt, stale: false };
}

/** Nothing more is fetched for a page that is already refused, or for robots.txt, which no terms govern. */
function isSettled({ target, uses }: TermsQuery, statements: readonly Statement[]): boolean {
  return (
    target.path === '/robots.txt' ||
    statements.some(({ disallows }) => uses.some((use) => disallows.includes(use)))
  );
}

/** Asks for the licences that robots.txt has `named`, and for those that the page links. */
function probeLicences(
  documents: Documents,
  target: Target,
  named: readonly Target[] | Unreadable,
  page: PageTerms | undefined,
  { wait, onlyIfCached, keepMs }: ProbeOptions,
): LicenceProbe[] | Refusal {
  if (named instanceof Unreadable)
    return refuseUnread('licence-unreadable', targetAt(target.origin, '/robots.txt'), named);
  if (page?.unreadable)
    return refuseUnread('licence-unreadable', target, new Unreadable(`it ${page.unreadable}`));
  return (page ? [...named, ...page.licenceUrls] : named).map((url, index) => {
    const fromPage = index >= named.length;
    const namedBy = !fromPage || named.some(({ href }) => href === url.href) ? target.origin : undefined;
    const lookup = documents.probe(LICENCE, url, { wait, onlyIfCached, keepMs, namedBy, needsTls: true });
    // If an earlier document refuses the page, nobody awaits this one.
    lookup.catch(() => undefined);
    return { url, fromPage, lookup };
  });
}

/** The licences within the page, and those that were asked for; or the first reason why one cannot be had. */
async function licencesOf(
  probes: readonly LicenceProbe[] | Refusal,
  target: Target,
  page: PageTerms | undefined,
  terms: Evidence[],
): Promise<Licence[] | Refusal> {
  if (probes instanceof Refusal) return probes;
  const licences: Licence[] =
    page?.inlineLicences.map((document) => ({ document, source: { url: target.href }, fromPage: true })) ??
    [];
  for (const { url, fromPage, lookup } of probes) {
    const found = noted(await lookup, terms);
    if (found instanceof Refusal) return found;
    if (found instanceof Unreadable) return refuseUnread('licence-unreadable', url, found);
    if (found.value) licences.push({ document: found.value, source: found.source, fromPage });
  }
  return licences;
}

/** RFC 9309 §2.3.1.4: with no copy of an unreachable robots.txt, all is disallowed but the file itself. */
function withoutRobots(target: Target, { cause, retryAfter, evidence }: Unreadable): Permit | Refusal {
  const source = { url: `${target.origin.href}/robots.txt` };
  const pace = { crawlDelay: undefined, source };
  const terms = evidence ? [evidence] : [];
  const conditions = { licences: [], reports: [], tokens: [], usedAccount: false };
  if (target.href === source.url)
    return { ...conditions, target, pace, access: undefined, mayCache: true, terms };
  const detail = `The site's robots.txt cannot be read: ${cause}. No earlier copy is held, so the whole site counts as disallowed for now.`;
  return new Refusal('robots-unreachable', detail, { source, retryAfter }, terms);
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
