import { hash } from 'node:crypto';
import { rm, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { siteOf } from '../documents/site.js';
import type { Body } from '../http/body.js';
import type { Origin, Target } from '../http/target.js';
import { tee } from '../http/tee.js';
import { DiskUsage } from './disk-usage.js';
import { Draft, MAX_BODY_BYTES, readPageFile } from './page-file.js';
import type { PageKey } from './page-key.js';
import { SiteBudget } from './site-budget.js';
import { type Copy, type PageRecord, StoredPage } from './stored-page.js';

export interface DiskOptions {
  /** Whether the address guard lets this process connect there. */
  readonly mayReach: (origin: Origin) => Promise<boolean>;
  readonly warn: (line: string) => void;
}

/** The settings that say where a URL leads, as JSON. Processes that share a folder may differ in them. */
interface Network {
  readonly allowPrivate: string;
  readonly connectTo: string;
}

interface Head {
  readonly url: string;
  readonly network: Network;
  readonly page: PageRecord;
}

/** Each variant of a URL has a file of its own, with one of these endings. */
const VARIANTS = ['0', '1', '2', '3'];
/** The work on one URL is done in order, in one of this many queues, which also bounds the open files. */
const QUEUES = 32;
/** If the disk falls this far behind, further pages are not written. */
const MAX_QUEUED_WRITES = 512;

/**
 * The pages in the state folder, which all its processes share with no lock: a file is written under another name,
 * renamed once it is whole, and never changed. Nothing is opened until a page is asked for.
 */
export class DiskStore {
  readonly #folder: string;
  readonly #options: DiskOptions;
  readonly #usage: DiskUsage;
  /** For the files that are being written. One page can therefore take a quarter of the store. */
  readonly #drafts = new SiteBudget(() => this.#maxBytes / 2);
  readonly #queues: Promise<unknown>[] = [];
  #queuedWrites = 0;
  #maxBytes = 0;
  #network: Network = { allowPrivate: '', connectTo: '' };
  #hasWarned = false;

  constructor(stateDir: string, options: DiskOptions) {
    this.#folder = pagesFolder(stateDir);
    this.#options = options;
    this.#usage = new DiskUsage(this.#folder, () => this.#maxBytes, this.#failed);
  }

  get isOn(): boolean {
    return this.#maxBytes > 0;
  }

  configure({ cache, network }: Settings): void {
    this.#maxBytes = cache.pagesDiskMegabytes * 2 ** 20;
    this.#network = {
      allowPrivate: JSON.stringify(network.allowPrivate),
      connectTo: JSON.stringify(network.connectTo),
    };
  }

  async find(key: PageKey): Promise<Copy | undefined> {
    const stem = this.#stemOf(key.target);
    const { copy, allowPrivate } = await this.#enqueue(stem, () => this.#locate(stem, key));
    // Another process may have been allowed a private address that this one is not.
    const isGuarded = copy && allowPrivate !== '[]' && allowPrivate !== this.#network.allowPrivate;
    return isGuarded && !(await this.#options.mayReach(key.target.origin)) ? undefined : copy;
  }

  /** Writes a page as its body is read, and returns that body. `isWanted` is asked last of all. */
  save(key: PageKey, page: StoredPage, source: Body, expectedBytes: number, isWanted: () => boolean): Body {
    if (this.#queuedWrites >= MAX_QUEUED_WRITES || expectedBytes > this.#maxBytes / 4) return source;
    const { href: url, origin } = key.target;
    const stem = this.#stemOf(key.target);
    const { whole } = source;
    const head = JSON.stringify({ url, network: this.#network, page: page.toJSON() } satisfies Head);
    const draft = new Draft(stem, head);
    let taken = 0;
    page.isSaved = true;

    const commit = async (): Promise<boolean> => {
      await draft.end(whole);
      const { path } = await this.#locate(stem, key);
      if (!isWanted()) return false;
      await draft.moveTo(path);
      return true;
    };
    const finish = (isWhole: boolean): void => {
      this.#queuedWrites++;
      void this.#enqueue(stem, async () => {
        page.isSaved = isWhole && (await commit().catch(this.#failed));
        if (page.isSaved) this.#usage.addLast(draft.size - taken, draft.size);
        else await draft.discard();
        this.#drafts.giveBack(origin.href, taken);
        this.#queuedWrites--;
      });
    };
    if (whole) {
      finish(true);
      return source;
    }
    const write = (chunk: Buffer): boolean | Promise<boolean> => {
      if (draft.size + chunk.length > MAX_BODY_BYTES || !this.#drafts.tryTake(origin.href, chunk.length))
        return false;
      taken += chunk.length;
      // It counts at once, since a kill would leave the draft behind.
      this.#usage.add(chunk.length);
      return draft.append(chunk)?.then(() => true, this.#failed) ?? true;
    };
    return tee(source, expectedBytes, { write, finish });
  }

  forget(target: Target): void {
    const stem = this.#stemOf(target);
    void this.#enqueue(stem, () => Promise.allSettled(VARIANTS.map((variant) => unlink(stem + variant))));
  }

  forgetSite(site: string): Promise<void> {
    return rm(join(this.#folder, digestOf(site)), { recursive: true, force: true, maxRetries: 3 });
  }

  /** Resolves once every whole page is written, and the store is within its bound. */
  async flush(): Promise<void> {
    await Promise.all(this.#queues);
    await this.#usage.flush();
  }

  /** The file that fits a request, with its page; or else the file that such a page should take. */
  async #locate(stem: string, key: PageKey): Promise<{ path: string; copy?: Copy; allowPrivate?: string }> {
    let path = stem;
    for (const variant of VARIANTS) {
      const file = await readPageFile((path = stem + variant));
      if (!file) break;
      const { url, network, page: record } = JSON.parse(file.head) as Head;
      if (url !== key.target.href) break;
      const page = new StoredPage(record);
      if (network.connectTo !== this.#network.connectTo || !page.matches(key)) continue;
      page.isSaved = true;
      return {
        path,
        copy: { page, length: file.length, open: file.open },
        allowPrivate: network.allowPrivate,
      };
    }
    return { path };
  }

  #stemOf({ origin, href }: Target): string {
    return `${this.#folder}/${digestOf(siteOf(origin))}/${digestOf(href)}.`;
  }

  #enqueue<Result>(stem: string, work: () => Promise<Result>): Promise<Result> {
    const index = parseInt(stem.slice(-3, -1), 16) % QUEUES;
    const result = (this.#queues[index] ?? Promise.resolve()).then(work);
    this.#queues[index] = result.then(() => {}, this.#failed);
    return result;
  }

  readonly #failed = (error: unknown): false => {
    // The site's folder was deleted meanwhile, by `forget` or to make room.
    if (this.#hasWarned || (error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    this.#hasWarned = true;
    this.#options.warn(
      `Cannot keep pages in ${this.#folder} (${messageOf(error)}), so they will be fetched again.`,
    );
    return false;
  };
}

export function pagesFolder(stateDir: string): string {
  return join(stateDir, 'page-cache', 'v1');
}

function digestOf(text: string): string {
  return hash('sha256', text).slice(0, 32);
}
