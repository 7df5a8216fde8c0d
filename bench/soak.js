// `npm run soak`. Exits 1 if the proxy broke a promise.
import { Findings, PROMISES } from './soak/findings.js';
import { soakWithMishaps } from './soak/mishaps.js';
import { startSites } from './soak/sites.js';
import { LEAST_SECONDS_FOR_TRENDS, soakSteadily } from './soak/steady.js';
import { figure, printTable } from './support/figures.js';
import { script, wholeNumber } from './support/options.js';
import { requirePrograms } from './support/processes.js';
import { seeded } from './support/random.js';

const { seconds, seed } = script(
  'npm run soak --',
  'Mixes faults of sites, clients and the machine, on loopback.',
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
requirePrograms({ prlimit: 'util-linux', setpriv: 'util-linux' });

const [findings, random, teardowns] = [new Findings(), seeded(seed), []];
const sites = await startSites({ teardown: (stop) => teardowns.push(stop) }, findings, random);
let requests = 0;
const soak = { findings, random, sites, nextSerial: () => ++requests };
const quarters = await soakSteadily(seconds, soak, soakWithMishaps(seconds, soak));
for (const stop of teardowns) stop();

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
