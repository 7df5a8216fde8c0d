import fc from 'fast-check';
import t from 'tap';
import {
  advance,
  clearStrikes,
  EMPTY_SCHEDULE,
  keepMsOf,
  merge,
  onClock,
  pause,
  RANK,
} from '#lib/pacing/schedule.js';

const START = 1e12;
const HOUR = 3_600_000;
const waiter = (id, more) => ({
  id,
  gapMs: 1000,
  maxWaitMs: 2500,
  rank: RANK.page,
  isCalled: false,
  ...more,
});
const sentAt = (schedule, ms) => ({ ...schedule, lastSentAt: START + ms, lastGapMs: 1000 });

function report(before, owner, waiters, ms) {
  const { schedule, result } = advance(before, owner, waiters, START + ms);
  const called = result.placements.filter(({ waitMs }) => waitMs === 0).map(({ id }) => id);
  return {
    schedule,
    called,
    refused: result.placements.filter((one) => one.refusedAs),
    nextMs: result.nextMs,
  };
}

t.test(
  'the first goes at once, the next wait, and one beyond its wait is refused with the time',
  async (t) => {
    const { called, refused } = report(
      EMPTY_SCHEDULE,
      'a',
      [0, 1, 2, 3].map((id) => waiter(id)),
      0,
    );
    t.same([called, refused], [[0], [{ id: 3, waitMs: 3000, refusedAs: 'crawl-delay' }]]);
  },
);

t.test('the gap runs from the real send, not from the call', async (t) => {
  const { schedule } = report(EMPTY_SCHEDULE, 'a', [waiter(0), waiter(1)], 0);
  const connecting = [waiter(0, { isCalled: true }), waiter(1)];
  t.same(report(schedule, 'a', connecting, 1500).called, [0]);
  t.has(report(sentAt(schedule, 1600), 'a', [waiter(1)], 2500), { called: [], nextMs: 100 });
  t.same(report(sentAt(schedule, 1600), 'a', [waiter(1)], 2600).called, [1]);
});

t.test('a turn that is given up costs nothing', async (t) => {
  const { schedule } = report(EMPTY_SCHEDULE, 'a', [waiter(0), waiter(1)], 0);
  t.same(report(schedule, 'a', [waiter(1)], 5).called, [1]);
});

t.test('a call that never reached its owner is made again, unless a pause has come since', async (t) => {
  const { schedule } = report(EMPTY_SCHEDULE, 'a', [waiter(0)], 0);
  t.same(report(schedule, 'a', [waiter(0)], 500).called, [0]);
  t.same(report(pause(schedule, 2000, START), 'a', [waiter(0)], 500).called, []);
});

t.test('a document goes before pages, and pages before a request in the background', async (t) => {
  for (const [first, later] of [
    [RANK.background, RANK.page],
    [RANK.page, RANK.document],
  ]) {
    const { schedule } = report(sentAt(EMPTY_SCHEDULE, 0), 'a', [waiter(0, { rank: first })], 0);
    t.same(report(schedule, 'b', [waiter(1, { rank: later })], 1000).called, [1]);
  }
});

t.test('a record as 0.2.0 wrote it is read, with its ticket and its clock', async (t) => {
  const clock = { at: START, boot: 'one', minOffset: 0, maxOffset: 0 };
  const ticket = { id: 0, gapMs: 1000, yields: false, owner: 'old', deadline: START + 9000, isCalled: false };
  const written = {
    ...sentAt(EMPTY_SCHEDULE, 0),
    tickets: [ticket],
    seenAt: { old: START + 1000 },
    clock: { ...clock, sum: START },
  };
  const stored = onClock(written, clock);
  t.same(report(stored, 'a', [waiter(1)], 1000).called, []);
  t.same(report(stored, 'a', [waiter(1)], 4001).called, [1]);
});

t.test('an owner that died in its turn is taken to have sent', async (t) => {
  const { schedule } = report(EMPTY_SCHEDULE, 'a', [waiter(0), waiter(1)], 0);
  t.same(report(schedule, 'b', [waiter(0)], 3001).called, []);
  t.same(report(schedule, 'b', [waiter(0)], 4000).called, [0]);
});

t.test('a place needs no report until its turn, and lapses 3 s after it', async (t) => {
  const patient = [waiter(0, { gapMs: 15_000, maxWaitMs: 60_000 })];
  const { schedule, nextMs } = report(sentAt(EMPTY_SCHEDULE, 0), 'a', patient, 0);
  t.equal(nextMs, 15_000);
  t.same(report(schedule, 'a', patient, 7000).schedule, schedule, 'a look in between changes nothing');
  t.equal(report(schedule, 'b', patient, 1000).nextMs, 17_001, 'the next in line looks again at the lapse');
  t.same(report(schedule, 'b', patient, 18_000).called, []);
  t.same(report(schedule, 'b', patient, 18_001).called, [0]);
});

