import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { historyFolder, listSegments } from '#lib/history/files.js';
import { HistoryWriter } from '#lib/history/writer.js';
import { ask } from '../../test/support/client.js';
import { goodguest, preloading } from '../../test/support/commands.js';
import { requestsIn } from './evidence.js';
import { startProxy } from './proxies.js';
import { SCENARIOS } from './scenarios.js';

const HOSTS = 1000;
const RECORDS_A_HOST = 1000;
// The peak can be read only while the process lives, and getrusage() would count its parent's.
const PRINTS_ITS_MEMORY = preloading(`import { readFileSync, writeSync } from 'node:fs';
process.on('exit', () => writeSync(2, readFileSync('/proc/self/status')));`);

/** `goodguest log` over a million records: one host's records, and the sums of all. */
export async function measureHistory({ site }) {
  const proxy = await startProxy('goodguest', {});
  await ask(proxy.url, SCENARIOS.page.urlsAt(site)[0]);
  await proxy.stop();
  const folder = historyFolder(proxy.stateDir);
  fill(folder, JSON.parse(readFileSync(proxy.auditFile, 'utf8')));

  const filter = await timeLog(proxy, '--host', 'www.site-7.example');
  assert.equal(filter.stdout.split('\n').length - 1, RECORDS_A_HOST, 'The filter found other records');
  const sum = await timeLog(proxy, '--by', 'host');
  assert.equal(requestsIn(sum.stdout), HOSTS * RECORDS_A_HOST + 1, 'The sums left records out');
  const diskMegabytes = listSegments(folder).reduce((total, { bytes }) => total + bytes, 0) / 2 ** 20;
  proxy.discard();
  return {
    diskMegabytes,
    filterSeconds: filter.seconds,
    filterMegabytes: filter.megabytes,
    sumSeconds: sum.seconds,
    sumMegabytes: sum.megabytes,
  };
}

/** Copies of a real record, each with its own time, id, URL and nonce, through the proxy's own writer. */
function fill(folder, record) {
  const writer = new HistoryWriter(folder, assert.fail);
  const nonceBytes = Buffer.from(record.nonce, 'base64').length;
  for (let page = 0; page < RECORDS_A_HOST; page++) {
    const [time, nonces] = [new Date().toISOString(), randomBytes(HOSTS * nonceBytes)];
    const lines = Array.from({ length: HOSTS }, (_, host) => {
      const url = `https://www.site-${host}.example/articles/2026/${page}/how-a-good-guest-behaves`;
      const nonce = nonces.toString('base64', host * nonceBytes, (host + 1) * nonceBytes);
      return `${JSON.stringify({ ...record, time, id: randomUUID(), url, nonce })}\n`;
    });
    writer.write({
      bounds: {},
      hasLock: true,
      lines: [Buffer.from(lines.join(''))],
      documents: [],
      named: [],
    });
  }
}

async function timeLog({ configFile }, ...flags) {
  const began = performance.now();
  const args = ['log', ...flags, '--json', '--config', configFile];
  const { status, stdout, stderr } = await goodguest(args, PRINTS_ITS_MEMORY);
  const seconds = (performance.now() - began) / 1000;
  assert.equal(status, 0, stderr);
  return { stdout, seconds, megabytes: /^VmHWM:\s+(\d+)/m.exec(stderr)[1] / 1024 };
}
