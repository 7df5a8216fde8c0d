import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';
import { type ClockReading, MonotonicClock } from '../store/clock.js';
import { type Store, unlessSlow } from '../store/store.js';
import { EMPTY_SCHEDULE, type HostSchedule, keepMsOf, merge, onClock, stamp } from './schedule.js';

type Revision = (schedule: HostSchedule, now: number) => HostSchedule;

/** The hosts for which requests are waiting. */
interface Waiting {
  hosts(): Iterable<string>;
  /** Another process may have changed the host's schedule, or the store may have lost it. */
  wake(authority: string): void;
}

// An authority leaves out a default port, so http and https share one schedule.
const PREFIX = 'turns:';
const REMEMBERED_HOSTS = 65_536;
const RETRY_MS = 1000;
/** Catching up with every host at once would keep other requests from the event loop. */
const HOSTS_AT_ONCE = 128;

/**
 * Each host's schedule in the store, and this process's own memory of the last send and the pause in it.
 * The memory runs on the monotonic clock and joins every change, so a store that fails, loses a record or
 * has its clock set cannot make the process forget either.
 */
export class Schedules {
  readonly #store: Store;
  readonly #waiting: Waiting;
  readonly #clock = new MonotonicClock();
  readonly #remembered = new LRUCache<string, Required<HostSchedule>>({
    maxSize: REMEMBERED_HOSTS,
    sizeCalculation: () => 1,
  });
  /** The stored records whose pause and strikes are in the memory. */
  readonly #learnt = new WeakSet<HostSchedule>();
  /** Hosts of which the store may know less than this process does. */
  readonly #unshared = new Set<string>();
  #retry: NodeJS.Timeout | undefined;
  #isCatchingUp = false;
  #isClosed = false;

  constructor(store: Store, waiting: Waiting) {
    this.#store = store;
    this.#waiting = waiting;
    store.watch((key) => {
      if (key?.startsWith(PREFIX)) waiting.wake(key.slice(PREFIX.length));
      if (key !== undefined) return;
      for (const authority of waiting.hosts()) this.#unshared.add(authority);
      for (const authority of this.#remembered.keys())
        if (this.#binds(authority)) this.#unshared.add(authority);
      void this.#catchUp();
    });
  }

  read(authority: string): Promise<HostSchedule | undefined> {
    return this.#store.read(PREFIX + authority);
  }

  /** Takes the pause and the strikes of a record that was read into the memory, once. */
  async learn(authority: string, stored: HostSchedule): Promise<void> {
    if (this.#learnt.has(stored) && this.#remembered.has(authority)) return;
    const answer = await unlessSlow(this.share(authority));
    // Without the store's clock, this machine's is the best guess at how much of the pause is left.
    if (answer !== true) {
      const reading = this.#readingFor(authority);
      const known = this.#remembered.get(authority) ?? EMPTY_SCHEDULE;
      this.#keep(authority, merge(known, onClock(stored, reading), reading.at), reading);
    }
    this.#learnt.add(stored);
  }

  /** How much is left of the pause that this process knows of. */
  heldMs(authority: string): number {
    const known = this.#remembered.get(authority);
    return known?.heldUntil ? known.heldUntil - this.#clock.estimate(known.clock).latest : 0;
  }

  /** Unlike `heldMs`, it gives the site the benefit of any doubt about the store's clock. */
  mayBeHeld(authority: string): boolean {
    const known = this.#remembered.get(authority);
    return known !== undefined && known.heldUntil > this.#clock.estimate(known.clock).earliest;
  }

  hasStrikes(authority: string): boolean {
    return Boolean(this.#remembered.get(authority)?.strikes);
  }

  /** Changes the memory alone. The store hears of it with the host's next change. */
  remember(authority: string, revise: Revision): void {
    const reading = this.#readingFor(authority);
    this.#keep(authority, revise(this.#remembered.get(authority) ?? EMPTY_SCHEDULE, reading.at), reading);
  }

  /** Tells the store what is remembered. */
  share(authority: string, revise: Revision = (schedule) => schedule): Promise<unknown> {
    return this.change(authority, (schedule, now) => ({ schedule: revise(schedule, now), result: true }));
  }

  /** Changes a schedule atomically. Nothing is written if it comes out as it was. */
  async change<Result>(
    authority: string,
    revise: (schedule: HostSchedule, now: number) => { schedule: HostSchedule; result: Result },
  ): Promise<Result | Refusal> {
    const changed = await this.#store.update(
      PREFIX + authority,
      (stored: HostSchedule = EMPTY_SCHEDULE, now, askedAt) => {
        const reading = this.#clock.reading(now, askedAt);
        const known = this.#remembered.get(authority);
        const current = onClock(withBestClock(stored, known), reading);
        const revised = revise(known ? merge(current, onClock(known, reading), now) : current, now);
        const { schedule } = revised;
        const result = { ...revised, reading, known };
        return JSON.stringify(schedule) === JSON.stringify(stored)
          ? { result }
          : { value: stamp(schedule, reading), keepMs: keepMsOf(schedule, now), result };
      },
    );
    if (changed instanceof Refusal) {
      if (this.#binds(authority)) this.#unshared.add(authority);
      this.#catchUpLater();
      return changed;
    }
    const { schedule, reading, known, result } = changed;
    const since = this.#remembered.get(authority);
    // A send or a pause may have been remembered while the store was answering.
    const present = since && { ...reading, at: this.#clock.estimate(reading).latest };
    const latest =
      present && since !== known ? merge(schedule, onClock(since, present), present.at) : schedule;
    this.#keep(authority, latest, reading);
    return result;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
  }

  /** The store's clock as far as this process can tell without asking. */
  #readingFor(authority: string): ClockReading {
    const clock = this.#remembered.get(authority)?.clock;
    if (clock) return { ...clock, at: this.#clock.estimate(clock).latest };
    const askedAt = performance.now();
    return this.#clock.reading(Date.now(), askedAt);
  }

  #keep(authority: string, schedule: HostSchedule, reading: ClockReading): void {
    const { tickets, seenAt } = EMPTY_SCHEDULE;
    this.#remembered.set(authority, stamp({ ...schedule, tickets, seenAt }, reading));
  }

  /** Whether the remembered send or pause can still hold a request back. */
  #binds(authority: string): boolean {
    const known = this.#remembered.peek(authority);
    if (!known) return false;
    return (
      Math.max(known.heldUntil, known.lastSentAt + known.lastGapMs) >
      this.#clock.estimate(known.clock).earliest
    );
  }

  async #catchUp(): Promise<void> {
    if (this.#isCatchingUp) return;
    this.#isCatchingUp = true;
    let batch: Promise<unknown>[] = [];
    // Those that fail again are added again, and must wait for the next round.
    for (const authority of [...this.#unshared]) {
      if (this.#isClosed || !this.#store.isAvailable) break;
      this.#unshared.delete(authority);
      this.#waiting.wake(authority);
      if (batch.push(this.share(authority)) < HOSTS_AT_ONCE) continue;
      await Promise.all(batch);
      batch = [];
    }
    this.#isCatchingUp = false;
    this.#catchUpLater();
  }

  #catchUpLater(): void {
    if (this.#retry || this.#isClosed || this.#unshared.size === 0) return;
    this.#retry = setTimeout(() => {
      this.#retry = undefined;
      void this.#catchUp();
    }, RETRY_MS).unref();
  }
}

/** If a record's times are still those that this process saw, its own reading of the clock holds for them. */
function withBestClock(stored: HostSchedule, known: Required<HostSchedule> | undefined): HostSchedule {
  const isAsSeen = known?.clock.sum === stored.lastSentAt + stored.heldUntil;
  return isAsSeen && stored.clock?.boot !== known.clock.boot ? { ...stored, clock: known.clock } : stored;
}
