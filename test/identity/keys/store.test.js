import fc from 'fast-check';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { listedAt, ROTATION_SECONDS, signingAt, withKey } from '#lib/identity/keys/ring.js';
import { KeyStore } from '#lib/identity/keys/store.js';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { folder, save } from '../../support/files.js';
import { eventually } from '../../support/wait.js';
import { HOUR, signerOf, startIdentity, stoppedClock } from '../support.js';

// The cases share nothing, and mostly wait for the next look at the state folder.
t.jobs = 12;

async function standalone(t) {
  const clock = stoppedClock();
  const edge = await startIdentity(t, {}, clock);
  const { stateDir } = edge.settings;
  return { ...edge, clock, stateDir, store: new KeyStore(stateDir), file: join(stateDir, 'keys.json') };
}

t.test('the first key is private, and outlives a restart', async (t) => {
  const { signer, stateDir, file } = await standalone(t);
  t.equal(statSync(file).mode & 0o777, 0o600);
  t.equal((await startIdentity(t, { stateDir })).signer.keyId, signer.keyId);
});

t.test('a file of format version 1 opens whole', async (t) => {
  const [first, second] = [generateKey(), generateKey()];
  const keys = [
    { key: privateJwkOf(first), addedAt: 100, signsFrom: 100 },
    { key: privateJwkOf(second), addedAt: 200, signsFrom: 3860 },
  ];
  const revoked = [{ keyId: 'gone', revokedAt: 150 }];
  const stored = new KeyStore(join(save('keys.json', { version: 1, keys, revoked }), '..')).open(300);
  t.match(stored, {
    keys: [
      { key: { id: first.id }, signsFrom: 100 },
      { key: { id: second.id }, addedAt: 200 },
    ],
    revoked,
  });
});

t.test('a damaged file is an error, and is left as it is', async (t) => {
  const { stateDir, file } = await standalone(t);
  const good = readFileSync(file, 'utf8');
  for (const [text, message] of [
    ['', /damaged/],
    ['null', /damaged/],
    [good.slice(0, 150), /damaged/],
    [good.replace(/"x": ".*"/, `"x": "${generateKey().jwk.x}"`), /damaged/],
    ['{"version": 1, "keys": [], "revoked": []}', /damaged/],
    [good.replace('"version": 1', '"version": 2'), /newer goodguest/],
  ]) {
    writeFileSync(file, text);
    await t.rejects(startIdentity(t, { stateDir }), { name: 'UsageError', message });
    t.equal(readFileSync(file, 'utf8'), text);
  }
});

t.test('a state folder that cannot be made is named', async (t) => {
  const stateDir = join(save('a-file', ''), 'state');
  await t.rejects(startIdentity(t, { stateDir }), { name: 'UsageError', message: /a-file/ });
});

t.test('a running proxy refuses while its keys are damaged or gone, and makes no new one', async (t) => {
  const { signer, file, send, warnings } = await standalone(t);
  const [good, keyId] = [readFileSync(file), signer.keyId];
  for (const spoil of [() => writeFileSync(file, '{'), () => rmSync(file)]) {
    spoil();
    await eventually(() => signer.blocked());
    t.equal(send(undefined, { isPrivate: false }).code, 'signing-unavailable');
    t.match(warnings.at(-1), /Every request is refused.*keys\.json/);
    writeFileSync(file, good);
    await eventually(() => !signer.blocked());
    t.equal(signer.keyId, keyId);
  }
});

t.test(
  'a rotation lists the new key for a cache age first, and the old until its signatures expire',
  async (t) => {
    const { clock, store, signer, directory, send } = await standalone(t);
    const [old, next, start] = [signer.keyId, generateKey(), clock.seconds];
    store.add(next, start, ROTATION_SECONDS);
    for (const [elapsed, signing, listed] of [
      [0, old, [old, next.id]],
      [HOUR + 59, old, [old, next.id]],
      [HOUR + 60, next.id, [old, next.id]],
      [HOUR + 60 + 359, next.id, [old, next.id]],
      [HOUR + 60 + 360, next.id, [next.id]],
    ]) {
      clock.seconds = start + elapsed;
      const { ids, keys, headers } = await directory();
      t.strictSame(
        [signerOf(send(), { '@authority': 'news.site.test' }, keys), ids],
        [signing, listed],
        `${elapsed} s on`,
      );
      const authority = { '@authority': new URL(signer.policy.agentUrl).host };
      t.strictSame(
        ids.map((_, at) => signerOf(headers, authority, keys, `binding${at}`)),
        ids,
      );
    }
  },
);

