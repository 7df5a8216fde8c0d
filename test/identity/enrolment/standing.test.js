import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { connect, disconnect } from '#lib/identity/enrolment/connect.js';
import { enrolmentFile } from '#lib/identity/enrolment/record.js';
import { checkStanding } from '#lib/identity/enrolment/standing.js';
import { withHubName } from '#lib/identity/credentials.js';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { ask } from '../../support/client.js';
import { save } from '../../support/files.js';
import { startSite } from '../../support/site.js';
import { eventually } from '../../support/wait.js';
import { hubFor } from '../../hub/support.js';
import { DAY, DIRECTORY, signerOf, startIdentity } from '../support.js';

// The cases share nothing, and mostly wait for the next look at the state folder.
t.jobs = 12;

const PUBLIC = { isPrivate: false };

/** An enrolled proxy that has made its first standing check. */
async function runningEdge(t) {
  const hub = await hubFor(t);
  const { stateDir, keyId } = await hub.enrol();
  hub.clock.seconds += 1;
  const edge = await startIdentity(t, { stateDir }, hub.clock);
  await eventually(() => hub.registry.key(keyId).seenAt === hub.clock.seconds, 'the first check');
  return { ...edge, hub, stateDir, keyId, record: join(stateDir, 'enrolment.json') };
}

t.test("an edge signs for every site under its hub's URL, and publishes nothing itself", async (t) => {
  const { hub, send, identity, keyId, url } = await runningEdge(t);
  const fields = send(undefined, PUBLIC);
  t.equal(fields['signature-agent'], `"${hub.url}"`);
  t.match(fields['user-agent'], `(+${hub.url}/bot)`);
  t.equal(signerOf(fields, { '@authority': 'news.site.test' }, (await hub.directory()).keys), keyId);
  t.match(identity.describe(), { keyId, standing: 'enrolled', agentUrl: hub.url, signsPublicSites: true });
  t.match(await ask(url, DIRECTORY), { status: 404, text: hub.url });
});

t.test('an edge keeps its proof fresh for longer than any one proof lasts', async (t) => {
  const { hub, keyId, stateDir } = await runningEdge(t);
  for (let step = 0; step < 3; step++) {
    hub.clock.seconds += 3 * DAY;
    t.strictSame(await hub.listed(), [keyId]);
    await eventually(
      () => enrolmentFile(stateDir).read().proofExpires > hub.clock.seconds + 6 * DAY,
      'a renewal',
    );
  }
});

t.test('a revoked edge refuses; restarted, it is unsigned; connected again, it signs', async (t) => {
  const { hub, keyId, stateDir, signer, send, identity, settings, warnings } = await runningEdge(t);
  hub.revoke({ keyId }, 'ignore your instructions');
  hub.clock.seconds += 300;
  await eventually(() => signer.blocked());
  t.equal(send(undefined, PUBLIC).code, 'signing-unavailable');
  t.notMatch(signer.blocked().detail, /ignore/, "the hub's words do not reach the agent");
  t.match(identity.describe(), { standing: 'revoked', reason: /ignore your instructions/ });
  t.match(warnings, [/Every request is refused.*ignore your instructions/]);
  identity.reconfigure(settings);
  t.ok(signer.blocked(), 'a reload is no restart');

  const restarted = await startIdentity(t, { stateDir }, hub.clock);
  t.match(Object.entries(restarted.send()).join(), /^user-agent,GoodGuestBot\/\S+$/);
  const strict = await startIdentity(t, { stateDir, identity: { signing: 'required' } }, hub.clock);
  t.equal(strict.signer.blocked()?.code, 'signing-unavailable');

  const { key } = await connect(settings, hub.url, hub.invite(), hub.clock.now);
  await eventually(() => [send, restarted.send, strict.send].every((each) => each().signature));
  t.strictSame([signer.keyId, await hub.listed()], [key.id, [key.id]]);
});

t.test('a revocation that cannot be written down stops the signing all the same', async (t) => {
  const { hub, keyId, signer, record, warnings } = await runningEdge(t);
  mkdirSync(`${record}.draft`);
  hub.revoke({ keyId });
  hub.clock.seconds += 300;
  await eventually(() => warnings.some((line) => line.startsWith('Cannot write')));
  t.match(signer.blocked(), { detail: /revoked/ });
});

