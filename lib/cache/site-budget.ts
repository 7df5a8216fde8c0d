/** A number of bytes that sites share. Each may take only a part of what the others leave, so none can use it up. */
export class SiteBudget {
  readonly #total: () => number;
  readonly #bySite = new Map<string, number>();
  readonly #part: number;
  #taken = 0;

  constructor(total: () => number, part = 1 / 2) {
    this.#total = total;
    this.#part = part;
  }

  /** Takes the bytes only if they are within the site's share. */
  tryTake(site: string, bytes: number): boolean {
    const own = this.#bySite.get(site) ?? 0;
    if (bytes > 0 && own + bytes > (this.#total() - this.#taken + own) * this.#part) return false;
    this.take(site, bytes);
    return true;
  }

  take(site: string, bytes: number): void {
    const own = (this.#bySite.get(site) ?? 0) + bytes;
    this.#taken += bytes;
    if (own > 0) this.#bySite.set(site, own);
    else this.#bySite.delete(site);
  }

  giveBack(site: string, bytes: number): void {
    this.take(site, -bytes);
  }
}
