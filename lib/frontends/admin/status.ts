import { type Activity, MAX_MINUTES } from '../../audit/activity.js';
import type { DailySpending } from '../../audit/metrics.js';
import { VERSION } from '../../config/package.js';
import type { Settings } from '../../config/schema.js';
import { boundsInForce } from '../../history/bounds.js';
import { historyFolder } from '../../history/files.js';
import { type HistoryRanking, type Ranking, rankSites } from '../../history/ranking.js';
import type { Description, PublicationState } from '../../identity/identity.js';
import { allBudgets, scopeOf, today } from '../../payment/caps.js';
import type { Ledger } from '../../payment/ledger.js';
import { formatMicros, microsOf } from '../../payment/money.js';
import { USES } from '../../terms/uses.js';
import { json, problem, type Reply } from './reply.js';

export interface Health {
  /** Why the proxy should be sent no request. Anyone may read it, so it names no path and no secret. */
  readonly notReady?: string;
  readonly storeAvailable: boolean;
  /** What keeps the proxy from buying pages. */
  readonly paymentAlerts: readonly string[];
  /** Why the last reload left the old settings in force. */
  readonly reloadError?: string;
  readonly droppedRecords: number;
}

export interface StatusSources {
  readonly proxyUrl: string;
  readonly settings: () => Settings;
  /** An agent's identity, or the general one. */
  readonly identity: (agent?: string) => Description & PublicationState;
  readonly health: () => Health;
  readonly spending: () => readonly DailySpending[];
  readonly activity: Activity;
  readonly ranking: HistoryRanking;
}

const DEFAULT_MINUTES = 10;

/** What the status page shows. Fields are picked one by one: settings hold passwords. */
export async function answerStatus(sources: StatusSources, query: URLSearchParams): Promise<Reply> {
  const minutes = Number(query.get('minutes') ?? DEFAULT_MINUTES);
  if (!Number.isInteger(minutes) || minutes < 1 || minutes > MAX_MINUTES) {
    return problem(400, `The parameter minutes takes a whole number from 1 to ${MAX_MINUTES}.`);
  }
  const activity = sources.activity.snapshot(minutes);
  const { sites, ...ranking } = await rankingOf(sources, activity.totals.refused);
  const { identity, use, rules, agents, audit, stateDir } = sources.settings();
  return json({
    version: VERSION,
    now: new Date().toISOString(),
    proxyUrl: sources.proxyUrl,
    productToken: identity.productToken,
    use,
    knownUses: USES,
    agents: Object.entries(agents).map(([name, agent]) => ({
      name,
      use: agent.use ?? use,
      identity: sources.identity(name),
    })),
    rulesMode: rules.mode,
    keepDays: boundsInForce(historyFolder(stateDir), audit).keepDays,
    health: sources.health(),
    identity: sources.identity(),
    spending: sources.spending(),
    ...activity,
    mostRefused: sites,
    ranking,
  });
}

function rankingOf(
  { settings, ranking, activity }: StatusSources,
  refusals: number,
): Ranking | Promise<Ranking> {
  if (settings().audit.keepDays !== 0) return ranking.current(refusals);
  const latest = activity.records().map((record) => ({ record }));
  return { sites: rankSites([latest]), countedAt: new Date().toISOString() };
}

/** What this state folder's ledger holds for today, in each currency that has a budget. */
export function spendingToday(ledger: Ledger, settings: Settings): DailySpending[] {
  const { budget } = settings;
  const currencies = new Set(allBudgets(settings).map(({ currency }) => currency));
  return Array.from(currencies, (currency) => ({
    currency,
    today: spentIn(ledger, currency),
    perDay: budget?.currency === currency ? formatMicros(microsOf(budget.perDay)) : undefined,
  }));
}

function spentIn(ledger: Ledger, currency: string): string | undefined {
  try {
    return formatMicros(ledger.spent(today(), scopeOf(currency)));
  } catch {
    // A ledger that is locked or damaged must not take the page and the other metrics with it.
    return undefined;
  }
}
