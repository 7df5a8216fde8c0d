import type { Settings } from '../config/schema.js';
import { UsageError } from '../config/usage-error.js';
import { clip } from '../refusal/refusal.js';
import { agentName } from '../signature/verify/agent.js';
import { Failure } from '../signature/verify/failure.js';
import { findKey, type KeySet, type ListedKey, readKeySet, TEST_KEYS } from '../signature/verify/key-set.js';
import type { Target } from '../terms/path/target.js';
import { Directories } from './directories.js';
import { isObject } from './json.js';
import { namedDirectory, retriever } from './retrieve.js';

/** Whose signatures are accepted, with the key directories fetched so far. Its members are not public. */
export class Trust {
  readonly #trusted: ReadonlySet<string>;
  readonly #given: KeySet | undefined;
  readonly #directories: Directories;

  constructor(agents: readonly string[], given: KeySet | undefined, settings: Settings) {
    this.#trusted = new Set(agents.map((agent) => namedDirectory(agent).href));
    this.#given = given;
    this.#directories = new Directories(retriever(settings), settings.cache.minSeconds);
  }

  /** A key is looked up by the pair of directory and id: another agent's key of that id does not count. */
  async keyFor(directory: Target, keyId: string): Promise<ListedKey | Failure> {
    const name = `The key ${JSON.stringify(clip(keyId))}`;
    const given = this.#given && findKey(this.#given, keyId);
    if (this.#given && this.#trusted.size === 0)
      return given ?? unknown(`${name} is not among the keys given.`);

    // The whole URL must match: another path of a trusted origin may hold a file that a stranger uploaded.
    if (!this.#trusted.has(directory.href)) {
      const detail = `${clip(agentName(directory))} is not a trusted agent, so nothing was fetched.`;
      return new Failure('trust', detail, 'unknown_bot');
    }
    if (given) return given;

    const keys = await this.#directories.keysAt(directory);
    if (keys instanceof Error)
      return new Failure('directory', `${directory.href} ${keys.message}.`, 'unverified');
    const key = findKey(keys, keyId);
    if (!key) return unknown(`${name} is not listed at ${directory.href}: it is unknown or revoked.`);
    const exposed = exposure(key);
    return exposed ? unknown(`${name} ${exposed}.`) : key;
  }
}

/** Why anyone could sign with a key that a directory lists, if that is so. */
export function exposure(key: ListedKey): string | undefined {
  if (TEST_KEYS.includes(key.thumbprint)) return "is an RFC's test key, so anyone can sign with it";
  return key.hasSecret ? 'is listed with its private half (d), so anyone can sign with it' : undefined;
}

/** The operator's own keys: a JWK Set, or one JWK. `name` starts the sentence that reports a fault. */
export function givenKeys(document: unknown, name: string): KeySet {
  const set = readKeySet(isObject(document) && 'kty' in document ? { keys: [document] } : document);
  if (set instanceof Error) throw new UsageError(`${name} ${set.message}.`);
  const [skipped] = set.skipped;
  if (set.keys.length === 0 && skipped) {
    throw new UsageError(`${name} has no usable key: key ${skipped.position} ${skipped.reason}.`);
  }
  return set;
}

function unknown(detail: string): Failure {
  return new Failure('key', detail, 'unknown_bot');
}
