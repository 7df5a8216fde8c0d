import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { connect, disconnect } from '#lib/identity/enrolment/connect.js';
import { enrolmentFile } from '#lib/identity/enrolment/record.js';
import { privateJwkOf } from '#lib/signature/key.js';
import { ask } from '../../support/client.js';
import { folder } from '../../support/files.js';
import { startSite } from '../../support/site.js';
import { hubFor } from '../../hub/support.js';

/** A hub behind a front that can lose the call to enrol, or its answer. */
async function hubBehindFront(t) {
  const site = await startSite(t);
  const hub = await hubFor(t, { url: site.url });
  const front = { loses: undefined, bodies: '' };
  for (const name of ['enrol', 'standing', 'disconnect']) {
    site.pages[`/edge/v1/${name}`] = async (request, response) => {
      const loses = name === 'enrol' && front.loses;
      const body = Buffer.concat(await request.toArray());
      front.bodies += body;
      if (loses === 'call') return response.destroy();
      const answer = await ask(hub.listenerUrl, request.url, {
        method: 'POST',
        headers: request.headers,
        body,
      });
      return loses === 'answer' ? response.destroy() : response.writeHead(answer.status).end(answer.body);
    };
  }
  const settings = parseSettings({ stateDir: folder() });
  return { hub, front, settings, run: (token) => connect(settings, hub.url, token, hub.clock.now) };
}

t.test('connect can be run again wherever it was cut, and enrols one key', async (t) => {
  for (const loses of ['call', 'answer', undefined]) {
    const { hub, front, settings, run } = await hubBehindFront(t);
    const token = hub.invite();
    front.loses = loses;
    t.equal('failure' in (await run(token)), loses !== undefined);
    front.loses = undefined;
    const { key } = await run(token);
    t.strictSame(await hub.listed(), [key.id], `the ${loses} was lost`);
    t.strictSame(readdirSync(settings.stateDir).sort(), ['enrolment.json', 'identity.lock']);
    t.equal(statSync(join(settings.stateDir, 'enrolment.json')).mode & 0o777, 0o600);
    t.notMatch(front.bodies, privateJwkOf(key).d);
  }
});

t.test(
  'a key that a cut connect left at the hub can be disconnected, or replaced if it was revoked',
  async (t) => {
    const { hub, front, settings, run } = await hubBehindFront(t);
    front.loses = 'answer';
    await run(hub.invite());
    await disconnect(settings, false, hub.clock.now);
    t.strictSame(await hub.listed(), []);
    await run(hub.invite());
    t.equal(hub.revoke({ organisation: 'acme', member: 'one' }).length, 1);
    front.loses = undefined;
    t.strictSame([(await run(hub.invite())).key.id], await hub.listed());
  },
);

t.test('an enrolled edge cannot connect again, unless it turns out to be revoked', async (t) => {
  const { hub, settings, run } = await hubBehindFront(t);
  const [{ key }, token] = [await run(hub.invite()), hub.invite()];
  await t.rejects(run(token), { name: 'UsageError', message: /already enrolled/ });
  hub.revoke({ keyId: key.id });
  t.match(await run('mistyped'), { failure: /token is wrong/ });
  t.match(
    enrolmentFile(settings.stateDir).read(),
    { revoked: { isFinal: true } },
    'a failure leaves it revoked',
  );
  t.strictSame([(await run(token)).key.id], await hub.listed());
});

t.test('a hub that is called by another name gives its own', async (t) => {
  const { hub, settings } = await hubBehindFront(t);
  t.match(await connect(settings, hub.listenerUrl, hub.invite(), hub.clock.now), {
    failure: `address is ${hub.url}.`,
  });
});

t.test('disconnect keeps the key until the hub has answered, unless it is forced', async (t) => {
  const hub = await hubFor(t);
  const [{ settings, stateDir }, damaged] = [await hub.enrol(), await hub.enrol()];
  await hub.stop();
  t.match(await disconnect(settings, false), { failure: /Cannot reach/ });
  t.ok(enrolmentFile(stateDir).read());
  await disconnect(settings, true);
  t.equal(await disconnect(settings, false), undefined);

  writeFileSync(join(damaged.stateDir, 'enrolment.json'), '{');
  await t.rejects(disconnect(damaged.settings, false), { message: /disconnect --force/ });
  await disconnect(damaged.settings, true);
  t.equal(enrolmentFile(damaged.stateDir).read(), undefined);
});

t.test('after a refused connect there is nothing to disconnect from', async (t) => {
  const { hub, settings, run } = await hubBehindFront(t);
  await run('mistyped');
  t.equal(await disconnect(settings, false, hub.clock.now), undefined);
  t.strictSame(readdirSync(settings.stateDir), ['identity.lock']);
});
