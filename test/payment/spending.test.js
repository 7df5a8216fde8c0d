import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { Ledger } from '#lib/payment/ledger.js';
import { formatMicros, parseMicros } from '#lib/payment/money.js';
import { Spending } from '#lib/payment/spending.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { RedisStore } from '#lib/store/redis.js';
import { folder } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';

t.test('money is exact, and rounded up', async (t) => {
  const texts = ['0.07', '.5', '5', '0.0000011', '-1', '1e3', '', '.', '1,5', '9999999999'];
  t.same(texts.map(parseMicros), [70_000, 500_000, 5e6, 2, ...Array(6).fill(undefined)]);
  t.same([70_000, 5e6, 1500, 1].map(formatMicros), ['0.07', '5.00', '0.0015', '0.000001']);
});

const settings = parseSettings({
  budget: { currency: 'USD', perPage: 0.03, perDay: 0.1, perHostPerDay: 0.06 },
  agents: { b: { password: 'b', budget: { currency: 'USD', perPage: 0.02, perDay: 0.04 } } },
});

const step = fc.record({
  process: fc.nat(2),
  host: fc.constantFrom('x', 'y', 'z'),
  agent: fc.constantFrom('a', 'b'),
  micros: fc.constantFrom(10_000, 20_000, 30_000, 40_000),
  fate: fc.constantFrom('charged', 'cheaper', 'error', 'lost', 'killed'),
});

/** Three processes buy in any order. `share` gives their store, and the state folder of each. */
async function checkCaps(t, share) {
  const seen = { bought: 0, refused: 0 };
  const steps = fc.array(step, { minLength: 12, maxLength: 24 });
  const property = fc.asyncProperty(steps, fc.infiniteStream(fc.nat(11)), async (steps, dice) => {
    const roll = () => dice.next().value;
    const later = () => new Promise((resolve) => setTimeout(resolve, roll()));
    const { store, folders } = await share(roll);
    const started = [];
    const start = (index) => {
      const spending = new Spending(new Ledger(folders[index]), store, t.fail);
      spending.configure(settings);
      return started[started.push(spending) - 1];
    };
    const processes = [0, 1, 2].map(start);
    const billed = [];

    const run = async ({ process, host, agent, micros, fate }) => {
      await later();
      const purchase = {
        requestId: '',
        url: '',
        host,
        agent,
        micros,
        currency: 'USD',
        scheme: 'pay-per-crawl',
      };
      const spending = processes[process];
      const reservation = await spending.reserve(purchase);
      if (reservation instanceof Refusal) return void seen.refused++;
      seen.bought++;
      const charged = fate === 'error' ? 0 : fate === 'cheaper' ? micros / 2 : micros;
      billed.push({ host, agent, charged });
      await later();
      if (fate === 'killed') processes[process] = start(process);
      else if (fate !== 'lost') await spending.settle(reservation, { micros: charged });
    };
    await Promise.all(steps.map(run));
    await Promise.all(started.map((spending) => spending.close()));

    const sum = (counts) => billed.filter(counts).reduce((total, { charged }) => total + charged, 0);
    assert.ok(sum(() => true) <= 100_000);
    assert.ok(sum(({ agent }) => agent === 'b') <= 40_000);
    for (const name of ['x', 'y', 'z']) assert.ok(sum(({ host }) => host === name) <= 60_000);
    assert.ok(billed.every(({ agent, charged }) => charged <= (agent === 'b' ? 20_000 : 30_000)));
  });
  await fc.assert(property, { seed: 12, numRuns: 10 });
  t.ok(seen.bought > 30 && seen.refused > 30, `both outcomes are common: ${JSON.stringify(seen)}`);
}

t.test('no order of requests, failures and kills spends past a cap', async (t) => {
  await t.test('on one state folder', (t) =>
    checkCaps(t, () => ({ store: {}, folders: Array(3).fill(folder()) })),
  );
  await t.test('on Redis', needsRedis, async (t) => {
    const redis = await RedisStore.open((await startRedis(t, '--appendonly', 'yes')).url, () => {});
    t.teardown(() => redis.close());
    await checkCaps(t, async (roll) => {
      await redis.server.evaluate("return redis.call('FLUSHALL')", [], '');
      // A script can fail before it takes effect, or after.
      async function evaluate(...call) {
        const die = roll();
        const reply = die === 10 ? undefined : await redis.server.evaluate(...call);
        return die === 11 ? undefined : reply;
      }
      const store = { read() {}, watch() {}, server: { ...redis.server, evaluate } };
      const shared = folder();
      return { store, folders: [shared, shared, folder()] };
    });
  });
});
