import { createHash } from 'node:crypto';
import t from 'tap';
import { headerListOf } from '#lib/signature/verify/message.js';
import { auditDirectory } from '#lib/verifier/audit.js';
import { namedDirectories } from '#lib/verifier/directories.js';
import { AGENT, CREATED, directoryPage, makeKey, signature, together } from './bot.js';

const [key, otherKey] = [makeKey(), makeKey()];
const AUTHORITY = { '"@authority";req': 'bots.site.test' };
const digestOf = (keys) =>
  `sha-256=:${createHash('sha256').update(JSON.stringify({ keys })).digest('base64')}:`;

const proof = (signer, options, covered = AUTHORITY) =>
  signature(signer, covered, {
    tag: 'http-message-signatures-directory',
    expires: CREATED + 7200,
    ...options,
  });

function audit({ keys = [key.jwk], headers, url = AGENT, ...answer } = {}) {
  const page = directoryPage(keys, { ...proof(key), ...headers });
  const fields = headerListOf(page.headers);
  const retrieved = { status: 200, fields, body: Buffer.from(page.body), cacheSeconds: 3600, ...answer };
  return auditDirectory(namedDirectories(url)[0], retrieved, CREATED);
}

t.test('a sound directory passes, with either kind of proof', async (t) => {
  const keys = [key.jwk, otherKey.jwk];
  const digest = digestOf(keys);
  const proofs = together(
    proof(otherKey, { label: 'binding0' }),
    proof(key, { label: 'binding1' }, { ...AUTHORITY, '"content-digest"': digest }),
  );
  const result = audit({ keys, headers: { ...proofs, 'content-digest': digest } });
  t.strictSame([result.ok, result.problems, result.warnings], [true, [], []]);
  const valid = { status: 'valid', expires: CREATED + 7200 };
  t.strictSame(
    result.keys,
    keys.map(({ kid }) => ({ thumbprint: kid, kid, kidIsThumbprint: true, proof: valid })),
  );
});

t.test('each problem fails the audit', async (t) => {
  for (const [options, problem] of [
    [{ status: 404 }, /answered 404/],
    [{ body: Buffer.from('<html>') }, /not JSON/],
    [{ keys: [] }, /no usable key/],
    [{ headers: { 'content-type': 'application/json' } }, /media type must be/],
    [{ headers: { 'content-digest': digestOf([]) } }, /not the digest of the body/],
    [{ headers: { 'content-digest': 'md5=:AAAA:' } }, /not the digest of the body/],
    [{ keys: [{ ...key.jwk, kid: 'label' }] }, /kid other than its thumbprint/],
    [{ keys: [{ ...key.jwk, d: key.secret }] }, /private half/],
    [{ keys: [key.jwk, otherKey.jwk] }, new RegExp(`${otherKey.id} is missing`)],
    [{ url: 'https://copy.site.test' }, /does not match the base/],
    [{ headers: proof(otherKey, { keyid: key.id }) }, /does not match the base/],
    [{ headers: proof(key, {}, { '"@status"': '200' }) }, /does not cover "@authority"/],
    [{ headers: proof(key, {}, { '"@authority"': 'bots.site.test' }) }, /needs the req parameter/],
    [{ headers: proof(key, { tag: 'web-bot-auth' }) }, /is missing/],
    [{ headers: proof(key, { created: 1, expires: 2 }) }, /expired at 1970/],
    [{ headers: proof(key, { created: CREATED + 61 }) }, /in the future/],
    [{ headers: proof(key, { expires: CREATED + 3599 }) }, /expires before a cached copy/],
  ]) {
    const { ok, problems } = audit(options);
    t.match([ok, problems.length, problems[0]], [false, 1, problem], String(problem));
  }
});

t.test('a warning does not', async (t) => {
  for (const [options, warning] of [
    [{ cacheSeconds: 0 }, /no cache age/],
    [{ keys: [{ ...key.jwk, kid: undefined }] }, /has no kid/],
    [{ keys: [{ ...key.jwk, kid: 'label' }], url: `${AGENT}/keys.json` }, /kid other than/],
    [{ keys: [{ ...key.jwk, exp: 1 }] }, /expired at 1970/],
    [{ keys: [key.jwk, key.jwk] }, /more than once/],
    [{ keys: [key.jwk, { kty: 'EC' }] }, /Key 2 is neither an Ed25519 key/],
    [{ headers: together(proof(key), proof(otherKey, { label: 'old' })) }, /old names no listed key/],
    [{ headers: { 'content-digest': digestOf([]), 'content-encoding': 'gzip' } }, /could not be checked/],
    [{ headers: proof(key, { nonce: 'n'.repeat(17_000) }) }, /over 16 KiB/],
  ]) {
    const { ok, warnings } = audit(options);
    t.match([ok, warnings.length, warnings[0]], [true, 1, warning], String(warning));
  }
});