t.test('a long wait is kept for as long as it lasts', async (t) => {
  t.ok(keepMsOf({ ...EMPTY_SCHEDULE, lastGapMs: 1000 * HOUR }, START) > 1000 * HOUR);
});

t.test('memory adds a later send or a longer pause, and takes nothing away', async (t) => {
  const known = pause(sentAt(EMPTY_SCHEDULE, 0), 9000, START);
  t.same(merge(EMPTY_SCHEDULE, known, START), known);
  t.same(merge(known, EMPTY_SCHEDULE, START), known);
  t.has(merge(EMPTY_SCHEDULE, known, START + 9000), { heldUntil: 0, strikes: 0 });
});

t.test("times move with the store's clock", async (t) => {
  const reading = (ms, stepMs = 0, boot = 'one') => ({
    at: START + ms + stepMs,
    boot,
    minOffset: stepMs,
    maxOffset: stepMs,
  });
  const written = { ...pause(sentAt(EMPTY_SCHEDULE, 0), 9000, START), clock: reading(0) };
  for (const stepMs of [0, HOUR, -HOUR, 100, -100])
    t.has(onClock(written, reading(500, stepMs)), {
      lastSentAt: START + stepMs,
      heldUntil: START + 9000 + stepMs,
      strikes: 1,
    });
  t.same(onClock(written, { ...reading(500), minOffset: -900 }), written, 'a slow answer is not a step');
  const elsewhere = reading(500, -HOUR, 'two');
  t.has(onClock(written, elsewhere), { lastSentAt: elsewhere.at, heldUntil: elsewhere.at + 9000 });
  t.equal(onClock(written, reading(HOUR + 9001)).strikes, 0, 'strikes are forgotten an hour after the pause');
});

t.test('back-off: the stated time, else 10 s doubling to 15 min', async (t) => {
  let [schedule, now] = [EMPTY_SCHEDULE, START];
  const pauses = Array.from({ length: 9 }, () => {
    schedule = pause(pause(schedule, undefined, now), undefined, now + 1);
    return -(now - (now = schedule.heldUntil)) / 1000;
  });
  t.same(pauses, [10, 20, 40, 80, 160, 320, 640, 900, 900]);
  t.equal(clearStrikes(schedule, now - 1), schedule, 'a good answer does not shorten a pause');
  t.equal(pause(clearStrikes(schedule, now), undefined, now).heldUntil - now, 10_000);
  t.equal(pause(pause(EMPTY_SCHEDULE, 60_000, now), 5000, now).heldUntil - now, 60_000);
});

t.test('whatever the order of events, sends keep their gap and their order', async (t) => {
  const owners = ['a', 'b', 'c'];
  const steps = fc.array(
    fc.record({
      owner: fc.constantFrom(...owners),
      act: fc.constantFrom('join', 'send', 'send', 'leave', 'look'),
      ms: fc.nat(1500),
    }),
    { maxLength: 120, size: 'max' },
  );
  let sendsSeen = 0;
  const gapMs = 4000;
  const property = fc.property(steps, (steps) => {
    const waiters = { a: [], b: [], c: [] };
    const reportAt = { a: Infinity, b: Infinity, c: Infinity };
    const sends = [];
    let [schedule, now, nextId] = [EMPTY_SCHEDULE, 0, 0];
    // Nobody is told of changes here: each reports only when it said that it would.
    const reportFor = (owner) => {
      const update = report(schedule, owner, waiters[owner], now);
      schedule = update.schedule;
      for (const one of waiters[owner]) one.isCalled ||= update.called.includes(one.id);
      reportAt[owner] = waiters[owner].length > 0 ? now + update.nextMs : Infinity;
    };
    for (const { owner, act, ms } of steps) {
      const until = now + ms;
      while ((now = Math.min(until, ...Object.values(reportAt))) < until)
        reportFor(owners.find((one) => reportAt[one] === now));
      if (act === 'send' && waiters[owner][0]?.isCalled) {
        sends.push({ id: waiters[owner].shift().id, now });
        schedule = sentAt(schedule, now);
      }
      if (act === 'join') waiters[owner].push(waiter(nextId++, { gapMs, maxWaitMs: HOUR, agent: 'one' }));
      if (act === 'leave') waiters[owner].pop();
      if (act !== 'look') reportFor(owner);
    }
    sendsSeen += sends.length;
    return sends
      .slice(1)
      .every((send, index) => send.now - sends[index].now >= gapMs && send.id > sends[index].id);
  });
  fc.assert(property, { seed: 9309, numRuns: 150 });
  t.ok(sendsSeen > 200);
});
