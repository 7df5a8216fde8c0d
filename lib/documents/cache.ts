import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../concurrency/single-flight.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { type Evidence, Refusal } from '../refusal/refusal.js';
import type { Store } from '../store/store.js';
import { hasSecret } from '../http/secrets.js';
import { parseTarget, type Target } from '../http/target.js';
import type { NoteListener } from '../terms/notes.js';
import { statedPauseMs } from '../pacing/schedule.js';
import { bytesOf, type Copy, copyOf, copyOfEndless, headersToAsk, interruptionIn } from './copy.js';
import type { DocumentResponse, FetchedDocument, HeadersFor } from './fetch.js';
import { DAY_SECONDS, type Document, isUnavailable, KEPT_DAYS, type Kind, Unreadable } from './kind.js';
import { isAtSite, siteOf } from './site.js';

/** A document, or why the site's cannot be read, or why the proxy could not ask, such as a turn that is too far off. */
export type Lookup<Value> = Document<Value> | Unreadable | Refusal;

type FetchDocument = (headersFor: HeadersFor) => Promise<FetchedDocument>;

/** Hears of each file that enters memory, from the site or from the store. It may hear of one many times. */
export type OnDocument = (sha256: string, bytes: Buffer) => void;

interface CachedDocument<Value> {
  readonly held: Document<Value> | Unreadable;
  readonly fetchedAt: number;
  readonly freshUntil: number;
  readonly bytes: number;
}

const DAY_MS = DAY_SECONDS * 1000;
/** The `freshUntil` of an entry that `forget` has expired. Only the site can renew it, not a copy in the store. */
const EXPIRED = 0;
// Measured on the heap.
const ENTRY_BYTES = 700;
const LARGE_CHARACTERS = 65_536;

/** Keeps sites' documents in memory and in the store. Callers share one fetch, and the last good copy covers a failure. */
export class DocumentCache {
  readonly #store: Store;
  readonly #prefix: string;
  readonly #entries: LRUCache<string, CachedDocument<unknown>>;
  readonly #fetches = new SingleFlight<Lookup<unknown>>();
  readonly #onDocument: OnDocument | undefined;
  /** When each site was last expired by this process. It holds if the store cannot be written. */
  readonly #expiries = new LRUCache<string, { readonly at: number }>({ max: 1024 });

