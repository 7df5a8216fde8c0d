import type { AuditRecord, Outcome } from './record.js';

export type Counts = Record<Outcome, number>;

export interface ActivitySnapshot {
  /** RFC 3339. */
  readonly since: string;
  readonly totals: Counts;
  /** Requests that cost the site nothing: answered from the page cache, or by another request's fetch. */
  readonly cacheHits: number;
  /** Requests that the site answered with 304, and whose body came from the page cache. */
  readonly cacheRevalidations: number;
  /** The body bytes of both kinds, which sites did not have to send. */
  readonly cacheSavedBytes: number;
  /** Oldest first; the last column is still filling. `start` is in RFC 3339. */
  readonly timeline: { readonly start: string; readonly stepSeconds: number; readonly columns: Counts[] };
  /** Newest first. `latestStopped` keeps the refused and failed ones, which a busy proxy soon pushes out of `latest`. */
  readonly latest: AuditRecord[];
  readonly latestStopped: AuditRecord[];
}

const COLUMNS = 60;
/** A column is a whole number of seconds wide, and as many as the timeline has minutes. */
export const MAX_MINUTES = 60;
const KEPT_SECONDS = MAX_MINUTES * 60;
const KEPT_RECORDS = 50;

const noCounts = (): Counts => ({ allowed: 0, refused: 0, failed: 0 });

/** The last few records. */
class RingBuffer {
  readonly #records: AuditRecord[] = [];
  #next = 0;

  add(record: AuditRecord): void {
    this.#records[this.#next] = record;
    this.#next = (this.#next + 1) % KEPT_RECORDS;
  }

  newestFirst(): AuditRecord[] {
    return [...this.#records.slice(this.#next), ...this.#records.slice(0, this.#next)].reverse();
  }
}

/** What the status page shows of this process's traffic, in bounded memory. */
export class Activity {
  readonly #now: () => number;
  readonly #since: string;
  readonly #totals = noCounts();
  readonly #seconds: ({ second: number; counts: Counts } | undefined)[] = Array.from({
    length: KEPT_SECONDS,
  });
  readonly #latest = new RingBuffer();
  readonly #latestStopped = new RingBuffer();
  readonly #cache = { cacheHits: 0, cacheRevalidations: 0, cacheSavedBytes: 0 };

  constructor(now: () => number = Date.now) {
    this.#now = now;
    this.#since = new Date(now()).toISOString();
  }

  record(record: AuditRecord): void {
    const second = Math.floor(this.#now() / 1000);
    let slot = this.#seconds[second % KEPT_SECONDS];
    if (slot?.second !== second) slot = this.#seconds[second % KEPT_SECONDS] = { second, counts: noCounts() };
    slot.counts[record.outcome]++;
    this.#totals[record.outcome]++;
    if (record.cache !== undefined) this.#cache.cacheHits++;
    if (record.revalidated) this.#cache.cacheRevalidations++;
    if (record.cache ?? record.revalidated) this.#cache.cacheSavedBytes += record.bytes;
    this.#latest.add(record);
    if (record.outcome !== 'allowed') this.#latestStopped.add(record);
  }

  /** The latest records, and the latest that were refused or failed. */
  records(): AuditRecord[] {
    return [...new Set([...this.#latest.newestFirst(), ...this.#latestStopped.newestFirst()])];
  }

  snapshot(minutes: number): ActivitySnapshot {
    return {
      since: this.#since,
      totals: { ...this.#totals },
      ...this.#cache,
      timeline: this.#timeline(minutes),
      latest: this.#latest.newestFirst(),
      latestStopped: this.#latestStopped.newestFirst(),
    };
  }

  #timeline(stepSeconds: number): ActivitySnapshot['timeline'] {
    // Columns start at multiples of their width, so that they keep their height as time passes.
    const first = (Math.floor(this.#now() / 1000 / stepSeconds) - (COLUMNS - 1)) * stepSeconds;
    const columns = Array.from({ length: COLUMNS }, noCounts);
    for (const slot of this.#seconds) {
      const column = slot && columns[Math.floor((slot.second - first) / stepSeconds)];
      if (!column) continue;
      column.allowed += slot.counts.allowed;
      column.refused += slot.counts.refused;
      column.failed += slot.counts.failed;
    }
    return { start: new Date(first * 1000).toISOString(), stepSeconds, columns };
  }
}
