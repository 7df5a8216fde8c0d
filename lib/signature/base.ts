import { createHash } from 'node:crypto';
import { signBase, type SigningKey } from './key.js';

export const DIRECTORY_PATH = '/.well-known/http-message-signatures-directory';
export const DIRECTORY_TYPE = 'application/http-message-signatures-directory+json';

/** The `tag` of a signature on a request to a site. */
export const REQUEST_TAG = 'web-bot-auth';
/** The `tag` of a key's signature on the directory that lists it. */
export const DIRECTORY_TAG = 'http-message-signatures-directory';

/** A covered component: its identifier as serialised (`"signature-agent";key="sig1"`), and its value. */
export type Component = readonly [identifier: string, value: string];

/**
 * The text that is signed (RFC 9421 §2.5). `input` is the signature's member of `Signature-Input`
 * without its label: `("@authority");created=1735689600;…`.
 */
export function signatureBase(components: readonly Component[], input: string): string {
  let base = '';
  for (const [identifier, value] of components) base += `${identifier}: ${value}\n`;
  return `${base}"@signature-params": ${input}`;
}

/** One signature, as the members of `Signature-Input` and `Signature` that follow its label. */
export interface SignatureMembers {
  readonly input: string;
  readonly signature: string;
}

/** `parameters` is serialised, and starts with a semicolon. */
export function inputOf(components: readonly Component[], parameters: string): string {
  return `(${components.map(([identifier]) => identifier).join(' ')})${parameters}`;
}

/** RFC 9421 §3.1. */
export function signComponents(
  key: SigningKey,
  components: readonly Component[],
  parameters: string,
  sign = signBase,
): SignatureMembers {
  const input = inputOf(components, parameters);
  return { input, signature: `:${sign(key, signatureBase(components, input))}:` };
}

/** The `Content-Digest` field (RFC 9530). */
export function contentDigest(body: string | Uint8Array): string {
  return `sha-256=:${createHash('sha256').update(body).digest('base64')}:`;
}
