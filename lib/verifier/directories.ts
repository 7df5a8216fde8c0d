import { SingleFlight } from '../concurrency/single-flight.js';
import { UsageError } from '../config/errors.js';
import { type Target, targetAt } from '../http/target.js';
import { parseJson } from '../http/text.js';
import { DIRECTORY_PATH, DIRECTORY_TYPE } from '../signature/base.js';
import { DAY_SECONDS } from '../signature/lifetimes.js';
import { directoryAt, withoutQuery } from '../signature/verify/agent.js';
import { type KeySet, readKeySet } from '../signature/verify/key-set.js';
import { isAuthenticated, type Retrieve, type Retrieved, textOf } from './retrieve.js';

/**
 * Where the directory is that a person names by its URL, its origin or its bare host. A URL with a path may also be
 * a bot's own, which has the well-known path below it.
 */
export function namedDirectories(text: string): [Target, Target?] {
  const name = text.trim().replace(/^"(.*)"$/, '$1');
  const directory = directoryAt(name.includes(':/') ? name : `https://${name}`);
  if (!directory || !isAuthenticated(directory)) {
    throw new UsageError(
      `${JSON.stringify(text)} is not an https origin or directory URL, such as https://bots.example.com (http only for loopback).`,
    );
  }
  const { origin, path } = directory;
  if (path.endsWith(DIRECTORY_PATH) || path.includes('?')) return [directory];
  return [directory, targetAt(origin, path.replace(/\/$/, '') + DIRECTORY_PATH)];
}

export function retrieveDirectory(retrieve: Retrieve, directory: Target): Promise<Retrieved | Error> {
  return retrieve(directory, `${DIRECTORY_TYPE}, application/json;q=0.5`, 256 * 1024);
}

export function keysIn(response: Retrieved | Error): KeySet | Error {
  const text = response instanceof Error ? response : textOf(response);
  if (text instanceof Error) return text;
  const document = parseJson(text);
  return document === undefined ? new Error('is not JSON') : readKeySet(document);
}

/** For a response that states no cache age. Also the longest wait before a failed fetch is tried again. */
const DEFAULT_CACHE_SECONDS = 300;
/** Any client can make up queries, and each one costs a fetch. */
const MAX_COPIES_PER_DIRECTORY = 8;

export interface DirectoryCopy {
  /** From the last fetch that succeeded. An outage must not revoke an agent's keys (draft -01 §6.10). */
  keys?: KeySet;
  /** Why the latest fetch failed. */
  failure?: Error;
  expiresAtMs: number;
}

/** Key directories, cached. Only trusted ones are asked for, which bounds the cache. */
export class DirectoryCache {
  /** By URL without its query, and then by whole URL. */
  readonly #copies = new Map<string, Map<string, DirectoryCopy>>();
  readonly #fetches = new SingleFlight<DirectoryCopy>();

  constructor(
    private readonly retrieve: Retrieve,
    private readonly minSeconds: number,
    private readonly now: () => number = Date.now,
  ) {}

  async copyOf(directory: Target): Promise<DirectoryCopy> {
    const bare = withoutQuery(directory);
    const copies = this.#copies.get(bare.href) ?? new Map<string, DirectoryCopy>();
    this.#copies.set(bare.href, copies);
    // The URL without a query names the same agent, so it stands in where there is no room for another copy.
    const target = copies.has(directory.href) || this.#makeRoom(copies, bare) ? directory : bare;
    const copy = copies.get(target.href) ?? { expiresAtMs: 0 };
    copies.set(target.href, copy);
    return this.now() < copy.expiresAtMs
      ? copy
      : this.#fetches.run(target.href, () => this.#refresh(target, copy));
  }

  /** Drops an expired copy if need be, but never that of the URL with no query. */
  #makeRoom(copies: Map<string, DirectoryCopy>, bare: Target): boolean {
    if (copies.size < MAX_COPIES_PER_DIRECTORY) return true;
    const spare = [...copies].findLast(
      ([href, { expiresAtMs }]) => href !== bare.href && expiresAtMs > 0 && expiresAtMs <= this.now(),
    );
    return spare !== undefined && copies.delete(spare[0]);
  }

  async #refresh(directory: Target, copy: DirectoryCopy): Promise<DirectoryCopy> {
    // Marks the copy as being fetched, so that it is not dropped meanwhile.
    copy.expiresAtMs = 0;
    const response = await retrieveDirectory(this.retrieve, directory);
    const keys = keysIn(response);
    const lasting = (seconds: number): number => this.now() + seconds * 1000;
    if (keys instanceof Error) {
      const expiresAtMs = lasting(Math.min(this.minSeconds, DEFAULT_CACHE_SECONDS));
      return Object.assign(copy, { failure: keys, expiresAtMs });
    }
    // Whatever a directory says, a key that it has dropped stops verifying within a day.
    const { cacheSeconds = DEFAULT_CACHE_SECONDS } = response as Retrieved;
    const expiresAtMs = lasting(Math.min(Math.max(cacheSeconds, this.minSeconds), DAY_SECONDS));
    return Object.assign(copy, { keys, failure: undefined, expiresAtMs });
  }
}
