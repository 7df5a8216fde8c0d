import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import type { Presence } from './presence.js';

interface Host {
  busy: number;
  /** In order of arrival. */
  waiting: Set<() => void> | undefined;
}

/** Limits the pages that are being fetched from one host at once, so that no site can take every connection. */
export class Slots {
  readonly #limits: Settings['limits'];
  readonly #hosts = new Map<string, Host>();

  constructor(limits: Settings['limits']) {
    this.#limits = limits;
  }

  /** Takes a slot if one is free. Each slot that is taken must be released. */
  take(authority: string): boolean {
    const host = this.#hosts.get(authority);
    if (!host) this.#hosts.set(authority, { busy: 1, waiting: undefined });
    else if (host.busy < this.#limits.connectionsPerHost) host.busy++;
    else return false;
    return true;
  }

  /** Waits for a slot, after `take` has found none. */
  async wait(authority: string, presence: Presence): Promise<Refusal | undefined> {
    const host = this.#hosts.get(authority);
    if (!host || (host.waiting ??= new Set()).size >= this.#limits.waitingPerHost) {
      return this.#refuse(`${this.#limits.waitingPerHost} more are waiting (limits.waitingPerHost)`);
    }
    const { waiting } = host;
    return new Promise((resolve) => {
      const settle = (refusal?: Refusal): void => {
        clearTimeout(timer);
        waiting.delete(settle);
        resolve(refusal);
      };
      const giveUp = (): void => settle(this.#refuse('none finished in time'));
      const timer = setTimeout(giveUp, this.#limits.firstByteSeconds * 1000);
      waiting.add(settle);
      presence.onEnd = settle;
    });
  }

  release(authority: string): void {
    const host = this.#hosts.get(authority);
    const next = host?.waiting?.values().next().value;
    if (next) next();
    else if (host && --host.busy === 0) this.#hosts.delete(authority);
  }

  #refuse(cause: string): Refusal {
    const detail = `${this.#limits.connectionsPerHost} requests to this host are under way (limits.connectionsPerHost), and ${cause}.`;
    return new Refusal('overloaded', detail, { retryAfter: 1 });
  }
}
