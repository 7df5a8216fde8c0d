import type { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { refuseFull } from './pool.js';

/** A host's share while between half and three quarters of the connections are in use: 8 of 2,048. */
const REDUCED_SHARE = 1 / 256;

/**
 * Divides `limits.connections` among hosts. The first half goes to whoever asks, the next quarter to hosts
 * that have few, and the last quarter to hosts that have none. So a few slow hosts cannot take them all.
 */
export class Shares {
  readonly #limits: () => Settings['limits'];
  readonly #held = new Map<string, number>();
  /** For each host, in order of arrival. */
  readonly #waiting = new Map<string, Set<() => void>>();
  #total = 0;

  constructor(limits: () => Settings['limits']) {
    this.#limits = limits;
  }

  /** Each share that is taken, here or by `wait`, must be released. */
  take(host: string): boolean {
    return !this.#waiting.has(host) && this.#takeIfDue(host);
  }

  /** Waits for a share, after `take` has found none. */
  async wait(host: string, cancellation: Cancellation): Promise<Refusal | undefined> {
    const { connections, firstByteSeconds, waitingPerHost } = this.#limits();
    const waiting = this.#waiting.get(host) ?? new Set();
    if (this.#total >= connections) return refuseFull(connections);
    if (waiting.size >= waitingPerHost) return refuseShare(connections);
    this.#waiting.set(host, waiting);
    return new Promise((resolve) => {
      const settle = (refusal?: Refusal): void => {
        clearTimeout(timer);
        if (waiting.delete(settle) && waiting.size === 0) this.#waiting.delete(host);
        resolve(refusal);
      };
      const timer = setTimeout(() => settle(refuseShare(connections)), firstByteSeconds * 1000);
      waiting.add(settle);
      cancellation.onCancel(settle);
    });
  }

  release(host: string): void {
    const held = (this.#held.get(host) ?? 1) - 1;
    if (held > 0) this.#held.set(host, held);
    else this.#held.delete(host);
    this.#total--;
    if (this.#waiting.size === 0) return;
    // The host that made the room comes first, so that its queue moves as fast as it answers.
    this.#admit(host);
    for (const other of this.#waiting.keys()) this.#admit(other);
  }

  #admit(host: string): void {
    for (const admit of this.#waiting.get(host) ?? []) {
      if (!this.#takeIfDue(host)) return;
      admit();
    }
  }

  #takeIfDue(host: string): boolean {
    const { connections } = this.#limits();
    const used = this.#total / connections;
    const share = used <= 1 / 2 ? Infinity : used < 3 / 4 ? connections * REDUCED_SHARE : 1;
    const held = this.#held.get(host) ?? 0;
    if (used >= 1 || held >= share) return false;
    this.#held.set(host, held + 1);
    this.#total++;
    return true;
  }
}

function refuseShare(limit: number): Refusal {
  const detail = `Most of the proxy's ${limit} connections to sites are in use (limits.connections), and this host has its share.`;
  return new Refusal('overloaded', detail, { retryAfter: 1 });
}
