import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { historyFolder, listSegments } from '#lib/history/files.js';
import { HistoryWriter } from '#lib/history/writer.js';
import { ask } from '../../test/support/client.js';
import { goodguest, preloading } from '../../test/support/commands.js';
import { requestsIn } from './evidence.js';
import { startProxy } from './proxies.js';
import { SCENARIOS } from './scenarios.js';

const HOSTS = 1000;
const RECORDS_A_HOST = 1000;
const RECORDS = HOSTS * RECORDS_A_HOST;
// The peak can be read only while the process lives, and getrusage() would count its parent's.
const PRINTS_ITS_MEMORY = preloading(`import { readFileSync, writeSync } from 'node:fs';
process.on('exit', () => writeSync(2, readFileSync('/proc/self/status') + JSON.stringify(process.cpuUsage())));`);

/** `goodguest log` over a million records: one host's records, and the sums of all. */
export async function measureHistory({ site }) {
  const proxy = await proxyWithHistory(site, HOSTS);
  const folder = historyFolder(proxy.stateDir);
  const filter = await timeCommand(proxy, 'log', '--json', '--host', 'www.site-7.example');
  assert.equal(filter.stdout.split('\n').length - 1, RECORDS_A_HOST, 'The filter found other records');
  const sum = await timeCommand(proxy, 'log', '--json', '--by', 'host');
  assert.equal(requestsIn(sum.stdout), RECORDS + 1, 'The sums left records out');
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

/** `goodguest report` over a million records: of 1,000 hosts, and of a host each. */
export async function measureReport({ site }) {
  const figures = {};
  for (const [name, hosts] of Object.entries({ few: HOSTS, many: RECORDS })) {
    const proxy = await proxyWithHistory(site, hosts);
    const directory = join(proxy.stateDir, 'report');
    const { stdout, seconds, cpuSeconds, megabytes } = await timeCommand(proxy, 'report', directory);
    assert.match(stdout.replaceAll(',', ''), new RegExp(` ${RECORDS + 1} requests to ${hosts + 1} sites`));
    rmSync(directory, { recursive: true });
    proxy.discard();
    Object.assign(figures, {
      [`${name}Seconds`]: seconds,
      [`${name}CpuSeconds`]: cpuSeconds,
      [`${name}Megabytes`]: megabytes,
    });
  }
  return figures;
}

/** A stopped proxy whose history has one real record, and a million more. */
async function proxyWithHistory(site, hosts) {
  const proxy = await startProxy('goodguest', {});
  await ask(proxy.url, SCENARIOS.page.urlsAt(site)[0]);
  await proxy.stop();
  fill(historyFolder(proxy.stateDir), JSON.parse(readFileSync(proxy.auditFile, 'utf8')), hosts);
  return proxy;
}

/** Copies of a real record, each with its own time, id, URL and nonce, through the proxy's own writer. */
function fill(folder, record, hosts) {
  const writer = new HistoryWriter(folder, assert.fail);
  const nonceBytes = Buffer.from(record.nonce, 'base64').length;
  for (let page = 0; page < RECORDS_A_HOST; page++) {
    const [time, nonces] = [new Date().toISOString(), randomBytes(HOSTS * nonceBytes)];
    const lines = Array.from({ length: HOSTS }, (_, host) => {
      const origin = `https://www.site-${(page * HOSTS + host) % hosts}.example`;
      const terms = record.terms.map((document) => ({ ...document, url: `${origin}/robots.txt` }));
      const url = `${origin}/articles/2026/${page}/how-a-good-guest-behaves`;
      const nonce = nonces.toString('base64', host * nonceBytes, (host + 1) * nonceBytes);
      return `${JSON.stringify({ ...record, time, id: randomUUID(), url, nonce, terms })}\n`;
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

async function timeCommand({ configFile }, ...words) {
  const began = performance.now();
  const args = [...words, '--config', configFile];
  const { status, stdout, stderr } = await goodguest(args, PRINTS_ITS_MEMORY);
  const seconds = (performance.now() - began) / 1000;
  assert.equal(status, 0, stderr);
  const { user, system } = JSON.parse(stderr.slice(stderr.lastIndexOf('{')));
  return {
    stdout,
    seconds,
    cpuSeconds: (user + system) / 1e6,
    megabytes: /^VmHWM:\s+(\d+)/m.exec(stderr)[1] / 1024,
  };
}
