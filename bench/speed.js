// `npm run bench`. The method and the current figures are in docs/performance.md.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';
import { Argument } from 'commander';
import { measureDecision } from './speed/decision.js';
import { CONNECTIONS } from './speed/load.js';
import { measureFirstVisits, measureLoad, measureStart } from './speed/measure.js';
import { startNginx } from './speed/nginx.js';
import { PROXIES } from './speed/proxies.js';
import { printReport } from './speed/report.js';
import { SCENARIOS } from './speed/scenarios.js';
import { script, wholeNumber } from './support/options.js';
import { requirePrograms, start } from './support/processes.js';

const ALL = [...Object.keys(SCENARIOS), 'crowd', 'decision', 'start'];

const program = script(
  'npm run bench --',
  'Measures goodguest beside Squid and a bare http-proxy, on loopback.',
)
  .addArgument(new Argument('[scenario...]', 'all by default; crowd is 100,000 sites, run once').choices(ALL))
  .option('--rounds <count>', 'how often each proxy runs each scenario', wholeNumber, 5)
  .option('--seconds <count>', 'the length of each timed load', wholeNumber, 5)
  .option('--json <file>', "save every round's figures")
  .option('--profile <folder>', 'save a CPU profile of goodguest for each scenario (this slows it)')
  .parse();
const { rounds, seconds, json, profile } = program.opts();
const chosen = ALL.filter((name) => program.args.length === 0 || program.args.includes(name));

requirePrograms({ nginx: 'nginx', squid: 'squid', wrk: 'wrk' });
const site = await startNginx();
const results = {};

// Rounds are interleaved, and the proxies take turns to go first, so that a machine's moods fall on all alike.
for (let round = 0; round < rounds; round++) {
  for (const name of chosen) await measure(name, round);
}
await site.stop();

const squid = /Version (\S+)/.exec((await start('squid', ['-v']).ended).stdout)?.[1];
console.log(
  `Node ${process.versions.node}, Squid ${squid}, ${availableParallelism()} cores of ${cpus()[0].model}.`,
);
console.log(`Rounds: ${rounds} of ${seconds} s, at ${CONNECTIONS} connections.`);
printReport(results);
if (json) writeFileSync(json, `${JSON.stringify(results, null, 2)}\n`);

async function measure(name, round) {
  if (name === 'crowd' && round > 0) return;
  const options = {
    site,
    seconds,
    profile: profile && { folder: resolve(profile), name: `${name}.cpuprofile` },
  };
  const announce = (proxy = '') => console.error(`Round ${round + 1} of ${rounds}: ${name} ${proxy}`);
  const scenario = SCENARIOS[name];
  if (!scenario) {
    announce();
    const alone = {
      crowd: () => measureFirstVisits(100_000, options),
      decision: measureDecision,
      start: measureStart,
    };
    (results[name] ??= []).push(await alone[name](options));
    return;
  }
  const proxies = PROXIES.filter((proxy) => !(scenario.refused && proxy === 'http-proxy'));
  for (const turn of proxies.keys()) {
    const proxy = proxies[(turn + round) % proxies.length];
    announce(proxy);
    ((results[name] ??= {})[proxy] ??= []).push(await measureLoad(proxy, scenario, options));
  }
}
