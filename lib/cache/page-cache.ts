import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Settings } from '../config/schema.js';
import { siteOf } from '../documents/site.js';
import type { Body } from '../http/body.js';
import type { HttpResponse } from '../http/message.js';
import type { Target } from '../http/target.js';
import type { Store } from '../store/store.js';
import { type DiskOptions, DiskStore } from './disk-store.js';
import { MemoryStore } from './memory-store.js';
import { type PageKey, selectorOf } from './page-key.js';
import { type Copy, StoredPage } from './stored-page.js';

/** Writes a page to disk as its body is read, and returns that body. It is called once the page's terms allow it. */
export type SaveToDisk = (body: Body) => Body;

export interface KeepOptions {
  /** `version` as it was before the request went out. */
  readonly version: number;
  /** The page that was stored for this request before. */
  readonly previous?: StoredPage;
  /** The response is `previous`, as a 304 has renewed it. */
  readonly isRenewal?: boolean;
  /** Its first call has the copy as soon as it is whole, or `undefined` as soon as no other request can use it. */
  readonly onKept?: (copy: Copy | undefined) => void;
  /** The response's own reader has given up. By default the rest is not fetched. */
  readonly onAbandoned?: () => void;
}

const UNSHAREABLE_MS = 120_000;
/** A record in the store under this prefix tells the other processes that a site is forgotten. */
const FORGOTTEN = 'forgotten-pages:';
const FORGOTTEN_MS = 60_000;

const byUrl = (): LRUCache<string, number> =>
  new LRUCache({ maxSize: 4 << 20, sizeCalculation: (_, href) => 100 + href.length });

/** The pages that are kept: in this process's memory, and behind that on disk. */
export class PageCache {
  /** It grows with each `forget`, so that a response that was already on its way is not kept. */
  version = 0;
  readonly #id = randomUUID();
  readonly #store: Store;
  readonly #disk: DiskStore;
  readonly #forgottenAt = byUrl();
  readonly #unshareableUntil = byUrl();
  #memory!: MemoryStore;
  #settings!: Settings;

  constructor(settings: Settings, store: Store, options: DiskOptions) {
    this.#store = store;
    this.#disk = new DiskStore(settings.stateDir, options);
    this.reset(settings);
    store.watch((key) => {
      // Any record may have changed, so a notice may have been missed.
      if (key === undefined) this.#memory.clear();
      else if (key.startsWith(FORGOTTEN)) this.#onForgotten(key).catch(() => {});
    });
  }

  get isOn(): boolean {
    return this.#settings.cache.pagesMegabytes > 0;
  }

  /** The size of the largest page that memory takes. */
  get maxMemoryBytes(): number {
    return this.#memory.maxPageBytes;
  }

  /** Empties memory, and goes on under these settings. */
  reset(settings: Settings): void {
    this.#settings = settings;
    this.#memory = new MemoryStore(settings.cache.pagesMegabytes * 2 ** 20);
    this.#disk.configure(settings);
  }

  /** The copy that fits a request, if it is fresh or can be revalidated. */
  find(key: PageKey): Copy | undefined | Promise<Copy | undefined> {
    const copy = this.#memory.find(key);
    if (copy?.page.isUseful) return copy;
    return this.#usesDisk(key) && !this.isUnshareable(key.target) ? this.#findOnDisk(key) : undefined;
  }

  /** The same for all requests that one response would fit, as far as the URL's `Vary` is known. */
  nameOf(key: PageKey): string {
    return `${key.target.href} ${selectorOf(key, this.#memory.varyOf(key.target))}`;
  }

