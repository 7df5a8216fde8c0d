import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { HeaderList } from '../http/headers.js';
import { type Store, unlessSlow } from '../store/store.js';
import { Refusal } from '../refusal/refusal.js';
import type { Origin } from '../http/target.js';

/** What is known of one host name: until when each port is known to have TLS, and until when its HSTS policy lasts. */
interface HostTls {
  readonly ports: Readonly<Record<number, number>>;
  readonly strictUntil: number;
  readonly strictBelow: boolean;
}

const NOTHING_KNOWN: HostTls = { ports: {}, strictUntil: 0, strictBelow: false };

const DAY_MS = 86_400_000;
const WORKED_MS = 30 * DAY_MS;
const NAMED_MS = 300_000;
const MAX_STRICT_MS = 730 * DAY_MS;
const MAX_PORTS = 64;

/** Remembers which hosts must never be asked in plain HTTP. Each method takes the https origin. */
export class HstsStore {
  readonly #store: Store;
  /** This process's own copy. It saves a write for each response, and still holds if the store fails. */
  readonly #learnt = new LRUCache<string, HostTls>({ max: 16_384 });
  /** The entries of `#learnt` that the store does not hold yet, and why. */
  readonly #unsaved = new WeakMap<HostTls, 'pending' | 'failed'>();

  constructor(store: Store) {
    this.#store = store;
  }

  async isTlsOnly(origin: Origin): Promise<boolean> {
    const { hostname, port } = origin;
    if ((this.#learnt.get(hostname)?.ports[port] ?? 0) > Date.now()) return true;
    const entry = await this.#read(hostname);
    return (entry.ports[port] ?? 0) > Date.now() || (await this.isStrict(origin, entry));
  }

  /** RFC 6797 §8.2: the host itself, or a name above it that includes its subdomains. */
  async isStrict({ hostname }: Origin, own?: HostTls): Promise<boolean> {
    if (isIP(hostname)) return false;
    if ((own ?? (await this.#read(hostname))).strictUntil > Date.now()) return true;
    for (let name = hostname; name.indexOf('.') !== name.lastIndexOf('.');) {
      name = name.slice(name.indexOf('.') + 1);
      const { strictUntil, strictBelow } = await this.#read(name);
      if (strictBelow && strictUntil > Date.now()) return true;
    }
    return false;
  }

  /** Notes that TLS has worked there, and any HSTS policy in `headers`. It writes only if that changes much. */
  worked({ hostname, port }: Origin, headers?: HeaderList): void {
    const now = Date.now();
    const strict = strictnessOf(headers?.first('strict-transport-security'), now);
    const known = this.#learnt.get(hostname) ?? NOTHING_KNOWN;
    const isRecent = (until: number, due: number): boolean =>
      Math.abs(due - until) <= Math.max(0, due - now) / 30;
    const isSame =
      !strict ||
      (strict.strictBelow === known.strictBelow && isRecent(known.strictUntil, strict.strictUntil));
    const isOwed = this.#unsaved.get(known) === 'failed' && this.#store.isAvailable;
    if (isSame && !isOwed && isRecent(known.ports[port] ?? 0, now + WORKED_MS)) return;
    void this.#remember(hostname, port, now + WORKED_MS, strict);
  }

  /** Notes that a redirect named the origin with https. The client is told `http://`, and must still get TLS. */
  async named({ hostname, port }: Origin): Promise<void> {
    const until = Date.now() + NAMED_MS;
    if ((this.#learnt.get(hostname)?.ports[port] ?? 0) < until - NAMED_MS / 2)
      await unlessSlow(this.#remember(hostname, port, until));
  }

  async #read(hostname: string): Promise<HostTls> {
    const stored = await this.#store.read<HostTls>(`tls:${hostname}`);
    const learnt = this.#learnt.get(hostname);
    if (!stored) return learnt ?? NOTHING_KNOWN;
    // What another replica has learnt must hold too, should the store lose it.
    if (!learnt) this.#learnt.set(hostname, stored);
    const isAhead = learnt && this.#unsaved.has(learnt) && learnt.strictUntil > stored.strictUntil;
    return isAhead ? { ...learnt, ports: stored.ports } : stored;
  }

  async #remember(
    hostname: string,
    port: number,
    until: number,
    strict?: Omit<HostTls, 'ports'>,
  ): Promise<void> {
    const add = (entry = NOTHING_KNOWN): HostTls => {
      const all = { ...entry.ports, [port]: Math.max(until, entry.ports[port] ?? 0) };
      const lasting = Object.entries(all).sort(([, first], [, second]) => second - first);
      return { ...entry, ...strict, ports: Object.fromEntries(lasting.slice(0, MAX_PORTS)) };
    };
    const learnt = add(this.#learnt.get(hostname));
    this.#learnt.set(hostname, learnt);
    this.#unsaved.set(learnt, 'pending');
    const saved = await this.#store.update<HostTls, undefined>(`tls:${hostname}`, (entry) => {
      const value = add(entry);
      return {
        value,
        keepMs: Math.max(value.strictUntil, ...Object.values(value.ports)) - Date.now(),
        result: undefined,
      };
    });
    if (saved instanceof Refusal) this.#unsaved.set(learnt, 'failed');
    else this.#unsaved.delete(learnt);
  }
}

/** RFC 6797 §6.1. A `max-age` of 0 withdraws the policy. */
function strictnessOf(field: string | undefined, now: number): Omit<HostTls, 'ports'> | undefined {
  const seconds = field && /(?:^|;)\s*max-age\s*=\s*"?(\d+)"?\s*(?:;|$)/i.exec(field)?.[1];
  if (!seconds) return undefined;
  const lifeMs = Math.min(Number(seconds) * 1000, MAX_STRICT_MS);
  return {
    strictUntil: lifeMs && now + lifeMs,
    strictBelow: /(?:^|;)\s*includeSubDomains\s*(?:;|$)/i.test(field),
  };
}
