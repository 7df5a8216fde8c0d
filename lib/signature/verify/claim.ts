import { clip } from '../../refusal/refusal.js';
import type { Target } from '../../terms/path/target.js';
import { type Component, signatureBase } from '../base.js';
import { coveredAgent } from './agent.js';
import { rebuild } from './components.js';
import { Failure } from './failure.js';
import { hostsNamed, type RequestMessage } from './message.js';
import { checkTime, readParameters } from './parameters.js';
import type { Signature } from './signatures.js';

/** A well-formed signature that is in date. All that is left is to find its key and check its bytes. */
export interface Claim {
  readonly directory: Target;
  readonly keyId: string;
  readonly components: readonly Component[];
  readonly base: string;
  readonly bytes: Uint8Array;
}

/** A signature that failed, with as much of it as could be read. */
export interface BrokenClaim extends Partial<Claim> {
  readonly failure: Failure;
}

/** Every step that needs no key. `at` is in Unix seconds. */
export function readClaim(signature: Signature, request: RequestMessage, at: number): Claim | BrokenClaim {
  const { bytes, covered, input } = signature;
  const parameters = readParameters(signature);
  const directory = coveredAgent(signature, request.fields);
  const components = rebuild(covered, request);
  const broken = (failure: Failure): BrokenClaim => ({
    failure,
    directory: directory instanceof Failure ? undefined : directory,
    keyId: parameters instanceof Failure ? undefined : parameters.keyId,
    base: components instanceof Failure ? undefined : signatureBase(components, input),
  });

  if (bytes instanceof Failure) return broken(bytes);
  if (parameters instanceof Failure) return broken(parameters);
  if (components instanceof Failure) return broken(components);
  if (directory instanceof Failure) return broken(directory);
  if (!covered.some(([name]) => name === '@authority' || name === '@target-uri')) {
    const detail =
      'The signature covers neither "@authority" nor "@target-uri", so it would hold for any site.';
    return broken(new Failure('components', detail));
  }
  // A server may go by either name, and would then accept a signature that was made for the other.
  const hosts = hostsNamed(request);
  if (hosts.length > 1) {
    return broken(
      new Failure(
        'components',
        `The request names two hosts: ${hosts.map((host) => clip(host)).join(' and ')}.`,
      ),
    );
  }
  const untimely = checkTime(parameters, at);
  if (untimely) return broken(untimely);
  return { directory, keyId: parameters.keyId, components, base: signatureBase(components, input), bytes };
}
