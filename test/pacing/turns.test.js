// Schedulers on one SQLite file stand for replicas, on a fake clock whose date can be set apart from its timers.
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { Cancellation } from '#lib/concurrency/cancellation.js';
import { parseSettings } from '#lib/config/load.js';
import { ConnectionLimit } from '#lib/pacing/connection-limit.js';
import { Scheduler } from '#lib/pacing/scheduler.js';
import { RateLimits } from '#lib/routing/rate-limits.js';
import { HeaderList } from '#lib/http/headers.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { openDatabase } from '#lib/store/database.js';
import { SqliteStore } from '#lib/store/sqlite.js';
import { folder } from '../support/files.js';

const HOUR = 3_600_000;

const tooMany = (seconds) => ({
  status: 429,
  headers: new HeaderList(seconds ? ['Retry-After', `${seconds}`] : []),
  body: { onClose: (listener) => listener() },
});

function startFleet(t) {
  const toFake = [
    'setTimeout',
    'clearTimeout',
    'setInterval',
    'clearInterval',
    'Date',
    'performance',
    'hrtime',
  ];
  const clock = FakeTimers.install({ now: 1e12, toFake });
  const path = join(folder(), 'cache.db');
  const stores = [];
  const database = () => openDatabase(path, { migrations: [''], durable: false });
  async function pass(ms) {
    for (let left = ms; ; left -= 50) {
      for (let turn = 0; turn < 4; turn++) await setImmediate();
      if (left <= 0) return;
      clock.tick(Math.min(left, 50));
    }
  }
  async function run(promise) {
    let isSettled = false;
    promise.finally(() => (isSettled = true)).catch(() => {});
    for (await pass(0); !isSettled;) await pass(50);
    return promise;
  }
  t.teardown(() => run(Promise.all(stores.map((store) => store.close()))).finally(() => clock.uninstall()));

  function replica(given) {
    const store = new SqliteStore(path, 1 << 24, () => {});
    stores.push(store);
    const { limits } = parseSettings({ limits: given });
    const scheduler = new Scheduler(store, () => limits);
    function acquire(seconds, { authority = 'site.test', maxWait = 20, ...more } = {}) {
      const pace = { crawlDelay: seconds ? { seconds, line: 2, group: '*' } : undefined, source: {} };
      const deadline = performance.now() + maxWait * 1000;
      return scheduler.acquire(
        { authority },
        { kind: 'page', pace, deadline, cancellation: new Cancellation(), ...more },
      );
    }
    /** When the request went out, or the code and the Retry-After of its refusal. */
    async function send(seconds, options) {
      const turn = await acquire(seconds, options);
      if (turn instanceof Refusal) return `${turn.code} ${turn.grounds.retryAfter}`;
      turn.sent();
      turn.release();
      return performance.now();
    }
    async function hearPause(seconds) {
      const turn = await acquire(0, { kind: 'probe' });
      return turn.release(tooMany(seconds));
    }
    return { store, scheduler, acquire, send, hearPause, rates: new RateLimits(store) };
  }
  return {
    replica,
    pass,
    run,
    step: (ms) => clock.setSystemTime(Date.now() + ms),
    empty() {
      const other = database();
      other.exec('DELETE FROM records');
      other.close();
    },
    /** Takes the write lock, and returns a function that releases it. */
    lock() {
      const other = database();
      other.exec('BEGIN IMMEDIATE');
      return () => {
        other.exec('ROLLBACK');
        other.close();
      };
    },
  };
}

function countCalls(object, method) {
  const [original, counter] = [object[method], { calls: 0 }];
  object[method] = (...args) => (counter.calls++, original.apply(object, args));
  return counter;
}

t.test('requests that wait, in two replicas, make no call to the store until a turn comes', async (t) => {
  const { replica, pass, run } = startFleet(t);
  const [one, two] = [replica(), replica()];
  const hosts = Array.from({ length: 20 }, (_, index) => ({ authority: `${index}.test`, agent: 'one' }));
  await run(Promise.all(hosts.map((host) => one.send(8, host))));
  const first = hosts.map((host) => one.send(8, host));
  await pass(200);
  const second = hosts.map((host) => two.send(8, host));
  await pass(200);
  const counters = [one, two].map(({ store }) => countCalls(store, 'update'));
  await pass(7500);
  t.same(counters, [{ calls: 0 }, { calls: 0 }]);
  t.same(new Set(await run(Promise.all(first))), new Set([8000]));
  t.same(new Set(await run(Promise.all(second))), new Set([16_000]));
});

