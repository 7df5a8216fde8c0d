import { type Item, isInnerList, parseDictionary, serializeInnerList } from 'structured-headers';
import { clip } from '../../refusal/refusal.js';
import { Failure } from './failure.js';
import { type FieldLines, fieldValue } from './message.js';
import { parseField } from './structured.js';

/** One member of `Signature-Input`, with its member of `Signature`. */
export interface Signature {
  readonly label: string;
  readonly covered: readonly Item[];
  readonly parameters: ReadonlyMap<string, unknown>;
  /** The value of `@signature-params`. */
  readonly input: string;
  readonly bytes: Uint8Array | Failure;
}

/** Every signature of a message, whatever its tag. `longest` replaces the usual limit on each field. */
export function readSignatures(fields: FieldLines, longest?: number): Signature[] | Failure {
  const inputs = parseField(parseDictionary, fieldValue(fields, 'signature-input') ?? '', longest);
  if (inputs instanceof Error) return malformed('Signature-Input', inputs);
  // An older scheme uses the name `Signature` too, with another syntax and no `Signature-Input`.
  if (inputs.size === 0) return [];
  const values = parseField(parseDictionary, fieldValue(fields, 'signature') ?? '', longest);
  if (values instanceof Error) return malformed('Signature', values);

  const signatures: Signature[] = [];
  for (const [label, member] of inputs) {
    if (!isInnerList(member)) {
      return new Failure('parse', `In Signature-Input, ${clip(label)} is not a list in parentheses.`);
    }
    const value: unknown = values.get(label)?.[0];
    const bytes =
      value instanceof ArrayBuffer
        ? new Uint8Array(value)
        : new Failure('parse', `Signature has no member ${clip(label)} of the form :BASE64:.`);
    signatures.push({
      label,
      covered: member[0],
      parameters: member[1],
      input: serializeInnerList(member),
      bytes,
    });
  }
  return signatures;
}

function malformed(name: string, error: Error): Failure {
  return new Failure('parse', `${name} is not a structured dictionary: ${error.message}.`);
}
