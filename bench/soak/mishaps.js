import { execFileSync } from 'node:child_process';
import { chmodSync, closeSync, openSync, readdirSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { folder } from '../../test/support/files.js';
import { sleep } from '../../test/support/wait.js';
import { Budget } from './budget.js';
import { FAULTS, ORDINARY } from './faults.js';
import { checkAudit, startProxy } from './proxy.js';
import { attempt, startTraffic } from './traffic.js';

const CLIENTS = 8;
const PAGE_BYTES = 4096;
// Root writes to a read-only folder, unless it gives up the right to.
const BOUND_BY_MODES = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : [];
// A killed proxy cannot reset a connection, which is the only sign of a cut that HTTP/1.0 has.
const FRAMED_FAULTS = FAULTS.filter(({ name }) => !name.includes('HTTP/1.0'));

/**
 * `before` is done to the state folder of a stopped proxy, and `during` to a proxy under load.
 * While a `degrades` mishap lasts, the proxy may refuse requests or refuse to start.
 */
const MISHAPS = [
  { name: 'SIGKILL', signal: 'SIGKILL' },
  { name: 'SIGTERM' },
  { name: 'Damaged cache database', before: damageCache },
  { name: 'Closed stdout', during: ({ child }) => child.stdout.destroy(), degrades: true, losesLines: true },
  {
    name: 'Full state folder',
    during: ({ pid }) => execFileSync('prlimit', [`--pid=${pid}`, '--fsize=0']),
    degrades: true,
  },
  { name: 'Read-only state folder', before: (stateDir) => setWritable(stateDir, false), degrades: true },
];

/** A second proxy, started again and again on one state folder, with a mishap in each life. Each happens at least once. */
export async function soakWithMishaps(seconds, soak) {
  const [stateDir, deadline] = [folder(), Date.now() + seconds * 1000];
  const lasting = { stateDir, keys: new Set(), budget: new Budget(soak.findings) };
  for (let life = 0; life < MISHAPS.length || Date.now() < deadline; life++) {
    const mishap = MISHAPS[life] ?? soak.random.pick(MISHAPS);
    soak.findings.tally(`Proxy: ${mishap.name}`, await live(mishap, lasting, soak));
    setWritable(stateDir, true);
  }
  await live({ name: 'the last start' }, lasting, soak);
}

async function live(
  { name, before, during, signal = 'SIGTERM', degrades, losesLines },
  { stateDir, keys, budget },
  soak,
) {
  const { findings, random } = soak;
  before?.(stateDir, random);
  budget.raiseIfReached();
  const proxy = await startProxy(stateDir, budget, soak, { wrapper: BOUND_BY_MODES });
  if (!proxy.url) {
    const { status, stderr } = await proxy.ended;
    findings.expect(
      'recovery',
      before && degrades && status === 2,
      `${name}: no start, status ${status}: ${stderr}`,
    );
    return 'would not start';
  }
  findings.expect('recovery', keys.add(await proxy.publishedKey()).size === 1, `${name}: the key changed`);
  if (!(before && degrades)) await attempt(proxy, ORDINARY[0], soak);

  let isExcused = degrades;
  const stopTraffic = startTraffic(proxy, CLIENTS, soak, {
    faults: FRAMED_FAULTS,
    isExcused: () => isExcused,
  });
  await sleep(random.below(1500));
  during?.(proxy);
  await sleep(during ? 2000 : random.below(1500));
  findings.expect(
    'process',
    !proxy.hasEnded(),
    `${name}: the proxy ended: ${proxy.output.stderr.slice(-1000)}`,
  );

  isExcused = true;
  const [{ status, stderr }] = await Promise.all([proxy.stop(signal), stopTraffic()]);
  if (signal === 'SIGKILL') return 'killed';
  findings.expect(
    'process',
    status === 0,
    `${name}: SIGTERM gave exit status ${status}: ${stderr.slice(-1000)}`,
  );
  if (!losesLines) checkAudit(proxy, soak);
  return 'ran';
}

/** Overwrites one page of the cache database, which is its header one time in two. */
function damageCache(stateDir, { below }) {
  const path = join(stateDir, 'cache.db');
  const page = below(2) * below(Math.max(statSync(path).size / PAGE_BYTES, 1));
  const file = openSync(path, 'r+');
  writeSync(file, Buffer.alloc(PAGE_BYTES, 'damage'), 0, PAGE_BYTES, page * PAGE_BYTES);
  closeSync(file);
}

function setWritable(stateDir, isWritable) {
  for (const name of ['.', ...readdirSync(stateDir, { recursive: true })]) {
    const { mode } = statSync(join(stateDir, name));
    chmodSync(join(stateDir, name), isWritable ? mode | 0o200 : mode & ~0o222);
  }
}