t.test("a waiter hears when another replica's request leaves, or learns of a pause", async (t) => {
  const { replica, pass, run } = startFleet(t);
  const [one, two] = [replica(), replica()];
  await run(one.send(5));
  const cancellation = new Cancellation();
  void one.send(5, { cancellation });
  await pass(100);
  const [second, third] = [two.send(5), two.send(5)];
  await pass(100);
  cancellation.cancel(new Refusal('overloaded', 'It left.'));
  t.equal(await run(second), 5000);
  await run(one.hearPause(300));
  t.equal(await run(third), 'back-off 300');
  t.ok(performance.now() <= 5100);
});

t.test('the place of a replica that stops is free at once', async (t) => {
  const { replica, pass, run } = startFleet(t);
  const [one, two] = [replica(), replica()];
  await run(one.send(15));
  const waiting = one.send(15);
  await pass(100);
  await run(one.scheduler.close());
  t.match(await waiting, /^overloaded/);
  t.equal(await run(two.send(15)), 15_000);
});

for (const stepMs of [HOUR, -HOUR, 700, -700, 20 * HOUR]) {
  t.test(`a clock that steps by ${stepMs} ms changes no gap, pause or rate limit`, async (t) => {
    const { replica, pass, run, step } = startFleet(t);
    const one = replica();
    await run(one.send(2));
    const waiting = one.send(2);
    await pass(500);
    step(stepMs);
    t.equal(await run(waiting), 2000, 'for a request that is waiting');
    await pass(500);
    step(stepMs);
    t.equal(await run(one.send(2)), 4000, 'for the next request');

    await run(one.hearPause(100));
    const limits = [{ key: 'k', perMinute: 1, setting: 's', isEnforced: true }];
    await run(one.rates.take(limits));
    await pass(1000);
    step(stepMs);
    t.equal(await run(one.send()), 'back-off 99');
    t.equal((await run(one.rates.take(limits))).refusal.grounds.retryAfter, 59);
    if (process.platform === 'linux') t.equal(await run(replica().send()), 'back-off 99', 'after a restart');
  });
}

t.test('a store that loses its records is told again of sends and pauses', async (t) => {
  const { replica, pass, run, empty } = startFleet(t);
  const [one, two] = [replica(), replica()];
  const paced = { authority: 'paced.test' };
  await run(one.send(60, paced));
  await run(one.hearPause(300));
  await pass(100);
  t.equal(await run(two.send()), 'back-off 300');
  empty();
  t.equal(await run(one.send(60, paced)), 'crawl-delay 60');
  empty();
  await pass(1000);
  t.equal(await run(two.send()), 'back-off 299', "a pause that was another replica's");
  t.equal(await run(replica().send()), 'back-off 299', 'a replica that knew nothing');
});

t.test('after Redis restarts empty, a replica gives the others time to write back their sends', async (t) => {
  const { replica, pass, run, empty } = startFleet(t);
  const [one, two] = [replica(), replica()];
  await run(one.send(10));
  empty();
  const settled = new Promise((resolve) => setTimeout(resolve, 1000));
  two.store.server = { hasReconnected: () => true, awaitReplicas: () => settled };
  const waiting = two.send(10);
  await pass(200);
  await run(one.send(10, { maxWait: 0 }));
  t.equal(await run(waiting), 10_000);
});

t.test('while another process holds the lock', async (t) => {
  await t.test('a waiter keeps its place, and goes when the lock is free', async (t) => {
    const { replica, pass, run, lock } = startFleet(t);
    const one = replica();
    await run(one.send(5));
    const waiting = [one.send(5), one.send(5)];
    await pass(100);
    const release = lock();
    t.equal(await run(one.send(5)), 'store-unavailable 1', 'a newcomer can get no place');
    t.equal(one.store.isAvailable, false);
    await pass(7000 - performance.now());
    release();
    const [first, second] = await run(Promise.all(waiting));
    t.ok(first >= 7000 && first <= 7300 && second === first + 5000, `${first} and ${second}`);
    t.equal(one.store.isAvailable, true);
  });

  await t.test('a waiter is refused once its turn is long overdue', async (t) => {
    const { replica, pass, run, lock } = startFleet(t);
    const one = replica();
    await run(one.send(1));
    const waiting = one.send(1);
    await pass(100);
    const release = lock();
    t.equal(await run(waiting), 'store-unavailable 1');
    release();
  });

  await t.test('a pause holds, ends on time, and reaches the store afterwards', async (t) => {
    const { replica, pass, run, lock } = startFleet(t);
    const [one, two] = [replica(), replica()];
    const release = lock();
    await run(one.hearPause(4));
    const sentAt = await run(one.send());
    t.ok(sentAt >= 4000 && sentAt <= 4300, `${sentAt}`);
    await run(one.hearPause(300));
    t.equal(await run(one.send()), 'back-off 300');
    release();
    await pass(2100);
    t.match(await run(two.send()), /^back-off 29\d/);
  });
});

