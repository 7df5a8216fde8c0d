import * as z from 'zod';
import { schema } from './schema.js';

/** What the schema says of one key. */
export interface SettingKey {
  readonly path: readonly string[];
  readonly type: z.ZodType;
  /** Completes "<key> takes …". */
  readonly takes: string;
}

function keyOf(path: readonly string[], type: z.ZodType): SettingKey {
  if (type instanceof z.ZodDefault || type instanceof z.ZodPrefault || type instanceof z.ZodOptional) {
    return keyOf(path, type.unwrap() as z.ZodType);
  }
  return { path, type, takes: type.description ?? `the keys ${namesIn(type).join(', ')}` };
}

export function namesIn(type: z.ZodType): string[] {
  return type instanceof z.ZodObject ? Object.keys(type.shape) : [];
}

/** The deepest key along `path`: for an item of a list, that is the list. */
export function keyAt(path: readonly PropertyKey[]): SettingKey {
  let key = keyOf([], schema);
  for (const name of path.map(String)) {
    const { type } = key;
    const inner: unknown =
      type instanceof z.ZodRecord ? type.valueType : type instanceof z.ZodObject && type.shape[name];
    if (!(inner instanceof z.ZodType)) break;
    key = keyOf([...key.path, name], inner);
  }
  return key;
}

/** Every key that holds a value, as opposed to further keys. */
export function valueKeys(key: SettingKey = keyAt([])): SettingKey[] {
  const names = namesIn(key.type);
  return names.length === 0 ? [key] : names.flatMap((name) => valueKeys(keyAt([...key.path, name])));
}
