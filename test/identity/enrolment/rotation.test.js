import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { HubClient } from '#lib/identity/enrolment/client.js';
import { disconnect } from '#lib/identity/enrolment/connect.js';
import { enrolmentFile } from '#lib/identity/enrolment/record.js';
import { advanceRotation, rotate } from '#lib/identity/enrolment/rotation.js';
import { checkStanding, recordStanding, updateStanding } from '#lib/identity/enrolment/standing.js';
import { listEdges } from '#lib/hub/owner.js';
import { MAX_EDGES, MAX_LISTED_KEYS } from '#lib/hub/registry.js';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { ask } from '../../support/client.js';
import { startSite } from '../../support/site.js';
import { eventually } from '../../support/wait.js';
import { hubFor } from '../../hub/support.js';
import { DAY, DIRECTORY, signerOf, startIdentity } from '../support.js';

const [WAIT, LINGER] = [61 * 60, 6 * 60];

async function edgeOf(hub, member = 'one') {
  const edge = await hub.enrol('acme', member);
  const [file, context] = [enrolmentFile(edge.stateDir), { settings: edge.settings, now: hub.clock.now }];
  return {
    ...edge,
    file,
    context,
    rotate: (key, wait = WAIT) => rotate(file.read(), key, wait, context),
    update: () => updateStanding(file, file.read(), context),
  };
}

/** A hub behind a front. `front.fault` is 'before' or 'after' to lose a call to rotate, or its answer. */
async function hubBehindFront(t) {
  const front = await startSite(t);
  const hub = await hubFor(t, { url: front.url });
  for (const name of ['enrol', 'standing', 'rotate', 'disconnect']) {
    front.pages[`/edge/v1/${name}`] = async (request, response) => {
      const fault = name === 'rotate' && front.fault;
      const body = Buffer.concat(await request.toArray());
      if (fault === 'before') return response.writeHead(502).end();
      const answer = await ask(hub.listenerUrl, request.url, {
        method: 'POST',
        headers: request.headers,
        body,
      });
      if (fault === 'after') response.writeHead(502).end();
      else response.writeHead(answer.status).end(answer.body);
    };
  }
  return { hub, front };
}

t.test(
  'a running edge changes its key, and every request verifies against an hour-old directory',
  async (t) => {
    const hub = await hubFor(t);
    const edge = await edgeOf(hub);
    const { send, warnings } = await startIdentity(t, { stateDir: edge.stateDir }, { now: hub.clock.now });
    const signer = ({ keys }) => signerOf(send(), { '@authority': 'news.site.test' }, keys);
    const [before, fresh, began] = [await hub.directory(), generateKey(), hub.clock.seconds];

    t.equal(await edge.rotate(fresh), undefined);
    const during = await hub.directory();
    t.strictSame(during.ids, [edge.keyId, fresh.id]);
    hub.clock.seconds = began + WAIT - 1;
    t.equal(signer(before), edge.keyId);
    hub.clock.seconds = began + WAIT;
    await eventually(() => signer(during) === fresh.id);

    hub.clock.seconds = began + WAIT + LINGER - 1;
    await edge.update();
    t.strictSame(await hub.listed(), during.ids, 'the old key outlasts its last signature');
    hub.clock.seconds += 600;
    await eventually(() => !edge.file.read().ring && !edge.file.read().retired);
    t.strictSame(await hub.listed(), [fresh.id]);
    t.equal(signer(await hub.directory()), fresh.id);
    t.notMatch(readFileSync(edge.file.path, 'utf8'), privateJwkOf(edge.enrolment.key).d);
    // A check that is under way when the test moves the clock fails, which is no fault of the rotation.
    t.notMatch(warnings.join(), /refused|still listed|not being kept/);
    t.match(hub.events.slice(2), {
      length: 2,
      0: { event: 'rotate', keyId: fresh.id, signedBy: edge.keyId, member: 'one' },
      1: { event: 'retire', keyId: edge.keyId },
    });

    const late = await new HubClient(edge.enrolment, edge.context).call('rotate', { retire: [fresh.id] });
    t.match(late, { outcome: 'revoked', reason: /replaced/ }, 'the old key has no say any more');
  },
);

t.test('a rotation that stops at any step is safe, and can be finished', async (t) => {
  for (const fault of ['before', 'after']) {
    const { hub, front } = await hubBehindFront(t);
    const edge = await edgeOf(hub);
    front.fault = fault;
    t.match(await edge.rotate(), /502/);
    const { offered } = edge.file.read();
    hub.clock.seconds += DAY;
    t.equal((await edge.update()).enrolment.key.id, edge.keyId, 'an unconfirmed key never signs');
    t.equal((await hub.listed())[0], edge.keyId);

    front.fault = undefined;
    t.equal(await edge.rotate(), undefined);
    t.strictSame(await hub.listed(), [edge.keyId, offered.id], 'the same key is offered again');
    t.equal(edge.file.read().ring[1].signsFrom, hub.clock.seconds + WAIT);

    hub.clock.seconds += WAIT + LINGER;
    front.fault = fault;
    t.match(await edge.update(), { failure: /502/, enrolment: { retired: [edge.keyId] } });
    front.fault = undefined;
    t.equal((await edge.update()).enrolment.retired, undefined);
    t.strictSame(await hub.listed(), [offered.id]);
    t.equal(hub.events.filter(({ event }) => ['rotate', 'retire'].includes(event)).length, 2);
  }
});

