// How long the costliest files that a site could serve hold the event loop: node bench/hostile-files.js [KIND]
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { HOSTILE, requests } from '../test/terms/hostile.js';

const ROUNDS = 3;

/** Linux's count of the time that this thread has run, which other work on the machine does not swell. */
function now() {
  return Number(readFileSync('/proc/thread-self/schedstat', 'ascii').split(' ')[0]) / 1e6;
}

/** The longest stretch, in milliseconds, for which `work` runs without calling `pause`. */
async function longestHold(work) {
  let [longest, start] = [0, now()];
  const pause = () => {
    longest = Math.max(longest, now() - start);
    start = now();
  };
  await work(pause);
  pause();
  return longest;
}

async function measure(kind, name) {
  const { parse, decide, inputs } = HOSTILE[kind];
  const input = inputs[name]();
  let parsed;
  const parsing = await longestHold(async (pause) => (parsed = await parse(input, pause)));
  const asked = decide ? requests() : [];
  const deciding = await longestHold((pause) => {
    for (const request of asked) {
      decide(parsed, request);
      pause();
    }
  });
  return [parsing, deciding];
}

/** Each round is a new process, so nothing has been optimised yet: the worst case. */
function medianOfRounds(kind, name) {
  const rounds = Array.from({ length: ROUNDS }, () =>
    JSON.parse(execFileSync(process.execPath, [import.meta.filename, kind, name], { timeout: 60_000 })),
  );
  return [0, 1].map((step) => rounds.map((round) => round[step]).sort((a, b) => a - b)[ROUNDS >> 1]);
}

const [onlyKind, onlyName] = process.argv.slice(2);
if (onlyName) {
  console.log(JSON.stringify(await measure(onlyKind, onlyName)));
} else {
  console.log('parse ms  decide ms  input');
  for (const kind of onlyKind ? [onlyKind] : Object.keys(HOSTILE)) {
    for (const name of Object.keys(HOSTILE[kind].inputs)) {
      const [parsing, deciding] = medianOfRounds(kind, name).map((time) => time.toFixed(0));
      console.log(`${parsing.padStart(8)}  ${deciding.padStart(9)}  ${kind}: ${name}`);
    }
  }
}