  /** A site may answer each bot differently, so an agent's own `identity` keeps its copies apart in the store. */
  constructor(store: Store, maxBytes: number, onDocument?: OnDocument, identity?: string) {
    this.#prefix = identity === undefined ? '' : `as:${identity}:`;
    this.#onDocument = onDocument;
    this.#store = store;
    this.#entries = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ bytes }, key) => Math.min(ENTRY_BYTES + 2 * key.length + bytes, maxBytes),
    });
  }

  /** A fresh document from memory, with no I/O. */
  fresh<Value>(kind: Kind<Value>, url: string): Document<Value> | Unreadable | undefined {
    const entry = this.#entry(kind, url);
    const leftMs = entry ? entry.freshUntil - Date.now() : 0;
    if (!entry || leftMs <= 0) return undefined;
    return entry.held instanceof Unreadable
      ? new Unreadable(entry.held.cause, Math.ceil(leftMs / 1000), entry.held.evidence)
      : entry.held;
  }

  /**
   * From the store if another process, or an earlier one, has a fresh copy; else from the site. The result is
   * kept for at least `keepMs`, whatever the site says.
   */
  obtain<Value>(
    kind: Kind<Value>,
    { href: url, origin }: Target,
    keepMs: number,
    fetch: FetchDocument,
  ): Promise<Lookup<Value>> {
    const key = keyOf(kind, url);
    return this.#fetches.run(key, async () => {
      const site = siteOf(origin);
      const expiry = this.#expiries.get(site);
      const lookup = await this.#obtain(kind, url, site, keepMs, fetch);
      // If the site was forgotten during the fetch, the answer may be older than the change that prompted it.
      if (this.#expiries.get(site) !== expiry) this.#expireEntry(key);
      return lookup;
    }) as Promise<Lookup<Value>>;
  }

  /** Ends the lifetime of every document at these sites. Each stays as the last good copy. */
  async expire(sites: ReadonlySet<string>): Promise<void> {
    const at = Date.now();
    const keys = [...this.#entries.keys()];
    for (const site of sites) {
      this.#expiries.set(site, { at });
      for (const key of keys) if (isAtSite(key, site)) this.#expireEntry(key);
    }
    // The store cannot list a site's copies, so it keeps the time before which none of them is fresh.
    const mark = { value: at, keepMs: KEPT_DAYS * DAY_MS, result: undefined };
    await Promise.all([...sites].map((site) => this.#store.update(expiryKeyOf(site), () => mark)));
  }

  /** The last that is known of a document, however old, with no request to the site. */
  async recall<Value>(
    kind: Kind<Value>,
    { href: url, origin }: Target,
  ): Promise<Document<Value> | Unreadable | undefined> {
    const known = this.#entry(kind, url);
    const copy = known ? undefined : await this.#load(kind, url);
    if (!copy) return known?.held;
    const entry = await this.#entryOf(kind, url, copy, 0);
    const isExpired = await this.#isExpired(siteOf(origin), copy);
    return this.#keep(kind, url, isExpired ? { ...entry, freshUntil: EXPIRED } : entry);
  }

  /** Parses a document again, for a listener. Memory holds no text, so the store's copy is read. */
  async annotate(kind: Kind<unknown>, evidence: Evidence, note: NoteListener): Promise<void> {
    const copy = await this.#storedCopy(evidence);
    if (!copy) return note(undefined, 'copy-lost');
    if (copy.truncated) note(undefined, 'truncated');
    else if (copy.base64 !== undefined) note(undefined, 'not-utf8');
    if (copy.hasBom) note(undefined, 'byte-order-mark');
    await parse(kind, copy, note);
  }

  /** The bytes of a document that governed, if the store still has that very version. */
  async storedBytes(evidence: Evidence): Promise<Buffer | undefined> {
    const copy = await this.#storedCopy(evidence);
    return copy && bytesOf(copy);
  }

  async #storedCopy({ kind, url, sha256 }: Evidence): Promise<Copy | undefined> {
    const copy = await this.#load({ name: kind }, url);
    const bytes = copy && bytesOf(copy);
    return bytes && createHash('sha256').update(bytes).digest('hex') === sha256 ? copy : undefined;
  }

  #load(kind: Pick<Kind<unknown>, 'name'>, url: string): Promise<Copy | undefined> {
    return this.#store.load<Copy>(this.#prefix + keyOf(kind, url));
  }

  async #obtain<Value>(
    kind: Kind<Value>,
    url: string,
    site: string,
    keepMs: number,
    fetch: FetchDocument,
  ): Promise<Lookup<Value>> {
    const stored = await this.#load(kind, url);
    const isExpired =
      stored && (this.#entry(kind, url)?.freshUntil === EXPIRED || (await this.#isExpired(site, stored)));
    if (stored && !isExpired && freshUntil(stored, keepMs) > Date.now())
      return this.#keep(kind, url, await this.#entryOf(kind, url, stored, keepMs));

    // After `forget` the request is unconditional, in case the site answers 304 for a file that has changed.
    const fetched = await fetch((hop) => headersToAsk(kind, hop, isExpired ? undefined : stored));
    const now = Date.now();
    if (fetched instanceof Unreadable) return this.#keep(kind, url, failedEntry(fetched.cause, now, keepMs));
    if (!(fetched instanceof Refusal))
      return this.#keep(kind, url, await this.#entryAfter(kind, url, fetched, stored, keepMs));

    // RFC 9309 §2.4: while the site fails, the last good copy governs.
    const stale = await this.#lastGood(kind, url, stored, now);
    if (!(fetched instanceof UpstreamFailure))
      return stale ? this.#keep(kind, url, isExpired ? { ...stale, freshUntil: EXPIRED } : stale) : fetched;
    const entry = stale ? { ...stale, freshUntil: now + keepMs } : failedEntry(fetched.cause, now, keepMs);
    return this.#keep(kind, url, entry);
  }

  /** What governs once the site has answered: its answer, the last good copy, or a failure. */
  async #entryAfter<Value>(
    kind: Kind<Value>,
    url: string,
    answer: DocumentResponse,
    stored: Copy | undefined,
    keepMs: number,
  ): Promise<CachedDocument<Value>> {
    const { status, headers } = answer;
    const now = Date.now();
    const interruption = interruptionIn(answer);
    const copy = interruption ? undefined : copyOf(kind, answer, stored, now);
    if (copy) return this.#save(kind, url, copy, stored, keepMs);

    // A 4xx denies us the document. That is an answer and no failure, so no earlier copy stands in for it.
    const isDenied = !interruption && isUnavailable(status);
    const stale = isDenied ? undefined : await this.#lastGood(kind, url, stored, now);
    const none = stale?.held.value === undefined ? copyOfEndless(kind, answer, now) : undefined;
    if (none) return this.#save(kind, url, none, stored, keepMs);
    const statedMs = statedPauseMs(headers, now) ?? 0;
    // The pause holds pages back too. If the file were asked for as soon as it ends, the next would begin before any page.
    if (stale) return { ...stale, freshUntil: now + Math.max(keepMs, 2 * statedMs) };
    const pauseMs = Math.max(keepMs, statedMs);
    const evidence = { kind: kind.name, url, status, fetchedAt: new Date(now).toISOString(), stale: false };
    return failedEntry(interruption ?? `it answered with status ${status}`, now, pauseMs, evidence);
  }

  /** Puts a new copy in the store in place of `earlier`, unless it cannot be understood. */
  async #save<Value>(
    kind: Kind<Value>,
    url: string,
    fetched: Copy,
    earlier: Copy | undefined,
    keepMs: number,
  ): Promise<CachedDocument<Value>> {
    const entry = await this.#entryOf(kind, url, fetched, keepMs);
    if (entry.held instanceof Unreadable) return entry;
    let copy = fetched;
    if (earlier && isBlank(kind, entry.held.value)) {
      const hadRules = earlier.text !== fetched.text && !isBlank(kind, await parse(kind, earlier));
      const vanishedAt = hadRules ? fetched.fetchedAt : earlier.vanishedAt;
      // Rules often vanish by accident, so ask again soon: after as long as they have been gone, which doubles each time.
      if (vanishedAt !== undefined) {
        const lastedSeconds = Math.max(0, fetched.fetchedAt - vanishedAt) / 1000;
        copy = { ...fetched, vanishedAt, freshSeconds: Math.min(fetched.freshSeconds, lastedSeconds) };
      }
    }
    // A page can repeat the secrets of its own URL in a link to its licence. Such a copy stays in memory.
    if (!hasSecret(url)) await this.#store.save(this.#prefix + keyOf(kind, url), copy, KEPT_DAYS * DAY_MS);
    return { ...entry, freshUntil: freshUntil(copy, keepMs) };
  }

  async #lastGood<Value>(
    kind: Kind<Value>,
    url: string,
    stored: Copy | undefined,
    now: number,
  ): Promise<(CachedDocument<Value> & { readonly held: Document<Value> }) | undefined> {
    const known = this.#entry(kind, url);
    const isKnownNewest =
      known && !(known.held instanceof Unreadable) && known.fetchedAt >= (stored?.fetchedAt ?? 0);
    const last = isKnownNewest ? known : stored && (await this.#entryOf(kind, url, stored, 0));
    if (!last || last.held instanceof Unreadable) return undefined;
    const { value, source, evidence } = last.held;
    if (now - last.fetchedAt >= kind.usableDays(value) * DAY_MS) return undefined;
    return {
      ...last,
      held: { value, source: { ...source, stale: true }, evidence: { ...evidence, stale: true } },
    };
  }

  async #entryOf<Value>(
    kind: Kind<Value>,
    url: string,
    copy: Copy,
    keepMs: number,
  ): Promise<CachedDocument<Value>> {
    const { text, fetchedAt } = copy;
    const value = await parse(kind, copy);
    const source = { url, fetchedAt: new Date(fetchedAt).toISOString(), stale: false };
    const bytes = bytesOf(copy);
    const sha256 = bytes && createHash('sha256').update(bytes).digest('hex');
    if (bytes && sha256) this.#onDocument?.(sha256, bytes);
    const evidence = {
      kind: kind.name,
      url,
      status: copy.status ?? (bytes && 200),
      ...(sha256 && { sha256 }),
      fetchedAt: source.fetchedAt,
      stale: false,
    };
    if (value instanceof Unreadable) return failedEntry(value.cause, fetchedAt, keepMs, evidence);
    const extraBytes = value === undefined ? 0 : (kind.extraBytes?.(value) ?? 0);
    return {
      held: { value, source, evidence },
      fetchedAt,
      freshUntil: freshUntil(copy, keepMs),
      bytes: (text?.length ?? 0) * kind.weight + extraBytes,
    };
  }

  async #isExpired(site: string, { fetchedAt }: Copy): Promise<boolean> {
    const stored = await this.#store.read<number>(expiryKeyOf(site));
    return fetchedAt <= Math.max(stored ?? 0, this.#expiries.get(site)?.at ?? 0);
  }

  #expireEntry(key: string): void {
    const entry = this.#entries.peek(key);
    if (entry) this.#entries.set(key, { ...entry, freshUntil: EXPIRED });
  }

  #entry<Value>(kind: Kind<Value>, url: string): CachedDocument<Value> | undefined {
    return this.#entries.get(keyOf(kind, url)) as CachedDocument<Value> | undefined;
  }

  #keep<Value>(kind: Kind<Value>, url: string, entry: CachedDocument<Value>): Document<Value> | Unreadable {
    this.#entries.set(keyOf(kind, url), entry);
    return entry.held;
  }
}

