import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Failure } from '../../outbound/failure.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Store } from '../../store/store.js';
import { parseTarget } from '../../terms/path/target.js';
import { statedPauseMs } from '../pacing/back-off.js';
import { type Copy, copyOf, fieldsToAsk } from './copy.js';
import type { Fetched, FieldsFor } from './fetch.js';
import {
  DAY_SECONDS,
  type Document,
  isUnavailable,
  KEPT_DAYS,
  type Kind,
  type Served,
  Unreadable,
} from './kind.js';

/** A refusal is for a reason of the proxy's own, such as a turn that is too far off. */
export type Lookup<Value> = Document<Value> | Unreadable | Refusal;

export interface Errand {
  fetch(fieldsFor: FieldsFor): Promise<Fetched>;
  /** An answer is kept at least this long, whatever the site says. */
  readonly keepMs: number;
}

interface Entry<Value> {
  readonly held: Document<Value> | Unreadable;
  readonly fetchedAt: number;
  readonly freshUntil: number;
  readonly bytes: number;
}

const DAY_MS = DAY_SECONDS * 1000;
const ENTRY_BYTES = 1200;
const LARGE_CHARACTERS = 65_536;

/** The one routine for a site's documents: one fetch however many wait, a lifetime, and the last good copy. */
export class DocumentCache {
  readonly #store: Store;
  readonly #entries: LRUCache<string, Entry<unknown>>;
  readonly #flights = new Map<string, Promise<Lookup<unknown>>>();

  constructor(store: Store, mostBytes: number) {
    this.#store = store;
    this.#entries = new LRUCache({
      maxSize: mostBytes,
      sizeCalculation: ({ bytes }) => Math.min(bytes, mostBytes),
    });
  }

  /** The warm path: no I/O, no promise. */
  fresh<Value>(kind: Kind<Value>, url: string): Document<Value> | Unreadable | undefined {
    const entry = this.#entry(kind, url);
    const leftMs = entry ? entry.freshUntil - Date.now() : 0;
    if (!entry || leftMs <= 0) return undefined;
    return entry.held instanceof Unreadable
      ? new Unreadable(entry.held.cause, Math.ceil(leftMs / 1000))
      : entry.held;
  }

  /** From the store if another process, or an earlier one, has a fresh copy; else from the site. */
  obtain<Value>(kind: Kind<Value>, url: string, errand: Errand): Promise<Lookup<Value>> {
    const key = keyOf(kind, url);
    const flight =
      this.#flights.get(key) ?? this.#obtain(kind, url, errand).finally(() => this.#flights.delete(key));
    this.#flights.set(key, flight);
    return flight as Promise<Lookup<Value>>;
  }

  /** The last that is known of a document, however old, with no request to the site. */
  async recall<Value>(kind: Kind<Value>, url: string): Promise<Document<Value> | Unreadable | undefined> {
    const known = this.#entry(kind, url);
    const copy = known ? undefined : await this.#store.load<Copy>(keyOf(kind, url));
    return copy ? this.#keep(kind, url, await entryOf(kind, url, copy, 0)) : known?.held;
  }

  async #obtain<Value>(kind: Kind<Value>, url: string, errand: Errand): Promise<Lookup<Value>> {
    const { keepMs } = errand;
    const stored = await this.#store.load<Copy>(keyOf(kind, url));
    if (stored && freshUntil(stored, keepMs) > Date.now())
      return this.#keep(kind, url, await entryOf(kind, url, stored, keepMs));

    const fetched = await errand.fetch((hop) => fieldsToAsk(kind, hop, stored));
    const now = Date.now();
    if (fetched instanceof Unreadable) return this.#keep(kind, url, failedEntry(fetched.cause, now, keepMs));
    const copy = fetched instanceof Refusal ? undefined : copyOf(kind, fetched, stored, now);
    if (copy) {
      const entry = await entryOf(kind, url, copy, keepMs);
      if (!(entry.held instanceof Unreadable))
        await this.#store.save(keyOf(kind, url), copy, KEPT_DAYS * DAY_MS);
      return this.#keep(kind, url, entry);
    }

    // RFC 9309 §2.4: while the site fails, the last good copy governs. To deny it to us is not to fail.
    const isDenied = !(fetched instanceof Refusal) && isUnavailable(fetched.status);
    const stale = isDenied ? undefined : await this.#lastGood(kind, url, stored, now);
    if (fetched instanceof Refusal && !(fetched instanceof Failure))
      return stale ? this.#keep(kind, url, stale) : fetched;
    const cause = fetched instanceof Failure ? fetched.cause : `it answered with status ${fetched.status}`;
    const pauseMs = Math.max(
      keepMs,
      fetched instanceof Failure ? 0 : (statedPauseMs(fetched.fields, now) ?? 0),
    );
    return this.#keep(
      kind,
      url,
      stale ? { ...stale, freshUntil: now + pauseMs } : failedEntry(cause, now, pauseMs),
    );
  }

  async #lastGood<Value>(
    kind: Kind<Value>,
    url: string,
    stored: Copy | undefined,
    now: number,
  ): Promise<Entry<Value> | undefined> {
    const known = this.#entry(kind, url);
    const isKnownNewest =
      known && !(known.held instanceof Unreadable) && known.fetchedAt >= (stored?.fetchedAt ?? 0);
    const last = isKnownNewest ? known : stored && (await entryOf(kind, url, stored, 0));
    if (!last || last.held instanceof Unreadable) return undefined;
    const { value, source } = last.held;
    if (now - last.fetchedAt >= kind.usableDays(value) * DAY_MS) return undefined;
    return { ...last, held: { value, source: { ...source, stale: true } } };
  }

  #entry<Value>(kind: Kind<Value>, url: string): Entry<Value> | undefined {
    return this.#entries.get(keyOf(kind, url)) as Entry<Value> | undefined;
  }

  #keep<Value>(kind: Kind<Value>, url: string, entry: Entry<Value>): Document<Value> | Unreadable {
    this.#entries.set(keyOf(kind, url), entry);
    return entry.held;
  }
}

