import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ask, open } from '../support/client.js';
import { daemon, goodguest, loopbackSettings, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { NO_PRIVATE } from '../support/terms.js';
import { eventually } from '../support/wait.js';
import { inProcess } from './in-process.js';

const site = await startSite(t, { '/robots.txt': NO_PRIVATE });
const keyOf = ({ output }) => /Key +(\S+)/.exec(output.stderr)[1];

/** A request whose answer has begun, and which ends when the test says so. */
async function inFlight(proxy) {
  let sending;
  const path = `/long/${new URL(proxy.url).port}`;
  site.pages[path] = (_request, response) => (sending = response).write('start, ');
  const request = open(proxy.url, site.url + path).on('error', () => {});
  const [response] = await once(request.end(), 'response');
  return {
    url: site.url + path,
    finish: () => sending.end('end'),
    text: response.setEncoding('utf8').reduce((a, b) => a + b),
  };
}

async function reload(proxy, text) {
  proxy.output.stderr = '';
  writeFileSync(proxy.configFile, text);
  proxy.child.kill('SIGHUP');
  return eventually(() => /reloaded|stay in force/.test(proxy.output.stderr) && proxy.output.stderr);
}

/** For a start that fails. `serve` listens for signals from the first, and this process must not go on doing so. */
async function serveInProcess(args) {
  const events = ['SIGTERM', 'SIGINT', 'SIGHUP', 'error'];
  const before = events.flatMap((event) => process.listeners(event));
  const ended = await inProcess(args);
  for (const event of events) {
    for (const listener of process.listeners(event))
      if (!before.includes(listener)) process.off(event, listener);
  }
  return ended;
}

t.jobs = 3;

t.test('a start that cannot succeed ends in one sentence', async (t) => {
  // A real process shows that nothing is left open; the other causes need none.
  for (const [settings, cause, start = serveInProcess] of [
    [{ listen: site.address }, /in use/],
    [{ admin: { listen: site.address } }, /admin\.listen/, goodguest],
    [{ identity: { listen: site.address } }, /identity\.listen/],
    [{ identity: { keyFile: save('key.json', '{"kty":') } }, /key\.json/],
    [{ stateDir: join(save('file', ''), 'below') }, /below/],
    [{ audit: { file: join(folder(), 'missing', 'log') } }, /audit\.file/],
    [
      { agents: { me: { passwordFile: save('password', '\n') } } },
      /password must hold the password of agent me/,
    ],
    [{ network: { tls: 'maybe' } }, /network\.tls takes one of/],
  ]) {
    const { status, stderr } = await start(['serve', '--config', save('c.yaml', loopbackSettings(settings))]);
    t.match([status, stderr.trim().split('\n').length, stderr], [2, 1, cause], stderr);
  }
});

t.test('the start-up lines say whether public sites get signatures, and warn of an open proxy', async (t) => {
  t.match((await serve(t)).output.stderr, /no signature.*identity\.url/);
  t.match((await serve(t, { identity: { url: 'https://bots.site.test' } })).output.stderr, 'bots.site.test');
  t.match((await serve(t, { listen: '0.0.0.0:0' })).output.stderr, /Warning: .*no agents/);
});

t.test('SIGHUP changes the rules under a request; a bad file changes nothing', async (t) => {
  const proxy = await serve(t);
  const { finish, text } = await inFlight(proxy);
  const denying = { ...proxy.settings, listen: '127.0.0.1:1', rules: { denyHosts: ['127.0.0.1'] } };
  t.match(await reload(proxy, JSON.stringify(denying)), 'listen changes only with a restart');
  t.equal((await proxy.get(`${site.url}/a`)).code, 'host-denied');
  t.match(await reload(proxy, 'rulez: {}'), /old settings stay in force.*rulez/);
  t.equal((await proxy.get(`${site.url}/a`)).code, 'host-denied');
  finish();
  t.equal(await text, 'start, end');
});

t.test('--service outlasts a reload', async (t) => {
  const flags = ['--config', save('c.yaml', loopbackSettings()), '--service', site.url];
  const { child, output } = await daemon(t, ['serve', ...flags], /curl -x .*\n/);
  child.kill('SIGHUP');
  await eventually(() => output.stderr.includes('reloaded'));
  t.equal((await ask(/curl -x (\S+)/.exec(output.stderr)[1], `${site.url}/private/a`)).status, 200);
});

t.test('SIGHUP starts a rotated audit file afresh', async (t) => {
  const file = join(folder(), 'audit.jsonl');
  const proxy = await serve(t, { audit: { file } });
  renameSync(file, `${file}.1`);
  await reload(proxy, JSON.stringify(proxy.settings));
  await proxy.get(`${site.url}/a`);
  await proxy.stop('SIGTERM');
  t.equal(JSON.parse(readFileSync(file, 'utf8')).url, `${site.url}/a`);
});

t.test('SIGTERM finishes what is in flight, takes nothing new, and flushes the log', async (t) => {
  const proxy = await serve(t);
  const { url, finish, text } = await inFlight(proxy);
  const ended = proxy.stop('SIGTERM');
  await eventually(() => proxy.get(`${site.url}/a`).then(() => false, Boolean), 'the listener to close');
  finish();
  t.same([await text, (await ended).status], ['start, end', 0]);
  t.has(proxy.records().at(-1), { url, outcome: 'allowed' });
});

t.test('what outlasts limits.drainSeconds is cut, and logged', async (t) => {
  const proxy = await serve(t, { limits: { drainSeconds: 0.2 } });
  const { text } = await inFlight(proxy);
  const [, { status }] = await Promise.all([t.rejects(text), proxy.stop('SIGTERM')]);
  t.equal(status, 0);
  t.match(proxy.records(), [{ code: 'overloaded' }]);
});

t.test('a stdout that blocks, and then closes, holds up no request', async (t) => {
  const proxy = await serve(t);
  const dropped = async () =>
    /^goodguest_audit\w*dropped\w* [1-9]/m.test((await ask(proxy.adminUrl, '/metrics')).text);
  const loud = () => proxy.get(`${site.url}/private/${'a'.repeat(30_000)}`);
  proxy.child.stdout.pause();
  // Bounded by bytes and not by time, which a busy machine would run out of.
  for (let sent = 0; sent < 2000 && !(await dropped()); sent += 20)
    await Promise.all(Array.from({ length: 20 }, loud));
  t.ok(await dropped());
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
  proxy.child.stdout.destroy();
  proxy.child.stderr.destroy();
  for (const path of ['/a', '/b']) t.equal((await proxy.get(site.url + path)).status, 200);
  t.equal((await proxy.stop('SIGTERM')).status, 0);
});

t.test('a damaged cache is set aside and rebuilt, and the key stays', async (t) => {
  const first = await serve(t);
  await first.get(`${site.url}/a`);
  await first.stop('SIGTERM');
  const cache = join(first.settings.stateDir, 'cache.db');
  for (const file of [cache, `${cache}-wal`]) writeFileSync(file, 'damaged'.repeat(1000));
  const second = await serve(t, first.settings);
  t.equal((await second.get(`${site.url}/private`)).code, 'robots-disallow');
  t.match(second.output.stderr, 'set aside');
  t.match(readFileSync(`${cache}.damaged`, 'utf8'), /^damaged/);
  t.equal(keyOf(second), keyOf(first));
});
