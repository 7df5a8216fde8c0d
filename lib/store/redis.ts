import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'iovalkey';
import { LRUCache } from 'lru-cache';
import { messageOf, UsageError } from '../config/errors.js';
import { parseStoreUrl, type StoreAddress } from '../config/store-url.js';
import type { Refusal } from '../refusal/refusal.js';
import { Availability } from './availability.js';
import { connect, disconnect, KeyTracker, PATIENCE_MS } from './redis-connection.js';
import { evictionPolicyIn, isReplica, whyNotDurable, whyUnusable } from './redis-info.js';
import {
  type Changer,
  MIRRORED_RECORDS,
  type Store,
  STORE_UNAVAILABLE,
  type StoreServer,
  type Watcher,
} from './store.js';

/** The number is the version of the stored format. */
const PREFIX = 'goodguest:1:';
const DOCUMENTS = 'document:';
const MAX_ATTEMPTS = 100;
const SILENCE_CHECKS = 4;

const READ_WITH_CLOCK = `local time = redis.call('TIME')
return {time[1], time[2], redis.call('GET', KEYS[1]) or ''}`;

const SWAP_IF_UNCHANGED = `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`;

interface Mirrored {
  readonly value: Promise<unknown>;
  /** It is current while this is the store's `#epoch`. Afterwards it serves only if the server cannot. */
  epoch: number | undefined;
}

interface Update {
  readonly changer: Changer<unknown, unknown>;
  readonly resolve: (result: unknown) => void;
}

/** Redis or Valkey, shared by replicas, with its records mirrored in memory. */
export class RedisStore implements Store {
  readonly #redis: Redis;
  readonly #tracker: KeyTracker;
  readonly #availability: Availability;
  readonly #records = new LRUCache<string, Mirrored>({ maxSize: MIRRORED_RECORDS, sizeCalculation: () => 1 });
  /** For each key that is being updated, the updates that will go next. */
  readonly #updates = new Map<string, Update[]>();
  readonly #watchers: Watcher[] = [];
  readonly #watchdog: NodeJS.Timeout;
  readonly #password: string | undefined;
  readonly #warn: (line: string) => void;
  #epoch = 0;
  #unanswered = 0;
  #silentChecks = 0;
  #connectedAt = 0;
  #hasReconnected = false;
  #inspected: Promise<void> | undefined;
  #whyUnusable: string | undefined;
  #evictionPolicy: string | undefined;

