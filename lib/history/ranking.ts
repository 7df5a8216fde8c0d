// The sites that were refused most.
import { once } from 'node:events';
import type { AuditRecord } from '../audit/record.js';
import { messageOf } from '../config/errors.js';
import type { RefusalCode } from '../refusal/catalogue.js';
import { listSegments } from './files.js';
import { siteOf } from './text-search.js';

export interface RefusedSite {
  readonly host: string;
  refusals: number;
  lastCode: RefusalCode | undefined;
  lastTime: string;
}

export interface Ranking {
  readonly sites: readonly RefusedSite[];
  /** Absent until a count has ended. */
  readonly countedAt?: string;
  readonly error?: string;
}

const SHOWN_SITES = 10;
/** Nobody waits for the count of a larger history, and it rests between counts: a second for each megabyte. */
const SMALL_HISTORY_BYTES = 1 << 20;
const PATIENCE_MS = 5000;

/** Refusals that say nothing about the site. A 407 is only how many clients learn to send their password. */
const NOT_ABOUT_SITE: readonly (RefusalCode | undefined)[] = [
  'proxy-auth-required',
  'bad-request',
  'signing-unavailable',
  'store-unavailable',
  'overloaded',
];

/** Of sites that tie, the one refused last comes first. */
export function rankSites(chunks: Iterable<readonly { record: AuditRecord }[]>): RefusedSite[] {
  const sites = new Map<string, RefusedSite>();
  for (const chunk of chunks) {
    for (const { record } of chunk) {
      const { outcome, code, time } = record;
      const host = outcome === 'refused' && !NOT_ABOUT_SITE.includes(code) && siteOf(record);
      if (!host) continue;
      const site = sites.get(host) ?? { host, refusals: 0, lastCode: code, lastTime: time };
      site.refusals++;
      if (time >= site.lastTime) [site.lastCode, site.lastTime] = [code, time];
      sites.set(host, site);
    }
  }
  return [...sites.values()]
    .sort((a, b) => b.refusals - a.refusals || (a.lastTime < b.lastTime ? 1 : -1))
    .slice(0, SHOWN_SITES);
}

/** The ranking of the whole history. It is counted only when asked for, and all who ask share one count. */
export class HistoryRanking {
  readonly #closing = new AbortController();
  #latest: Ranking = { sites: [] };
  #countedState: string | undefined;
  #nextCountAt = 0;
  #wait: Promise<unknown> | undefined;

  constructor(
    private readonly folder: string,
    private readonly count: (signal: AbortSignal) => Promise<{ found: RefusedSite[] }>,
  ) {}

  /** `refusals` is this process's total, which tells of those that are not on disk yet. */
  async current(refusals: number): Promise<Ranking> {
    if (performance.now() >= this.#nextCountAt) {
      const bytes = this.#bytes();
      const counting = this.#recount(bytes, refusals);
      if (bytes < SMALL_HISTORY_BYTES)
        this.#wait = Promise.race([counting, once(AbortSignal.timeout(PATIENCE_MS), 'abort')]);
    }
    await this.#wait;
    return this.#latest;
  }

  close(): void {
    this.#closing.abort();
  }

  #bytes(): number {
    try {
      return listSegments(this.folder).reduce((sum, { bytes }) => sum + bytes, 0);
    } catch {
      // The count meets the same error, and reports it.
      return -1;
    }
  }

  async #recount(bytes: number, refusals: number): Promise<void> {
    const [state, countedAt] = [`${bytes} ${refusals}`, new Date().toISOString()];
    this.#nextCountAt = Infinity;
    try {
      const sites =
        state === this.#countedState ? this.#latest.sites : (await this.count(this.#closing.signal)).found;
      [this.#latest, this.#countedState] = [{ sites, countedAt }, state];
    } catch (error) {
      this.#latest = { ...this.#latest, error: messageOf(error) };
    }
    this.#nextCountAt = performance.now() + 1000 * Math.floor(bytes / SMALL_HISTORY_BYTES);
  }
}
