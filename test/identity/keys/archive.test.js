import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { disconnect } from '#lib/identity/enrolment/connect.js';
import { enrolmentFile } from '#lib/identity/enrolment/record.js';
import { advanceRotation, rotate } from '#lib/identity/enrolment/rotation.js';
import { KeyStore } from '#lib/identity/keys/store.js';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { inProcess } from '../../cli/in-process.js';
import { folder, save } from '../../support/files.js';
import { hubFor } from '../../hub/support.js';
import { DAY, HOUR, startIdentity, stoppedClock } from '../support.js';

/** A request as a site would log it, signed by a proxy that starts now. */
async function logged(t, settings, clock) {
  const { send } = await startIdentity(t, settings, { now: clock.now, watch: false });
  return { time: clock.seconds, headers: { ...send(), host: 'news.site.test' } };
}

/** The outcome of each request, against what `command` exports. */
async function outcomes(t, command, requests) {
  const { stdout: exported } = await inProcess(command);
  t.notMatch(exported, '"d"');
  const flags = ['--json', '--keys', save('keys.json', exported)];
  const { stdout } = await inProcess(['verify', save('log.json', JSON.stringify(requests)), ...flags]);
  return stdout.split('\n', requests.length).map((line) => JSON.parse(line).outcome);
}

const exportOf = (stateDir) => ['keys', 'export', '--state-dir', stateDir];
const later = (request) => ({ ...request, time: request.time + 200 });

t.test(
  'standalone: a retired, a revoked and a lost key each verify what they signed in their time',
  async (t) => {
    const [stateDir, clock] = [folder(), stoppedClock()];
    const [store, second] = [new KeyStore(stateDir), generateKey()];
    const requests = [await logged(t, { stateDir }, clock)];
    store.add(second, clock.seconds, HOUR);
    clock.seconds += DAY;
    requests.push(await logged(t, { stateDir }, clock));
    store.revoke(second.id, (clock.seconds += 100));
    requests.push(await logged(t, { stateDir }, clock));
    rmSync(join(stateDir, 'keys.json'));

    t.strictSame(await outcomes(t, exportOf(stateDir), [...requests, later(requests[1])]), [
      'verified',
      'verified',
      'verified',
      'expired',
    ]);
    const [first] = JSON.parse((await inProcess(exportOf(stateDir))).stdout).keys;
    t.hasStrict(first, { nbf: requests[0].time - 60, exp: requests[0].time + HOUR + 360 });
    t.notMatch(readFileSync(join(stateDir, 'public-keys.json'), 'utf8'), '"d"');
  },
);

t.test('a key that is imported again is good for its second time too', async (t) => {
  const [stateDir, clock, key] = [folder(), stoppedClock(), generateKey()];
  const [store, requests] = [new KeyStore(stateDir), []];
  for (const each of [key, generateKey(), key, generateKey(), generateKey()]) {
    store.add(each, (clock.seconds += DAY), 0);
    requests.push(await logged(t, { stateDir }, clock));
  }
  t.strictSame(await outcomes(t, exportOf(stateDir), requests), Array(5).fill('verified'));
});

t.test('a key file: a key is kept after it is taken out, and ends then', async (t) => {
  const [stateDir, clock] = [folder(), stoppedClock()];
  const keyFile = save('key.json', privateJwkOf(generateKey()));
  const settings = { stateDir, identity: { keyFile } };
  const old = await logged(t, settings, clock);
  writeFileSync(keyFile, JSON.stringify(privateJwkOf(generateKey())));
  clock.seconds += 100;
  const requests = [old, await logged(t, settings, clock), later(old)];
  const command = ['keys', 'export', '--config', save('s.yaml', settings)];
  t.strictSame(await outcomes(t, command, requests), ['verified', 'verified', 'expired']);
});

t.test('an edge and its hub both keep a replaced and a disconnected key', async (t) => {
  const hub = await hubFor(t);
  const { stateDir, settings, enrolment } = await hub.enrol();
  const [{ clock }, context] = [hub, { settings, now: hub.clock.now }];
  const requests = [await logged(t, { stateDir }, clock)];
  await rotate(enrolmentFile(stateDir).read(), undefined, HOUR, context);
  clock.seconds += DAY;
  await advanceRotation(enrolment, context);
  requests.push(await logged(t, { stateDir }, clock));
  clock.seconds += 100;
  await disconnect(settings, false, clock.now);
  for (const command of [exportOf(stateDir), ['hub', 'export', '--state-dir', hub.stateDir]])
    t.strictSame(await outcomes(t, command, [...requests, later(requests[1])]), [
      'verified',
      'verified',
      'expired',
    ]);
});

t.test('a damaged archive warns and stops no request; an empty folder exports nothing', async (t) => {
  const stateDir = folder();
  t.match(await inProcess(exportOf(stateDir)), { status: 2, stderr: /There is no key/ });
  writeFileSync(join(stateDir, 'public-keys.json'), '{');
  const { send, warnings, directory } = await startIdentity(t, { stateDir });
  await directory();
  t.ok(send().signature);
  t.match(warnings, { length: 1, 0: /public-keys\.json is damaged/ });
});
