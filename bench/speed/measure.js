import assert from 'node:assert/strict';
import { ask } from '../../test/support/client.js';
import { cpuSeconds, memoryOf, start } from '../support/processes.js';
import { checkAudit, checkSignatures } from './evidence.js';
import { drive, visit } from './load.js';
import { startProxy } from './proxies.js';
import { manySites, SCENARIOS } from './scenarios.js';

const WARM_UP_SECONDS = 3;

/** One proxy in one scenario: a visit to each URL, a warm-up, then the timed load. */
export async function measureLoad(name, scenario, { site, seconds, profile }) {
  const isOurs = name === 'goodguest';
  const proxy = await startProxy(name, { ...scenario, site, profile });
  const load = { ...scenario, urls: scenario.urlsAt(site), mode: isOurs ? 'signed' : 'unsigned' };
  await visit(proxy, load);
  const warmUp = await drive(proxy, isOurs ? { ...load, mode: 'logged' } : load, WARM_UP_SECONDS);

  const cpuBefore = cpuSeconds(proxy.pid);
  const timed = await drive(proxy, load, seconds);
  const result = {
    perSecond: timed.answers / timed.seconds,
    p99Ms: timed.p99Ms,
    cpuMicroseconds: ((cpuSeconds(proxy.pid) - cpuBefore) * 1e6) / timed.answers,
    peakMegabytes: memoryOf(proxy.pid).peak,
  };

  if (isOurs && !scenario.refused) await checkSignatures(proxy, site.takeSignatures());
  await proxy.stop();
  if (isOurs) {
    await checkAudit(proxy, load, { answers: load.urls.length + warmUp.answers + timed.answers, drives: 2 });
    proxy.discard();
  }
  return result;
}

/** goodguest alone, on a first visit to each of `count` sites. */
export async function measureFirstVisits(count, { site, profile }) {
  const proxy = await startProxy('goodguest', { profile });
  const load = { urls: manySites(site, count), body: SCENARIOS.sites.body, mode: 'signed' };
  const began = performance.now();
  await visit(proxy, load);
  const result = {
    perSecond: (count * 1000) / (performance.now() - began),
    peakMegabytes: memoryOf(proxy.pid).peak,
  };
  await proxy.stop();
  await checkAudit(proxy, load, { answers: count, drives: 0 });
  proxy.discard();
  return result;
}

/** From starting the process, with an empty state folder, to a whole signed page. */
export async function measureStart({ site, profile }) {
  const began = performance.now();
  await start(process.execPath, ['-e', '0'], { env: { NODE_EXTRA_CA_CERTS: undefined } }).ended;
  const bareNodeMs = performance.now() - began;

  const [url] = SCENARIOS.page.urlsAt(site);
  const proxy = await startProxy('goodguest', { profile });
  const { text } = await ask(proxy.url, url);
  const firstAnswerMs = performance.now() - proxy.startedAt;
  assert.equal(text, SCENARIOS.page.body);
  await proxy.stop();
  return { bareNodeMs, firstAnswerMs };
}
