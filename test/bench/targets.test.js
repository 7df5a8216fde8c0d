import t from 'tap';
import { judgeTargets } from '../../bench/speed/targets.js';

const rounds = (field, ...values) => values.map((value) => ({ [field]: value }));

t.test('a target is judged on medians, in its own direction, and only if it was measured', async (t) => {
  const targets = judgeTargets({
    page: { goodguest: [{ perSecond: 69, peakMegabytes: 150 }], Squid: rounds('perSecond', 1, 100, 9000) },
    cached: { goodguest: rounds('perSecond', 70), Squid: rounds('perSecond', 100) },
    waiting: [{ cpuPercent: 11, peakMegabytes: 250, p99Ms: 1 }],
    first: [{ robotsTrips: 1.1, termsTrips: 3.7 }],
    heads: [500, 499, 500].map((arrived) => ({ asked: 500, arrived, peakMegabytes: 200 })),
    large: { goodguest: rounds('perSecond', 20, 30), Squid: rounds('perSecond', 10) },
    refusals: { goodguest: rounds('perSecond', 138) },
    crowd: rounds('peakMegabytes', 351),
    start: [{ bareNodeMs: 40, firstAnswerMs: 260 }],
  });
  t.strictSame(
    targets
      .filter(({ verdict }) => verdict !== 'not measured')
      .map(({ name, value, verdict }) => [name, value, verdict]),
    [
      ['1 KB page from the site', 0.69, 'missed'],
      ['1 KB page from the cache', 0.7, 'met'],
      ['10,000 waiting: CPU', 11, 'missed'],
      ['10,000 waiting: peak memory', 250, 'met, and the aim'],
      ["10,000 waiting: other pages' p99", 1, 'met'],
      ['First page, robots.txt alone', 1.1, 'met, and the aim'],
      ['First page, licences and TDMRep too', 3.7, 'missed'],
      ['Peak memory, 500 heads of 900 KB', 200, 'missed: not all arrived'],
      ['1 MB bodies', 2.5, 'met, and the aim'],
      ['Refusals a second', 2, 'met'],
      ['Peak memory, steady load', 150, 'met'],
      ['Peak memory, 100,000 sites', 351, 'missed'],
      ['Start to first answer', 260, 'met, and the aim'],
    ],
  );
});
