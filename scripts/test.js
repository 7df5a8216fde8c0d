// `npm test [-- FILE_OR_FOLDER...]`. Each test file is a program that prints TAP. tap's own runner would
// add seconds of loaders and process tracking to each.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';

/** Test files spend much of their time waiting for sockets and timers. */
const AT_ONCE = availableParallelism() + 1;
const SECONDS_A_FILE = 180;

const filesIn = (path) =>
  statSync(path).isFile()
    ? [path]
    : readdirSync(path, { recursive: true })
        .filter((name) => name.endsWith('.test.js'))
        .map((name) => join(path, name))
        .sort();

const paths = process.argv.slice(2);
const files = (paths.length > 0 ? paths : ['test']).flatMap(filesIn);
const totals = { passed: 0, failed: 0, skipped: 0 };
const failures = [];

const queue = files.values();
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (const file of queue) report(file, await run(file));
  }),
);

for (const failure of failures) console.log(failure);
console.log(`\n${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
process.exitCode = totals.failed > 0 || totals.passed === 0 ? 1 : 0;

async function run(file) {
  const began = performance.now();
  const child = spawn(process.execPath, [file], {
    // Node would parse the extra certificates at each start, and tests reach only their own sites.
    env: { ...process.env, TAP_TIMEOUT: SECONDS_A_FILE, NODE_EXTRA_CA_CERTS: undefined },
    stdio: ['ignore', 'pipe', 'pipe'],
    // tap cannot time out a file that never yields.
    timeout: (SECONDS_A_FILE + 10) * 1000,
    killSignal: 'SIGKILL',
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const [status, signal] = await once(child, 'close');
  return { ...output, exit: signal ?? status, seconds: (performance.now() - began) / 1000 };
}

function report(file, { stdout, stderr, exit, seconds }) {
  // Lines that are not indented are whole tests; the rest are their assertions.
  const linesLike = (pattern) => stdout.match(pattern) ?? [];
  const skipped = linesLike(/^ok .*# SKIP.*/gm);
  const passed = linesLike(/^ok /gm).length - skipped.length;
  const isWhole = exit === 0 && passed + skipped.length > 0;
  const failed = linesLike(/^not ok /gm).length || (isWhole ? 0 : 1);
  totals.passed += passed;
  totals.failed += failed;
  totals.skipped += skipped.length;
  console.log(`${failed ? 'FAIL' : 'ok  '} ${file} (${seconds.toFixed(1)} s)`);
  for (const line of linesLike(/(?<=^ *ok \d+ - ).*# SKIP.*/gm)) console.log(`       ${line}`);
  if (!failed) return;
  const diagnoses = linesLike(/^( *)not ok .*\n(?:\1 {2}---\n[^]*?^\1 {2}\.\.\.\n)?/gm).join('');
  failures.push(`\nFAIL ${file} (exit: ${exit})\n${diagnoses}${stderr}`);
}
