import { lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { LineCounter, parse, parseDocument } from 'yaml';
import * as z from 'zod';
import { messageOf, UsageError } from './errors.js';
import { requireDistinctIdentities } from './identities.js';
import { keyAt, namesIn, type SettingKey, valueKeys } from './keys.js';
import { schema, type Settings } from './schema.js';
import { readTextFile } from './text-file.js';

type Tree = Record<string, unknown>;

const SECRET_KEYS = [
  'agents',
  'store',
  'network.parentProxy',
  'accounts',
  'licenceServers',
  'admin.password',
];

/** A relative `XDG_CONFIG_HOME` is ignored, as the XDG specification asks. */
export function defaultSettingsPath({ XDG_CONFIG_HOME: folder = '' } = process.env): string {
  return join(isAbsolute(folder) ? folder : join(homedir(), '.config'), 'goodguest', 'goodguest.yaml');
}

/** The settings file that a command reads, given the value of `--config`. */
export function settingsPath(file: string | undefined, environment = process.env): string | undefined {
  const named = file || environment.GOODGUEST_CONFIG?.trim();
  if (named) return named;
  const usual = defaultSettingsPath(environment);
  return isPresent(usual) ? usual : undefined;
}

/** A broken link counts, so that settings which have gone missing are reported and not replaced by defaults. */
export function isPresent(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

/** Flags (by dotted key) beat `GOODGUEST_*` variables, which beat the file. */
export function loadSettings(
  path: string | undefined,
  flags: Tree = {},
  environment: NodeJS.ProcessEnv = process.env,
): Settings {
  const tree = path ? readSettingsFile(path) : {};
  for (const [key, value] of [...Object.entries(readEnvironment(environment)), ...Object.entries(flags)]) {
    if (value !== undefined) put(tree, key.split('.'), value);
  }
  return parseSettings(tree);
}

export function parseSettings(input: unknown): Settings {
  const result = schema.safeParse(withoutNulls(input, []), { reportInput: true, jitless: true });
  if (!result.success) throw new UsageError(result.error.issues.map(explain).join('\n'));
  requireKnownAgents(result.data);
  requireDistinctIdentities(result.data);
  return result.data;
}

function requireKnownAgents(settings: Settings): void {
  for (const [name, { agents = [] }] of Object.entries(settings.accounts)) {
    const unknown = agents.find((agent) => !Object.hasOwn(settings.agents, agent));
    if (unknown)
      throw new UsageError(
        `The setting accounts.${name}.agents names ${unknown}, which is not among agents.`,
      );
  }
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
  const isSecret = SECRET_KEYS.some(
    (key) => `${path.join('.')}.`.startsWith(`${key}.`) || key.startsWith(`${path.join('.')}.`),
  );
  const given = isSecret || issue.input === undefined ? '' : `, not ${JSON.stringify(issue.input)}`;
  return `The setting ${path.join('.')} takes ${takes}${given}.`;
}

// Kubernetes sets these for a Service that happens to be named goodguest or goodguest-something.
const SERVICE_LINK = /_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d+_\w+)$/;

/** `identity.productToken` is `GOODGUEST_IDENTITY_PRODUCT_TOKEN`. */
function variableFor({ path }: SettingKey): string {
  return ['goodguest', ...path].join('_').replace(/[A-Z]/g, '_$&').toUpperCase();
}

/** The settings that `GOODGUEST_*` variables give, by dotted key. An empty variable gives none. */
function readEnvironment(environment: NodeJS.ProcessEnv): Record<string, unknown> {
  const keys = new Map(valueKeys().map((key) => [variableFor(key), key]));
  const values: Record<string, unknown> = {};
  for (const [name, text] of Object.entries(environment)) {
    if (!name.startsWith('GOODGUEST_') || !text?.trim()) continue;
    const key = keys.get(name);
    if (key) values[key.path.join('.')] = readValue(key, text.trim());
    else if (name !== 'GOODGUEST_CONFIG' && !SERVICE_LINK.test(name)) {
      throw new UsageError(`The variable ${name} names no setting; docs/reference/settings.md lists them.`);
    }
  }
  return values;
}

function readValue(key: SettingKey, text: string): unknown {
  const isList = key.type instanceof z.ZodArray;
  if (key.type instanceof z.ZodNumber) return Number(text);
  if (key.type instanceof z.ZodBoolean) return z.stringbool().safeParse(text).data ?? text;
  if (isList && !text.startsWith('[')) return text.split(/[\s,]+/).filter(Boolean);
  if (!isList && !(key.type instanceof z.ZodRecord)) return text;
  try {
    return parse(text);
  } catch {
    throw new UsageError(`The variable ${variableFor(key)} takes ${key.takes}, in JSON or YAML.`);
  }
}
