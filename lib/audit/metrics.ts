import type * as PromClient from 'prom-client';
import { lazyPackage, VERSION } from '../config/package.js';
import { CATALOGUE } from '../refusal/catalogue.js';
import type { AuditRecord, Outcome } from './record.js';

export type DocumentKind = 'robots' | 'licence' | 'manifest' | 'tdmrep';

const STANDINGS = ['standalone', 'enrolled', 'revoked'] as const;

/** The sums are decimals. */
export interface DailySpending {
  readonly currency: string;
  /** Absent while the ledger cannot be read. */
  readonly today?: string;
  /** The general budget's cap. */
  readonly perDay?: string;
}

/** What other parts of the proxy know, read at each scrape. */
export interface Gauges {
  readonly isReady: boolean;
  readonly standing: (typeof STANDINGS)[number];
  readonly signsPublicSites: boolean;
  readonly storeAvailable: boolean;
  readonly hasReloadFailed: boolean;
  readonly spending: readonly DailySpending[];
  readonly outboxDepth: number;
  readonly connections: number;
  readonly droppedAuditLines: number;
  readonly droppedRecords: number;
}

interface MetricFamily {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  readonly values: readonly Sample[];
}

const NO_CODE = '';

// A proxy that nobody scrapes never loads it.
const promClient = lazyPackage<typeof PromClient>('prom-client');

/** Counts by one label. */
class LabelledCounter {
  readonly #counts = new Map<string, { value: number }>();

  add(key: string, amount = 1): void {
    const count = this.#counts.get(key);
    if (count) count.value += amount;
    else this.#counts.set(key, { value: amount });
  }

