import { messageOf } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { DAY_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import { isHeld, type KeyRing, listedAt, signingAt } from '../keys/ring.js';
import { lapseWarning, PUBLISH_AGAIN, readPublication } from './record.js';

const FETCH_SECONDS = 300;

/**
 * Looks after an identity that is published as files, which only the operator can renew. It warns once a day
 * from the record, and fetches the directory only while a new key waits to sign.
 */
export class PublicationMonitor {
  #warnedAt = -Infinity;
  #fetchedAt = -Infinity;
  #inFlight: Promise<void> | undefined;

  constructor(
    private readonly now: () => number,
    private readonly warn: (line: string) => void,
  ) {}

  checkIfDue(settings: Settings, ring: KeyRing): void {
    const { url, keyFile, signing } = settings.identity;
    if (url === undefined || signing === 'off') return;
    const now = toSeconds(this.now());
    if (Math.abs(now - this.#warnedAt) >= DAY_SECONDS) {
      this.#warnedAt = now;
      for (const line of warningsOf(settings, ring, now)) this.warn(line);
    }
    const isWaiting = keyFile === undefined && ring.some(({ signsFrom }) => signsFrom > now);
    if (!isWaiting || this.#inFlight || Math.abs(now - this.#fetchedAt) < FETCH_SECONDS) return;
    this.#fetchedAt = now;
    this.#inFlight = this.#fetch(settings, url, ring)
      .catch((error: unknown) => this.warn(messageOf(error)))
      .finally(() => (this.#inFlight = undefined));
  }

  /** Lets a fetch finish, or a proxy that only ever runs briefly would never see its new key listed. */
  async close(): Promise<void> {
    await this.#inFlight;
  }

  async #fetch(settings: Settings, url: string, ring: KeyRing): Promise<void> {
    if (!ring.some(isHeld) && !readPublication(settings)) return;
    const { fetchOwnDirectory, recordDirectory } = await import('./live-directory.js');
    const audit = await fetchOwnDirectory(settings, url, this.now);
    recordDirectory(settings, audit, toSeconds(this.now()));
  }
}

function warningsOf(settings: Settings, ring: KeyRing, now: number): string[] {
  try {
    const record = readPublication(settings);
    if (!record) return [];
    const { url, keyIds, proofsExpire } = record;
    const needed = [signingAt(ring, now), ...ring.filter(isHeld)];
    const missing = needed.find(({ key }) => !keyIds.includes(key.id));
    // Files go on listing a key that has retired, so sites accept it until they are replaced.
    const listedIds = listedAt(ring, now).map(({ key }) => key.id);
    const former = keyIds.find((id) => !listedIds.includes(id));
    const faults = [
      missing && `The key ${missing.key.id} was not among those at ${url}`,
      former && `Sites still accept the key ${former} at ${url}, which this proxy does not use`,
      lapseWarning(url, proofsExpire, now),
    ].filter(Boolean);
    return faults.length > 0 ? [`${faults.join('. ')}; ${PUBLISH_AGAIN}.`] : [];
  } catch (error) {
    return [messageOf(error)];
  }
}
