import { setImmediate } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { Cancellation } from '#lib/concurrency/cancellation.js';
import { parseSettings } from '#lib/config/load.js';
import { UrlResolver } from '#lib/routing/url-resolver.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { systemLookUp } from '#lib/outbound/lookup.js';
import { Resolver } from '#lib/outbound/resolver.js';
import { StartQueue } from '#lib/outbound/start-queue.js';
import { startTimeLimit } from '#lib/outbound/time-limit.js';
import { Transport } from '#lib/outbound/transport.js';
import { startSite } from '../support/site.js';
import { sleep } from '../support/wait.js';

const never = () => new Promise(() => {});
function fakeClock(t) {
  const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
  t.teardown(() => clock.uninstall());
  return clock;
}
function transportWith(t, settings, lookUp) {
  const transport = new Transport(parseSettings({ ...settings, network: { allowPrivate: ['127.0.0.1'] } }), {
    lookUp,
  });
  t.teardown(() => transport.close());
  const send = (url, options) =>
    transport.send(
      { method: 'GET', target: parseTarget(url), headers: new HeaderList() },
      { kind: 'page', cancellation: new Cancellation(), ...options },
    );
  return { transport, send };
}

t.test('tasks that hang hold others back only briefly, and keys take turns', async (t) => {
  const clock = fakeClock(t);
  const queue = new StartQueue({ running: 5, recent: { count: 2, ms: 100 } });
  let started = '';
  for (const key of 'aaaaabc') void queue.run(key, () => ((started += key), never()));
  const after = (ms) => (clock.tick(ms), started);
  t.same([after(99), after(1), after(100), after(1000)], ['aa', 'aaab', 'aaabc', 'aaabc']);
});

t.test("a lookup's time limit does not run while it waits for a thread", async (t) => {
  const clock = fakeClock(t);
  let begin, result;
  const resolver = new Resolver(
    () => 1000,
    (_host, onRunning) => ((begin = onRunning), never()),
  );
  void resolver.resolve('slow.test').then((found) => (result = found));
  await clock.tickAsync(60_000);
  begin(true);
  await clock.tickAsync(999);
  t.equal(result, undefined);
  await clock.tickAsync(1);
  t.match(result, { code: 'upstream-timeout', detail: 'DNS' });
});

t.test('more lookups than Node has threads for all get the answer of the system', async (t) => {
  // getaddrinfo answers for an address with no query.
  const hosts = Array.from({ length: 200 }, (_, index) => `127.0.0.${index + 1}`);
  const found = await Promise.all(hosts.map((host) => systemLookUp(host, () => {})));
  t.same(found.flat(), hosts);
});

t.test("the site's time starts after the lookup", async (t) => {
  const site = await startSite(t);
  const events = [];
  const { send } = transportWith(t, {}, async () => {
    await setImmediate();
    events.push('found');
    return ['127.0.0.1'];
  });
  const { status } = await send(`http://slow.test:${site.port}/`, { onStart: () => events.push('started') });
  t.same([status, events], [200, ['found', 'started']]);
});

t.test('a failure of DNS never sends a site over plain http', async (t) => {
  const settings = { limits: { connectSeconds: 0.01 } };
  const marks = { isTlsOnly: async () => false, worked: () => t.fail('marked as TLS-only') };
  for (const lookUp of [
    (_host, onRunning) => (onRunning(true), sleep(200).then(() => [])),
    () => Promise.reject(Object.assign(new Error(), { code: 'EAI_AGAIN' })),
  ]) {
    const urlResolver = new UrlResolver(
      () => parseSettings(settings),
      marks,
      transportWith(t, settings, lookUp).transport,
    );
    for (const time of ['first', 'again'])
      t.equal((await urlResolver.resolve(parseTarget('http://a.test/'))).href, 'https://a.test/', time);
    t.equal((await urlResolver.secured(parseTarget('http://a.test/l.xml'))).href, 'https://a.test/l.xml');
  }
});

t.test('time in which the proxy was too busy to listen is given again', async (t) => {
  const clock = fakeClock(t);
  let isExpired = false;
  await setImmediate();
  startTimeLimit(1000, () => (isExpired = true));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1050);
  clock.tick(1000);
  t.notOk(isExpired);
  clock.tick(3000);
  t.ok(isExpired);
});