  samples(label: string, labels: Sample['labels'] = {}): Sample[] {
    return Array.from(this.#counts, ([key, { value }]) => ({ value, labels: { ...labels, [label]: key } }));
  }
}

class OutcomeCounts {
  readonly byCode = new LabelledCounter();
  readonly byAgent = new LabelledCounter();
  readonly durations = new Histogram();
}

/**
 * The figures at `/metrics`; see docs/reference/admin.md. They are counted in plain fields and handed to
 * prom-client on a scrape, because its own labelled counters cost a microsecond or more a call.
 */
export class Metrics {
  readonly #gauges: () => Gauges;
  readonly #outcomes: Record<Outcome, OutcomeCounts> = {
    allowed: new OutcomeCounts(),
    refused: new OutcomeCounts(),
    failed: new OutcomeCounts(),
  };
  readonly #lookups: Record<DocumentKind, { hit: number; miss: number }> = {
    robots: { hit: 0, miss: 0 },
    licence: { hit: 0, miss: 0 },
    manifest: { hit: 0, miss: 0 },
    tdmrep: { hit: 0, miss: 0 },
  };
  readonly #observed = new LabelledCounter();
  readonly #cacheHits = new LabelledCounter();
  readonly #reloads = new LabelledCounter();
  readonly #waits = new Histogram();
  #signed = 0;
  #bytes = 0;
  #revalidations = 0;
  #savedBytes = 0;

  constructor(gauges: () => Gauges) {
    this.#gauges = gauges;
    // Prometheus misses the first event of a series that did not start at zero.
    this.#outcomes.allowed.byCode.add(NO_CODE, 0);
    this.#outcomes.failed.byCode.add(NO_CODE, 0);
    for (const kind of ['hit', 'collapsed']) this.#cacheHits.add(kind, 0);
    for (const result of ['success', 'failure']) this.#reloads.add(result, 0);
    for (const [code, { status }] of Object.entries(CATALOGUE)) {
      // A 503 is the proxy failing closed, which is a refusal.
      this.#outcomes[status >= 500 && status !== 503 ? 'failed' : 'refused'].byCode.add(code, 0);
    }
  }

  record(record: AuditRecord): void {
    const counts = this.#outcomes[record.outcome];
    counts.byCode.add(record.code ?? NO_CODE);
    counts.durations.add(record.ms);
    if (record.agent !== undefined) counts.byAgent.add(record.agent);
    if (record.observed !== undefined) this.#observed.add(record.observed);
    if (record.cache !== undefined) this.#cacheHits.add(record.cache);
    if (record.revalidated) this.#revalidations++;
    if (record.cache ?? record.revalidated) this.#savedBytes += record.bytes;
    if (record.waitedMs) this.#waits.add(record.waitedMs);
    if (record.keyId !== undefined) this.#signed++;
    this.#bytes += record.bytes;
  }

  cacheLookup(kind: DocumentKind, hit: boolean): void {
    if (hit) this.#lookups[kind].hit++;
    else this.#lookups[kind].miss++;
  }

  reload(result: 'success' | 'failure'): void {
    this.#reloads.add(result);
  }

  /** Prometheus text, version 0.0.4. */
  async render(): Promise<string> {
    const { AggregatorRegistry } = promClient();
    const families = [...this.#requestFamilies(), ...this.#stateFamilies(), ...processFamilies()];
    return AggregatorRegistry.aggregate([families.map((each) => ({ ...each, aggregator: 'sum' }))]).metrics();
  }

  #requestFamilies(): MetricFamily[] {
    const byOutcome = (samples: (counts: OutcomeCounts, labels: Sample['labels']) => Sample[]): Sample[] =>
      Object.entries(this.#outcomes).flatMap(([outcome, counts]) => samples(counts, { outcome }));
    const [duration, wait] = ['goodguest_request_duration_seconds', 'goodguest_turn_wait_seconds'];
    return [
      counter(
        'goodguest_requests_total',
        'Requests, by outcome and refusal code.',
        byOutcome(({ byCode }, labels) => byCode.samples('code', labels)),
      ),
      counter(
        'goodguest_agent_requests_total',
        'Requests of each named agent, by outcome.',
        byOutcome(({ byAgent }, labels) => byAgent.samples('agent', labels)),
      ),
      counter(
        'goodguest_observed_refusals_total',
        "Requests that the operator's rules would have refused, were they enforced.",
        this.#observed.samples('code'),
      ),
      counter('goodguest_signed_requests_total', 'Requests that were sent signed.', only(this.#signed)),
      counter(
        'goodguest_page_cache_hits_total',
        "Requests answered from the page cache, or by another request's fetch.",
        this.#cacheHits.samples('kind'),
      ),
      counter(
        'goodguest_page_cache_revalidations_total',
        'Requests that the site answered with 304, and whose body came from the page cache.',
        only(this.#revalidations),
      ),
      counter(
        'goodguest_page_cache_saved_bytes_total',
        'Body bytes that clients got from the page cache, and sites did not have to send.',
        only(this.#savedBytes),
      ),
      counter('goodguest_relayed_bytes_total', 'Body bytes relayed to clients.', only(this.#bytes)),
      histogram(
        duration,
        "From a request's arrival to its last byte.",
        byOutcome(({ durations }, labels) => durations.samples(duration, labels)),
      ),
      histogram(wait, "Waits for a host's turn, of requests that waited.", this.#waits.samples(wait)),
    ];
  }

  #stateFamilies(): MetricFamily[] {
    const gauges = this.#gauges();
    const sums = (field: 'today' | 'perDay'): Sample[] =>
      gauges.spending.flatMap(({ currency, [field]: sum }) => (sum ? only(Number(sum), { currency }) : []));
    return [
      gauge('goodguest_ready', 'Whether /readyz passes.', flag(gauges.isReady)),
      gauge(
        'goodguest_identity_standing',
        "1 for the key's present standing, and 0 for the others.",
        STANDINGS.flatMap((standing) => flag(standing === gauges.standing, { standing })),
      ),
      gauge(
        'goodguest_signs_public_sites',
        'Whether public sites get signatures.',
        flag(gauges.signsPublicSites),
      ),
      gauge(
        'goodguest_store_available',
        'Whether the store worked when last used.',
        flag(gauges.storeAvailable),
      ),
      counter(
        'goodguest_reloads_total',
        'Reloads of the settings, by result.',
        this.#reloads.samples('result'),
      ),
      gauge(
        'goodguest_last_reload_successful',
        '0 from a failed reload until one succeeds.',
        flag(!gauges.hasReloadFailed),
      ),
      gauge('goodguest_spent_today', "What this state folder's ledger holds for today (UTC).", sums('today')),
      gauge('goodguest_budget_per_day', 'The setting budget.perDay.', sums('perDay')),
      counter(
        'goodguest_cache_lookups_total',
        "Look-ups of a site's documents, by kind and result.",
        Object.entries(this.#lookups).flatMap(([kind, results]) =>
          Object.entries(results).map(([result, value]) => ({ value, labels: { kind, result } })),
        ),
      ),
      gauge('goodguest_outbox_reports', 'Usage reports that wait to be sent.', only(gauges.outboxDepth)),
      gauge('goodguest_site_connections', 'Open connections to sites.', only(gauges.connections)),
      counter(
        'goodguest_audit_dropped_lines_total',
        'Audit lines that could not be written.',
        only(gauges.droppedAuditLines),
      ),
      counter(
        'goodguest_history_dropped_records_total',
        'Records that the history could not keep.',
        only(gauges.droppedRecords),
      ),
      gauge('goodguest_build_info', 'The release that is running.', only(1, { version: VERSION })),
    ];
  }
}

/** The names that every Prometheus client uses. prom-client's own set would leave timers running. */
function processFamilies(): MetricFamily[] {
  const { user, system } = process.cpuUsage();
  return [
    counter('process_cpu_seconds_total', 'User and system CPU time.', only((user + system) / 1e6)),
    gauge('process_resident_memory_bytes', 'Resident memory.', only(process.memoryUsage.rss())),
    gauge('process_start_time_seconds', 'Unix time of the start.', only(performance.timeOrigin / 1000)),
  ];
}

const familyOf =
  (type: MetricFamily['type']) =>
  (name: string, help: string, values: readonly Sample[]): MetricFamily => ({ name, type, help, values });
const counter = familyOf('counter');
const gauge = familyOf('gauge');
const histogram = familyOf('histogram');

function only(value: number, labels: Sample['labels'] = {}): Sample[] {
  return [{ value, labels }];
}

function flag(isTrue: boolean, labels?: Sample['labels']): Sample[] {
  return only(Number(isTrue), labels);
}

/** One line of Prometheus text, in the shape that prom-client takes. */
interface Sample {
  readonly value: number;
  readonly labels: Readonly<Record<string, string>>;
  readonly metricName?: string;
}

// Up to the default limits.idleSeconds: an event stream may last that long and more.
const BOUNDS_MS = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 20_000, 60_000, 300_000];

/** Durations, taken in milliseconds and given in seconds. */
class Histogram {
  readonly #counts = new Float64Array(BOUNDS_MS.length + 1);
  #sumMs = 0;

  add(ms: number): void {
    let bucket = 0;
    while (bucket < BOUNDS_MS.length && ms > BOUNDS_MS[bucket]!) bucket++;
    this.#counts[bucket]!++;
    this.#sumMs += ms;
  }

  samples(name: string, labels: Sample['labels'] = {}): Sample[] {
    let count = 0;
    const buckets = [...BOUNDS_MS.map((ms) => String(ms / 1000)), '+Inf'].map((le, bucket) => {
      count += this.#counts[bucket]!;
      return { metricName: `${name}_bucket`, labels: { ...labels, le }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.#sumMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  }
}
