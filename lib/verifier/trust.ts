import { SingleFlight } from '../concurrency/single-flight.js';
import { UsageError } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import type { Target } from '../http/target.js';
import { clip } from '../refusal/refusal.js';
import { agentName } from '../signature/verify/agent.js';
import { VerifyFailure } from '../signature/verify/failure.js';
import { findKey, type KeySet, type ListedKey, readKeySet, TEST_KEYS } from '../signature/verify/key-set.js';
import { isObject, parseJson } from './json.js';
import {
  namedDirectory,
  type Retrieve,
  type Retrieved,
  retrieveDirectory,
  retriever,
  textOf,
} from './retrieve.js';

/** Whose signatures are accepted, with the key directories fetched so far. Its members are not public. */
export class Trust {
  readonly #trusted: ReadonlySet<string>;
  readonly #given: KeySet | undefined;
  readonly #directories: DirectoryCache;

  constructor(agents: readonly string[], given: KeySet | undefined, settings: Settings) {
    this.#trusted = new Set(agents.map((agent) => namedDirectory(agent).href));
    this.#given = given;
    this.#directories = new DirectoryCache(retriever(settings), settings.cache.minSeconds);
  }

  /** A key is looked up by the pair of directory and id: another agent's key of that id does not count. */
  async keyFor(directory: Target, keyId: string): Promise<ListedKey | VerifyFailure> {
    const name = `The key ${JSON.stringify(clip(keyId))}`;
    const given = this.#given && findKey(this.#given, keyId);
    if (this.#given && this.#trusted.size === 0)
      return given ?? unknownKey(`${name} is not among the keys given.`);

    // The whole URL must match: another path of a trusted origin may hold a file that anyone uploaded.
    if (!this.#trusted.has(directory.href)) {
      const detail = `${clip(agentName(directory))} is not a trusted agent, so nothing was fetched.`;
      return new VerifyFailure('trust', detail, 'unknown_bot');
    }
    if (given) return given;

    const keys = await this.#directories.keysAt(directory);
    if (keys instanceof Error)
      return new VerifyFailure('directory', `${directory.href} ${keys.message}.`, 'unverified');
    const key = findKey(keys, keyId);
    if (!key) return unknownKey(`${name} is not listed at ${directory.href}: it is unknown or revoked.`);
    const compromise = compromiseReason(key);
    return compromise ? unknownKey(`${name} ${compromise}.`) : key;
  }
}

/** Why anyone could sign with a key that a directory lists, if that is so. */
export function compromiseReason(key: ListedKey): string | undefined {
  if (TEST_KEYS.includes(key.thumbprint)) return "is an RFC's test key, so anyone can sign with it";
  return key.hasSecret ? 'is listed with its private half (d), so anyone can sign with it' : undefined;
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

function unknownKey(detail: string): VerifyFailure {
  return new VerifyFailure('key', detail, 'unknown_bot');
}

/** For a response that states no cache age. Also the longest that a failure is kept. */
const DEFAULT_CACHE_SECONDS = 300;
/** Whatever a directory says, a revoked key is dropped within a day. */
const MAX_CACHE_SECONDS = 86_400;

/** Key directories, cached. Only trusted ones are asked for, which bounds the cache. */
export class DirectoryCache {
  readonly #cached = new Map<string, { readonly keys: KeySet | Error; readonly expiresAtMs: number }>();
  readonly #fetches = new SingleFlight<KeySet | Error>();

  constructor(
    private readonly retrieve: Retrieve,
    private readonly minSeconds: number,
    private readonly now: () => number = Date.now,
  ) {}

  /** An old copy never stands in for a failed fetch: it may list a key that has since been revoked. */
  async keysAt(directory: Target): Promise<KeySet | Error> {
    const cached = this.#cached.get(directory.href);
    if (cached && this.now() < cached.expiresAtMs) return cached.keys;
    return this.#fetches.run(directory.href, () => this.#fetch(directory));
  }

  async #fetch(directory: Target): Promise<KeySet | Error> {
    const response = await retrieveDirectory(this.retrieve, directory);
    const keys = response instanceof Error ? response : keysIn(response);
    const seconds =
      response instanceof Error || keys instanceof Error
        ? Math.min(this.minSeconds, DEFAULT_CACHE_SECONDS)
        : Math.min(
            Math.max(response.cacheSeconds ?? DEFAULT_CACHE_SECONDS, this.minSeconds),
            MAX_CACHE_SECONDS,
          );
    this.#cached.set(directory.href, { keys, expiresAtMs: this.now() + seconds * 1000 });
    return keys;
  }
}

export function keysIn(response: Retrieved): KeySet | Error {
  const text = textOf(response);
  if (text instanceof Error) return text;
  const document = parseJson(text);
  return document === undefined ? new Error('is not JSON') : readKeySet(document);
}
