import { type KeySet, readKeySet } from '../signature/verify/key-set.js';
import type { Target } from '../terms/path/target.js';
import { parseJson } from './json.js';
import { type Retrieve, type Retrieved, retrieveDirectory, textOf } from './retrieve.js';

/** For an answer that states no cache age. Also the longest that a failure is kept. */
const SHORT_SECONDS = 300;
/** Whatever a directory says, a revoked key is dropped within a day. */
const LONGEST_SECONDS = 86_400;

interface Copy {
  readonly keys: Promise<KeySet | Error>;
  /** Infinite while the fetch is under way, so that every request shares it. */
  keptUntilMs: number;
}

/** Key directories, cached. Only trusted ones are asked for, which bounds the cache. */
export class Directories {
  readonly #copies = new Map<string, Copy>();

  constructor(
    private readonly retrieve: Retrieve,
    private readonly minSeconds: number,
    private readonly now: () => number = Date.now,
  ) {}

  /** An old copy never stands in for a failed fetch: it may list a key that has since been revoked. */
  keysAt(directory: Target): Promise<KeySet | Error> {
    const held = this.#copies.get(directory.href);
    if (held && this.now() < held.keptUntilMs) return held.keys;

    const keep = (keys: KeySet | Error, seconds: number): KeySet | Error => {
      copy.keptUntilMs = this.now() + seconds * 1000;
      return keys;
    };
    const failed = (error: Error): KeySet | Error => keep(error, Math.min(this.minSeconds, SHORT_SECONDS));
    const keys = retrieveDirectory(this.retrieve, directory).then((answer) => {
      if (answer instanceof Error) return failed(answer);
      const read = keysIn(answer);
      if (read instanceof Error) return failed(read);
      const seconds = Math.max(answer.cacheSeconds ?? SHORT_SECONDS, this.minSeconds);
      return keep(read, Math.min(seconds, LONGEST_SECONDS));
    });
    const copy: Copy = { keys, keptUntilMs: Infinity };
    this.#copies.set(directory.href, copy);
    return keys;
  }
}

export function keysIn(answer: Retrieved): KeySet | Error {
  const text = textOf(answer);
  if (text instanceof Error) return text;
  const document = parseJson(text);
  return document === undefined ? new Error('is not JSON') : readKeySet(document);
}
