import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { addToSite, emptySite, type Site } from './site.js';

/** Where a JSON array of sites lies in the file. */
type Block = readonly [position: number, length: number];

const MAX_HELD_BYTES = 12 << 20;
const SITE_BYTES = 300;
const SITES_A_BLOCK = 32;

/**
 * Sums requests up by site, in bounded memory however many sites there are. It is an external merge sort:
 * when memory is full, the sums go to a file as one sorted run, and the runs are merged at the end.
 */
export class SiteSorter {
  readonly #held = new Map<string, Site>();
  readonly #runs: Block[][] = [];
  readonly #file: number;
  #heldBytes = 0;
  #fileBytes = 0;

  constructor(
    private readonly path: string,
    private readonly maxHeldBytes = MAX_HELD_BYTES,
  ) {
    this.#file = openSync(path, 'w+');
  }

  add(more: Site): void {
    let site = this.#held.get(more.name);
    if (!site) {
      // The copy frees the URL that the name was cut from.
      site = emptySite(Buffer.from(more.name).toString());
      this.#held.set(site.name, site);
      this.#heldBytes += SITE_BYTES;
    }
    this.#heldBytes += addToSite(site, more);
    if (this.#heldBytes > this.maxHeldBytes) this.#writeRun();
  }

  /** Each site once, in order of name. */
  *sorted(): Generator<Site> {
    this.#writeRun();
    // The next site of each run, with the first in order at the end.
    const heads: { site: Site; run: Iterator<Site, void> }[] = [];
    const advance = (run: Iterator<Site, void>): void => {
      const site = run.next().value;
      if (site) heads.splice(heads.findLastIndex((head) => head.site.name > site.name) + 1, 0, { site, run });
    };
    for (const blocks of this.#runs) advance(this.#readRun(blocks));
    let current: Site | undefined;
    for (let head; (head = heads.pop()); advance(head.run)) {
      if (current?.name === head.site.name) addToSite(current, head.site);
      else {
        if (current) yield current;
        current = head.site;
      }
    }
    if (current) yield current;
  }

  close(): void {
    closeSync(this.#file);
    rmSync(this.path, { force: true });
  }

  #writeRun(): void {
    const sites = [...this.#held.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    const blocks: Block[] = [];
    for (let start = 0; start < sites.length; start += SITES_A_BLOCK) {
      const bytes = Buffer.from(JSON.stringify(sites.slice(start, start + SITES_A_BLOCK)));
      writeFileSync(this.#file, bytes);
      blocks.push([this.#fileBytes, bytes.length]);
      this.#fileBytes += bytes.length;
    }
    this.#runs.push(blocks);
    this.#held.clear();
    this.#heldBytes = 0;
  }

  *#readRun(blocks: readonly Block[]): Generator<Site, void> {
    for (const [position, length] of blocks) {
      const bytes = Buffer.allocUnsafe(length);
      readSync(this.#file, bytes, 0, length, position);
      yield* JSON.parse(bytes.toString()) as Site[];
    }
  }
}
