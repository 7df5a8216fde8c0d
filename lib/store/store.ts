import { Refusal } from '../refusal/refusal.js';

/** What an update makes of a record. */
export interface Change<Value, Result> {
  readonly value: Value;
  /** How long the store must keep it. */
  readonly keepMs: number;
  readonly result: Result;
}

/**
 * `now` is the store's clock, in milliseconds, and `askedAt` is `performance.now()` just before that was read.
 * It may be called more than once, so it must be pure. If it gives a result alone, nothing is written.
 */
export type Changer<Value, Result> = (
  value: Value | undefined,
  now: number,
  askedAt: number,
) => Change<Value, Result> | { readonly result: Result };

/** Is told that a record may have changed. With no key, any record may have changed or been lost. */
export type Watcher = (key: string | undefined) => void;

/**
 * What is known about sites, as JSON values, shared by every process that uses the same store.
 * No method rejects: a store that cannot be read holds nothing, and only `update` reports a failure.
 */
export interface Store {
  /** False from a failure until the store next works. Asking costs no I/O. */
  readonly isAvailable: boolean;

  /** Documents are large and seldom read. They are the first to go when room runs out. */
  load<Value>(key: string): Promise<Value | undefined>;
  save(key: string, value: unknown, keepMs: number): Promise<void>;
  /** Forgets a document. It gives false if the store could not be written. */
  remove(key: string): Promise<boolean>;

  /** Records are small, and a repeated read comes from memory. Another process's change shows within moments. */
  read<Value>(key: string): Promise<Value | undefined>;
  /** No other change to the record comes between the reading and the writing. */
  update<Value, Result>(key: string, change: Changer<Value, Result>): Promise<Result | Refusal>;
  /** The watcher is told of other processes' changes, and perhaps of this one's. */
  watch(watcher: Watcher): void;

  close(): Promise<void>;

  /** Present if replicas share the store. */
  readonly server?: StoreServer;
}

/** What a store on a server can do besides. */
export interface StoreServer {
  /** Runs a Lua script atomically. It gives `undefined` if the server cannot be reached, or fails. */
  evaluate(script: string, keys: readonly string[], argument: string): Promise<unknown>;
  /** Why it may lose what it has stored, as a clause; `false` if it will not, `undefined` if it cannot be asked. */
  whyNotDurable(): Promise<string | false | undefined>;
  /** Whether a connection to it has been lost or has failed, so that it may have restarted. */
  hasReconnected(): boolean;
  /** Resolves once it has been reachable for so long that every running replica has connected to it. */
  awaitReplicas(): Promise<void>;
}

export const STORE_UNAVAILABLE = new Refusal(
  'store-unavailable',
  "This host's requests must be spaced, and the store that keeps its turns cannot be written.",
  { retryAfter: 1 },
);

/** How many records each store mirrors in memory. */
export const MIRRORED_RECORDS = 65_536;

const SLOW_MS = 500;

/** For a request that can do without the store's answer: it gives `undefined` if that is slow to come. */
export function unlessSlow<T>(answer: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), SLOW_MS);
    answer.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
