import { createPrivateKey } from 'node:crypto';
import { statSync } from 'node:fs';
import * as z from 'zod';
import { UsageError } from '../../config/errors.js';
import { readTextFile } from '../../config/text-file.js';
import { keyFromSeed, privateJwkOf, type SigningKey, signingKeyOf } from '../../signature/key.js';
import { TEST_KEYS } from '../../signature/verify/key-set.js';
import { MAX_RING_KEYS } from './ring.js';

/** 32 bytes in base64url. The last character has two spare bits, which must be zero or one key would have four ids. */
const thirtyTwoBytes = z.string().regex(/^[\w-]{42}[AEIMQUYcgkosw048]$/);

export const publicJwk = z.object({ kty: z.literal('OKP'), crv: z.literal('Ed25519'), x: thirtyTwoBytes });

/** A signing key, kept as a private JWK. Halves that do not match show that one of them is damaged. */
export const storedKey = z.codec(publicJwk.extend({ d: thirtyTwoBytes }), z.custom<SigningKey>(), {
  decode: ({ d, x }, context) => {
    const key = keyFromSeed(Buffer.from(d, 'base64url'));
    if (key.jwk.x !== x) context.issues.push({ code: 'custom', input: x });
    return key;
  },
  encode: privateJwkOf,
});

/** JSON has no infinity, so the last second of the year 9999 stands for it. */
const NEVER = 253_402_300_799;
const storedTime = z.codec(z.int(), z.custom<number>(), {
  decode: (time) => (time === NEVER ? Infinity : time),
  encode: (time) => Math.min(time, NEVER),
});

export const storedRing = z
  .array(z.object({ key: storedKey, addedAt: z.int().optional(), signsFrom: storedTime }))
  .min(1)
  .readonly();

const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----([^]*?)(?:-----END \1-----|$)/g;
const NOT_ED25519 = 'holds a key that is not Ed25519; make one with "openssl genpkey -algorithm ed25519"';
const ONLY_PUBLIC = 'holds a public key; the private one is needed';

/** A key, or what is wrong with it, completing "The key file …". It never quotes the file. */
type KeyOrError = SigningKey | string;

/** The keys in an operator's file: a JWK, a JWK Set, or PKCS #8 PEM blocks. */
export function readKeyFile(path: string): SigningKey[] {
  return parseKeyFile(readTextFile(path, 'the key file'), path);
}

export function parseKeyFile(text: string, path: string): SigningKey[] {
  const refuse = (fault: string): never => {
    throw new UsageError(`The key file ${path} ${fault}.`);
  };
  const found = text.includes('{') && !text.includes('-----BEGIN ') ? fromJson(text) : fromPem(text);
  if (found.length === 0) refuse('holds no key; it takes an Ed25519 private key, as a JWK or in PEM');
  if (found.length > MAX_RING_KEYS) refuse(`holds more than ${MAX_RING_KEYS} keys`);
  const keys = found.map((key) => (typeof key === 'string' ? refuse(key) : key));
  if (keys.some(({ id }) => TEST_KEYS.includes(id))) {
    refuse("holds an RFC's test key, with which anyone can sign; use a key of your own");
  }
  return [...new Map(keys.map((key) => [key.id, key])).values()];
}

/** Windows has no such mode bits, and reports them all as set. */
export function isReadableByAll(path: string): boolean {
  return process.platform !== 'win32' && (statSync(path).mode & 0o004) !== 0;
}

function fromJson(text: string): KeyOrError[] {
  let content: { keys?: unknown };
  try {
    content = JSON.parse(text) as typeof content;
  } catch {
    return ['is not valid JSON'];
  }
  return (Array.isArray(content.keys) ? content.keys : [content]).map(fromJwk);
}

function fromJwk(jwk: unknown): KeyOrError {
  const { kty, crv, d } = (jwk ?? {}) as Record<string, unknown>;
  if (kty === undefined) return 'is JSON but not a JWK: it has no "kty"';
  if (kty !== 'OKP' || crv !== 'Ed25519')
    return 'holds a JWK that is not Ed25519: "kty" must be exactly "OKP", and "crv" "Ed25519"';
  if (d === undefined) return ONLY_PUBLIC;
  return (
    storedKey.safeParse(jwk).data ?? 'is damaged: "x" and "d" must be the halves of one key, in base64url'
  );
}

function fromPem(text: string): KeyOrError[] {
  const blocks = [...text.matchAll(PEM_BLOCK)];
  // A public key or a certificate is often saved beside the private key.
  const secret = blocks.filter(([, label]) => label?.endsWith('PRIVATE KEY'));
  if (blocks.length > 0 && secret.length === 0) return [ONLY_PUBLIC];
  return secret.map(([, label, base64 = '']) => {
    if (label === 'ENCRYPTED PRIVATE KEY') return 'is encrypted; decrypt it with "openssl pkey -in FILE"';
    if (label === 'OPENSSH PRIVATE KEY')
      return 'is an SSH key; make one with "openssl genpkey -algorithm ed25519"';
    if (label !== 'PRIVATE KEY') return NOT_ED25519;
    try {
      const key = createPrivateKey({ key: Buffer.from(base64, 'base64'), format: 'der', type: 'pkcs8' });
      return key.asymmetricKeyType === 'ed25519' ? signingKeyOf(key) : NOT_ED25519;
    } catch {
      return 'is damaged: its PEM block is not a PKCS #8 key';
    }
  });
}
