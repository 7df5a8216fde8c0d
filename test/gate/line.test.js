import fc from 'fast-check';
import t from 'tap';
import { forgive, hold } from '#lib/gate/pacing/back-off.js';
import { advance, EMPTY_LINE } from '#lib/gate/pacing/line.js';

const START = 1e12;
const claim = (id, more) => ({ id, gapMs: 1000, maxWaitMs: 2500, yields: false, ...more });
const visit = (line, owner, claims, ms, sent) => advance(line, { owner, claims, sent }, START + ms);

t.test(
  'the first goes at once, the next wait, and one beyond its wait is refused with the time',
  async (t) => {
    const { result } = visit(
      EMPTY_LINE,
      'a',
      [0, 1, 2, 3].map((id) => claim(id)),
      0,
    );
    t.same([result.called, result.refused], [[0], [{ id: 3, waitMs: 3000, isHeld: false }]]);
  },
);

t.test('the gap runs from the real send, not from the call', async (t) => {
  let { value: line } = visit(EMPTY_LINE, 'a', [claim(0), claim(1)], 0);
  t.same(visit(line, 'a', [claim(0), claim(1)], 1500).result.called, [], 'the first is still connecting');
  line = visit(line, 'a', [claim(1)], 1600, claim(0)).value;
  t.has(visit(line, 'a', [claim(1)], 2500).result, { called: [], nextMs: 100 });
  t.same(visit(line, 'a', [claim(1)], 2600).result.called, [1]);
});

t.test('a turn that is given up costs nothing', async (t) => {
  const { value: line } = visit(EMPTY_LINE, 'a', [claim(0), claim(1)], 0);
  t.same(visit(line, 'a', [claim(1)], 5).result.called, [1]);
});

t.test('a request that yields lets later ones pass', async (t) => {
  const sent = { ...EMPTY_LINE, lastSentAt: START };
  const { value: line } = visit(sent, 'a', [claim(0, { yields: true })], 0);
  t.same(visit(line, 'a', [claim(0, { yields: true }), claim(1)], 1000).result.called, [1]);
});

t.test('an owner that died in its turn is taken to have sent', async (t) => {
  const { value: line } = visit(EMPTY_LINE, 'a', [claim(0), claim(1)], 0);
  t.same(visit(line, 'b', [claim(0)], 3001).result.called, []);
  t.same(visit(line, 'b', [claim(0)], 4000).result.called, [0]);
});

t.test('a long wait is kept for as long as it lasts', async (t) => {
  const day = claim(0, { gapMs: 86_400_000 });
  t.ok(visit(EMPTY_LINE, 'a', [], 0, day).keepMs > 86_400_000);
});

t.test('back-off: the stated time, else 10 s doubling to 15 min', async (t) => {
  let [line, now] = [EMPTY_LINE, START];
  const pauses = Array.from({ length: 9 }, () => {
    line = hold(hold(line, undefined, now), undefined, now + 1);
    return -(now - (now = line.heldUntil)) / 1000;
  });
  t.same(pauses, [10, 20, 40, 80, 160, 320, 640, 900, 900]);
  t.equal(forgive(line, now - 1), line, 'a good answer does not shorten a pause');
  t.equal(hold(forgive(line, now), undefined, now).heldUntil - now, 10_000);
  t.equal(hold(hold(EMPTY_LINE, 60_000, now), 5000, now).heldUntil - now, 60_000);
});

t.test('whatever the order of events, sends keep their gap and their order of arrival', async (t) => {
  const steps = fc.array(
    fc.record({
      owner: fc.constantFrom('a', 'b', 'c'),
      act: fc.constantFrom('join', 'send', 'leave', 'look'),
      ms: fc.nat(400),
    }),
    { maxLength: 200, size: 'max' },
  );
  let sendsSeen = 0;
  const property = fc.property(steps, (steps) => {
    const claims = { a: [], b: [], c: [] };
    const [called, sends] = [new Set(), []];
    let [line, now, nextId] = [EMPTY_LINE, 0, 0];
    const report = (owner, sent) => {
      const { value, result } = visit(line, owner, claims[owner], now, sent);
      line = value;
      for (const id of result.called) called.add(id);
      claims[owner] = claims[owner].filter(({ id }) => !result.refused.some((refusal) => refusal.id === id));
    };
    for (const { owner, act, ms } of steps) {
      now += ms;
      const sent = act === 'send' && called.has(claims[owner][0]?.id) ? claims[owner].shift() : undefined;
      if (sent) sends.push({ id: sent.id, now });
      if (act === 'join') claims[owner].push(claim(nextId++, { maxWaitMs: 9000 }));
      if (act === 'leave') claims[owner].pop();
      report(owner, sent);
      for (const other of Object.keys(claims)) report(other);
    }
    sendsSeen += sends.length;
    return sends
      .slice(1)
      .every((send, index) => send.now - sends[index].now >= 1000 && send.id > sends[index].id);
  });
  fc.assert(property, { seed: 9309, numRuns: 150 });
  t.ok(sendsSeen > 200);
});
