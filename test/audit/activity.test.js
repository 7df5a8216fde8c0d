import t from 'tap';
import { Activity } from '#lib/audit/activity.js';
import { recordWith } from '../support/admin.js';

t.test('the timeline puts each request in its column, and forgets it after an hour', async (t) => {
  let now = Date.parse('2026-01-01T10:00:05Z');
  const activity = new Activity(() => now);
  const filled = (minutes) =>
    [...activity.snapshot(minutes).timeline.columns.entries()].filter(([, c]) => c.allowed + c.refused > 0);
  activity.record(recordWith());
  now += 10_000;
  activity.record(recordWith({ code: 'host-denied' }));
  const [allowed, refused] = [
    { allowed: 1, refused: 0, failed: 0 },
    { allowed: 0, refused: 1, failed: 0 },
  ];
  t.strictSame(Object.fromEntries(filled(1)), { 49: allowed, 59: refused });
  t.strictSame(Object.fromEntries(filled(10)), { 58: allowed, 59: refused });
  t.has(activity.snapshot(10).timeline, { start: '2026-01-01T09:50:20.000Z', stepSeconds: 10 });

  now += 3_600_000;
  activity.record(recordWith());
  t.strictSame(Object.fromEntries(filled(60)), { 59: allowed });
  t.strictSame(activity.snapshot(60).totals, { allowed: 2, refused: 1, failed: 0 });
});

t.test('the last 50 records are kept, and allowed ones do not push refusals out', async (t) => {
  const activity = new Activity();
  activity.record(recordWith({ id: 'refusal', code: 'host-denied' }));
  for (let id = 1; id <= 120; id++) activity.record(recordWith({ id }));
  const { latest, latestStopped } = activity.snapshot(1);
  const ids = (records) => records.map(({ id }) => id);
  t.strictSame(
    ids(latest),
    Array.from({ length: 50 }, (_, back) => 120 - back),
  );
  t.strictSame(ids(latestStopped), ['refusal']);
});
