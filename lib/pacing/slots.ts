import type { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';

interface Host {
  busy: number;
  /** In order of arrival. */
  waiting: Set<() => void> | undefined;
}

/** Limits the pages that are being fetched from one host at once, so that no site can take every connection. */
export class Slots {
  readonly #limits: () => Settings['limits'];
  readonly #hosts = new Map<string, Host>();

  constructor(limits: () => Settings['limits']) {
    this.#limits = limits;
  }

  /** Takes a slot if one is free. Each slot that is taken must be released. */
  take(authority: string): boolean {
    const host = this.#hosts.get(authority);
    if (!host) this.#hosts.set(authority, { busy: 1, waiting: undefined });
    else if (host.busy < this.#limits().connectionsPerHost && !host.waiting?.size) host.busy++;
    else return false;
    return true;
  }

  /** Waits for a slot, after `take` has found none. */
  async wait(authority: string, cancellation: Cancellation): Promise<Refusal | undefined> {
    const { waitingPerHost, firstByteSeconds } = this.#limits();
    const host = this.#hosts.get(authority);
    if (!host || (host.waiting ??= new Set()).size >= waitingPerHost)
      return this.#refuse(`${waitingPerHost} more are waiting (limits.waitingPerHost)`);
    const { waiting } = host;
    return new Promise((resolve) => {
      const settle = (refusal?: Refusal): void => {
        clearTimeout(timer);
        waiting.delete(settle);
        resolve(refusal);
      };
      const timer = setTimeout(() => settle(this.#refuse('none finished in time')), firstByteSeconds * 1000);
      waiting.add(settle);
      cancellation.onCancel(settle);
    });
  }

  release(authority: string): void {
    const host = this.#hosts.get(authority);
    if (!host) return;
    host.busy--;
    // A reload may have changed the limit, so there can be room for none, or for several.
    for (const admit of host.waiting ?? []) {
      if (host.busy >= this.#limits().connectionsPerHost) break;
      host.busy++;
      admit();
    }
    if (host.busy === 0) this.#hosts.delete(authority);
  }

  #refuse(cause: string): Refusal {
    const detail = `${this.#limits().connectionsPerHost} requests to this host are under way (limits.connectionsPerHost), and ${cause}.`;
    return new Refusal('overloaded', detail, { retryAfter: 1 });
  }
}
