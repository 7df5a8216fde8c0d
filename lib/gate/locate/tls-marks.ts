import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Fields } from '../../outbound/fields.js';
import { andThen, type Soon } from '../../store/soon.js';
import type { Store } from '../../store/store.js';
import type { Origin } from '../../terms/path/target.js';

/** Until when one host name is known to want TLS. */
interface Marks {
  readonly ports: Readonly<Record<number, number>>;
  readonly strictUntil: number;
  readonly strictBelow: boolean;
}

const NO_MARKS: Marks = { ports: {}, strictUntil: 0, strictBelow: false };

const DAY_MS = 86_400_000;
const WORKED_MS = 30 * DAY_MS;
const NAMED_MS = 300_000;
const LONGEST_STRICT_MS = 730 * DAY_MS;
const MOST_PORTS = 64;

/** Remembers which hosts must never be asked in plain HTTP. Each method takes the https origin. */
export class TlsMarks {
  readonly #store: Store;
  /** What this process has learnt: it spares a write for each answer, and holds if the store fails. */
  readonly #learnt = new LRUCache<string, Marks>({ max: 16_384 });

  constructor(store: Store) {
    this.#store = store;
  }

  isTlsOnly(origin: Origin): Soon<boolean> {
    const { hostname, port } = origin;
    if ((this.#learnt.get(hostname)?.ports[port] ?? 0) > Date.now()) return true;
    return andThen(
      this.#read(hostname),
      ({ ports }) => (ports[port] ?? 0) > Date.now() || this.isStrict(origin),
    );
  }

  /** RFC 6797 §8.2: the host itself, or a name above it that includes its subdomains. */
  isStrict({ hostname }: Origin): Soon<boolean> {
    const from = (name: string): Soon<boolean> =>
      andThen(this.#read(name), ({ strictUntil, strictBelow }) => {
        if (strictUntil > Date.now() && (strictBelow || name === hostname)) return true;
        return name.indexOf('.') !== name.lastIndexOf('.') && from(name.slice(name.indexOf('.') + 1));
      });
    return !isIP(hostname) && from(hostname);
  }

  /** TLS has worked there; `fields` are those of an answer, if one came. */
  worked({ hostname, port }: Origin, fields?: Fields): void {
    const now = Date.now();
    const strict = strictnessOf(fields?.first('strict-transport-security'), now);
    const known = this.#learnt.get(hostname) ?? NO_MARKS;
    const isRecent = (until: number, due: number): boolean =>
      Math.abs(due - until) <= Math.max(0, due - now) / 30;
    const isSame =
      !strict ||
      (strict.strictBelow === known.strictBelow && isRecent(known.strictUntil, strict.strictUntil));
    if (isSame && isRecent(known.ports[port] ?? 0, now + WORKED_MS)) return;
    void this.#mark(hostname, port, now + WORKED_MS, strict);
  }

  /** A redirect named it with https, and the client is about to ask for it with http. */
  async named({ hostname, port }: Origin): Promise<void> {
    const until = Date.now() + NAMED_MS;
    if ((this.#learnt.get(hostname)?.ports[port] ?? 0) < until - NAMED_MS / 2)
      await this.#mark(hostname, port, until);
  }

  #read(hostname: string): Soon<Marks> {
    return andThen(
      this.#store.read<Marks>(`tls:${hostname}`),
      (stored) => stored ?? this.#learnt.get(hostname) ?? NO_MARKS,
    );
  }

  #mark(hostname: string, port: number, until: number, strict?: Omit<Marks, 'ports'>): Promise<unknown> {
    const add = (marks = NO_MARKS): Marks => {
      const all = { ...marks.ports, [port]: Math.max(until, marks.ports[port] ?? 0) };
      const lasting = Object.entries(all).sort(([, first], [, second]) => second - first);
      return { ...marks, ...strict, ports: Object.fromEntries(lasting.slice(0, MOST_PORTS)) };
    };
    this.#learnt.set(hostname, add(this.#learnt.get(hostname)));
    return this.#store.update<Marks, undefined>(`tls:${hostname}`, (marks) => {
      const value = add(marks);
      return {
        value,
        keepMs: Math.max(value.strictUntil, ...Object.values(value.ports)) - Date.now(),
        result: undefined,
      };
    });
  }
}

/** RFC 6797 §6.1. A `max-age` of 0 withdraws the policy. */
function strictnessOf(field: string | undefined, now: number): Omit<Marks, 'ports'> | undefined {
  const seconds = field && /(?:^|;)\s*max-age\s*=\s*"?(\d+)"?\s*(?:;|$)/i.exec(field)?.[1];
  if (!seconds) return undefined;
  const lifeMs = Math.min(Number(seconds) * 1000, LONGEST_STRICT_MS);
  return {
    strictUntil: lifeMs && now + lifeMs,
    strictBelow: /(?:^|;)\s*includeSubDomains\s*(?:;|$)/i.test(field),
  };
}
