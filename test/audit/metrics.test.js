import { readFileSync } from 'node:fs';
import t from 'tap';
import { Metrics } from '#lib/audit/metrics.js';
import { recordWith } from '../support/admin.js';

const gauges = { outboxDepth: () => 4, connections: () => 2, droppedAuditLines: () => 1 };

/** Each series of a scrape, without the `goodguest_`. */
async function scrape(metrics) {
  const lines = (await metrics.render()).matchAll(/^(?:goodguest_)?(\w\S*) (\S+)$/gm);
  return Object.fromEntries(Array.from(lines, ([, series, value]) => [series, Number(value)]));
}

t.test('requests are counted by outcome, code and agent, and never by site', async (t) => {
  const metrics = new Metrics(gauges);
  metrics.record(recordWith({ keyId: 'k', bytes: 100, agent: 'reader' }));
  metrics.record(recordWith({ bytes: 20, observed: 'host-denied' }));
  metrics.record(recordWith({ code: 'robots-disallow', agent: 'reader' }));
  metrics.record(recordWith({ code: 'upstream-timeout', outcome: 'failed' }));
  const expected = {
    'requests_total{outcome="allowed",code=""}': 2,
    'requests_total{outcome="refused",code="robots-disallow"}': 1,
    'requests_total{outcome="refused",code="overloaded"}': 0,
    'requests_total{outcome="failed",code="internal-error"}': 0,
    'requests_total{outcome="failed",code="upstream-timeout"}': 1,
    'agent_requests_total{outcome="allowed",agent="reader"}': 1,
    'agent_requests_total{outcome="refused",agent="reader"}': 1,
    'observed_refusals_total{code="host-denied"}': 1,
    signed_requests_total: 1,
    relayed_bytes_total: 120,
  };
  t.has(await scrape(metrics), expected);
  t.has(await scrape(metrics), expected, 'a scrape changes nothing');
  t.notMatch(await metrics.render(), 'site.test');
});

t.test('buckets are cumulative, include their bound, and are in seconds', async (t) => {
  const metrics = new Metrics(gauges);
  for (const ms of [0.5, 5, 5.5, 999_989]) metrics.record(recordWith({ ms, waitedMs: ms === 5 ? 4 : 0 }));
  t.has(await scrape(metrics), {
    'request_duration_seconds_bucket{outcome="allowed",le="0.001"}': 1,
    'request_duration_seconds_bucket{outcome="allowed",le="0.005"}': 2,
    'request_duration_seconds_bucket{outcome="allowed",le="300"}': 3,
    'request_duration_seconds_bucket{outcome="allowed",le="+Inf"}': 4,
    'request_duration_seconds_sum{outcome="allowed"}': 1000,
    'request_duration_seconds_count{outcome="allowed"}': 4,
    'request_duration_seconds_count{outcome="refused"}': 0,
    turn_wait_seconds_count: 1,
    turn_wait_seconds_sum: 0.004,
  });
});

t.test('cache look-ups are counted, and gauges are read at each scrape', async (t) => {
  let depth = 4;
  const metrics = new Metrics({ ...gauges, outboxDepth: () => depth-- });
  for (const hit of [false, true, true]) metrics.cacheLookup('robots', hit);
  t.has(await scrape(metrics), {
    'cache_lookups_total{kind="robots",result="hit"}': 2,
    'cache_lookups_total{kind="robots",result="miss"}': 1,
    'cache_lookups_total{kind="licence",result="hit"}': 0,
    outbox_reports: 4,
    site_connections: 2,
    audit_dropped_lines_total: 1,
  });
  t.has(await scrape(metrics), { outbox_reports: 3 });
});

t.test('docs/monitoring.md lists just the metrics that there are, each with its type', async (t) => {
  const page = readFileSync(new URL('../../docs/monitoring.md', import.meta.url), 'utf8');
  const pairs = (text, pattern) =>
    Array.from(text.matchAll(pattern), ([, name, type]) => `${name} ${type}`).sort();
  t.strictSame(
    pairs(page, /^\| `(\w+)` +\| (counter|gauge|histogram) /gm),
    pairs(await new Metrics(gauges).render(), /^# TYPE (\w+) (\w+)$/gm),
  );
});
