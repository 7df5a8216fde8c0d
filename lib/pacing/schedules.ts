import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';
import { type ClockReading, MonotonicClock } from '../store/clock.js';
import { type Store, unlessSlow } from '../store/store.js';
import { EMPTY_SCHEDULE, type HostSchedule, keepMsOf, merge, onClock } from './schedule.js';

type Revision = (schedule: HostSchedule, now: number) => HostSchedule;

/** By host, the queues to wake when another process may have changed a schedule, or the store may have lost it. */
type Queues = ReadonlyMap<string, { wake(): void }>;

// A host is named without a default port, so http and https share one schedule.
const PREFIX = 'turns:';
const REMEMBERED_HOSTS = 65_536;
const RETRY_MS = 1000;
/** Catching up with every host at once would keep other requests from the event loop. */
const HOSTS_AT_ONCE = 128;

/**
 * Reads and changes each host's schedule in the store. This process also remembers the last send and the pause in
 * each, on the monotonic clock, and merges them into every change. So it keeps to both even if the store fails, loses
 * a record or has its clock set.
 */
export class Schedules {
  /** Names this process on its tickets. */
  readonly owner = randomBytes(6).toString('base64url');
  readonly #store: Store;
  readonly #queues: Queues;
  readonly #clock = new MonotonicClock();
  readonly #remembered = new LRUCache<string, Required<HostSchedule>>({
    maxSize: REMEMBERED_HOSTS,
    sizeCalculation: () => 1,
  });
  /** The stored records that `refresh` has already taken in. */
  readonly #learnt = new WeakSet<HostSchedule>();
  /** Hosts of which the store may know less than this process does. */
  readonly #unshared = new Set<string>();
  #retry: NodeJS.Timeout | undefined;
  #isCatchingUp = false;
  #isClosed = false;

  constructor(store: Store, queues: Queues) {
    this.#store = store;
    this.#queues = queues;
    store.watch((key) => {
      if (key?.startsWith(PREFIX)) queues.get(key.slice(PREFIX.length))?.wake();
      if (key !== undefined) return;
      // The store may have lost everything, so it is told again of all that still matters.
      for (const host of queues.keys()) this.#unshared.add(host);
      for (const host of this.#remembered.keys()) if (this.#holdsBack(host)) this.#unshared.add(host);
      void this.#catchUp();
    });
  }

  /** Learns of any pause that another process has stored. The store answers a repeated read from memory. */
  async refresh(host: string): Promise<void> {
    const stored = await this.#store.read<HostSchedule>(PREFIX + host);
    if (!stored?.heldUntil && !stored?.strikes) return;
    if (this.#learnt.has(stored) && this.#remembered.has(host)) return;
    const answer = await unlessSlow(this.share(host));
    // Without the store's clock, this machine's is the best guess at how much of the pause is left.
    if (answer !== true) {
      const reading = this.#readingFor(host);
      const known = this.#remembered.get(host) ?? EMPTY_SCHEDULE;
      this.#keep(host, merge(known, onClock(stored, reading), reading.at), reading);
    }
    this.#learnt.add(stored);
  }

  /** How much is left of the pause that this process knows of. */
  pausedMs(host: string): number {
    const known = this.#remembered.get(host);
    return known?.heldUntil ? known.heldUntil - this.#clock.estimate(known.clock).latest : 0;
  }

  /** The store's clock is known only to within a round trip, so this stays true a little longer than `pausedMs`. */
  mayBePaused(host: string): boolean {
    const known = this.#remembered.get(host);
    return !!known?.heldUntil && known.heldUntil > this.#clock.estimate(known.clock).earliest;
  }

  hasStrikes(host: string): boolean {
    return Boolean(this.#remembered.get(host)?.strikes);
  }

  /** Changes only what this process remembers. The store hears of it with the host's next change. */
  remember(host: string, revise: Revision): void {
    const reading = this.#readingFor(host);
    this.#keep(host, revise(this.#remembered.get(host) ?? EMPTY_SCHEDULE, reading.at), reading);
  }

  /** A Redis that has come back may be empty, and the replica that sent last may not yet have told it so. */
  awaitReplicas(): Promise<void> | undefined {
    const { server } = this.#store;
    return server?.hasReconnected() ? server.awaitReplicas() : undefined;
  }

  /** Tells the store what is remembered. */
  share(host: string, revise: Revision = (schedule) => schedule): Promise<unknown> {
    return this.change(host, (schedule, now) => ({ schedule: revise(schedule, now), result: true }));
  }

  /** Changes a schedule atomically. Nothing is written if it comes out as it was. */
  async change<Result>(
    host: string,
    revise: (schedule: HostSchedule, now: number) => { schedule: HostSchedule; result: Result },
  ): Promise<Result | Refusal> {
    const changed = await this.#store.update(
      PREFIX + host,
      (stored: HostSchedule = EMPTY_SCHEDULE, now, askedAt) => {
        const reading = this.#clock.reading(now, askedAt);
        const known = this.#remembered.get(host);
        const current = onClock(withBestClock(stored, known), reading);
        const revised = revise(known ? merge(current, onClock(known, reading), now) : current, now);
        const { schedule } = revised;
        const result = { ...revised, reading, known };
        return JSON.stringify(schedule) === JSON.stringify(stored)
          ? { result }
          : { value: { ...schedule, clock: reading }, keepMs: keepMsOf(schedule, now), result };
      },
    );
    if (changed instanceof Refusal) {
      if (this.#holdsBack(host)) this.#unshared.add(host);
      this.#catchUpLater();
      return changed;
    }
    const { schedule, reading, known, result } = changed;
    const since = this.#remembered.get(host);
    // A send or a pause may have been remembered while the store was answering.
    const present = since && { ...reading, at: this.#clock.estimate(reading).latest };
    const latest =
      present && since !== known ? merge(schedule, onClock(since, present), present.at) : schedule;
    this.#keep(host, latest, reading);
    return result;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
  }

  /** The store's clock as far as this process can tell without asking. */
  #readingFor(host: string): ClockReading {
    const clock = this.#remembered.get(host)?.clock;
    if (clock) return { ...clock, at: this.#clock.estimate(clock).latest };
    const askedAt = performance.now();
    return this.#clock.reading(Date.now(), askedAt);
  }

  #keep(host: string, schedule: HostSchedule, reading: ClockReading): void {
    const { tickets, seenAt, servedAt } = EMPTY_SCHEDULE;
    this.#remembered.set(host, { ...schedule, tickets, seenAt, servedAt, clock: reading });
  }

  /** Whether the remembered send or pause can still hold a request back. */
  #holdsBack(host: string): boolean {
    const known = this.#remembered.peek(host);
    if (!known) return false;
    return (
      Math.max(known.heldUntil, known.lastSentAt + known.lastGapMs) >
      this.#clock.estimate(known.clock).earliest
    );
  }

  /** Writes what the store has missed, a batch of hosts at a time. */
  async #catchUp(): Promise<void> {
    if (this.#isCatchingUp) return;
    this.#isCatchingUp = true;
    let batch: Promise<unknown>[] = [];
    // Those that fail again are added again, and must wait for the next round.
    for (const host of [...this.#unshared]) {
      if (this.#isClosed || !this.#store.isAvailable) break;
      this.#unshared.delete(host);
      this.#queues.get(host)?.wake();
      if (batch.push(this.share(host)) < HOSTS_AT_ONCE) continue;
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

/**
 * A step of the store's clock can be measured only against a reading from this machine. So where another machine
 * wrote the record, but its times are those that this process last saw, this process's reading is used.
 */
function withBestClock(stored: HostSchedule, known: Required<HostSchedule> | undefined): HostSchedule {
  const isAsSeen = known?.lastSentAt === stored.lastSentAt && known.heldUntil === stored.heldUntil;
  return isAsSeen && stored.clock?.boot !== known.clock.boot ? { ...stored, clock: known.clock } : stored;
}
