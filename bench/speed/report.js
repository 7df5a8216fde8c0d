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
  const others = [
    ['One decision, 4,000 rules: goodguest', results.decision, 'goodguest', 'µs'],
    ['One decision, 4,000 rules: robots-parser', results.decision, 'robotsParser', 'µs'],
    ['First visits to 100,000 sites', results.crowd, 'perSecond', 'a second'],
    ['Start to first answer', results.start, 'firstAnswerMs', 'ms'],
    ['node -e 0', results.start, 'bareNodeMs', 'ms'],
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
      ...[value, must, aim].map((each) => (Number.isNaN(each) ? '' : `${figure(each)} ${unit}`)),
      verdict,
    ]),
  );
}

function printComparison(title, byProxy) {
  const cell = (rounds, field) => {
    const value = middle(rounds, field);
    return `${figure(value)} (${(value / middle(byProxy.Squid, field)).toFixed(2)} ×)`;
  };
  printTable(
    title,
    ['Median (× Squid)', ...Object.values(COLUMNS), 'Range of requests a second'],
    Object.entries(byProxy).map(([proxy, rounds]) => [
      proxy,
      ...Object.keys(COLUMNS).map((field) => cell(rounds, field)),
      range(rounds, 'perSecond'),
    ]),
  );
}

function range(rounds, field) {
  const values = rounds.map((round) => round[field]);
  return `${figure(Math.min(...values))} to ${figure(Math.max(...values))}`;
}