t.test(
  'however rotations fall, a live signature verifies under any live copy of the directory',
  async (t) => {
    const gaps = fc.array(fc.integer({ min: 0, max: 2 * HOUR }), { minLength: 1, maxLength: 8 });
    const moments = fc.tuple(fc.nat(10 * HOUR), fc.nat(300), fc.nat(HOUR));
    const property = fc.property(gaps, moments, (gaps, [signedAt, delay, age]) => {
      const history = [{ at: -HOUR, ring: [{ key: { id: 'first' }, signsFrom: -HOUR }] }];
      for (const [id, gap] of gaps.entries()) {
        const at = Math.max(history.at(-1).at, 0) + gap;
        history.push({ at, ring: withKey(history.at(-1).ring, { id }, at, ROTATION_SECONDS) });
      }
      const ringAt = (time) => history.findLast(({ at }) => at <= time).ring;
      const fetchedAt = signedAt + delay - age;
      const { key } = signingAt(ringAt(signedAt), signedAt);
      return listedAt(ringAt(fetchedAt), fetchedAt).some((entry) => entry.key === key);
    });
    t.equal(fc.check(property, { seed: 5, numRuns: 3000 }).counterexample, null);
  },
);

t.test('a revoked key is unlisted and deleted at once, and cannot come back', async (t) => {
  const { clock, store, signer, directory, file } = await standalone(t);
  const [first, second, third] = [signer.keyId, generateKey(), generateKey()];
  for (const key of [second, third]) store.add(key, clock.seconds, ROTATION_SECONDS);
  store.revoke(third.id, clock.seconds);
  t.strictSame([(await directory()).ids, signer.keyId], [[first, second.id], first]);
  store.revoke(first, clock.seconds);
  await eventually(() => signer.keyId === second.id, 'the waiting key to take over');
  store.revoke(second.id, clock.seconds);
  const { ids } = await directory();
  t.strictSame(ids, [signer.keyId]);
  t.notOk([first, second.id, third.id].includes(ids[0]), 'with none waiting, a new key is made');
  t.notMatch(readFileSync(file, 'utf8'), privateJwkOf(second).d);
  t.throws(() => store.add(second, clock.seconds, 0), /was revoked/);
});

t.test('a key is listed once, and ten keys at most', async (t) => {
  const [store, key] = [new KeyStore(folder()), generateKey()];
  t.match(store.add(key, 1000, ROTATION_SECONDS), [{ signsFrom: 1000 }], 'the first has nothing to wait for');
  t.throws(() => store.add(key, 1000, 0), /already listed/);
  for (let count = 1; count < 10; count++) store.add(generateKey(), 1000, ROTATION_SECONDS);
  t.throws(() => store.add(generateKey(), 1000, 0), /10 keys are listed/);
  t.equal(store.add(generateKey(), 1000 + 2 * HOUR, 0).length, 2, 'retired keys are dropped');
});

t.test('a key that signs at once is not displaced by one that was waiting', async (t) => {
  const { store, clock } = await standalone(t);
  const urgent = generateKey();
  store.add(generateKey(), clock.seconds, ROTATION_SECONDS);
  const ring = store.add(urgent, clock.seconds + 1, 0);
  t.equal(signingAt(ring, clock.seconds + 2 * HOUR).key.id, urgent.id);
});

t.test('a rotation that read the clock before another, and writes after it, drops no key', async (t) => {
  const store = new KeyStore(folder());
  store.open(1000);
  store.add(generateKey(), 1001, 3660);
  const ring = store.add(generateKey(), 1000, 3660);
  t.strictSame(
    ring.map(({ signsFrom }) => signsFrom),
    [1000, 4661, 4661],
  );
});
