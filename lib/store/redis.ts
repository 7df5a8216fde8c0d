import { once } from 'node:events';
import { Redis } from 'iovalkey';
import type { Refusal } from '../refusal/refusal.js';
import { Outage } from './outage.js';
import { type Changer, type Store, STORE_UNAVAILABLE } from './store.js';

/** The number is the version of the stored format. */
const PREFIX = 'goodguest:1:';
const PATIENCE_MS = 1000;
const MOST_ATTEMPTS = 100;

const READ_WITH_CLOCK = `local time = redis.call('TIME')
return {time[1], time[2], redis.call('GET', KEYS[1]) or ''}`;

const SWAP_IF_UNCHANGED = `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`;

/** Redis or Valkey, shared by replicas. */
export class RedisStore implements Store {
  readonly #redis: Redis;
  readonly #outage: Outage;

  private constructor(url: string, warn: (line: string) => void) {
    // The URL can hold a password, so only its host is ever named.
    this.#outage = new Outage(`The store at ${new URL(url).host}`, warn);
    // A command fails at once while the store is down, and is never sent late.
    this.#redis = new Redis(url, {
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      commandTimeout: PATIENCE_MS,
      connectTimeout: 2 * PATIENCE_MS,
      disconnectTimeout: 0,
      retryStrategy: (attempts) => Math.min(attempts * 100, PATIENCE_MS),
      reconnectOnError: ({ message }) => message.startsWith('READONLY'),
    });
    this.#redis.on('error', (error) => this.#outage.begin(error)).on('ready', () => this.#outage.end());
  }

  /** A store that is down does not stop the proxy from starting: it is used once it is up. */
  static async open(url: string, warn: (line: string) => void): Promise<RedisStore> {
    const store = new RedisStore(url, warn);
    await once(store.#redis, 'ready', { signal: AbortSignal.timeout(3 * PATIENCE_MS) }).catch(() => {});
    return store;
  }

  load<Value>(key: string): Promise<Value | undefined> {
    return this.#get(`${PREFIX}document:${key}`);
  }

  async save(key: string, value: unknown, keepMs: number): Promise<void> {
    const text = JSON.stringify(value);
    await this.#attempt(() => this.#redis.set(`${PREFIX}document:${key}`, text, 'PX', Math.ceil(keepMs)));
  }

  read<Value>(key: string): Promise<Value | undefined> {
    return this.#get(PREFIX + key);
  }

  async update<Value, Result>(key: string, change: Changer<Value, Result>): Promise<Result | Refusal> {
    const changed = await this.#attempt(async () => {
      for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const read = await this.#redis.eval(READ_WITH_CLOCK, 1, PREFIX + key);
        const [seconds, microseconds, before] = read as [string, string, string];
        const now = Number(seconds) * 1000 + Number(microseconds) / 1000;
        const { value, keepMs, result } = change(before ? (JSON.parse(before) as Value) : undefined, now);
        const swap = [before, JSON.stringify(value), Math.max(1, Math.ceil(keepMs))];
        if (await this.#redis.eval(SWAP_IF_UNCHANGED, 1, PREFIX + key, ...swap)) return { result };
      }
      return undefined;
    });
    if (changed) this.#outage.end();
    return changed ? changed.result : STORE_UNAVAILABLE;
  }

  async close(): Promise<void> {
    await this.#redis.quit().catch(() => {});
    this.#redis.disconnect();
  }

  #get<Value>(key: string): Promise<Value | undefined> {
    return this.#attempt(async () => {
      const text = await this.#redis.get(key);
      return text === null ? undefined : (JSON.parse(text) as Value);
    });
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.#redis.status !== 'ready') return undefined;
    try {
      return await work();
    } catch (error) {
      this.#outage.begin(error);
      // A store that hangs would otherwise cost every request the whole timeout.
      if (/timed out/.test(String(error)) && this.#redis.status === 'ready') this.#redis.disconnect(true);
      return undefined;
    }
  }
}
