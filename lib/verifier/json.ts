import { messageOf, UsageError } from '../config/errors.js';
import { forTerminal } from '../refusal/escape.js';

export type JsonObject = Record<string, unknown>;

/** For a file of the operator's, who needs to know where the fault is. `name` starts that sentence. */
export function parseOwnJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UsageError(forTerminal(`${name} is not valid JSON: ${messageOf(error)}.`));
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
