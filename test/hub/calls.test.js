import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { MAX_EDGES } from '#lib/hub/registry.js';
import { prove } from '#lib/signature/directory.js';
import { signCall } from '#lib/signature/hub-call.js';
import { generateKey } from '#lib/signature/key.js';
import { DAY, HOUR, signerOf, startIdentity } from '../identity/support.js';
import { ask } from '../support/client.js';
import { hubFor } from './support.js';

/** A call as an edge makes it, but for `changes` to what is signed. */
function callOf(hub, key, name, content = {}, changes = {}) {
  const call = {
    method: 'POST',
    authority: new URL(hub.url).host,
    path: `/edge/v1/${name}`,
    body: JSON.stringify(content),
  };
  const headers = signCall(key, { ...call, ...changes }, changes.created ?? hub.clock.seconds, randomUUID());
  return { ...call, headers };
}

function proofOf(hub, key, { from = 0, lasts = 7 * DAY, authority = new URL(hub.url).host } = {}) {
  const created = hub.clock.seconds + from;
  return prove(key, { authority }, { created, expires: created + lasts });
}

function enrolmentOf(hub, key, token, changes) {
  return callOf(hub, key, 'enrol', { token, key: key.jwk, proof: proofOf(hub, key), uses: [], ...changes });
}

/** "200", or the status and the code. */
async function outcome(hub, call) {
  const { status, text } = await ask(hub.url, call.path, call);
  return status === 200 ? '200' : `${status} ${JSON.parse(text).code}`;
}

t.test('an invitation works once, until it expires, and is not stored', async (t) => {
  const hub = await hubFor(t);
  const [used, late] = [hub.invite(), hub.invite()];
  for (const name of readdirSync(hub.stateDir))
    t.notOk(readFileSync(join(hub.stateDir, name)).includes(used));
  const racing = await Promise.all([1, 2, 3].map(() => outcome(hub, enrolmentOf(hub, generateKey(), used))));
  t.strictSame(racing.sort(), ['200', '403 bad-invitation', '403 bad-invitation']);
  hub.clock.seconds += DAY;
  t.equal(await outcome(hub, enrolmentOf(hub, generateKey(), late)), '403 bad-invitation');
  t.equal((await hub.listed()).length, 1);
});

t.test('a key enrols once, even after it is revoked, and a refusal does not use the token up', async (t) => {
  const hub = await hubFor(t);
  const [{ enrolment, keyId }, token] = [await hub.enrol(), hub.invite()];
  t.equal(await outcome(hub, enrolmentOf(hub, enrolment.key, token)), '409 key-enrolled');
  hub.revoke({ keyId });
  t.equal(await outcome(hub, enrolmentOf(hub, enrolment.key, token)), '409 key-enrolled');
  t.equal(await outcome(hub, enrolmentOf(hub, generateKey(), token)), '200');
});

t.test('a key enrols only in the hands of its holder, and in one spelling', async (t) => {
  const hub = await hubFor(t);
  const [key, other, token] = [generateKey(), generateKey(), hub.invite()];
  const foreign = { key: other.jwk, proof: proofOf(hub, other) };
  t.equal(await outcome(hub, enrolmentOf(hub, key, token, foreign)), '403 bad-signature');
  const x = key.jwk.x.replace(/.$/, (last) => String.fromCharCode(last.charCodeAt(0) + 1));
  t.strictSame(Buffer.from(x, 'base64url'), Buffer.from(key.jwk.x, 'base64url'));
  t.equal(await outcome(hub, enrolmentOf(hub, key, token, { key: { ...key.jwk, x } })), '400 bad-call');
});

t.test('which proofs are taken', async (t) => {
  const hub = await hubFor(t);
  const { key } = (await hub.enrol()).enrolment;
  for (const [proof, expected] of [
    [proofOf(hub, key, { from: 60 }), '200'],
    [proofOf(hub, key, { lasts: 2 * HOUR }), '200'],
    [proofOf(hub, key, { from: 61 }), '400 bad-proof'],
    [proofOf(hub, key, { lasts: 7 * DAY + 1 }), '400 bad-proof'],
    [proofOf(hub, key, { lasts: 2 * HOUR - 1 }), '400 bad-proof'],
    [proofOf(hub, key, { authority: 'other.test' }), '400 bad-proof'],
    [proofOf(hub, generateKey()), '400 bad-proof'],
    [{ ...proofOf(hub, key), signature: 'a\r\nX: y' }, '400 bad-call'],
  ]) {
    t.equal(await outcome(hub, callOf(hub, key, 'standing', { proof })), expected);
  }
});

