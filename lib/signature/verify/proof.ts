import { createHash } from 'node:crypto';
import { parseDictionary } from 'structured-headers';
import { signatureBase } from '../base.js';
import { type PublicJwk, verifyBytes } from '../key.js';
import { rebuild } from './components.js';
import { Failure } from './failure.js';
import { type FieldLines, fieldValue, type ResponseMessage } from './message.js';
import { checkTime, readParameters } from './parameters.js';
import type { Signature } from './signatures.js';
import { parseField } from './structured.js';

/** A key's signature on the response that lists it: the holder's consent to be listed at that authority. */
export interface Proof {
  readonly status: 'valid' | 'invalid' | 'expired' | 'missing';
  readonly detail?: string;
  /** Unix seconds. */
  readonly expires?: number;
  /** The signature base, where the proof failed and one could be rebuilt. */
  readonly base?: string;
}

const HASHES = new Map([
  ['sha-256', 'sha256'],
  ['sha-512', 'sha512'],
]);

export function checkProof(
  signature: Signature,
  key: PublicJwk,
  response: ResponseMessage,
  at: number,
): Proof {
  const { bytes, covered, input } = signature;
  const parameters = readParameters(signature);
  const components = rebuild(covered, response);
  if (bytes instanceof Failure) return { status: 'invalid', detail: bytes.detail };
  if (parameters instanceof Failure) return { status: 'invalid', detail: parameters.detail };
  if (components instanceof Failure) return { status: 'invalid', detail: components.detail };

  const { expires } = parameters;
  const base = signatureBase(components, input);
  const invalid = (detail: string): Proof => ({ status: 'invalid', detail, expires, base });
  if (!covered.some(([name]) => name === '@authority')) return invalid('It does not cover "@authority";req.');
  if (!verifyBytes(key, Buffer.from(base), bytes)) return invalid('The signature does not match the base.');
  const untimely = checkTime(parameters, at);
  if (!untimely) return { status: 'valid', expires };
  return { status: untimely.outcome === 'expired' ? 'expired' : 'invalid', detail: untimely.detail, expires };
}

/** RFC 9530. True if `Content-Digest` has a digest of a known kind, and every such digest is the content's. */
export function digestMatches(fields: FieldLines, content: Uint8Array): boolean {
  const digests = parseField(parseDictionary, fieldValue(fields, 'content-digest') ?? '');
  if (digests instanceof Error) return false;
  const known = [...HASHES].filter(([name]) => digests.has(name));
  return (
    known.length > 0 &&
    known.every(([name, hash]) => {
      const stated: unknown = digests.get(name)?.[0];
      return (
        stated instanceof ArrayBuffer && createHash(hash).update(content).digest().equals(Buffer.from(stated))
      );
    })
  );
}
