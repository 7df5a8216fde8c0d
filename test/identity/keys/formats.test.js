import { generateKeyPairSync } from 'node:crypto';
import { chmodSync, readdirSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { readKeyFile } from '#lib/identity/keys/formats.js';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { save } from '../../support/files.js';
import { eventually } from '../../support/wait.js';
import { startIdentity } from '../support.js';

const [key, other] = [generateKey(), generateKey()];
const pemOf = (secret, options) => secret.export({ format: 'pem', type: 'pkcs8', ...options });
const [pem, jwk] = [pemOf(key.secret), privateJwkOf(key)];
const publicPem = generateKeyPairSync('ed25519').publicKey.export({ format: 'pem', type: 'spki' });
const idsIn = (content) => readKeyFile(save('key', content)).map(({ id }) => id);

t.test('a key is read however it was saved', async (t) => {
  for (const [name, content] of Object.entries({
    pem,
    jwk,
    'labelled JWK': { kid: 'mine', alg: 'EdDSA', ...jwk },
    'JWK Set': { keys: [jwk] },
    'BOM and CRLF': `\ufeff\r\n${JSON.stringify(jwk, null, 2).replaceAll('\n', '\r\n')}`,
    'UTF-16': Buffer.from(`\ufeff${pem.replaceAll('\n', '\r\n')}`, 'utf16le'),
    indented: pem.replace(/^/gm, '    '),
    'one line': pem.replaceAll('\n', ' '),
    'with a note and a public key': `Made for the proxy\n${publicPem}${pem}`,
    twice: pem + pem,
  })) {
    t.strictSame(idsIn(content), [key.id], name);
  }
});

t.test('a file that cannot be used is refused with its cause, and is not quoted', async (t) => {
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  for (const [content, cause] of [
    ['', /holds no key/],
    [{ keys: [] }, /holds no key/],
    [JSON.stringify(jwk).slice(0, -2), /not valid JSON/],
    [`// mine\n${JSON.stringify(jwk)}`, /not valid JSON/],
    [{ ...jwk, crv: 'ed25519' }, /must be exactly/],
    [{ name: 'x' }, /no "kty"/],
    [{ keys: [null] }, /no "kty"/],
    [key.jwk, /public key/],
    [publicPem, /public key/],
    [{ ...jwk, x: other.jwk.x }, /halves of one key/],
    [{ ...jwk, d: jwk.d.slice(1) }, /halves of one key/],
    [ec.export({ format: 'jwk' }), /not Ed25519/],
    [pemOf(ec), /not Ed25519/],
    [pemOf(ec, { type: 'sec1' }), /not Ed25519/],
    [pemOf(key.secret, { cipher: 'aes-256-cbc', passphrase: 'p' }), /encrypted/],
    [pem.replaceAll('PRIVATE', 'OPENSSH PRIVATE'), /SSH key/],
    [pem.slice(0, 60), /damaged/],
    [{ keys: Array(11).fill(jwk) }, /more than 10/],
  ]) {
    const error = t.throws(() => idsIn(content), { name: 'UsageError', message: cause });
    t.notMatch(error.message, jwk.d.slice(5, 15));
  }
});

t.test('replicas rotate by editing one file: all its keys are listed, and the first signs', async (t) => {
  const keyFile = save('keys.pem', pem);
  const replicas = [
    await startIdentity(t, { identity: { keyFile } }),
    await startIdentity(t, { identity: { keyFile } }),
  ];
  writeFileSync(keyFile, pem + pemOf(other.secret));
  for (const { directory, signer } of replicas) {
    t.strictSame([(await directory()).ids, signer.keyId], [[key.id, other.id], key.id]);
  }
  writeFileSync(keyFile, pemOf(other.secret) + pem);
  await eventually(() => replicas.every(({ signer }) => signer.keyId === other.id));
  const kept = readdirSync(replicas[0].settings.stateDir);
  t.strictSame(kept, ['identity.lock', 'public-keys.json'], 'no private key is made or copied');
});

t.test('a key file that anyone can read draws a warning', async (t) => {
  const identity = { keyFile: save('key.pem', pem) };
  t.strictSame((await startIdentity(t, { identity })).warnings, []);
  chmodSync(identity.keyFile, 0o644);
  t.match((await startIdentity(t, { identity })).warnings, [/chmod 600/]);
});