function keyOf({ name }: Pick<Kind<unknown>, 'name'>, url: string): string {
  return `${name}:${url}`;
}

function expiryKeyOf(site: string): string {
  return `expired:${site}`;
}

function freshUntil({ fetchedAt, freshSeconds }: Copy, keepMs: number): number {
  return fetchedAt + Math.max(freshSeconds * 1000, keepMs);
}

function isBlank<Value>(kind: Kind<Value>, value: Value | Unreadable | undefined): boolean {
  return value === undefined || (!(value instanceof Unreadable) && (kind.isBlank?.(value) ?? false));
}

/** Parsing a large file blocks the event loop, so other work gets to run just before and just after it. */
async function parse<Value>(
  kind: Kind<Value>,
  copy: Copy,
  note?: NoteListener,
): Promise<Value | Unreadable | undefined> {
  const url = parseTarget(copy.url);
  if (copy.text === undefined || !url) return undefined;
  const served = { text: copy.text, truncated: copy.truncated, url };
  if (served.text.length < LARGE_CHARACTERS) return kind.parse(served, note);
  await setImmediate();
  return setImmediate(await kind.parse(served, note));
}

function failedEntry(cause: string, now: number, keepMs: number, evidence?: Evidence): CachedDocument<never> {
  const held = new Unreadable(cause, Math.max(1, Math.ceil(keepMs / 1000)), evidence);
  return { held, fetchedAt: now, freshUntil: now + keepMs, bytes: 0 };
}
