import { median } from '../support/figures.js';

/** The median of one field over the rounds; NaN if it was not measured. */
export const middle = (rounds = [], field) => median(rounds.map((round) => round[field]));

/** Each target, with what `results` give for it and the verdict. */
export function judgeTargets({
  page,
  tls,
  cached,
  disk,
  large,
  refusals,
  sites,
  crowd,
  waiting,
  first,
  heads,
  stalled,
  'tiny-chunks': tinyChunks,
  report,
  decision,
  start,
  run,
}) {
  const rate = (scenario, proxy = 'goodguest') => middle(scenario?.[proxy], 'perSecond');
  const bySquid = (scenario) => rate(scenario) / rate(scenario, 'Squid');
  const peak = (rounds) => middle(rounds, 'peakMegabytes');
  const speedUp = middle(decision, 'robotsParser') / middle(decision, 'goodguest');
  const startLimit = 3 * middle(start, 'bareNodeMs') + 400;
  const largeHeads = judge('Peak memory, 500 heads of 900 KB', 'MB', peak(heads), 350, 250);
  if (heads?.some(({ arrived, asked }) => arrived < asked)) largeHeads.verdict = 'missed: not all arrived';
  return [
    judge('1 KB page from the site', '× Squid', bySquid(page), 0.7, 1),
    judge('1 KB page over TLS', '× Squid', bySquid(tls), 0.6, 1),
    judge('1 KB page from the cache', '× Squid', bySquid(cached), 0.7, 1),
    judge("32 KB page from the cache's disk", '× Squid', bySquid(disk), 0.5, 1),
    judge('10,000 sites', '× Squid', bySquid(sites), 0.9, 1.25),
    judge('10,000 waiting: CPU', '% of a core', middle(waiting, 'cpuPercent'), 2),
    judge('10,000 waiting: peak memory', 'MB', peak(waiting), 350, 250),
    judge("10,000 waiting: other pages' p99", 'ms', middle(waiting, 'p99Ms'), 50),
    judge('First page, robots.txt alone', 'more round trips', middle(first, 'robotsTrips'), 1.4, 1.1),
    judge('First page, licences and TDMRep too', 'more round trips', middle(first, 'termsTrips'), 3.6, 2.1),
    largeHeads,
    judge('Peak memory, 500 stalled clients', 'MB', peak(stalled), 350, 250),
    judge('Peak memory, chunks of one byte', 'MB', peak(tinyChunks), 350, 250),
    judge('1 MB bodies', '× Squid', bySquid(large), 2, 2.5),
    judge('Refusals a second', '× own 1 KB rate', rate(refusals) / rate(page), 1.5, 3),
    judge('One decision, 4,000 rules', '× robots-parser', speedUp, 10, 100),
    judge('Peak memory, steady load', 'MB', peak(page?.goodguest), 150, 100),
    judge('Peak memory, 10,000 sites', 'MB', peak(sites?.goodguest), 250, 200),
    judge('Peak memory, 100,000 sites', 'MB', peak(crowd), 350, 200),
    judge('Report, 1,000 sites', 's', middle(report, 'fewSeconds'), 30),
    judge('Report, 1,000 sites: peak memory', 'MB', middle(report, 'fewMegabytes'), 300),
    judge('Report, a million sites', 's', middle(report, 'manySeconds'), 30),
    judge('Report, a million sites: peak memory', 'MB', middle(report, 'manyMegabytes'), 300),
    judge('Start to first answer', 'ms', middle(start, 'firstAnswerMs'), startLimit, startLimit / 2),
    judge(
      'run -- true, with extra certificates',
      '× node -e 0',
      middle(run, 'runWithCertsMs') / middle(run, 'nodeWithCertsMs'),
      3.5,
      2,
    ),
    judge('run -- true, without', '× node -e 0', middle(run, 'runMs') / middle(run, 'nodeMs'), 3.5, 2),
  ];
}

/** The aim lies beyond the must, which tells whether more or less is better. With no aim, less is. */
function judge(name, unit, value, must, aim) {
  const reaches = (bound) => (aim > must ? value >= bound : value <= bound);
  const verdict = reaches(aim) ? 'met, and the aim' : reaches(must) ? 'met' : 'missed';
  return { name, unit, value, must, aim, verdict: Number.isNaN(value) ? 'not measured' : verdict };
}
