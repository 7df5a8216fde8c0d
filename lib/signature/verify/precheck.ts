import type { Target } from '../../http/target.js';
import { clip } from '../../refusal/refusal.js';
import { type Component, signatureBase } from '../base.js';
import { coveredAgent } from './agent.js';
import { rebuildComponents } from './components.js';
import { VerifyFailure } from './failure.js';
import { hostsNamed, type RequestMessage } from './message.js';
import { checkTime, readParameters, type Signature } from './signatures.js';

/** A well-formed signature that is in date. All that is left is to find its key and check its bytes. */
export interface CandidateSignature {
  readonly directory: Target | undefined;
  readonly keyId: string;
  readonly components: readonly Component[];
  readonly base: string;
  readonly bytes: Uint8Array;
  /** From `created` to `expires`. */
  readonly lifetimeSeconds: number;
}

/** A signature that failed, with as much of it as could be read. */
export interface RejectedSignature extends Partial<CandidateSignature> {
  readonly failure: VerifyFailure;
}

/** Every step that needs no key. `at` is in Unix seconds. */
export function precheckSignature(
  signature: Signature,
  request: RequestMessage,
  at: number,
): CandidateSignature | RejectedSignature {
  const { bytes, covered, input } = signature;
  const parameters = readParameters(signature);
  const directory = coveredAgent(signature, request.fields);
  const components = rebuildComponents(covered, request);
  const lifetimeSeconds = parameters instanceof VerifyFailure ? 0 : parameters.expires - parameters.created;
  const rejected = (failure: VerifyFailure): RejectedSignature => ({
    failure,
    lifetimeSeconds,
    directory: directory instanceof VerifyFailure ? undefined : directory,
    keyId: parameters instanceof VerifyFailure ? undefined : parameters.keyId,
    base: components instanceof VerifyFailure ? undefined : signatureBase(components, input),
  });

  if (bytes instanceof VerifyFailure) return rejected(bytes);
  if (parameters instanceof VerifyFailure) return rejected(parameters);
  if (components instanceof VerifyFailure) return rejected(components);
  if (directory instanceof VerifyFailure) return rejected(directory);
  if (!covered.some(([name]) => name === '@authority' || name === '@target-uri')) {
    const detail =
      'The signature covers neither "@authority" nor "@target-uri", so it would hold for any site.';
    return rejected(new VerifyFailure('components', detail));
  }
  // A server may go by either name, and would then accept a signature that was made for the other.
  const hosts = hostsNamed(request);
  if (hosts.length > 1) {
    const named = hosts.map((host) => clip(host)).join(' and ');
    return rejected(new VerifyFailure('components', `The request names two hosts: ${named}.`));
  }
  const timeFailure = checkTime(parameters, at);
  if (timeFailure) return rejected(timeFailure);
  const base = signatureBase(components, input);
  return { directory, keyId: parameters.keyId, components, base, bytes, lifetimeSeconds };
}
