import { Refusal } from '../refusal/refusal.js';
import { advance, type Placement, type ScheduleUpdate, SLIP_MS, type Waiter } from './schedule.js';
import type { Schedules } from './schedules.js';

/** A placement that is not a refusal means "send now". */
export type TurnResult = Placement | Refusal;

/** Its times are on the clock of `performance.now()`. */
interface QueuedRequest extends Pick<Waiter, 'id' | 'gapMs' | 'yields'> {
  readonly settle: (result: TurnResult) => void;
  readonly waitsUntil: number;
  /** When its turn should come, once the store has given it a place. */
  dueAt: number | undefined;
  isCalled: boolean;
}

const RETRY_MS = 250;

/** A ticket that a failing store still holds must not be taken for that of a later request. */
let nextId = 0;

/**
 * This process's requests for one host's turns. It reports to the store for all of them at once: when one
 * comes or goes, when the schedule changes, and when a turn is due. In between it is one timer.
 */
export class TurnQueue {
  readonly #schedules: Schedules;
  readonly #authority: string;
  readonly #owner: string;
  readonly #onEnd: () => void;
  readonly #entries = new Map<number, QueuedRequest>();
  #timer: NodeJS.Timeout | undefined;
  #reporting: Promise<void> | undefined;
  #hasChanged = false;

  /** `onEnd` is called once nothing waits and the store has been told, before anything else can join. */
  constructor(schedules: Schedules, authority: string, owner: string, onEnd: () => void) {
    this.#schedules = schedules;
    this.#authority = authority;
    this.#owner = owner;
    this.#onEnd = onEnd;
  }

  get size(): number {
    return this.#entries.size;
  }

  /** `settle` hears what becomes of the waiter. One that is called keeps its place until it is withdrawn. */
  join(
    { gapMs, maxWaitMs, yields }: Omit<Waiter, 'id' | 'isCalled'>,
    settle: QueuedRequest['settle'],
  ): number {
    const [id, waitsUntil] = [nextId++, performance.now() + maxWaitMs];
    this.#entries.set(id, { id, gapMs, yields, settle, waitsUntil, dueAt: undefined, isCalled: false });
    this.wake();
    return id;
  }

  withdraw(id: number): void {
    if (this.#entries.delete(id)) this.wake();
  }

  /** Resolves once the store has been told. One that is called may still be sent, so it keeps its place. */
  async refuseAll(refusal: Refusal): Promise<void> {
    for (const entry of this.#entries.values()) if (!entry.isCalled) this.#refuse(entry, refusal);
    this.wake();
    await this.#reporting;
  }

  wake(): void {
    clearTimeout(this.#timer);
    this.#hasChanged = true;
    this.#reporting ??= this.#report();
  }

  async #report(): Promise<void> {
    let nextMs: number;
    do {
      this.#hasChanged = false;
      const entries = [...this.#entries.values()];
      const report = { owner: this.#owner, waiters: entries.map(waiterOf) };
      const update = await this.#schedules.change(this.#authority, (schedule, now) =>
        advance(schedule, report, now),
      );
      nextMs = update instanceof Refusal ? this.#doWithoutStore(update) : this.#announce(update);
    } while (this.#hasChanged);
    this.#reporting = undefined;
    if (this.size === 0) this.#onEnd();
    else this.#timer = setTimeout(() => this.wake(), Math.ceil(nextMs));
  }

  #announce({ placements, nextMs }: ScheduleUpdate): number {
    const now = performance.now();
    // A pause that came while the store was answering holds too. It has already asked for another report.
    const isHeld = this.#hasChanged && this.#schedules.heldMs(this.#authority) > 0;
    for (const placement of placements) {
      const entry = this.#entries.get(placement.id);
      if (!entry) continue;
      entry.dueAt = now + placement.waitMs;
      if (placement.refusedAs) this.#refuse(entry, placement);
      else if (placement.waitMs === 0 && !isHeld) this.#call(entry);
    }
    return nextMs;
  }

  /**
   * No turn can be given without the store. A request that has a place keeps it until its turn is well overdue,
   * and one that waits only for a pause needs no more than this process's memory of that.
   */
  #doWithoutStore(unavailable: Refusal): number {
    const now = performance.now();
    const heldMs = this.#schedules.heldMs(this.#authority);
    let nextMs = Infinity;
    for (const entry of this.#entries.values()) {
      const { id, gapMs, dueAt = -Infinity, waitsUntil, isCalled } = entry;
      if (isCalled) nextMs = 0;
      else if (heldMs > Math.max(0, waitsUntil - now))
        this.#refuse(entry, { id, waitMs: heldMs, refusedAs: 'back-off' });
      else if (gapMs === 0 && heldMs <= 0) this.#call(entry);
      else if (gapMs > 0 && now > dueAt + SLIP_MS) this.#refuse(entry, unavailable);
      else nextMs = Math.min(nextMs, gapMs === 0 ? heldMs : dueAt - now);
    }
    return nextMs === Infinity ? RETRY_MS : Math.max(nextMs, RETRY_MS);
  }

  #call(entry: QueuedRequest): void {
    if (!entry.isCalled) entry.settle({ id: entry.id, waitMs: 0 });
    entry.isCalled = true;
  }

  #refuse(entry: QueuedRequest, result: TurnResult): void {
    this.#entries.delete(entry.id);
    entry.settle(result);
  }
}

/** One that had a place, and must join again because the store has lost it, keeps its allowance for slips. */
function waiterOf({ id, gapMs, yields, isCalled, waitsUntil, dueAt }: QueuedRequest): Waiter {
  const maxWaitMs = waitsUntil - performance.now() + (dueAt === undefined ? 0 : SLIP_MS);
  return { id, gapMs, yields, isCalled, maxWaitMs };
}
