import { folder } from '../../test/support/files.js';
import { eventually, sleep } from '../../test/support/wait.js';
import { figure, median } from '../support/figures.js';
import { memoryOf, socketsOf } from '../support/processes.js';
import { Budget } from './budget.js';
import { FAULTS } from './faults.js';
import { checkAudit, startProxy } from './proxy.js';
import { attempt, startTraffic } from './traffic.js';

const CLIENTS = 32;
/** Until then Node's heap is still growing to its working size. */
export const LEAST_SECONDS_FOR_TRENDS = 120;
const MOST_GROWTH = 1.15;

/**
 * One proxy that lives through the whole run, with reloads and a stdout that blocks for two seconds in ten.
 * `others` is the rest of the soak, which shares the sites. Returns the samples, in quarters.
 */
export async function soakSteadily(seconds, soak, others) {
  const { findings, sites } = soak;
  const proxy = await startProxy(folder(), new Budget(findings), soak);
  if (!proxy.url) throw new Error(`The proxy did not start:\n${proxy.output.stderr}`);
  const socketsAtRest = socketsOf(proxy.pid);

  // Each fault once, so that even a short run meets them all.
  const firstRound = Promise.all(FAULTS.map((fault) => attempt(proxy, fault, soak)));
  const stopTraffic = startTraffic(proxy, CLIENTS, soak);
  const samples = [];
  for (let second = 1; second <= seconds && !proxy.hasEnded(); second++) {
    samples.push({ megabytes: memoryOf(proxy.pid).now, sockets: socketsOf(proxy.pid) });
    if (second % 10 === 3) proxy.child.stdout.pause();
    if (second % 10 === 5) proxy.child.stdout.resume();
    if (second % 10 === 7) {
      proxy.budget.raiseIfReached();
      proxy.reload();
    }
    if (second % 30 === 0)
      console.error(
        `${second} s: ${figure(proxy.requests.length)} requests, ${figure(samples.at(-1).megabytes)} MB`,
      );
    await sleep(1000);
  }
  proxy.child.stdout.resume();
  await Promise.all([firstRound, stopTraffic(), others]);

  findings.expect(
    'process',
    !proxy.hasEnded(),
    `The steady proxy ended: ${proxy.output.stderr.slice(-1000)}`,
  );
  if (!proxy.hasEnded()) {
    const isAtRest = () => {
      sites.closeIdleConnections();
      return sites.underWay() === 0 && socketsOf(proxy.pid) <= socketsAtRest;
    };
    const rested = await eventually(isAtRest).catch(() => false);
    const left = `${socketsOf(proxy.pid) - socketsAtRest} sockets and ${sites.underWay()} requests to sites`;
    findings.expect('sockets', rested, `${left} outlived their clients`);
    const { status } = await proxy.stop('SIGTERM');
    findings.expect('process', status === 0, `SIGTERM gave exit status ${status}`);
  }
  checkAudit(proxy, soak);

  const quarters = inQuarters(samples);
  if (samples.length >= LEAST_SECONDS_FOR_TRENDS) checkTrends(quarters, findings);
  return quarters;
}

function inQuarters(samples) {
  return [0, 1, 2, 3].map((n) => {
    const part = samples.slice(
      Math.floor((n * samples.length) / 4),
      Math.ceil(((n + 1) * samples.length) / 4),
    );
    return {
      megabytes: median(part.map((each) => each.megabytes)),
      sockets: median(part.map((each) => each.sockets)),
    };
  });
}

/** The first quarter is warm-up. */
function checkTrends([, early, , late], findings) {
  const memory = `Memory grew from ${figure(early.megabytes)} MB to ${figure(late.megabytes)} MB`;
  findings.expect('memory', late.megabytes <= early.megabytes * MOST_GROWTH, memory);
  findings.expect(
    'sockets',
    late.sockets <= early.sockets + CLIENTS,
    `Sockets grew from ${early.sockets} to ${late.sockets}`,
  );
}