t.test('a call counts only as it was signed, once, and lately; no such fault is a 401', async (t) => {
  const hub = await hubFor(t);
  const { enrolment, stateDir, keyId } = await hub.enrol();
  const standing = (changes) => callOf(hub, enrolment.key, 'standing', {}, changes);
  const edge = await startIdentity(t, { stateDir }, { now: hub.clock.now, watch: false });
  const forSite = edge.send(`${hub.url}/edge/v1/disconnect`, { method: 'POST' });
  const relabelled = {
    signature: forSite.signature.replace('sig1', 'edge'),
    'signature-input': forSite['signature-input'].replace('sig1', 'edge'),
  };
  const once = standing();
  for (const [call, expected] of [
    [once, '200'],
    [once, '403 replayed'],
    [{ ...standing(), path: '/edge/v1/disconnect' }, '403 bad-signature'],
    [{ ...standing(), body: '{"uses":["ai-train"]}' }, '403 bad-signature'],
    [standing({ authority: 'other.test' }), '403 bad-signature'],
    [standing({ method: 'PUT' }), '403 bad-signature'],
    [{ ...standing(), headers: {} }, '403 bad-signature'],
    [{ ...standing(), headers: { signature: '((', 'signature-input': '((' } }, '403 bad-signature'],
    [{ ...standing(), path: '/edge/v1/disconnect', headers: relabelled }, '403 bad-signature'],
    [standing({ created: hub.clock.seconds + 61 }), '403 wrong-clock'],
    [standing({ created: hub.clock.seconds - 301 }), '403 wrong-clock'],
    [{ ...standing(), body: '{' }, '400 bad-call'],
    [{ ...standing(), body: ' '.repeat(8193) }, '413 too-large'],
    [callOf(hub, generateKey(), 'standing'), '401 unknown-key'],
  ]) {
    t.equal(await outcome(hub, call), expected);
  }
  await hub.restart();
  hub.clock.seconds += 300;
  t.equal(await outcome(hub, once), '403 replayed', 'across a restart, to the last second');
  t.strictSame(await hub.listed(), [keyId]);
  t.equal((await ask(hub.url, '/edge/v1/standing')).status, 405);
  t.equal((await ask(hub.url, '/edge/v1/constructor', { method: 'POST' })).status, 404);
});

t.test('ten failed enrolments shut an address out for the rest of a minute', async (t) => {
  for (const trustForwardedFor of [false, true]) {
    const hub = await hubFor(t, {}, { trustForwardedFor });
    const { key } = (await hub.enrol()).enrolment;
    const from = (address, token) => {
      const call = enrolmentOf(hub, generateKey(), token);
      return outcome(hub, { ...call, headers: { ...call.headers, 'x-forwarded-for': address } });
    };
    for (let n = 0; n < 10; n++)
      t.equal(await from(`192.0.2.${n}, 2001:db8::${n}`, 'guess'), '403 bad-invitation');
    t.equal(await from('2001:db8::ff', hub.invite()), '429 too-many-failures');
    t.equal(await from('192.0.2.1', hub.invite()), trustForwardedFor ? '200' : '429 too-many-failures');
    t.equal(await outcome(hub, callOf(hub, key, 'standing')), '200', 'enrolled edges are not held up');
    hub.clock.seconds += 60;
    t.equal(await from('2001:db8::ff', hub.invite()), '200');
  }
});

t.test('a full directory fits the usual limit on a head; a lapsed key gives up its place', async (t) => {
  const hub = await hubFor(t);
  const enrol = (key, changes) => outcome(hub, enrolmentOf(hub, key, hub.invite(), changes));
  const brief = generateKey();
  await enrol(brief, { proof: proofOf(hub, brief, { lasts: 2 * HOUR }) });
  for (let n = 1; n < MAX_EDGES; n++) await enrol(generateKey());
  const { headers, keys, ids } = await hub.directory();
  t.equal(ids.length, 50);
  t.ok(Object.entries(headers).join('  ').length < 14 * 1024);
  t.strictSame(
    ids.map((_, at) => signerOf(headers, { '@authority': new URL(hub.url).host }, keys, `binding${at}`)),
    ids,
  );
  t.equal(await enrol(generateKey()), '409 directory-full');
  hub.clock.seconds += 1;
  t.equal(await enrol(generateKey()), '200');
  t.equal(
    await outcome(hub, callOf(hub, brief, 'standing', { proof: proofOf(hub, brief) })),
    '409 directory-full',
  );
});

t.test('a database that cannot be written gives 503, and enrols nothing', async (t) => {
  const hub = await hubFor(t);
  const [key, token] = [generateKey(), hub.invite()];
  hub.registry.run(
    "CREATE TRIGGER full BEFORE INSERT ON edges BEGIN SELECT RAISE(FAIL, 'disk is full'); END",
  );
  t.equal(await outcome(hub, enrolmentOf(hub, key, token)), '503 unavailable');
  t.match(hub.warnings, [/disk is full/]);
  hub.registry.run('DROP TRIGGER full');
  t.equal(await outcome(hub, enrolmentOf(hub, key, token)), '200');
});
