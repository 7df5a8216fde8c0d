import { UsageError } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import type { Target } from '../http/target.js';
import { clip } from '../refusal/refusal.js';
import { agentName, withoutQuery } from '../signature/verify/agent.js';
import { VerifyFailure } from '../signature/verify/failure.js';
import { findKey, type KeySet, type ListedKey, readKeySet } from '../signature/verify/key-set.js';
import { DirectoryCache, namedDirectories } from './directories.js';
import { isObject } from './json.js';
import { retriever } from './retrieve.js';

export interface TrustedKey {
  readonly key: ListedKey;
  /** The directory of the agent that the key speaks for. Without one, a signature proves only who holds the key. */
  readonly directory?: Target;
  readonly warning?: string;
}

/** Whose signatures are accepted, with the key directories fetched so far. Its members are not public. */
export class Trust {
  /** For each trusted agent, the URLs that its directory may have. */
  readonly #agents: readonly (string | undefined)[][];
  readonly #given: KeySet | undefined;
  readonly #directories: DirectoryCache;

  constructor(agents: readonly string[], given: KeySet | undefined, settings: Settings) {
    this.#agents = agents.map((agent) => namedDirectories(agent).map((directory) => directory?.href));
    this.#given = given;
    this.#directories = new DirectoryCache(retriever(settings), settings.cache.minSeconds);
  }

  /** A key is looked up by the pair of directory and id: another agent's key of that id does not count. */
  async keyFor(directory: Target | undefined, keyId: string): Promise<TrustedKey | VerifyFailure> {
    const key = this.#given && findKey(this.#given, keyId);
    if (this.#given && this.#agents.length === 0)
      return key ? { key } : unknownKey(keyId, 'is not among the keys given');

    if (!directory) return untrusted('The member of Signature-Agent has parameters and is ignored');
    // The whole path must match: another one at a trusted origin may hold a file that anyone uploaded.
    const isNamed = (urls: (string | undefined)[]): boolean =>
      urls.includes(directory.href) || urls.includes(withoutQuery(directory).href);
    if (!this.#agents.some(isNamed)) return untrusted(`${clip(agentName(directory))} is not a trusted agent`);
    if (!key) return this.#listedKey(directory, keyId);

    // Keys that are given beside one agent are its own. Among several, only a directory can say whose they are.
    if (this.#agents.every(isNamed)) return { key, directory };
    const listed = await this.#listedKey(directory, key.thumbprint);
    return listed instanceof VerifyFailure || listed.key.thumbprint !== key.thumbprint ? { key } : listed;
  }

  async #listedKey(directory: Target, keyId: string): Promise<TrustedKey | VerifyFailure> {
    const { keys, failure } = await this.#directories.copyOf(directory);
    const outage = failure && `${clip(directory.href)} ${failure.message}.`;
    const key = keys && findKey(keys, keyId);
    if (key?.compromise) return unknownKey(keyId, key.compromise);
    if (key) return { key, directory, warning: outage && `${outage} Its last copy was used.` };
    if (outage) return new VerifyFailure('directory', outage, 'unverified');
    return unknownKey(keyId, `is not listed at ${clip(directory.href)}: it is unknown or revoked`);
  }
}

/** The operator's own keys: a JWK Set, or one JWK. `name` starts the sentence that reports a fault. */
export function givenKeys(document: unknown, name: string): KeySet {
  // The export of a hub holds every key that it ever listed, which may be more than a directory may.
  const set = readKeySet(isObject(document) && 'kty' in document ? { keys: [document] } : document, Infinity);
  if (set instanceof Error) throw new UsageError(`${name} ${set.message}.`);
  const [skipped] = set.skipped;
  if (set.keys.length === 0 && skipped) {
    throw new UsageError(`${name} has no usable key: key ${skipped.position} ${skipped.reason}.`);
  }
  return set;
}

function untrusted(reason: string): VerifyFailure {
  return new VerifyFailure('trust', `${reason}, so nothing was fetched.`, 'unknown_bot');
}

function unknownKey(keyId: string, reason: string): VerifyFailure {
  return new VerifyFailure('key', `The key ${JSON.stringify(clip(keyId))} ${reason}.`, 'unknown_bot');
}
