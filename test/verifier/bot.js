import { constants, createHash, generateKeyPairSync, sign } from 'node:crypto';
import { startSite } from '../support/site.js';

// A signer that shares no code with the product: each test spells out the base that it expects.

export const DIRECTORY = '/.well-known/http-message-signatures-directory';
export const DIRECTORY_TYPE = 'application/http-message-signatures-directory+json';
export const AGENT = 'https://bots.site.test';
export const CREATED = 1_800_000_000;

export function makeKey() {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519', {
    publicKeyEncoding: { format: 'jwk' },
    privateKeyEncoding: { format: 'jwk' },
  });
  const members = `{"crv":"Ed25519","kty":"OKP","x":"${publicKey.x}"}`;
  const id = createHash('sha256').update(members).digest('base64url');
  return {
    id,
    jwk: { ...publicKey, kid: id },
    secret: privateKey.d,
    sign: (text) => sign(null, Buffer.from(text), { key: privateKey, format: 'jwk' }).toString('base64'),
  };
}

export function makeRsaKey() {
  const { publicKey, privateKey: key } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { format: 'jwk' },
  });
  const id = createHash('sha256')
    .update(`{"e":"${publicKey.e}","kty":"RSA","n":"${publicKey.n}"}`)
    .digest('base64url');
  const options = { key, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 64 };
  return {
    id,
    jwk: publicKey,
    sign: (text) => sign('sha512', Buffer.from(text), options).toString('base64'),
  };
}

/** `covered` maps identifiers to values. An `undefined` parameter is left out; `spoil` edits the base. */
export function signature(key, covered, { label = 'sig1', spoil = (base) => base, ...overrides } = {}) {
  const { created = CREATED } = overrides;
  const parameters = { created, expires: created + 300, keyid: key.id, tag: 'web-bot-auth', ...overrides };
  const written = Object.entries(parameters)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `;${name}=${JSON.stringify(value)}`);
  const input = `(${Object.keys(covered).join(' ')})${written.join('')}`;
  const lines = Object.entries({ ...covered, '"@signature-params"': input }).map((pair) => pair.join(': '));
  return {
    'Signature-Input': `${label}=${input}`,
    Signature: `${label}=:${key.sign(spoil(lines.join('\n')))}:`,
  };
}

/** The headers of a request to site.test, signed in the string form. */
export function signedHeaders(key, { agent = AGENT, cover, ...options } = {}) {
  const covered = { '"@authority"': 'site.test', '"signature-agent"': `"${agent}"`, ...cover };
  return { Host: 'site.test', 'Signature-Agent': `"${agent}"`, ...signature(key, covered, options) };
}

/** Several signatures in one pair of headers. */
export function together(...signatures) {
  const joined = (name) => signatures.map((headers) => headers[name]).join(', ');
  return { 'Signature-Input': joined('Signature-Input'), Signature: joined('Signature') };
}

export function directoryPage(keys, headers = {}) {
  return {
    headers: { 'content-type': DIRECTORY_TYPE, 'cache-control': 'max-age=3600', ...headers },
    body: JSON.stringify({ keys }),
  };
}

export const startDirectory = (t, keys, options) =>
  startSite(t, { [DIRECTORY]: directoryPage(keys) }, options);