  readonly server: StoreServer = {
    evaluate: (script, keys, argument) =>
      this.#attempt(() =>
        this.#redis.eval(script, keys.length, ...keys.map((key) => PREFIX + key), argument),
      ),
    whyNotDurable: () => this.#attempt(async () => whyNotDurable(await this.#info('persistence', 'memory'))),
    hasReconnected: () => this.#hasReconnected,
    awaitReplicas: async () => {
      const leftMs = this.#connectedAt + PATIENCE_MS - performance.now();
      if (leftMs > 0) await sleep(leftMs);
    },
  };

  private constructor(address: StoreAddress, warn: (line: string) => void) {
    this.#password = address.password;
    this.#warn = warn;
    this.#availability = new Availability(this, `The store at ${address.label}`, warn);
    this.#tracker = new KeyTracker(address, PREFIX, (key) => this.#invalidate(key), warn);
    this.#watchdog = setInterval(() => this.#checkSilence(), PATIENCE_MS / SILENCE_CHECKS).unref();
    this.#redis = connect(address);
    this.#redis.on('error', (error) => this.#failed(error));
    this.#redis.on('reconnecting', () => (this.#hasReconnected = true));
    this.#redis.on('ready', () => {
      this.#connectedAt = performance.now();
      this.#inspected = this.#inspect();
    });
  }

  /** A store that is down does not stop the proxy from starting. One that can never work throws a UsageError. */
  static async open(url: string, warn: (line: string) => void): Promise<RedisStore> {
    const address = parseStoreUrl(url);
    if (!address) throw new UsageError('The setting store is not a Redis URL.');
    const store = new RedisStore(address, warn);
    const signal = AbortSignal.timeout(3 * PATIENCE_MS);
    const ready = once(store.#redis, 'ready', { signal }).then(() => store.#inspected);
    await Promise.race([Promise.all([ready, store.#tracker.started]), once(signal, 'abort')]).catch(() => {});
    if (!store.#whyUnusable) return store;
    await store.close();
    throw new UsageError(`The store at ${address.label} cannot be used: ${store.#whyUnusable}.`);
  }

  get isAvailable(): boolean {
    return this.#redis.status === 'ready' && this.#availability.isUp;
  }

  async load<Value>(key: string): Promise<Value | undefined> {
    return (await this.#get(DOCUMENTS + key))?.value as Value | undefined;
  }

  async save(key: string, value: unknown, keepMs: number): Promise<void> {
    const text = JSON.stringify(value);
    await this.#attempt(() => this.#redis.set(PREFIX + DOCUMENTS + key, text, 'PX', Math.ceil(keepMs)));
  }

  async remove(key: string): Promise<boolean> {
    return (await this.#attempt(() => this.#redis.del(PREFIX + DOCUMENTS + key))) !== undefined;
  }

  read<Value>(key: string): Promise<Value | undefined> {
    const known = this.#records.get(key);
    if (known?.epoch === this.#epoch && this.#tracker.isTracking) return known.value as Promise<Value>;
    // It is mirrored before the answer comes, so that a change in the meantime makes it stale.
    const record: Mirrored = {
      epoch: this.#epoch,
      value: this.#get(key).then((found) => {
        if (!found) record.epoch = undefined;
        return found ? found.value : known?.value;
      }),
    };
    this.#records.set(key, record);
    return record.value as Promise<Value>;
  }

  update<Value, Result>(key: string, changer: Changer<Value, Result>): Promise<Result | Refusal> {
    return new Promise((resolve) => {
      const update = { changer, resolve } as Update;
      const waiting = this.#updates.get(key);
      if (waiting) waiting.push(update);
      else void this.#updateInBatches(key, [update]);
    });
  }

  watch(watcher: Watcher): void {
    this.#watchers.push(watcher);
  }

  async close(): Promise<void> {
    this.#availability.close();
    this.#tracker.close();
    await Promise.all([...this.#updates.keys()].map((key) => this.update(key, () => ({ result: true }))));
    // Its answer comes after those of all earlier commands.
    await this.#attempt(() => this.#redis.ping());
    clearInterval(this.#watchdog);
    disconnect(this.#redis);
  }

  /** Looks at how the server is set up, whenever a connection is made. */
  async #inspect(): Promise<void> {
    const info = await this.#info('server', 'memory', 'replication').catch(() => undefined);
    if (info === undefined) return;
    this.#whyUnusable = whyUnusable(info);
    if (this.#whyUnusable) return this.#availability.failed(this.#whyUnusable);
    const policy = evictionPolicyIn(info);
    if (policy && policy !== this.#evictionPolicy) {
      this.#warn(
        `The store's maxmemory-policy is ${policy}, so it can drop turns and pauses when it is full. Set it to noeviction.`,
      );
    }
    this.#evictionPolicy = policy;
    if (isReplica(info)) this.#availability.failed('it is a read-only replica');
    else this.#availability.worked();
    // Watchers that the tracker woke before now could not reach the server.
    this.#invalidate(undefined);
  }

  /** It is empty if the server does not permit INFO. Redis 6 gives one section at a time. */
  async #info(...sections: string[]): Promise<string> {
    try {
      return (await Promise.all(sections.map((section) => this.#redis.info(section)))).join('');
    } catch (error) {
      if (messageOf(error).startsWith('NOPERM')) return '';
      throw error;
    }
  }

  /** Updates of one key that pile up are written together, since each would only make the others try again. */
  async #updateInBatches(key: string, waiting: Update[]): Promise<void> {
    this.#updates.set(key, waiting);
    while (waiting.length > 0) {
      const batch = waiting.splice(0);
      const results = await this.#attempt(() => this.#swap(key, batch));
      batch.forEach(({ resolve }, index) => resolve(results ? results[index] : STORE_UNAVAILABLE));
    }
    this.#updates.delete(key);
  }

  async #swap(key: string, batch: readonly Update[]): Promise<unknown[] | undefined> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const askedAt = performance.now();
      const read = await this.#redis.eval(READ_WITH_CLOCK, 1, PREFIX + key);
      this.#silentChecks = 0;
      const [seconds, microseconds, before] = read as [string, string, string];
      const now = Number(seconds) * 1000 + Number(microseconds) / 1000;
      let value: unknown = before ? JSON.parse(before) : undefined;
      let keepMs: number | undefined;
      const results = batch.map(({ changer }) => {
        const change = changer(value, now, askedAt);
        if ('value' in change) ({ value, keepMs } = change);
        return change.result;
      });
      if (keepMs === undefined) return results;
      const swap = [before, JSON.stringify(value), Math.max(1, Math.ceil(keepMs))];
      if (await this.#redis.eval(SWAP_IF_UNCHANGED, 1, PREFIX + key, ...swap)) {
        // The server's announcement comes on another connection, and may come later than the next read.
        this.#markStale(key);
        this.#availability.worked();
        return results;
      }
    }
    return undefined;
  }

  #invalidate(key: string | undefined): void {
    if (key?.startsWith(DOCUMENTS)) return;
    if (key === undefined) this.#epoch++;
    else this.#markStale(key);
    for (const watcher of this.#watchers) watcher(key);
  }

  #markStale(key: string): void {
    const record = this.#records.peek(key);
    if (record) record.epoch = undefined;
  }

  #get(key: string): Promise<{ value: unknown } | undefined> {
    return this.#attempt(async () => {
      const text = await this.#redis.get(PREFIX + key);
      return { value: text === null ? undefined : (JSON.parse(text) as unknown) };
    });
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.#redis.status !== 'ready' || this.#whyUnusable) return undefined;
    this.#unanswered++;
    try {
      return await work();
    } catch (error) {
      this.#failed(error);
      // After a failover the old primary still answers, and a new connection finds the new one.
      if (messageOf(error).includes('READONLY')) this.#reconnect();
      return undefined;
    } finally {
      this.#unanswered--;
      this.#silentChecks = 0;
    }
  }

  #failed(error: unknown): void {
    // A server that does not know AUTH quotes its arguments.
    const message = messageOf(error);
    this.#availability.failed(this.#password ? message.replaceAll(this.#password, '***') : message);
  }

  /** This fails all commands that are under way, and later ones fail at once until the server is back. */
  #reconnect(): void {
    if (this.#redis.status === 'ready') this.#redis.disconnect(true);
    this.#tracker.reconnect();
  }

  /** Checks are counted, and not time, so that a stall of this process is not blamed on the server. */
  #checkSilence(): void {
    if (this.#unanswered === 0 || ++this.#silentChecks <= SILENCE_CHECKS) return;
    this.#availability.failed('it does not answer');
    this.#reconnect();
  }
}
