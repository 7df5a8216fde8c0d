import { readFileSync } from 'node:fs';
import t from 'tap';
import { Metrics } from '#lib/audit/metrics.js';
import { run } from '../support/commands.js';
import { GAUGES, recordWith } from '../support/admin.js';

const gauges = () => GAUGES;

/** Each series of a scrape, without the `goodguest_`. */
async function scrape(metrics) {
  const lines = (await metrics.render()).matchAll(/^(?:goodguest_)?(\w\S*) (\S+)$/gm);
  return Object.fromEntries(Array.from(lines, ([, series, value]) => [series, Number(value)]));
}

t.test('requests are counted by outcome, code and agent, and never by site', async (t) => {
  const metrics = new Metrics(gauges);
  metrics.record(recordWith({ keyId: 'k', bytes: 100, agent: 'reader', revalidated: true }));
  metrics.record(recordWith({ bytes: 20, observed: 'host-denied', cache: 'hit' }));
  metrics.record(recordWith({ code: 'robots-disallow', agent: 'reader' }));
  metrics.record(recordWith({ code: 'upstream-timeout', outcome: 'failed', bytes: 3 }));
  const expected = {
    'requests_total{outcome="allowed",code=""}': 2,
    'requests_total{outcome="refused",code="robots-disallow"}': 1,
    'requests_total{outcome="refused",code="overloaded"}': 0,
    'requests_total{outcome="failed",code="internal-error"}': 0,
    'requests_total{outcome="failed",code="upstream-timeout"}': 1,
    'agent_requests_total{outcome="allowed",agent="reader"}': 1,
    'agent_requests_total{outcome="refused",agent="reader"}': 1,
    'observed_refusals_total{code="host-denied"}': 1,
    'page_cache_hits_total{kind="hit"}': 1,
    'page_cache_hits_total{kind="collapsed"}': 0,
    page_cache_revalidations_total: 1,
    page_cache_saved_bytes_total: 120,
    signed_requests_total: 1,
    relayed_bytes_total: 123,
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
  const metrics = new Metrics(() => ({ ...GAUGES, outboxDepth: depth-- }));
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

t.test('standing, store, reloads and spending each have a series', async (t) => {
  const spending = [
    { currency: 'USD', today: '0.07', perDay: '5.00' },
    { currency: 'EUR', today: '0.00' },
    { currency: 'GBP' },
  ];
  const troubles = { isReady: false, standing: 'revoked', storeAvailable: false, hasReloadFailed: true };
  const metrics = new Metrics(() => ({ ...GAUGES, ...troubles, spending }));
  metrics.reload('failure');
  const series = await scrape(metrics);
  t.has(series, {
    ready: 0,
    'identity_standing{standing="revoked"}': 1,
    'identity_standing{standing="enrolled"}': 0,
    signs_public_sites: 1,
    store_available: 0,
    last_reload_successful: 0,
    'reloads_total{result="failure"}': 1,
    'reloads_total{result="success"}': 0,
    'spent_today{currency="USD"}': 0.07,
    'spent_today{currency="EUR"}': 0,
    'budget_per_day{currency="USD"}': 5,
    history_dropped_records_total: 3,
  });
  t.notMatch(Object.keys(series).join(), 'GBP', 'a sum that is not known is not given as 0');
});

t.test('docs/reference/admin.md lists just the metrics that there are, each with its type', async (t) => {
  const page = readFileSync(new URL('../../docs/reference/admin.md', import.meta.url), 'utf8');
  const pairs = (text, pattern) =>
    Array.from(text.matchAll(pattern), ([, name, type]) => `${name} ${type}`).sort();
  t.strictSame(
    pairs(page, /^\| `(\w+)` +\| (counter|gauge|histogram) /gm),
    pairs(await new Metrics(gauges).render(), /^# TYPE (\w+) (\w+)$/gm),
  );
});

t.test('a scrape that finds no free file descriptor does not break the next', async (t) => {
  const script = `import { closeSync, openSync } from 'node:fs';
    import { Metrics } from '${import.meta.resolve('#lib/audit/metrics.js')}';
    const metrics = new Metrics(() => (${JSON.stringify(GAUGES)}));
    const files = [];
    try { for (;;) files.push(openSync('/dev/null')); } catch {}
    const failed = await metrics.render().then(() => false, () => true);
    for (const file of files) closeSync(file);
    console.log(failed, await metrics.render());`;
  const node = [process.execPath, '--input-type=module', '-e', script];
  const { stdout } = await run('sh', ['-c', 'ulimit -n 128 && exec "$@"', 'sh', ...node]);
  t.match(stdout, /^true [^]*^goodguest_outbox_reports 7$/m);
});
