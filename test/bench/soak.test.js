import t from 'tap';
import { checkPrivacy, secretOf } from '../../bench/soak/agents.js';
import { Budget } from '../../bench/soak/budget.js';
import { Findings } from '../../bench/soak/findings.js';

/** A fresh budget. `buy` charges for `count` pages, and returns how often the promise has broken so far. */
function shop() {
  const findings = new Findings();
  const budget = new Budget(findings);
  const buy = (count, purchase) => {
    for (let n = 0; n < count; n++) budget.charge({ agent: 'reader', host: 'a', ...purchase });
    return findings.byPromise.get('budget').broken;
  };
  return { budget, buy };
}

t.test('each cap that the proxy is given breaks the promise at its next cent', async (t) => {
  const { general, trainer } = shop().budget.settings;
  t.strictSame([general.perDay, general.perHostPerDay, trainer.perDay], [0.12, 0.08, 0.03]);
  const [host, agent, all] = [shop(), shop(), shop()];
  t.strictSame([host.buy(8), host.buy(1)], [0, 1]);
  t.strictSame([agent.buy(3, { agent: 'trainer' }), agent.buy(1, { agent: 'trainer' })], [0, 1]);
  t.strictSame([all.buy(6), all.buy(6, { host: 'b' }), all.buy(1)], [0, 0, 1]);
});

t.test('a cap is raised only after it has refused a page', async (t) => {
  const { budget, buy } = shop();
  budget.raiseIfReached();
  budget.noteRefusal();
  budget.raiseIfReached();
  budget.raiseIfReached();
  t.strictSame([budget.settings.general.perHostPerDay, buy(16), buy(1)], [0.16, 0, 1]);
});

t.test("another agent's secret breaks the promise, in the body or in a header", async (t) => {
  const broken = (headers, body) => {
    const findings = new Findings();
    checkPrivacy(findings, 'A page', { agent: 'reader', headers, body: Buffer.from(body) });
    return findings.byPromise.get('privacy').broken;
  };
  const [own, other] = ['reader', 'trainer'].map(secretOf);
  t.strictSame(
    [broken({ a: own }, own), broken({}, other), broken({ 'set-cookie': [other] }, '')],
    [0, 1, 1],
  );
});
