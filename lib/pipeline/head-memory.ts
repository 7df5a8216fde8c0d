/** One page's part of the memory. */
export interface HeadShare {
  /** Resolves once the page may hold more than a small head, or once the share is released. */
  readonly granted: Promise<void>;
  release(): void;
}

interface HeadRequest {
  readonly site: string;
  readonly bytes: number;
  readonly grant: () => void;
}

/** A page holds this much without asking, as any response does while it is judged. */
export const SMALL_HEAD_BYTES = 64 * 1024;
const TOTAL_BYTES = 32 * 2 ** 20;

/**
 * Bounds the bytes that all pages hold while their heads are read. A page reserves all that it could need in one
 * step, so no page waits while it holds a share, and the waits cannot form a circle.
 */
export class HeadMemory {
  readonly #totalBytes: number;
  readonly #waiting = new Set<HeadRequest>();
  readonly #bytesBySite = new Map<string, number>();
  #bytes = 0;

  constructor(totalBytes = TOTAL_BYTES) {
    this.#totalBytes = totalBytes;
  }

  reserve(site: string, bytes: number): HeadShare {
    let grant = (): void => {};
    const granted = new Promise<void>((resolve) => (grant = resolve));
    const reservation = { site, bytes, grant };
    this.#waiting.add(reservation);
    this.#admit(reservation);
    let isReleased = false;
    const release = (): void => {
      if (isReleased) return;
      isReleased = true;
      if (this.#waiting.delete(reservation)) return grant();
      this.#count(site, -bytes);
      for (const next of this.#waiting) this.#admit(next);
    };
    return { granted, release };
  }

  /** One site gets a quarter at most, and half is kept for sites that hold nothing yet. */
  #admit(reservation: HeadRequest): void {
    const { site, bytes, grant } = reservation;
    const siteBytes = this.#bytesBySite.get(site);
    const fits = siteBytes
      ? siteBytes + bytes <= this.#totalBytes / 4 && this.#bytes + bytes <= this.#totalBytes / 2
      : this.#bytes + bytes <= this.#totalBytes || this.#bytes === 0;
    if (!fits) return;
    this.#waiting.delete(reservation);
    this.#count(site, bytes);
    grant();
  }

  #count(site: string, bytes: number): void {
    this.#bytes += bytes;
    const siteBytes = (this.#bytesBySite.get(site) ?? 0) + bytes;
    if (siteBytes > 0) this.#bytesBySite.set(site, siteBytes);
    else this.#bytesBySite.delete(site);
  }
}
