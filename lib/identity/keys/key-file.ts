import { createPrivateKey } from 'node:crypto';
import { statSync } from 'node:fs';
import { readTextFile } from '../../config/text-file.js';
import { UsageError } from '../../config/usage-error.js';
import { type SigningKey, signingKeyOf } from '../../signature/signing-key.js';
import { TEST_KEYS } from '../../signature/verify/key-set.js';
import { storedKey } from './jwk.js';
import { MOST_KEYS } from './ring.js';

const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----([^]*?)(?:-----END \1-----|$)/g;
const NOT_ED25519 = 'holds a key that is not Ed25519; make one with "openssl genpkey -algorithm ed25519"';
const ONLY_PUBLIC = 'holds a public key; the private one is needed';

/** A key, or what is wrong with it, completing "The key file …". It never quotes the file. */
type Found = SigningKey | string;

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
  if (found.length > MOST_KEYS) refuse(`holds more than ${MOST_KEYS} keys`);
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

function fromJson(text: string): Found[] {
  let content: { keys?: unknown };
  try {
    content = JSON.parse(text) as typeof content;
  } catch {
    return ['is not valid JSON'];
  }
  return (Array.isArray(content.keys) ? content.keys : [content]).map(fromJwk);
}

function fromJwk(jwk: unknown): Found {
  const { kty, crv, d } = (jwk ?? {}) as Record<string, unknown>;
  if (kty === undefined) return 'is JSON but not a JWK: it has no "kty"';
  if (kty !== 'OKP' || crv !== 'Ed25519')
    return 'holds a JWK that is not Ed25519: "kty" must be exactly "OKP", and "crv" "Ed25519"';
  if (d === undefined) return ONLY_PUBLIC;
  return (
    storedKey.safeParse(jwk).data ?? 'is damaged: "x" and "d" must be the halves of one key, in base64url'
  );
}

function fromPem(text: string): Found[] {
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
