import { parse } from 'yaml';
import * as z from 'zod';
import { type Key, valueKeys } from './keys.js';
import { UsageError } from './usage-error.js';

// Kubernetes sets these for a Service that happens to be named goodguest or goodguest-something.
const SERVICE_LINK = /_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d+_\w+)$/;

/** `identity.productToken` is `GOODGUEST_IDENTITY_PRODUCT_TOKEN`. */
function variableFor({ path }: Key): string {
  return ['goodguest', ...path].join('_').replace(/[A-Z]/g, '_$&').toUpperCase();
}

/** The settings that `GOODGUEST_*` variables give, by dotted key. An empty variable gives none. */
export function readEnvironment(environment: NodeJS.ProcessEnv): Record<string, unknown> {
  const keys = new Map(valueKeys().map((key) => [variableFor(key), key]));
  const values: Record<string, unknown> = {};
  for (const [name, text] of Object.entries(environment)) {
    if (!name.startsWith('GOODGUEST_') || !text?.trim()) continue;
    const key = keys.get(name);
    if (key) values[key.path.join('.')] = readValue(key, text.trim());
    else if (name !== 'GOODGUEST_CONFIG' && !SERVICE_LINK.test(name)) {
      throw new UsageError(`The variable ${name} names no setting; docs/settings.md lists them.`);
    }
  }
  return values;
}

function readValue(key: Key, text: string): unknown {
  const isList = key.type instanceof z.ZodArray;
  if (key.type instanceof z.ZodNumber) return Number(text);
  if (isList && !text.startsWith('[')) return text.split(/[\s,]+/).filter(Boolean);
  if (!isList && !(key.type instanceof z.ZodRecord)) return text;
  try {
    return parse(text);
  } catch {
    throw new UsageError(`The variable ${variableFor(key)} takes ${key.takes}, in JSON or YAML.`);
  }
}
