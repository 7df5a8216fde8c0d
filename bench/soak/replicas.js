import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { folder } from '../../test/support/files.js';
import { startRedis } from '../../test/support/redis.js';
import { eventually, sleep } from '../../test/support/wait.js';
import { Budget } from './budget.js';
import { FAULTS, PACED, PURCHASES } from './faults.js';
import { checkAudit, startProxy } from './proxy.js';
import { attempt, startTraffic } from './traffic.js';

const CLIENTS = 4;
const HEALTHY_MS = 3000;

/** Only a request that needs a turn or a payment may be refused for want of the store. */
const allowingOutage = (fault) =>
  fault.needsStore ? { ...fault, endings: [...fault.endings, 'store-unavailable'] } : fault;

/** Two replicas on one Redis, which fails again and again. Each kind of failure happens at least once. */
export async function soakReplicas(seconds, owner, soak) {
  const { findings, random } = soak;
  const deadline = Date.now() + seconds * 1000;
  const [redis, budget] = [await startRedis(owner, '--appendonly', 'yes'), new Budget(findings)];
  const replicas = await Promise.all(
    [1, 2].map(() => startProxy(folder(), budget, soak, { store: redis.url })),
  );
  const unstarted = replicas.find(({ url }) => !url);
  if (unstarted) throw new Error(`A replica did not start:\n${unstarted.output.stderr}`);

  async function pause() {
    redis.signal('SIGSTOP');
    await sleep(500 + random.below(3000));
    redis.signal('SIGCONT');
  }
  async function restartAfter(downMs, { isEmpty }) {
    await redis.stop();
    if (isEmpty) rmSync(join(redis.dir, 'appendonlydir'), { recursive: true });
    await sleep(downMs);
    await redis.start();
  }
  const outages = [
    { name: 'Redis: paused', happen: pause },
    { name: 'Redis: restarted', happen: () => restartAfter(0, { isEmpty: false }) },
  ];
  const losses = [
    { name: 'Redis: restarted empty', happen: () => restartAfter(0, { isEmpty: true }) },
    { name: 'Redis: down for 4 s, then empty', happen: () => restartAfter(4000, { isEmpty: true }) },
  ];

  // The store matters to few of the faults, so those come more often here.
  const weighted = [
    ...FAULTS,
    ...Array(5)
      .fill([PACED, ...PURCHASES])
      .flat(),
  ];
  const faults = weighted.map(allowingOutage);
  const stops = replicas.map((replica) => startTraffic(replica, CLIENTS, soak, { faults }));
  async function survive({ name, happen }) {
    await happen();
    for (const replica of replicas) {
      const takesTurns = async () => (await attempt(replica, allowingOutage(PACED), soak)) === '200';
      const hasRecovered = await eventually(takesTurns).catch(() => false);
      findings.expect('recovery', hasRecovered, `${name}: a replica never got a turn again`);
      findings.tally(name, hasRecovered ? 'recovered' : 'stuck');
    }
  }
  for (let n = 0; n < outages.length || Date.now() < deadline - (seconds * 1000) / 3; n++) {
    await sleep(HEALTHY_MS);
    budget.raiseIfReached();
    for (const replica of replicas) replica.reload();
    await survive(outages[n] ?? random.pick(outages));
  }
  // A loss ends the day's buying, so losses come last. The caps stay, so that any purchase too many shows.
  for (let n = 0; n < losses.length || Date.now() < deadline; n++) {
    await sleep(HEALTHY_MS);
    await survive(losses[n] ?? random.pick([...outages, ...losses]));
  }
  await sleep(HEALTHY_MS);
  await Promise.all(stops.map((stop) => stop()));

  for (const replica of replicas) {
    findings.expect('process', !replica.hasEnded(), `A replica ended: ${replica.output.stderr.slice(-1000)}`);
    const { status } = await replica.stop('SIGTERM');
    findings.expect('process', status === 0, `SIGTERM gave a replica exit status ${status}`);
    checkAudit(replica, soak);
  }
}
