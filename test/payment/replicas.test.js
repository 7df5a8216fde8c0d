// Replicas on a real Redis that loses data in every way.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'iovalkey';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { today } from '#lib/payment/caps.js';
import { Ledger } from '#lib/payment/ledger.js';
import { Spending } from '#lib/payment/spending.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { RedisStore } from '#lib/store/redis.js';
import { folder } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { eventually } from '../support/wait.js';

const PAGE = { requestId: '', url: '', host: 'a.test', micros: 10_000, currency: 'USD', scheme: 'rsl' };
const LOST = /store has lost some of today's payments/;

t.test('replicas with a cap of ten pages', needsRedis, async (t) => {
  const redis = await startRedis(t, '--appendonly', 'yes');
  const client = new Redis(redis.url).on('error', () => {});
  t.teardown(() => client.disconnect());
  t.beforeEach(() => client.flushall());
  const dayKey = `goodguest:1:payments:${today()}`;

  /** One that is not `listening` misses what the others do. Only a `patient` one waits for them to connect. */
  async function start(t, { stateDir = folder(), budget, isAlone, listening = true, patient } = {}) {
    const store = await RedisStore.open(redis.url, () => {});
    if (!listening) store.watch = () => {};
    if (!patient) store.server.awaitReplicas = () => {};
    const [ledger, warnings] = [new Ledger(stateDir), []];
    const spending = new Spending(ledger, isAlone ? {} : store, (line) => warnings.push(line));
    spending.configure(parseSettings({ budget: { currency: 'USD', perPage: 1, perDay: 0.1, ...budget } }));
    const stop = () => spending.close().then(() => store.close());
    t.teardown(stop);
    const replica = { spending, ledger, store, warnings, stateDir, stop };
    /** How many it could buy. */
    replica.buy = async (count) => {
      const results = await Promise.all(Array.from({ length: count }, () => spending.reserve(PAGE)));
      replica.refusal = results.find((result) => result instanceof Refusal);
      return results.filter((result) => !(result instanceof Refusal)).length;
    };
    replica.catchUp = () =>
      eventually(async () => ledger.checkpoint(today())?.entry === (await client.hget(dayKey, 'last')));
    return replica;
  }

  await t.test('go on after a restart that loses nothing, and stop after an empty one', async (t) => {
    const [buyer, idle] = await Promise.all([start(t), start(t)]);
    t.equal(await buyer.buy(3), 3);
    await redis.stop();
    t.has([await buyer.buy(1), buyer.refusal], [0, { code: 'store-unavailable' }]);
    await redis.start();
    await eventually(() => buyer.store.isAvailable);
    t.equal(await buyer.buy(3), 3);
    await idle.catchUp();
    await buyer.stop();
    await redis.stop();
    rmSync(join(redis.dir, 'appendonlydir'), { recursive: true });
    await redis.start();
    await eventually(() => client.hget(dayKey, 'lost'), 'the replica that never bought to tell the others');
    const fresh = await start(t, { patient: true });
    t.same([await fresh.buy(1), await idle.buy(1)], [0, 0]);
    t.match(fresh.refusal, { code: 'budget-exceeded', detail: LOST, grounds: { retryAfter: Number } });
    t.match([idle.spending.alerts, idle.warnings], [[LOST], [LOST]]);

    await fresh.stop();
    await idle.stop();
    await client.flushall();
    t.equal(await (await start(t, { stateDir: fresh.stateDir })).buy(1), 0, 'nor after a second loss');
  });

  await t.test('see an older snapshot, though others have bought from it since', async (t) => {
    const [one, two] = await Promise.all([1, 2].map(() => start(t, { listening: false })));
    await one.buy(1);
    const snapshot = await client.dumpBuffer(dayKey);
    await one.buy(1);
    await client.restore(dayKey, 0, snapshot, 'REPLACE');
    t.same([await two.buy(3), await one.buy(1), await two.buy(1)], [3, 0, 0]);
  });

  await t.test('are not stopped by a loss before the first payment', async (t) => {
    const replica = await start(t);
    await client.flushall();
    t.equal(await replica.buy(11), 10);
  });

  for (const isAlone of [false, true]) {
    await t.test(`count once what a copied folder spent ${isAlone ? 'without' : 'with'} Redis`, async (t) => {
      const first = await start(t, { isAlone });
      await first.buy(2);
      await first.stop();
      const copies = [folder(), folder(), folder()];
      for (const copy of copies) cpSync(first.stateDir, copy, { recursive: true });
      const replicas = await Promise.all(copies.map((stateDir) => start(t, { stateDir })));
      const counts = await Promise.all(replicas.map((replica) => replica.buy(9)));
      t.equal(counts[0] + counts[1] + counts[2], 8);
    });
  }

  await t.test('count what replicas of 0.2.0 spent, each once', async (t) => {
    const old = await start(t, { isAlone: true });
    await old.buy(2);
    const totals = { [old.ledger.id]: [20_000, 0], gone: [40_000, 10_000] };
    await client.set(`goodguest:1:spend:${today()}:USD::`, JSON.stringify(totals));
    t.equal(await (await start(t, { stateDir: old.stateDir })).buy(10), 5);
  });

  await t.test('buy nothing through a store that could forget, unless the operator vouches', async (t) => {
    const [wary, trusting] = await Promise.all([start(t), start(t, { budget: { storeIsDurable: true } })]);
    for (const [cause, bad, good] of [
      [/no append-only file/, ['appendonly', 'no'], ['appendonly', 'yes']],
      [/drops keys/, ['maxmemory', '1gb', 'maxmemory-policy', 'volatile-lru'], ['maxmemory', '0']],
    ]) {
      await client.config('SET', ...bad);
      t.same([await wary.buy(1), await trusting.buy(1), trusting.spending.alerts], [0, 1, []]);
      t.match([wary.refusal.detail, wary.spending.alerts], [cause, [cause]]);
      await client.config('SET', ...good);
      t.same([await wary.buy(1), wary.spending.alerts], [1, []]);
    }
  });

  await t.test('all stop buying from a host that overcharges one', async (t) => {
    const [one, two] = await Promise.all([start(t), start(t)]);
    await one.spending.settle(await one.spending.reserve(PAGE), { micros: 10_000, claimed: 'USD 9' });
    t.match([await two.buy(1), two.refusal.detail], [0, /claimed more/]);
    t.has(await two.spending.preview({ ...PAGE, host: 'b.test' }), { micros: PAGE.micros });
  });

  await t.test('get back what a full disk kept one from recording', async (t) => {
    const [broken, sound] = await Promise.all([start(t), start(t)]);
    broken.ledger.add = () => Promise.reject(new Error('disk full'));
    t.same([await broken.buy(4), await sound.buy(11)], [0, 10]);
  });

  for (const isAlone of [false, true]) {
    await t.test(`book a licence once ${isAlone ? 'on one state folder' : 'on Redis'}`, async (t) => {
      const options = () => (isAlone ? { isAlone, stateDir } : {});
      const stateDir = folder();
      const [one, two] = [await start(t, options()), await start(t, options())];
      const buy = ({ spending }, licence, getToken = () => 'token') =>
        spending.buyLicence({ ...PAGE, licence }, getToken);
      const refuse = () => new Refusal('licence-payment', '');
      await Promise.all([buy(one, 'a', refuse), buy(one, 'a', refuse)]);
      t.same(one.ledger.entries(today()), [], 'nothing is booked without a token');
      const outcomes = await Promise.all([one, two, one, two].map((replica) => buy(replica, 'a')));
      t.equal(outcomes.filter(({ isPaid }) => isPaid).length, 1);
      // The second gets its token on the strength of the first one's booking, which then gets none.
      await buy(one, 'b', () => buy(two, 'b').then(refuse));
      t.equal(await one.buy(10), 8);
    });
  }
});
