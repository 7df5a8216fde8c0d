import { LineCounter, parseDocument } from 'yaml';
import type * as z from 'zod';
import { readEnvironment } from './environment.js';
import { keyAt, namesIn } from './keys.js';
import { schema, type Settings } from './schema.js';
import { readTextFile } from './text-file.js';
import { messageOf, UsageError } from './usage-error.js';

type Tree = Record<string, unknown>;

const SECRET_KEYS = ['agents', 'store'];

/** Flags (by dotted key) beat `GOODGUEST_*` variables, which beat the file. */
export function loadSettings(
  file: string | undefined,
  flags: Tree = {},
  environment: NodeJS.ProcessEnv = process.env,
): Settings {
  const path = file ?? environment.GOODGUEST_CONFIG;
  const tree = path ? readSettingsFile(path) : {};
  for (const [key, value] of [...Object.entries(readEnvironment(environment)), ...Object.entries(flags)]) {
    if (value !== undefined) put(tree, key.split('.'), value);
  }
  return parseSettings(tree);
}

export function parseSettings(input: unknown): Settings {
  const result = schema.safeParse(withoutNulls(input, []), { reportInput: true, jitless: true });
  if (result.success) return result.data;
  throw new UsageError(result.error.issues.map(explain).join('\n'));
}

function readSettingsFile(path: string): Tree {
  const lineCounter = new LineCounter();
  // Without prettyErrors a message quotes no line of the file, which may hold a password.
  const document = parseDocument(readTextFile(path, 'the settings file'), {
    lineCounter,
    prettyErrors: false,
  });
  const [fault] = document.errors;
  if (fault) {
    const { line } = lineCounter.linePos(fault.pos[0]);
    throw new UsageError(`${path} is not valid YAML at line ${line}: ${fault.message}.`);
  }
  let tree: unknown;
  try {
    tree = document.toJS() ?? {};
  } catch (error) {
    throw new UsageError(`${path} is not valid YAML (put *.example.com in quotes): ${messageOf(error)}.`);
  }
  if (!isTree(tree)) throw new UsageError(`${path} must hold keys and values, such as "use: [ai-input]".`);
  return tree;
}

function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function put(tree: Tree, [name = '', ...rest]: string[], value: unknown): void {
  if (rest.length === 0) tree[name] = value;
  else if (isTree((tree[name] ??= {}))) put(tree[name], rest, value);
}

/**
 * A key with no value, as is left when its lines are commented out, has its default.
 * An entry of a map has none: an agent with no value must not switch authentication off.
 */
function withoutNulls(value: unknown, path: readonly string[]): unknown {
  if (!isTree(value)) return value;
  const known = namesIn(keyAt(path).type);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name, inner]) => inner !== null || !known.includes(name))
      .map(([name, inner]) => [name, withoutNulls(inner, [...path, name])]),
  );
}

function explain(issue: z.core.$ZodIssue): string {
  const { path, type, takes } = keyAt(issue.code === 'invalid_key' ? issue.path.slice(0, -1) : issue.path);
  if (issue.code === 'unrecognized_keys') {
    const unknown = issue.keys.map((name) => JSON.stringify([...path, name].join('.'))).join(', ');
    return `Unknown setting ${unknown}: ${path.join('.') || 'the top level'} takes ${namesIn(type).join(', ')}.`;
  }
  const isSecret = SECRET_KEYS.includes(path[0] ?? '');
  const given = isSecret || issue.input === undefined ? '' : `, not ${JSON.stringify(issue.input)}`;
  return `The setting ${path.join('.')} takes ${takes}${given}.`;
}
