import { figure, printTable } from '../support/figures.js';
import { SCENARIOS } from './scenarios.js';
import { judgeTargets, middle } from './targets.js';

const COLUMNS = {
  perSecond: 'Requests a second',
  p99Ms: 'p99, ms',
  cpuMicroseconds: 'CPU µs a request',
  peakMegabytes: 'Peak MB',
};

export function printReport(results) {
  for (const [name, { title }] of Object.entries(SCENARIOS)) {
    if (results[name]) printComparison(title, results[name]);
  }
  printAgainstBaseline(results);
  const others = [
    ['One decision, 4,000 rules: goodguest', results.decision, 'goodguest', 'µs'],
    ['One decision, 4,000 rules: robots-parser', results.decision, 'robotsParser', 'µs'],
    ['First visits to 100,000 sites', results.crowd, 'perSecond', 'a second'],
    ['10,000 waiting, on Redis: CPU', results['waiting-redis'], 'cpuPercent', '% of a core'],
    ['10,000 waiting, on Redis: peak memory', results['waiting-redis'], 'peakMegabytes', 'MB'],
    ["10,000 waiting, on Redis: other pages' p99", results['waiting-redis'], 'p99Ms', 'ms'],
    ['First page, robots.txt alone: curl going direct', results.first, 'robotsDirectMs', 'ms'],
    ['First page, robots.txt alone: goodguest', results.first, 'robotsMs', 'ms'],
    ['First page, licences and TDMRep too: curl going direct', results.first, 'termsDirectMs', 'ms'],
    ['First page, licences and TDMRep too: goodguest', results.first, 'termsMs', 'ms'],
    ['500 large heads: pages that arrived', results.heads, 'arrived', 'pages'],
    ['500 large heads: time for all', results.heads, 'seconds', 's'],
    ['A million records: on disk', results.history, 'diskMegabytes', 'MB'],
    ['A million records: log --host', results.history, 'filterSeconds', 's'],
    ['A million records: log --host, peak memory', results.history, 'filterMegabytes', 'MB'],
    ['A million records: log --by host', results.history, 'sumSeconds', 's'],
    ['A million records: log --by host, peak memory', results.history, 'sumMegabytes', 'MB'],
    ['Report, 1,000 sites: CPU', results.report, 'fewCpuSeconds', 's'],
    ['Report, a million sites: CPU', results.report, 'manyCpuSeconds', 's'],
    ['Start to first answer', results.start, 'firstAnswerMs', 'ms'],
    ['node -e 0', results.start, 'bareNodeMs', 'ms'],
    ['run -- true', results.run, 'runMs', 'ms'],
    ['run -- true, with extra certificates', results.run, 'runWithCertsMs', 'ms'],
  ]
    .filter(([, rounds]) => rounds)
    .map(([name, rounds, field, unit]) => [
      name,
      `${figure(middle(rounds, field))} ${unit}`,
      range(rounds, field),
    ]);
  if (others.length > 0) printTable('Other measurements', ['What', 'Median', 'Range'], others);

  printTable(
    'Targets',
    ['Target', 'Measured', 'Must reach', 'Aim for', 'Verdict'],
    judgeTargets(results).map(({ name, unit, value, must, aim, verdict }) => [
      name,
      ...[value, must, aim].map((each) =>
        each === undefined || Number.isNaN(each) ? '' : `${figure(each)} ${unit}`,
      ),
      verdict,
    ]),
  );
}

function printComparison(title, byProxy) {
  const cell = (rounds, field) => {
    const value = middle(rounds, field);
    if (!byProxy.Squid) return figure(value);
    return `${figure(value)} (${(value / middle(byProxy.Squid, field)).toFixed(2)} ×)`;
  };
  printTable(
    title,
    [byProxy.Squid ? 'Median (× Squid)' : 'Median', ...Object.values(COLUMNS), 'Range of requests a second'],
    Object.entries(byProxy).map(([proxy, rounds]) => [
      proxy,
      ...Object.keys(COLUMNS).map((field) => cell(rounds, field)),
      range(rounds, 'perSecond'),
    ]),
  );
}

function printAgainstBaseline(results) {
  const rows = Object.keys(SCENARIOS)
    .filter((name) => results[name]?.baseline)
    .map((name) => {
      const { goodguest, baseline } = results[name];
      const ratio = (field) => `${(middle(goodguest, field) / middle(baseline, field)).toFixed(3)} ×`;
      return [name, ...Object.keys(COLUMNS).map(ratio)];
    });
  if (rows.length > 0)
    printTable('goodguest against the baseline', ['Ratio of medians', ...Object.values(COLUMNS)], rows);
}

function range(rounds, field) {
  const values = rounds.map((round) => round[field]);
  return `${figure(Math.min(...values))} to ${figure(Math.max(...values))}`;
}
