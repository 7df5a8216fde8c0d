// `npm run bench`. The method and the current figures are in bench/README.md.
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';
import { Argument, InvalidArgumentError } from 'commander';
import { measureStalledClients, measureTinyChunks } from './speed/cache-memory.js';
import { measureDecision } from './speed/decision.js';
import { measureFirstPage } from './speed/first-page.js';
import { measureHeads } from './speed/heads.js';
import { measureHistory, measureReport } from './speed/history.js';
import { CONNECTIONS } from './speed/load.js';
import { measureFirstVisits, measureLoad, measureRun, measureStart } from './speed/measure.js';
import { startNginx } from './speed/nginx.js';
import { printReport } from './speed/report.js';
import { SCENARIOS } from './speed/scenarios.js';
import { measureWaiting } from './speed/waiting.js';
import { script, wholeNumber } from './support/options.js';
import { requirePrograms, start } from './support/processes.js';

/** What is measured of goodguest alone. Those that are long, or repeat within themselves, run `once`. */
const OTHERS = {
  crowd: { run: (options) => measureFirstVisits(100_000, options), once: true },
  waiting: { run: ({ profile }) => measureWaiting({ profile }), once: true },
  'waiting-redis': { run: ({ profile }) => measureWaiting({ profile, store: 'Redis' }), once: true },
  first: { run: measureFirstPage, once: true },
  heads: { run: measureHeads },
  stalled: { run: measureStalledClients, once: true },
  'tiny-chunks': { run: measureTinyChunks, once: true },
  history: { run: measureHistory, once: true },
  report: { run: measureReport, once: true },
  decision: { run: measureDecision },
  start: { run: measureStart },
  run: { run: measureRun },
};
const ALL = Object.keys({ ...SCENARIOS, ...OTHERS });

const program = script('npm run bench --', 'Measures goodguest beside Squid, on loopback.')
  .addArgument(new Argument('[scenario...]', 'by default, all but waiting-redis').choices(ALL))
  .option('--rounds <count>', 'how often each proxy runs each scenario', wholeNumber, 5)
  .option('--seconds <count>', 'the length of each timed load', wholeNumber, 5)
  .option('--http-proxy', 'also measure a bare proxy built on http-proxy')
  .option('--baseline <folder>', 'also measure another built checkout, such as the last release', commandIn)
  .option('--json <file>', "save every round's figures")
  .option('--profile <folder>', 'save a CPU profile of goodguest for each scenario (this slows it)')
  .parse();
const { rounds, seconds, json, profile, baseline, httpProxy } = program.opts();
const chosen = ALL.filter((name) =>
  program.args.length > 0 ? program.args.includes(name) : name !== 'waiting-redis',
);

requirePrograms({ curl: 'curl', nginx: 'nginx', squid: 'squid', wrk: 'wrk' });
if (chosen.includes('waiting-redis')) requirePrograms({ 'redis-server': 'redis-server' });
if (chosen.includes('stalled')) requirePrograms({ ip: 'iproute2', unshare: 'util-linux' });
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

function commandIn(folder) {
  const command = resolve(folder, 'dist/bin/goodguest.js');
  if (!existsSync(command)) throw new InvalidArgumentError(`There is no ${command}. Run "npm ci" there.`);
  return command;
}

async function measure(name, round) {
  if (OTHERS[name]?.once && round > 0) return;
  const options = {
    site,
    seconds,
    baseline,
    profile: profile && { folder: resolve(profile), name: `${name}.cpuprofile` },
  };
  const announce = (proxy = '') => console.error(`Round ${round + 1} of ${rounds}: ${name} ${proxy}`);
  const scenario = SCENARIOS[name];
  if (!scenario) {
    announce();
    (results[name] ??= []).push(await OTHERS[name].run(options));
    return;
  }
  const proxies = scenario.alone ? ['goodguest'] : ['goodguest', 'Squid'];
  if (scenario.hasFloor) proxies.push('floor');
  if (httpProxy && !scenario.alone && !scenario.refused && !scenario.cached) proxies.push('http-proxy');
  if (baseline && !scenario.onDisk) proxies.unshift('baseline');
  for (const turn of proxies.keys()) {
    const proxy = proxies[(turn + round) % proxies.length];
    announce(proxy);
    ((results[name] ??= {})[proxy] ??= []).push(await measureLoad(proxy, scenario, options));
  }
}
