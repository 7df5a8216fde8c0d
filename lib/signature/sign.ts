import { createHash } from 'node:crypto';
import { type Component, signatureBase } from './base.js';
import { signBase, type SigningKey } from './signing-key.js';

/** One signature, as the members of `Signature-Input` and `Signature` that follow its label. */
export interface Signed {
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
): Signed {
  const input = inputOf(components, parameters);
  return { input, signature: `:${signBase(key, signatureBase(components, input))}:` };
}

/** The `Content-Digest` field (RFC 9530). */
export function contentDigest(body: string | Uint8Array): string {
  return `sha-256=:${createHash('sha256').update(body).digest('base64')}:`;
}
