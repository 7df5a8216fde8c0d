// `npm run soak`. Exits 1 if the proxy broke a promise.
import { Findings, PROMISES } from './soak/findings.js';
import { soakWithMishaps } from './soak/mishaps.js';
import { soakReplicas } from './soak/replicas.js';
import { startSites } from './soak/sites.js';
import { LEAST_SECONDS_FOR_TRENDS, soakSteadily } from './soak/steady.js';
import { figure, printTable } from './support/figures.js';
import { script, wholeNumber } from './support/options.js';
import { withOwner } from './support/owner.js';
import { requirePrograms } from './support/processes.js';
import { seeded } from './support/random.js';

const LEAST_SECONDS_FOR_EVERY_ENDING = 30;

const { seconds, seed } = script(
  'npm run soak --',
  'Mixes faults of sites, clients, Redis and the machine, on loopback.',
)
  .option(
    '--seconds <count>',
    `how long; trends are judged from ${LEAST_SECONDS_FOR_TRENDS}`,
    wholeNumber,
    300,
  )
  .option('--seed <number>', 'picks the mix', wholeNumber, 1)
  .parse()
  .opts();
requirePrograms({ prlimit: 'util-linux', setpriv: 'util-linux', 'redis-server': 'redis-server' });

const [findings, random] = [new Findings(), seeded(seed)];
let requests = 0;
const quarters = await withOwner(async (owner) => {
  const sites = await startSites(owner, findings, random);
  const soak = { findings, random, sites, nextSerial: () => ++requests };
  const others = Promise.all([soakReplicas(seconds, owner, soak), soakWithMishaps(seconds, soak)]);
  return soakSteadily(seconds, soak, others);
});
// A cache that never answers would keep every secret, and a proxy that buys nothing would keep every cap.
for (const [name, ending] of [
  ['Cache: a page', '200 (hit)'],
  ['Payment: a page', '200'],
]) {
  const isSeen = findings.endings.get(name)?.[ending] > 0;
  if (seconds >= LEAST_SECONDS_FOR_EVERY_ENDING)
    findings.expect('answers', isSeen, `"${name}" never ended as ${ending}`);
}

console.log(`${figure(requests)} requests in ${seconds} s; seed ${seed}, Node ${process.versions.node}.`);
const inWords = (counts) =>
  Object.entries(counts)
    .map(([ending, count]) => `${ending}: ${figure(count)}`)
    .join(', ');
printTable(
  'How each case ended',
  ['Case', 'Endings'],
  Array.from(findings.endings, ([name, counts]) => [name, inWords(counts)]).sort(),
);
printTable(
  'The proxy that ran throughout',
  ['Quarter', 'Median MB', 'Median sockets'],
  quarters.map(({ megabytes, sockets }, n) => [n + 1, megabytes, sockets].map(figure)),
);
printTable(
  'Promises',
  ['Promise', 'Checks', 'Verdict'],
  Array.from(findings.byPromise, ([name, { checked, broken }]) => [
    PROMISES[name],
    figure(checked),
    broken > 0
      ? `BROKEN ${figure(broken)} times`
      : checked > 0
        ? 'kept'
        : 'not judged: the run was too short',
  ]),
);
for (const [name, { examples }] of findings.byPromise) {
  for (const example of examples) console.log(`\n${name}: ${example}`);
  if (examples.length > 0) process.exitCode = 1;
}
