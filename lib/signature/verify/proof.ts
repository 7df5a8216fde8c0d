import { createHash } from 'node:crypto';
import { parseDictionary } from 'structured-headers';
import type { HeaderList } from '../../http/headers.js';
import { signatureBase } from '../base.js';
import type { VerifyingKey } from './algorithms.js';
import { rebuildComponents } from './components.js';
import { VerifyFailure } from './failure.js';
import { parseField, type ResponseMessage } from './message.js';
import { checkAlgorithm, checkTime, readParameters, type Signature } from './signatures.js';

/** A key's signature on the response that lists it: the holder's consent to be listed at that authority. */
export interface ProofCheck {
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
  key: VerifyingKey,
  response: ResponseMessage,
  at: number,
): ProofCheck {
  const { bytes, covered, input } = signature;
  const parameters = readParameters(signature);
  const components = rebuildComponents(covered, response);
  if (bytes instanceof VerifyFailure) return { status: 'invalid', detail: bytes.detail };
  if (parameters instanceof VerifyFailure) return { status: 'invalid', detail: parameters.detail };
  if (components instanceof VerifyFailure) return { status: 'invalid', detail: components.detail };

  const { expires } = parameters;
  const base = signatureBase(components, input);
  const invalid = (detail: string): ProofCheck => ({ status: 'invalid', detail, expires, base });
  if (!covered.some(([name]) => name === '@authority')) return invalid('It does not cover "@authority";req.');
  if (!key.verify(base, bytes)) return invalid('The signature does not match the base.');
  const failure = checkAlgorithm(signature, key) ?? checkTime(parameters, at);
  if (!failure) return { status: 'valid', expires };
  return { status: failure.outcome === 'expired' ? 'expired' : 'invalid', detail: failure.detail, expires };
}

/** RFC 9530. True if `Content-Digest` has a digest of a known kind, and every such digest is the content's. */
export function digestMatches(fields: HeaderList, content: Uint8Array): boolean {
  const digests = parseField(parseDictionary, fields.get('content-digest') ?? '');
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
