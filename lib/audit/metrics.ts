import { VERSION } from '../config/version.js';
import { CATALOGUE } from '../refusal/catalogue.js';
import { Histogram, type Sample } from './histogram.js';
import type { AuditRecord, Outcome } from './record.js';

export type DocumentKind = 'robots' | 'licence' | 'manifest' | 'tdmrep';

/** What other parts of the proxy know, read at each scrape. */
export interface Gauges {
  readonly outboxDepth: () => number;
  readonly connections: () => number;
  readonly droppedAuditLines: () => number;
}

interface Family {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  readonly values: readonly Sample[];
}

const NO_CODE = '';

/** Counts by one label. */
class Tally {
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
  readonly byCode = new Tally();
  readonly byAgent = new Tally();
  readonly durations = new Histogram();
}

/**
 * The figures at `/metrics`; see docs/monitoring.md. They are counted in plain fields and handed to
 * prom-client on a scrape, because its own labelled counters cost a microsecond or more a call.
 */
export class Metrics {
  readonly #gauges: Gauges;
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
  readonly #observed = new Tally();
  readonly #waits = new Histogram();
  #signed = 0;
  #bytes = 0;

  constructor(gauges: Gauges) {
    this.#gauges = gauges;
    // Prometheus misses the first event of a series that did not start at zero.
    this.#outcomes.allowed.byCode.add(NO_CODE, 0);
    this.#outcomes.failed.byCode.add(NO_CODE, 0);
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
    if (record.waitedMs) this.#waits.add(record.waitedMs);
    if (record.keyId !== undefined) this.#signed++;
    this.#bytes += record.bytes;
  }

  cacheLookup(kind: DocumentKind, hit: boolean): void {
    if (hit) this.#lookups[kind].hit++;
    else this.#lookups[kind].miss++;
  }

  /** Prometheus text, version 0.0.4. */
  async render(): Promise<string> {
    // Loaded here, so that a proxy that nobody scrapes never pays for it.
    const { AggregatorRegistry } = await import('prom-client');
    const families = [...this.#requestFamilies(), ...this.#stateFamilies(), ...processFamilies()];
    return AggregatorRegistry.aggregate([families.map((each) => ({ ...each, aggregator: 'sum' }))]).metrics();
  }

  #requestFamilies(): Family[] {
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
      counter('goodguest_relayed_bytes_total', 'Body bytes relayed to clients.', only(this.#bytes)),
      histogram(
        duration,
        "From a request's arrival to its last byte.",
        byOutcome(({ durations }, labels) => durations.samples(duration, labels)),
      ),
      histogram(wait, "Waits for a host's turn, of requests that waited.", this.#waits.samples(wait)),
    ];
  }

  #stateFamilies(): Family[] {
    const { outboxDepth, connections, droppedAuditLines } = this.#gauges;
    return [
      counter(
        'goodguest_cache_lookups_total',
        "Look-ups of a site's documents, by kind and result.",
        Object.entries(this.#lookups).flatMap(([kind, results]) =>
          Object.entries(results).map(([result, value]) => ({ value, labels: { kind, result } })),
        ),
      ),
      gauge('goodguest_outbox_reports', 'Usage reports that wait to be sent.', only(outboxDepth())),
      gauge('goodguest_site_connections', 'Open connections to sites.', only(connections())),
      counter(
        'goodguest_audit_dropped_lines_total',
        'Audit lines that could not be written.',
        only(droppedAuditLines()),
      ),
      gauge('goodguest_build_info', 'The release that is running.', only(1, { version: VERSION })),
    ];
  }
}

/** The names that every Prometheus client uses. prom-client's own set would leave timers running. */
function processFamilies(): Family[] {
  const { user, system } = process.cpuUsage();
  return [
    counter('process_cpu_seconds_total', 'User and system CPU time.', only((user + system) / 1e6)),
    gauge('process_resident_memory_bytes', 'Resident memory.', only(process.memoryUsage.rss())),
    gauge('process_start_time_seconds', 'Unix time of the start.', only(performance.timeOrigin / 1000)),
  ];
}

const familyOf =
  (type: Family['type']) =>
  (name: string, help: string, values: readonly Sample[]): Family => ({ name, type, help, values });
const counter = familyOf('counter');
const gauge = familyOf('gauge');
const histogram = familyOf('histogram');

function only(value: number, labels: Sample['labels'] = {}): Sample[] {
  return [{ value, labels }];
}
