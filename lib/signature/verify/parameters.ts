import { formatSeconds, SKEW_SECONDS } from '../lifetimes.js';
import { Failure } from './failure.js';
import type { Signature } from './signatures.js';

/** What Web Bot Auth requires of a signature's parameters. Times are Unix seconds. */
export interface SignatureParameters {
  readonly keyId: string;
  readonly created: number;
  readonly expires: number;
}

export function readParameters({ parameters }: Signature): SignatureParameters | Failure {
  const [keyId, created, expires, alg] = ['keyid', 'created', 'expires', 'alg'].map((name) =>
    parameters.get(name),
  );
  const wrong = (name: string, takes: string): Failure =>
    new Failure(
      'parameters',
      `The parameter ${name} ${parameters.has(name) ? 'is not' : 'is missing: it is'} ${takes}.`,
    );

  if (typeof keyId !== 'string') return wrong('keyid', 'a quoted string');
  if (!isTime(created)) return wrong('created', 'a Unix time in whole seconds');
  if (!isTime(expires)) return wrong('expires', 'a Unix time in whole seconds');
  if (alg !== undefined && alg !== 'ed25519') return wrong('alg', '"ed25519", the one algorithm supported');
  if (expires < created) return new Failure('parameters', 'The signature expires before it was created.');
  return { keyId, created, expires };
}

export function checkTime({ created, expires }: SignatureParameters, at: number): Failure | undefined {
  const judged = `and is judged at ${formatSeconds(at)}`;
  if (created > at + SKEW_SECONDS) {
    return new Failure('time', `The signature is dated in the future, ${formatSeconds(created)}, ${judged}.`);
  }
  if (Math.floor(at) > expires) {
    return new Failure('time', `The signature expired at ${formatSeconds(expires)}, ${judged}.`, 'expired');
  }
  return undefined;
}

function isTime(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0;
}