t.test('a host is looked up once in a pause, and not again when the pause is over', async (t) => {
  const { replica, pass, run } = startFleet(t);
  const [one, two] = [replica(), replica()];
  await run(one.hearPause(30));
  await pass(100);
  const counter = countCalls(two.store, 'update');
  for (let count = 0; count < 3; count++) t.equal(await run(two.send()), 'back-off 30');
  await pass(31_000);
  for (let count = 0; count < 3; count++) t.type(await run(two.send()), 'number');
  t.equal(counter.calls, 1);
});

t.test('pauses with no stated time double across replicas', async (t) => {
  const { replica, pass, run } = startFleet(t);
  const [one, two] = [replica(), replica()];
  await run(one.hearPause());
  await pass(10_100);
  t.type(await run(two.send()), 'number');
  await run(two.hearPause());
  await pass(100);
  t.equal(await run(one.send(0, { maxWait: 0 })), 'back-off 20');
});

t.test('a request that lacks a connection', async (t) => {
  await t.test('waits for as long as its queue moves, whatever its deadline', async (t) => {
    const { replica, run } = startFleet(t);
    const one = replica({ connectionsPerHost: 1, firstByteSeconds: 3 });
    const slowly = async () => {
      const turn = await one.acquire(0, { maxWait: 0 });
      setTimeout(() => turn.release(), 2000);
      return performance.now();
    };
    t.same(await run(Promise.all([1, 2, 3, 4].map(slowly))), [0, 2000, 4000, 6000]);
  });

  await t.test('is refused if none comes free, and one that leaves takes none', async (t) => {
    const { replica, pass, run } = startFleet(t);
    const one = replica({ connections: 4, firstByteSeconds: 3 });
    const [held] = await run(Promise.all([1, 2, 3].map(() => one.acquire())));
    const [cancellation, left] = [new Cancellation(), new Refusal('bad-request', 'Gone.')];
    const waits = [{ cancellation }, {}, {}].map((options) => one.acquire(0, options));
    await pass(100);
    cancellation.cancel(left);
    held.release();
    t.match(await run(Promise.all(waits)), [
      left,
      { waitedMs: 0 },
      { code: 'overloaded', detail: 'its share' },
    ]);
    t.equal(await run(one.send(0, { kind: 'probe' })), 3100, 'a probe needs none');
  });

  await t.test("gets another host's when all are in use", async (t) => {
    const { replica, pass, run } = startFleet(t);
    const one = replica({ connections: 1 });
    const held = await run(one.acquire(0, { kind: 'service' }));
    const waiting = [one.send(0, { authority: 'a.test' }), one.send(5, { authority: 'b.test' })];
    await pass(1000);
    held.release();
    t.same(await run(Promise.all(waiting)), [1000, 1000]);
  });

  await t.test('then waits out a back-off with the whole of its deadline', async (t) => {
    const { replica, pass, run } = startFleet(t);
    const one = replica({ connectionsPerHost: 1 });
    const held = await run(one.acquire());
    const waiting = [one.send(0, { maxWait: 3 }), one.send(0, { maxWait: 1 })];
    await pass(5000);
    await run(held.release(tooMany(2)));
    t.same(await run(Promise.all(waiting)), [7000, 'back-off 2']);
  });

  await t.test("holds up no other replica's turn, and learns of its back-off", async (t) => {
    const { replica, pass, run } = startFleet(t);
    const [one, two] = [replica({ connectionsPerHost: 1 }), replica()];
    const held = await run(one.acquire());
    const [unpaced, paced] = [one.acquire(), one.send(1)];
    await pass(100);
    t.equal(await run(two.send(1)), 100);
    await run(two.hearPause(300));
    await pass(100);
    held.release();
    t.match(await run(paced), /^back-off/);
    t.match(await run(unpaced), { code: 'back-off' });
  });
});

t.test('500 slow hosts leave room for another, in whatever order they ask', async (t) => {
  const { limits } = parseSettings({});
  for (const hostOf of [(index) => index % 500, (index) => Math.floor(index / 64)]) {
    const connections = new ConnectionLimit(() => limits);
    for (let index = 0; index < 500 * 64; index++) connections.take(`slow${hostOf(index)}`, 'page');
    t.ok(connections.take('healthy', 'page'));
  }
});

