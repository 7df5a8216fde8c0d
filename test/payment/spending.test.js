import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Ledger } from '#lib/payment/ledger.js';
import { formatMicros, parseMicros } from '#lib/payment/money.js';
import { Spending } from '#lib/payment/spending.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { folder } from '../support/files.js';

t.test('money is exact, and rounded up', async (t) => {
  const texts = ['0.07', '.5', '5', '0.0000011', '-1', '1e3', '', '.', '1,5', '9999999999'];
  t.same(texts.map(parseMicros), [70_000, 500_000, 5e6, 2, ...Array(6).fill(undefined)]);
  t.same([70_000, 5e6, 1500, 1].map(formatMicros), ['0.07', '5.00', '0.0015', '0.000001']);
});

const GENERAL = { currency: 'USD', perPage: 0.03, perDay: 0.1, perHostPerDay: 0.06 };
const OWN = { currency: 'USD', perPage: 0.02, perDay: 0.04, agent: 'b' };

const step = fc.record({
  // Processes 0 and 1 share a state folder; 2 is another replica.
  process: fc.nat(2),
  host: fc.constantFrom('x', 'y', 'z'),
  agent: fc.constantFrom('a', 'b'),
  micros: fc.constantFrom(10_000, 20_000, 30_000, 40_000),
  fate: fc.constantFrom('charged', 'cheaper', 'error', 'lost', 'killed'),
});

t.test('no order of requests, failures and kills spends past a cap', async (t) => {
  const seen = { bought: 0, refused: 0 };
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.array(step, { minLength: 12, maxLength: 24 }),
    fc.infiniteStream(fc.nat(11)),
    async (scheduler, steps, dice) => {
      const records = new Map();
      const later = (work) => scheduler.schedule(Promise.resolve()).then(work);
      const store = {
        read: (key) => later(() => records.get(key)),
        update: (key, change) =>
          later(() => {
            // A write can fail before it takes effect, or after.
            const die = dice.next().value;
            const { value, result } = change(records.get(key), Date.now());
            if (die !== 10) records.set(key, value);
            return die >= 10 ? new Refusal('store-unavailable', 'down') : result;
          }),
      };
      const folders = [folder(), folder()];
      const ledgers = [];
      const start = (index) =>
        new Spending(ledgers[ledgers.push(new Ledger(folders[index >> 1])) - 1], store, t.fail);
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
        const reservation = await processes[process].reserve(
          purchase,
          agent === 'b' ? [GENERAL, OWN] : [GENERAL],
        );
        if (reservation instanceof Refusal) return void seen.refused++;
        seen.bought++;
        const charged = fate === 'error' ? 0 : fate === 'cheaper' ? micros / 2 : micros;
        billed.push({ host, agent, charged });
        await later();
        if (fate === 'killed') processes[process] = start(process);
        else if (fate !== 'lost') await reservation.settle(charged);
      };
      await scheduler.waitFor(Promise.all(steps.map(run)));
      for (const ledger of ledgers) ledger.close();

      const sum = (counts) => billed.filter(counts).reduce((total, { charged }) => total + charged, 0);
      assert.ok(sum(() => true) <= 100_000);
      assert.ok(sum(({ agent }) => agent === 'b') <= 40_000);
      for (const name of ['x', 'y', 'z']) assert.ok(sum(({ host }) => host === name) <= 60_000);
      assert.ok(billed.every(({ agent, charged }) => charged <= (agent === 'b' ? 20_000 : 30_000)));
    },
  );
  await fc.assert(property, { seed: 12, numRuns: 25 });
  t.ok(seen.bought > 100 && seen.refused > 100, `both outcomes are common: ${JSON.stringify(seen)}`);
});