  /** The URL's last response could not be kept, so neither the disk nor another client's fetch is worth a wait. */
  isUnshareable({ href }: Target): boolean {
    return (this.#unshareableUntil.get(href) ?? 0) > performance.now();
  }

  wasForgottenSince({ href, origin }: Target, version: number): boolean {
    if (version === this.version) return false;
    return [href, siteOf(origin)].some((name) => (this.#forgottenAt.get(name) ?? 0) > version);
  }

  /** Keeps a response in memory if it may be kept, and returns it for its own reader. */
  keep(
    key: PageKey,
    response: HttpResponse,
    options: KeepOptions,
  ): HttpResponse & { readonly saveToDisk?: SaveToDisk } {
    const { target } = key;
    const { status, headers } = response;
    const { previous, isRenewal } = options;
    const page = StoredPage.of(key, response);
    // After a failure, or a 304 for the client's own copy, the page is still what it was.
    const isAboutPage = status < 500 && status !== 429 && status !== 304;
    if (previous && isAboutPage) {
      this.#memory.remove(key);
      if (!(isRenewal && page?.isDurable) && this.#usesDisk(key)) this.#disk.forget(target);
    }
    if (!page || (previous && !isAboutPage)) {
      if (isAboutPage) this.#markUnshareable(target);
      options.onKept?.(undefined);
      return response;
    }
    this.#unshareableUntil.delete(target.href);
    if (isRenewal && previous?.isSaved) page.isSaved = previous.isEquivalentTo(page);
    // Whoever waits for a page with no lifetime must ask the site all the same.
    if (!page.isFresh) options.onKept?.(undefined);
    const length = Number(headers.first('content-length')) || 0;
    const body = this.#collect(key, page, response.body, length, options);
    return { ...response, body, saveToDisk: this.saverOf(key, page, length, options.version) };
  }

  /** `undefined` if the page is on disk already, or does not belong there. */
  saverOf(key: PageKey, page: StoredPage, length: number, version: number): SaveToDisk | undefined {
    if (page.isSaved || !page.isDurable || !this.#usesDisk(key)) return undefined;
    const isWanted = (): boolean => !this.wasForgottenSince(key.target, version);
    return (body) =>
      page.isSaved || !isWanted() ? body : this.#disk.save(key, page, body, length, isWanted);
  }

  forget(target: Target): void {
    this.#memory.forget(target);
    this.#forgottenAt.set(target.href, ++this.version);
    if (this.isOn && this.#disk.isOn) this.#disk.forget(target);
  }

  /** For a page that its terms keep out of the cache, which may hold a copy from before they did. */
  exclude(target: Target): void {
    if (!this.isUnshareable(target)) this.forget(target);
    this.#markUnshareable(target);
  }

  /** Deletes a site's pages, here and in every process that uses the same store. */
  async forgetSite(site: string): Promise<void> {
    await this.#deleteSite(site);
    const notice = { value: this.#id, keepMs: FORGOTTEN_MS, result: undefined };
    await this.#store.update(FORGOTTEN + site, () => notice);
  }

  /** Resolves once every page that has been read whole is on disk. */
  flush(): Promise<void> {
    return this.#disk.flush();
  }

  /** A header that the proxy does not know may be a secret, or ask for a private page. */
  #usesDisk({ unknown }: PageKey): boolean {
    return this.#disk.isOn && unknown === '';
  }

  #markUnshareable(target: Target): void {
    if (!this.isUnshareable(target))
      this.#unshareableUntil.set(target.href, performance.now() + UNSHAREABLE_MS);
  }

  async #findOnDisk(key: PageKey): Promise<Copy | undefined> {
    const { version } = this;
    const found = await this.#disk.find(key);
    // Another client's fetch may have ended meanwhile.
    const newer = this.#memory.find(key);
    if (newer?.page.isUseful) return newer;
    if (!found?.page.isUseful || this.wasForgottenSince(key.target, version)) return undefined;
    const { page, length } = found;
    if (!page.isFresh || !this.#memory.admits(key.target, length)) return found;
    const open = async (): Promise<Body | undefined> => {
      const body = await found.open();
      return body && this.#collect(key, page, body, length, { version });
    };
    return { page, length, open };
  }

  #collect(key: PageKey, page: StoredPage, body: Body, expectedBytes: number, options: KeepOptions): Body {
    const { version, onKept, onAbandoned } = options;
    const memory = this.#memory;
    const onCollected = (bytes: Buffer | undefined): void => {
      const isKept = bytes && !this.wasForgottenSince(key.target, version);
      const copy = isKept ? memory.store(key, page, bytes) : undefined;
      onKept?.(copy);
    };
    return memory.collect(key.target, body, { expectedBytes, onCollected, onAbandoned });
  }

  /** The store may also tell of this process's own notice, and of one that has expired. */
  async #onForgotten(key: string): Promise<void> {
    const from = await this.#store.read<string>(key);
    if (from && from !== this.#id) await this.#deleteSite(key.slice(FORGOTTEN.length));
  }

  async #deleteSite(site: string): Promise<void> {
    const forgetInMemory = (): void => {
      this.#memory.forgetSite(site);
      this.#forgottenAt.set(site, ++this.version);
    };
    forgetInMemory();
    // A page may be read from the disk while the others are deleted.
    await this.#disk.forgetSite(site).finally(forgetInMemory);
  }
}