t.test(
  'a queue longer than its tickets keeps its order and its gaps, and refuses those beyond their wait',
  async (t) => {
    const { replica, run } = startFleet(t);
    const one = replica();
    const answers = await run(
      Promise.all(Array.from({ length: 300 }, () => one.send(0.05, { maxWait: 13.52 }))),
    );
    const sent = answers.filter((answer) => typeof answer === 'number');
    t.same(
      sent,
      sent.map((_, index) => index * 50),
    );
    t.same(answers.slice(0, 271), sent.slice(0, 271));
    t.ok(sent.length <= 273, 'to within a tick of the fake clock');
    t.match(answers.at(-1), /^crawl-delay/);
  },
);

t.test('agents share a host', async (t) => {
  /** Sends one request after another until `untilMs`, and counts them. */
  async function crawl(send, untilMs) {
    let sent = 0;
    while (performance.now() < untilMs) if (typeof (await send()) === 'number') sent++;
    return sent;
  }

  await t.test('one that asks now and then passes three crawlers in other processes', async (t) => {
    const { replica, pass, run } = startFleet(t);
    const crawls = [replica(), replica(), replica()].map(({ send }) => crawl(() => send(1), 12_000));
    const reader = replica();
    for (const askedAt of [4500, 9500]) {
      await pass(askedAt - performance.now());
      t.equal(await run(reader.send(1, { maxWait: 1 })), askedAt + 500);
    }
    const counts = await run(Promise.all(crawls));
    t.ok(Math.max(...counts) - Math.min(...counts) <= 1, `${counts}`);
  });

  await t.test('a name gets one share, however many requests and replicas it has', async (t) => {
    const { replica, run } = startFleet(t);
    const [one, two] = [replica(), replica()];
    const wide = [one, one, two, two].map(({ send }) => crawl(() => send(1, { agent: 'wide' }), 12_000));
    const narrow = crawl(() => one.send(1, { agent: 'constructor' }), 12_000);
    const [count] = await run(Promise.all([narrow, ...wide]));
    t.ok(count >= 6 && count <= 7, `${count}`);
  });

  await t.test('a stream of new agents does not starve a crawler', async (t) => {
    const { replica, run } = startFleet(t);
    const { send } = replica();
    await run(send(1, { agent: 'crawler' }));
    let count = 0;
    const streams = [1, 2].map(() => crawl(() => send(1, { agent: `new${count++}` }), 14_000));
    const [sentAt] = await run(Promise.all([send(1, { agent: 'crawler' }), ...streams]));
    t.ok(sentAt <= 12_000, `${sentAt}`);
  });

  await t.test('they take turns for connections too, and each has its own waitingPerHost', async (t) => {
    const { replica, run } = startFleet(t);
    const one = replica({ connectionsPerHost: 1, waitingPerHost: 4 });
    const slowly = async (agent) => {
      const turn = await one.acquire(0, { agent });
      if (turn instanceof Refusal) return turn.code;
      setTimeout(() => turn.release(), 1000);
      return performance.now() / 1000;
    };
    t.same(await run(Promise.all([...'aaaaaabb'].map(slowly))), [0, 1, 3, 5, 6, 'overloaded', 2, 4]);
  });
});

t.test('rate limits', async (t) => {
  const { replica, pass, run, lock } = startFleet(t);
  const [one, two] = [replica(), replica()];
  const limit = (key, perMinute, isEnforced = true) => ({ key, perMinute, setting: key, isEnforced });
  const admitted = async (replicas, limits, count) => {
    const takes = Array.from({ length: count }, (_, n) => replicas[n % replicas.length].rates.take(limits));
    return (await run(Promise.all(takes))).filter((excess) => !excess?.isEnforced).length;
  };
  t.equal(await admitted([one, two], [limit('a', 7)], 20), 7, 'hold across replicas');
  await pass(60_000 / 7 + 1);
  t.equal(await admitted([two, one], [limit('a', 7)], 20), 1, 'refill');
  t.equal(await admitted([one, two], [limit('b', 5), limit('c', 2)], 4), 2);
  t.equal(await admitted([one, two], [limit('b', 5)], 9), 3, 'a refused request uses no allowance');
  t.equal(
    await admitted([one, two], [limit('d', 1, false), limit('e', 3)], 9),
    3,
    'an observed one stops nothing',
  );
  const release = lock();
  t.equal(await admitted([one], [limit('f', 4)], 9), 4, 'hold in each replica while the store fails');
  release();
});
