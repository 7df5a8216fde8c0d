import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { openDatabase } from '#lib/store/database.js';
import { Outbox } from '#lib/telemetry/outbox.js';
import { ReportSender } from '#lib/telemetry/report-sender.js';
import { folder } from '../support/files.js';
import { eventually, sleep } from '../support/wait.js';

const endpoint = 'https://receiver.test/events';
const report = (id) => ({ endpoint, agentId: 'key', event: JSON.stringify({ id }) });

/** Two of these on one file stand for two processes: SQLite locks each connection apart. */
function open(t, path, receive) {
  const outbox = new Outbox(path, 10_000, () => {});
  const post = async ({ body }) => {
    await receive(JSON.parse(body).events.map(({ id }) => id));
    return { status: 202, headers: new HeaderList([]) };
  };
  const sender = new ReportSender(outbox, post, () => {});
  t.teardown(() => sender.stop().then(() => outbox.close()));
  return { outbox, sender };
}

function lock(path) {
  const other = openDatabase(path, { migrations: [''], durable: false });
  other.exec('BEGIN IMMEDIATE');
  return () => {
    other.exec('ROLLBACK');
    other.close();
  };
}

t.test('two processes on one outbox deliver each report once', async (t) => {
  const [path, received] = [join(folder(), 'outbox.db'), []];
  const both = [1, 2].map(() => open(t, path, (ids) => (received.push(...ids), sleep(5))));
  for (let id = 0; id < 200; id++) {
    const { outbox, sender } = both[id % 2];
    await outbox.add([report(id)]);
    sender.dispatch([endpoint]);
    await setImmediate();
  }
  await eventually(() => both.every(({ outbox }) => outbox.depth === 0));
  t.same([received.length, new Set(received).size], [200, 200]);

  await both[1].sender.stop();
  await both[1].outbox.add([report('left behind')]);
  t.ok(await eventually(() => received.includes('left behind')), 'and what the other leaves');
});

t.test("another process's lock holds up a report, and not the event loop", async (t) => {
  const [path, received] = [join(folder(), 'outbox.db'), []];
  const late = open(t, path, () => {});
  let release;
  const { outbox, sender } = open(t, path, (ids) => {
    received.push(...ids);
    release ??= lock(path);
  });
  await outbox.add([report(1)]);
  sender.dispatch();
  await eventually(() => release);
  t.equal(late.outbox.obstacle(endpoint), undefined);
  // A call that blocked would have failed, since only this event loop can release the lock.
  const adding = late.outbox.add([{ ...report(2), endpoint: 'https://other.test/' }]);
  await setImmediate();
  release();
  t.equal(await adding, true);
  await eventually(() => outbox.next(endpoint, 1) === null);
  t.same(
    received.filter((id) => id === 1),
    [1],
    'a delivered report is not sent again while it cannot be removed',
  );
});

t.test('a report that 0.2.0 queued goes out without the secrets of its URLs', async (t) => {
  const { outbox } = open(t, join(folder(), 'outbox.db'));
  const eventWith = (key) =>
    JSON.stringify({
      content_url: `https://a.test/"?key=${key}`,
      license_ref: `https://a.test/l?token=${key}`,
    });
  await outbox.add([{ endpoint, agentId: 'key', event: eventWith('hunter2') }]);
  t.strictSame(outbox.next(endpoint, 1).events, [eventWith('REDACTED')]);
});