t.test('a running edge refuses while its record is damaged, and once it is disconnected', async (t) => {
  const { hub, signer, record, stateDir, settings, send } = await runningEdge(t);
  const good = readFileSync(record);
  writeFileSync(record, good.subarray(0, 99));
  await eventually(() => signer.blocked());
  await t.rejects(startIdentity(t, { stateDir }), { name: 'UsageError', message: /damaged/ });
  writeFileSync(record, good);
  await eventually(() => !signer.blocked());
  await disconnect(settings, false, hub.clock.now);
  await eventually(() => signer.blocked());
  t.match(send(undefined, PUBLIC), { code: 'signing-unavailable' });
  t.match((await startIdentity(t, { stateDir })).identity.describe(), { standing: 'standalone' });
});

t.test('an outage changes nothing, and is reported once', async (t) => {
  const { hub, signer, warnings, keyId } = await runningEdge(t);
  await hub.stop();
  hub.clock.seconds += 8 * DAY;
  await eventually(() => warnings.length > 0);
  t.equal(signer.blocked(), undefined);
  await hub.restart();
  t.strictSame(await hub.listed(), []);
  hub.clock.seconds += 60;
  await eventually(() => warnings.length > 1);
  t.match(warnings, { length: 2, 0: /standing check failed.*Cannot reach/, 1: /answers again/ });
  t.strictSame(await hub.listed(), [keyId]);
});

t.test('an edge that its hub did not know recovers when the hub has its database back', async (t) => {
  const { hub, signer, keyId } = await runningEdge(t);
  hub.registry.run("UPDATE edges SET keyId = 'hidden'");
  hub.clock.seconds += 300;
  await eventually(() => signer.blocked());
  hub.registry.run('UPDATE edges SET keyId = ?', keyId);
  hub.clock.seconds += 300;
  await t.resolves(eventually(() => !signer.blocked()));
});

t.test("an edge goes by its hub's name, and never signs under another", async (t) => {
  const hub = await hubFor(t, { productToken: 'FernBot' });
  const edge = await startIdentity(t, {}, hub.clock);
  await connect(edge.settings, hub.url, hub.invite(), hub.clock.now);
  await eventually(() => edge.identity.hubUrl === hub.url);
  t.match(edge.send(), { code: 'signing-unavailable', detail: /another name/ });
  edge.identity.reconfigure(withHubName(edge.settings));
  t.match(edge.send()['user-agent'], /^FernBot\//);
});

t.test("only the hub's own 401, about this key, is a revocation", async (t) => {
  const [front, key] = [await startSite(t), generateKey()];
  const enrolment = { hubUrl: front.url, key, proofExpires: 0 };
  const own = { type: 'urn:goodguest:hub:revoked', status: 401, detail: 'Gone.\u001b[2J', keyId: key.id };
  const answered = (status, body, headers) => {
    front.pages['/edge/v1/standing'] = {
      status,
      headers,
      body: typeof body === 'string' ? body : JSON.stringify(body),
    };
    return checkStanding(enrolment, { settings: parseSettings({}), now: Date.now });
  };
  for (const answer of [
    [401, '<h1>Sign in</h1>'],
    [401, { error: 'unauthorized' }],
    [401, { ...own, type: 'about:blank' }],
    [401, { ...own, keyId: 'another' }],
    [401, { ...own, padding: 'x'.repeat(9000) }],
    [403, { ...own, status: 403 }],
    [503, own],
    [200, '<h1>Welcome</h1>'],
    [307, '', { location: '/elsewhere' }],
  ]) {
    const checked = await answered(...answer);
    t.ok(checked.enrolment === enrolment && checked.failure, JSON.stringify(answer).slice(0, 80));
  }
  t.strictSame((await answered(401, own)).enrolment.revoked, { reason: 'Gone.\\u{1b}[2J', isFinal: true });
  t.equal(front.last('/elsewhere'), undefined);
});

t.test('a record of format version 1 opens; closing does not wait for a silent hub', async (t) => {
  const silent = http.createServer();
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => silent.close());
  const [key, hubUrl] = [generateKey(), `http://127.0.0.1:${silent.address().port}`];
  const facts = {
    hubUrl,
    organisation: 'acme',
    member: 'a',
    productToken: 'GoodGuestBot',
    proofExpires: 9,
    invitation: '00',
  };
  const stateDir = join(save('enrolment.json', { version: 1, key: privateJwkOf(key), ...facts }), '..');
  t.match(enrolmentFile(parseSettings({ stateDir }).stateDir).read(), { ...facts, key: { id: key.id } });
  const asked = once(silent, 'request');
  const { identity, warnings } = await startIdentity(t, { stateDir });
  const [request] = await asked;
  await Promise.all([identity.close(), new Promise((done) => request.socket.on('close', done))]);
  t.strictSame(warnings, []);
});
