import t from 'tap';
import { judgeTargets } from '../../bench/speed/targets.js';

const rounds = (field, ...values) => values.map((value) => ({ [field]: value }));

t.test('a target is judged on medians, in its own direction, and only if it was measured', async (t) => {
  const targets = judgeTargets({
    page: { goodguest: [{ perSecond: 69, peakMegabytes: 150 }], Squid: rounds('perSecond', 1, 100, 9000) },
    large: { goodguest: rounds('perSecond', 20, 30), Squid: rounds('perSecond', 10) },
    refusals: { goodguest: rounds('perSecond', 138) },
    crowd: rounds('peakMegabytes', 351),
    start: [{ bareNodeMs: 40, firstAnswerMs: 260 }],
  });
  t.strictSame(
    targets.map(({ name, value, verdict }) => [name, value, verdict]),
    [
      ['1 KB page', 0.69, 'missed'],
      ['1 MB bodies', 2.5, 'met, and the aim'],
      ['Refusals a second', 2, 'met'],
      ['One decision, 4,000 rules', NaN, 'not measured'],
      ['Peak memory, steady load', 150, 'met'],
      ['Peak memory, 10,000 sites', NaN, 'not measured'],
      ['Peak memory, 100,000 sites', 351, 'missed'],
      ['Start to first answer', 260, 'met, and the aim'],
    ],
  );
});
