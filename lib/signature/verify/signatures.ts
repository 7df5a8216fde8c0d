import { isInnerList, type Item, parseDictionary, serializeInnerList } from 'structured-headers';
import type { HeaderList } from '../../http/headers.js';
import { clip } from '../../refusal/refusal.js';
import { formatSeconds, SKEW_SECONDS } from '../lifetimes.js';
import { ALGORITHMS, type VerifyingKey } from './algorithms.js';
import { VerifyFailure } from './failure.js';
import { parseField } from './message.js';

/** One member of `Signature-Input`, with its member of `Signature`. */
export interface Signature {
  readonly label: string;
  readonly covered: readonly Item[];
  readonly parameters: ReadonlyMap<string, unknown>;
  /** The value of `@signature-params`. */
  readonly input: string;
  readonly bytes: Uint8Array | VerifyFailure;
}

/** Every signature of a message, whatever its tag. `maxLength` replaces the usual limit on each field. */
export function readSignatures(fields: HeaderList, maxLength?: number): Signature[] | VerifyFailure {
  const inputs = parseField(parseDictionary, fields.get('signature-input') ?? '', maxLength);
  if (inputs instanceof Error) return malformed('Signature-Input', inputs);
  // An older scheme uses the name `Signature` too, with another syntax and no `Signature-Input`.
  if (inputs.size === 0) return [];
  const values = parseField(parseDictionary, fields.get('signature') ?? '', maxLength);
  if (values instanceof Error) return malformed('Signature', values);

  const signatures: Signature[] = [];
  for (const [label, member] of inputs) {
    if (!isInnerList(member)) {
      return new VerifyFailure('parse', `In Signature-Input, ${clip(label)} is not a list in parentheses.`);
    }
    const value: unknown = values.get(label)?.[0];
    const bytes =
      value instanceof ArrayBuffer
        ? new Uint8Array(value)
        : new VerifyFailure('parse', `Signature has no member ${clip(label)} of the form :BASE64:.`);
    const [covered, parameters] = member;
    signatures.push({ label, covered, parameters, input: serializeInnerList(member), bytes });
  }
  return signatures;
}

function malformed(name: string, error: Error): VerifyFailure {
  return new VerifyFailure('parse', `${name} is not a structured dictionary: ${error.message}.`);
}

/** What Web Bot Auth requires of a signature's parameters. Times are Unix seconds. */
export interface SignatureParameters {
  readonly keyId: string;
  readonly created: number;
  readonly expires: number;
}

export function readParameters({ parameters }: Signature): SignatureParameters | VerifyFailure {
  const [keyId, created, expires, alg] = ['keyid', 'created', 'expires', 'alg'].map((name) =>
    parameters.get(name),
  );
  const wrong = (name: string, takes: string): VerifyFailure =>
    new VerifyFailure(
      'parameters',
      `The parameter ${name} ${parameters.has(name) ? 'is not' : 'is missing: it is'} ${takes}.`,
    );

  if (typeof keyId !== 'string') return wrong('keyid', 'a quoted string');
  if (!isTime(created)) return wrong('created', 'a Unix time in whole seconds');
  if (!isTime(expires)) return wrong('expires', 'a Unix time in whole seconds');
  if (alg !== undefined && !ALGORITHMS.some((name) => name === alg))
    return wrong('alg', `"${ALGORITHMS.join('" or "')}"`);
  if (expires < created)
    return new VerifyFailure('parameters', 'The signature expires before it was created.');
  return { keyId, created, expires };
}

/** The key decides the algorithm, and a signature may not name another (RFC 9421 §3.2). */
export function checkAlgorithm(
  { parameters }: Signature,
  { algorithm }: VerifyingKey,
): VerifyFailure | undefined {
  if ((parameters.get('alg') ?? algorithm) === algorithm) return undefined;
  return new VerifyFailure(
    'key',
    `The key is for ${algorithm}, and the parameter alg names another algorithm.`,
  );
}

export function checkTime({ created, expires }: SignatureParameters, at: number): VerifyFailure | undefined {
  const judged = `and is judged at ${formatSeconds(at)}`;
  if (created > at + SKEW_SECONDS) {
    return new VerifyFailure(
      'time',
      `The signature is dated in the future, ${formatSeconds(created)}, ${judged}.`,
    );
  }
  if (Math.floor(at) > expires) {
    return new VerifyFailure(
      'time',
      `The signature expired at ${formatSeconds(expires)}, ${judged}.`,
      'expired',
    );
  }
  return undefined;
}

function isTime(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0;
}
