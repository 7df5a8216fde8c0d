// Caps across real processes: on one state folder, and as replicas on Redis.
import t from 'tap';
import { goodguest, serve } from '../support/commands.js';
import { folder } from '../support/files.js';
import { needsRedis, startRedis } from '../support/redis.js';
import { startSite } from '../support/site.js';
import { variants } from '../support/variants.js';
import { eventually } from '../support/wait.js';

const budget = { currency: 'USD', perPage: 0.01, perDay: 0.07 };

for (const [name, options, share] of variants(
  [['one state folder', {}, async () => ({ stateDir: folder() })]],
  [['Redis', needsRedis, async (t) => ({ store: (await startRedis(t, '--appendonly', 'yes')).url })]],
)) {
  t.test(`a cap holds on ${name}, through a kill`, options, async (t) => {
    const answer = (isHeld) => (request, response) => {
      if (!request.headers['crawler-exact-price'])
        response.writeHead(402, { 'crawler-price': 'USD 0.01' }).end();
      else if (!isHeld) response.writeHead(200, { 'crawler-charged': 'USD 0.01' }).end('page');
    };
    const site = await startSite(t, { '/held': answer(true), '/a': answer(false) }, { tls: true });
    const offers = () => site.requests.filter(({ headers }) => headers['crawler-exact-price']).length;
    const settings = { budget, ...(await share(t)) };
    const [killed, one, two] = await Promise.all([1, 2, 3].map(() => serve(t, settings)));
    killed.get(`${site.url}/held`).catch(() => {});
    await eventually(() => offers() === 1);
    await killed.stop();

    const answers = await Promise.all(
      Array.from({ length: 20 }, (_, n) => [one, two][n % 2].get(`${site.url}/a`)),
    );
    t.same([offers(), answers.filter(({ code }) => code === 'budget-exceeded').length], [7, 14]);
    const { stdout } = await goodguest(['spend', '--json', '--config', killed.configFile]);
    const { today, payments } = JSON.parse(stdout);
    t.equal(today, settings.store ? '0.01' : '0.07');
    t.has(payments[0], { url: `${site.url}/held`, amount: '0.01', settled: false });
  });
}
