import type { Settings } from '../config/schema.js';
import type { RequestKind } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';

/** A host's share while between half and three quarters of the connections are in use: 8 of 2,048. */
const REDUCED_SHARE = 1 / 256;

/**
 * Counts requests under way against `limits.connectionsPerHost` and `limits.connections`. The first half of all
 * connections goes to whoever asks, the next quarter to hosts that have few, and the last to hosts that have none,
 * so a few slow hosts cannot take them all. Probes are not counted here, since a page keeps its connection while it waits for one.
 */
export class ConnectionLimit {
  readonly #counts = new Map<string, number>();
  #total = 0;

  constructor(private readonly limits: () => Settings['limits']) {}

  hasRoom(host: string, kind: RequestKind): boolean {
    if (kind === 'probe') return true;
    const { connections } = this.limits();
    const used = this.#total / connections;
    const share = used <= 1 / 2 ? Infinity : used < 3 / 4 ? connections * REDUCED_SHARE : used < 1 ? 1 : 0;
    return (this.#counts.get(host) ?? 0) < share && !this.#isAtHostLimit(host, kind);
  }

  /** Takes a connection if there is room. Each that is taken must be released. */
  take(host: string, kind: RequestKind): boolean {
    const hasRoom = this.hasRoom(host, kind);
    if (hasRoom && kind !== 'probe') this.#add(host, 1);
    return hasRoom;
  }

  release(host: string): void {
    this.#add(host, -1);
  }

  /** For a request that has waited for room in vain. */
  refusal(host: string, kind: RequestKind): Refusal {
    const { connections, connectionsPerHost, firstByteSeconds } = this.limits();
    const cause = this.#isAtHostLimit(host, kind)
      ? `${connectionsPerHost} requests to this host are under way (limits.connectionsPerHost)`
      : `This host has its share of the proxy's ${connections} connections to sites (limits.connections)`;
    const detail = `${cause}, and none came free in ${firstByteSeconds} s.`;
    return new Refusal('overloaded', detail, { retryAfter: 1 });
  }

  #isAtHostLimit(host: string, kind: RequestKind): boolean {
    return kind === 'page' && (this.#counts.get(host) ?? 0) >= this.limits().connectionsPerHost;
  }

  #add(host: string, change: number): void {
    const count = (this.#counts.get(host) ?? 0) + change;
    if (count > 0) this.#counts.set(host, count);
    else this.#counts.delete(host);
    this.#total += change;
  }
}
