// Replicas through failovers under Redis Sentinel. Run from the built project's root: node .ci/sentinel.test.js
import { Redis } from 'iovalkey';
import t from 'tap';
import { serve } from '../test/support/commands.js';
import { save } from '../test/support/files.js';
import { startRedis } from '../test/support/redis.js';
import { closedAddress, startSite } from '../test/support/site.js';
import { gapsAt } from '../test/support/terms.js';
import { eventually } from '../test/support/wait.js';

const PASSWORD = 'p@ss/w0rd';
const SERVER = ['--appendonly', 'yes', '--repl-diskless-sync-delay', '0'];
const GUARDED = ['--requirepass', PASSWORD, '--masterauth', PASSWORD];
t.setTimeout(300_000);

/** A primary, its standby and a Sentinel, and two proxies whose URL names a dead Sentinel first. */
async function startFleet(t, { sentinelLine = '', ...settings } = {}) {
  const clientOf = ({ port }, options) => {
    const client = new Redis(port, '127.0.0.1', { password: PASSWORD, ...options }).on('error', () => {});
    t.teardown(() => client.disconnect());
    return client;
  };
  const primary = await startRedis(t, ...SERVER, ...GUARDED);
  const standby = await startRedis(t, ...SERVER, ...GUARDED, '--replicaof', '127.0.0.1', primary.port);
  [primary.client, standby.client] = [clientOf(primary), clientOf(standby)];
  await eventually(async () => /master_link_status:up/.test(await standby.client.info('replication')));
  const lines = [
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    `sentinel auth-pass main ${PASSWORD}`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 5000',
    sentinelLine,
  ];
  const sentinel = await startRedis(t, save('sentinel.conf', lines.join('\n')), '--sentinel');
  sentinel.client = clientOf(sentinel, { username: 'default' });
  await eventually(() => /\+slave/.test(sentinel.log()));
  const store = `redis+sentinel://:${encodeURIComponent(PASSWORD)}@${await closedAddress()},127.0.0.1:${sentinel.port}/main`;
  const proxies = await Promise.all([1, 2].map(() => serve(t, { store, ...settings })));
  const switched = () => eventually(() => /\+switch-master/.test(sentinel.log()), 'the failover', 60);
  return { primary, standby, sentinel, proxies, switched };
}

for (const [name, fail, sentinelLine] of [
  ['is killed', ({ primary }) => primary.stop()],
  ['hangs', ({ primary }) => primary.signal('SIGSTOP'), `requirepass ${PASSWORD}`],
  ['is replaced while it runs', ({ sentinel }) => sentinel.client.call('SENTINEL', 'FAILOVER', 'main')],
]) {
  t.test(`a Crawl-delay holds when the primary ${name}`, { timeout: 120_000 }, async (t) => {
    const fleet = await startFleet(t, { sentinelLine });
    const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 0.3' });
    let count = 0;
    const get = async (proxy) => (await proxy.get(`${site.url}/${count++}`)).status;
    const burst = () => Promise.all([...fleet.proxies, ...fleet.proxies].map(get));
    t.same(await burst(), [200, 200, 200, 200]);
    await fail(fleet);
    await fleet.switched();
    for (const proxy of fleet.proxies) await eventually(async () => (await get(proxy)) === 200);
    t.same(await burst(), [200, 200, 200, 200]);
    t.same(
      gapsAt(site).filter((gap) => gap < 250),
      [],
    );
    t.match(await fleet.standby.client.info('commandstats'), /cmdstat_eval/, 'on the new primary');
    for (const { output } of fleet.proxies) t.notMatch(output.stderr + output.stdout, /w0rd|WARN/);
  });
}

for (const [name, isBehind, total] of [
  ['goes on to the cap', false, 5],
  ['stops for the day if the standby lacks a payment', true, 2],
]) {
  t.test(`after a failover, buying ${name}`, { timeout: 120_000 }, async (t) => {
    const budget = { currency: 'USD', perPage: 0.01, perDay: 0.05 };
    const { primary, standby, proxies, switched } = await startFleet(t, { budget });
    const sell = ({ headers }, response) =>
      response.writeHead(headers['crawler-exact-price'] ? 200 : 402, { 'crawler-price': 'USD 0.01' }).end();
    const site = await startSite(t, { '/a': sell }, { tls: true });
    const buy = (proxy) => proxy.get(`${site.url}/a`);
    await buy(proxies[0]);
    await primary.client.wait(1, 0);
    if (isBehind) {
      await standby.client.config('SET', 'masterauth', 'wrong');
      await primary.client.client('KILL', 'TYPE', 'replica');
    }
    await buy(proxies[0]);
    if (!isBehind) await primary.client.wait(1, 0);
    await primary.stop();
    await switched();
    await eventually(async () => (await buy(proxies[1])).code === 'budget-exceeded');
    t.equal(site.requests.filter(({ headers }) => headers['crawler-exact-price']).length, total);
  });
}
