import assert from 'node:assert/strict';
import { ask } from '../../test/support/client.js';
import { bin } from '../../test/support/commands.js';
import { folder } from '../../test/support/files.js';
import { cpuSeconds, memoryOf, start } from '../support/processes.js';
import { checkAudit, checkHistory, checkLastRule, checkSignatures } from './evidence.js';
import { drive, visit } from './load.js';
import { startProxy, WITHOUT_CERTS } from './proxies.js';
import { manySites, SCENARIOS } from './scenarios.js';

/** One proxy in one scenario: a visit to each URL, a warm-up, then the timed load. */
export async function measureLoad(name, scenario, { site, seconds, profile, baseline }) {
  const isOurs = name === 'goodguest' || name === 'baseline';
  const proxy = await startProxy(name, { ...scenario, site, profile, baseline });
  const load = { ...scenario, urls: scenario.urlsAt(site), mode: isOurs ? 'signed' : 'unsigned' };
  await visit(proxy, load);
  // V8 drops much of its compiled code when clients first leave in mid-request, as wrk's do at its end.
  const warmUps = [
    await drive(proxy, isOurs ? { ...load, mode: 'logged' } : load, 1),
    await drive(proxy, load, 2),
  ];

  const cpuBefore = cpuSeconds(proxy.pid);
  const timed = await drive(proxy, load, seconds);
  const result = {
    perSecond: timed.answers / timed.seconds,
    p99Ms: timed.p99Ms,
    cpuMicroseconds: ((cpuSeconds(proxy.pid) - cpuBefore) * 1e6) / timed.answers,
    peakMegabytes: memoryOf(proxy.pid).peak,
  };

  const logged = site.takeSignatures();
  // A baseline may be a release that has no page cache and no history.
  if (scenario.cached && name !== 'baseline')
    assert.equal(logged.length, load.urls.length, `${name} did not fetch each page just once`);
  if (isOurs && !scenario.refused) await checkSignatures(proxy, logged);
  if (isOurs) await checkLastRule(proxy, load.urls[0]);
  await proxy.stop();
  if (isOurs) {
    const answers = [...warmUps, timed].reduce((sum, { answers }) => sum + answers, load.urls.length);
    const lines = await checkAudit(proxy, load, { answers, drives: warmUps.length + 1 });
    if (name !== 'baseline') await checkHistory(proxy, lines);
  }
  proxy.discard?.();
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
  await checkHistory(proxy, count);
  proxy.discard();
  return result;
}

/** `goodguest run -- true`, with the ports closed, beside `node -e 0`: with NODE_EXTRA_CA_CERTS set, and without. */
export async function measureRun() {
  const time = async (args, options) => {
    const began = performance.now();
    const { status, stderr } = await start(process.execPath, args, options).ended;
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /can get out/, 'The ports were not closed');
    return performance.now() - began;
  };
  const run = [bin, 'run', '--state-dir', folder(), '--', 'true'];
  const bare = ['-e', '0'];
  // The first run makes the key and the cache file.
  await time(run);
  return {
    nodeWithCertsMs: await time(bare),
    runWithCertsMs: await time(run),
    nodeMs: await time(bare, WITHOUT_CERTS),
    runMs: await time(run, WITHOUT_CERTS),
  };
}

/** From starting the process, with an empty state folder, to a whole signed page. */
export async function measureStart({ site, profile }) {
  const began = performance.now();
  await start(process.execPath, ['-e', '0'], WITHOUT_CERTS).ended;
  const bareNodeMs = performance.now() - began;

  const [url] = SCENARIOS.page.urlsAt(site);
  const proxy = await startProxy('goodguest', { profile });
  const { text } = await ask(proxy.url, url);
  const firstAnswerMs = performance.now() - proxy.startedAt;
  assert.equal(text, SCENARIOS.page.body);
  await proxy.stop();
  return { bareNodeMs, firstAnswerMs };
}
