import { Refusal } from '../refusal/refusal.js';
import type { Soon } from './soon.js';

/** What an update makes of a record. */
export interface Change<Value, Result> {
  readonly value: Value;
  /** How long the store must keep it. */
  readonly keepMs: number;
  readonly result: Result;
}

/** `now` is the store's clock, in milliseconds. It may be called more than once, so it must be pure. */
export type Changer<Value, Result> = (value: Value | undefined, now: number) => Change<Value, Result>;

/**
 * What is known about sites, as JSON values, shared by every process that uses the same store.
 * No method rejects: a store that cannot be read holds nothing, and only `update` reports a failure.
 */
export interface Store {
  /** Documents are large and seldom read. They are the first to go when room runs out. */
  load<Value>(key: string): Promise<Value | undefined>;
  save(key: string, value: unknown, keepMs: number): Promise<void>;

  /** Records are small, and read for every request. */
  read<Value>(key: string): Soon<Value | undefined>;
  /** No other change to the record comes between the reading and the writing. */
  update<Value, Result>(key: string, change: Changer<Value, Result>): Promise<Result | Refusal>;

  close(): Promise<void>;
}

export const STORE_UNAVAILABLE = new Refusal(
  'store-unavailable',
  "This host's requests must be spaced, and the store that keeps its turns cannot be written.",
  { retryAfter: 1 },
);