t.test('an edge that is off until both proofs have lapsed comes back with the new key', async (t) => {
  const hub = await hubFor(t);
  const [edge, fresh] = [await edgeOf(hub), generateKey()];
  await edge.rotate(fresh);
  hub.clock.seconds += 30 * DAY;
  await edge.update();
  t.strictSame(await hub.listed(), [fresh.id]);
  t.match(listEdges(hub.registry, hub.clock.seconds), [
    { state: 'retired' },
    { state: 'listed', edgeId: edge.keyId },
  ]);
});

t.test('a standing check that began before a rotation does not undo it', async (t) => {
  const hub = await hubFor(t);
  const edge = await edgeOf(hub);
  hub.clock.seconds += 2 * DAY;
  const { enrolment } = await checkStanding(edge.file.read(), edge.context);
  await edge.rotate();
  recordStanding(edge.file, enrolment);
  t.match(edge.file.read(), { ring: { length: 2 }, proofExpires: enrolment.proofExpires });
});

t.test('each way of revoking an edge takes all its keys, and no other', async (t) => {
  const hub = await hubFor(t);
  const other = await edgeOf(hub, 'other');
  for (const end of [
    ({ keyId }) => hub.revoke({ keyId }),
    (_, fresh) => hub.revoke({ keyId: fresh.id }),
    () => hub.revoke({ organisation: 'acme', member: 'one' }),
    ({ settings }) => disconnect(settings, false, hub.clock.now),
    async (edge) => {
      hub.clock.seconds += WAIT + LINGER;
      await advanceRotation(edge.enrolment, edge.context);
      hub.revoke({ keyId: edge.keyId });
    },
  ]) {
    const [edge, fresh] = [await edgeOf(hub), generateKey()];
    await edge.rotate(fresh);
    await end(edge, fresh);
    t.strictSame(await hub.listed(), [other.keyId]);
    if (edge.file.read()) t.ok((await edge.update()).enrolment.revoked.isFinal);
  }
});

t.test("an edge can neither take nor retire another's key, nor list one without its proof", async (t) => {
  const hub = await hubFor(t);
  const [edge, other] = [await edgeOf(hub), await edgeOf(hub, 'other')];
  const client = new HubClient(edge.enrolment, edge.context);
  t.match(await edge.rotate(other.enrolment.key), /enrolled before/);
  t.equal(edge.file.read().offered, undefined);
  await client.call('rotate', { retire: [other.keyId, edge.keyId] });
  t.match(await client.call('rotate', { add: { key: generateKey().jwk, proof: client.proof() } }), {
    code: 'bad-proof',
  });
  t.strictSame(await hub.listed(), [edge.keyId, other.keyId]);
});

t.test('rotating at once drops a waiting key, and an edge may list three', async (t) => {
  const hub = await hubFor(t);
  const [edge, waiting, urgent] = [await edgeOf(hub), generateKey(), generateKey()];
  await edge.rotate(waiting);
  await edge.rotate(urgent, 0);
  t.match(await edge.rotate(), /3 keys listed/);
  t.equal((await edge.update()).enrolment.key.id, urgent.id);
  t.strictSame(await hub.listed(), [edge.keyId, urgent.id]);
});

t.test("edges of a full hub can rotate, and the directory's head stays under 16 KiB", async (t) => {
  const hub = await hubFor(t);
  const spare = MAX_LISTED_KEYS - MAX_EDGES;
  const edges = [];
  while (edges.length <= spare) edges.push(await edgeOf(hub));
  const copy = `INSERT INTO edges SELECT ?1, x, organisation, member, uses, enrolledAt, seenAt, proofCreated,
    proofExpires, proofSignature, NULL, NULL, ?1, 0 FROM edges LIMIT 1`;
  hub.registry.transaction(() => {
    for (let count = edges.length; count < MAX_EDGES; count++) hub.registry.run(copy, String(count));
  });
  for (const edge of edges.slice(1)) t.equal(await edge.rotate(), undefined);
  t.match(await edges[0].rotate(), /full, at 58 keys/);
  t.equal(JSON.parse((await ask(hub.listenerUrl, DIRECTORY)).text).keys.length, MAX_LISTED_KEYS);
});

t.test('a key whose public half cannot be kept is not deleted', async (t) => {
  const hub = await hubFor(t);
  const edge = await edgeOf(hub);
  await edge.rotate();
  writeFileSync(join(edge.stateDir, 'public-keys.json'), '{');
  hub.clock.seconds += DAY;
  await t.rejects(edge.update(), /public-keys\.json is damaged/);
  t.equal(edge.file.read().ring.length, 2);
});