function keyOf({ name }: Kind<unknown>, url: string): string {
  return `${name}:${url}`;
}

function freshUntil({ fetchedAt, freshSeconds }: Copy, keepMs: number): number {
  return fetchedAt + Math.max(freshSeconds * 1000, keepMs);
}

async function entryOf<Value>(
  kind: Kind<Value>,
  url: string,
  copy: Copy,
  keepMs: number,
): Promise<Entry<Value>> {
  const { text, truncated, fetchedAt } = copy;
  const found = parseTarget(copy.url);
  const value = text === undefined || !found ? undefined : await parse(kind, { text, truncated, url: found });
  if (value instanceof Unreadable) return failedEntry(value.cause, fetchedAt, keepMs);
  return {
    held: { value, source: { url, fetchedAt: new Date(fetchedAt).toISOString(), stale: false } },
    fetchedAt,
    freshUntil: freshUntil(copy, keepMs),
    bytes: ENTRY_BYTES + 2 * url.length + (text?.length ?? 0) * kind.weight,
  };
}

/** A large file gets a turn of the event loop to itself, apart from its storing and its first decision. */
async function parse<Value>(kind: Kind<Value>, served: Served): Promise<Value | Unreadable> {
  if (served.text.length < LARGE_CHARACTERS) return kind.parse(served);
  await setImmediate();
  return setImmediate(await kind.parse(served));
}

function failedEntry(cause: string, now: number, keepMs: number): Entry<never> {
  const held = new Unreadable(cause, Math.max(1, Math.ceil(keepMs / 1000)));
  return { held, fetchedAt: now, freshUntil: now + keepMs, bytes: ENTRY_BYTES };
}
