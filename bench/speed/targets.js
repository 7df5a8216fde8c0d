import { median } from '../support/figures.js';

/** The median of one field over the rounds; NaN if it was not measured. */
export const middle = (rounds = [], field) => median(rounds.map((round) => round[field]));

/** Each target, with what `results` give for it and the verdict. */
export function judgeTargets({ page, large, refusals, sites, crowd, decision, start }) {
  const rate = (scenario, proxy = 'goodguest') => middle(scenario?.[proxy], 'perSecond');
  const peak = (rounds) => middle(rounds, 'peakMegabytes');
  const speedUp = middle(decision, 'robotsParser') / middle(decision, 'goodguest');
  const startLimit = 3 * middle(start, 'bareNodeMs') + 400;
  return [
    judge('1 KB page', '× Squid', rate(page) / rate(page, 'Squid'), 0.7, 1),
    judge('1 MB bodies', '× Squid', rate(large) / rate(large, 'Squid'), 1.5, 2.5),
    judge('Refusals a second', '× own 1 KB rate', rate(refusals) / rate(page), 1.5, 3),
    judge('One decision, 4,000 rules', '× robots-parser', speedUp, 10, 100),
    judge('Peak memory, steady load', 'MB', peak(page?.goodguest), 150, 120),
    judge('Peak memory, 10,000 sites', 'MB', peak(sites?.goodguest), 250, 200),
    judge('Peak memory, 100,000 sites', 'MB', peak(crowd), 350, 200),
    judge('Start to first answer', 'ms', middle(start, 'firstAnswerMs'), startLimit, startLimit / 2),
  ];
}

/** The aim lies beyond the must, which tells whether more or less is better. */
function judge(name, unit, value, must, aim) {
  const reaches = (bound) => (aim > must ? value >= bound : value <= bound);
  const verdict = reaches(aim) ? 'met, and the aim' : reaches(must) ? 'met' : 'missed';
  return { name, unit, value, must, aim, verdict: Number.isNaN(value) ? 'not measured' : verdict };
}
