import { retryAfterSeconds } from '../http/freshness.js';
import type { HeaderList } from '../http/headers.js';
import { type ClockReading, stepBetween } from '../store/clock.js';

export const MAX_PAUSE_MS = 3_600_000;
const FIRST_UNSTATED_MS = 10_000;
const MAX_UNSTATED_MS = 900_000;

/** Any other 5xx is a fault of one page, not a request to slow down. */
export function asksForPause(status: number, headers: HeaderList): boolean {
  return status === 429 || (status === 503 && headers.first('retry-after') !== undefined);
}

export function statedPauseMs(headers: HeaderList, nowMs: number): number | undefined {
  const seconds = retryAfterSeconds(headers, nowMs);
  return seconds === undefined ? undefined : Math.min(seconds * 1000, MAX_PAUSE_MS);
}

export function pauseMs(statedMs: number | undefined, strikes: number): number {
  return statedMs ?? Math.min(FIRST_UNSTATED_MS * 2 ** strikes, MAX_UNSTATED_MS);
}

/** Requests that were already under way when a pause began do not lengthen it, unless the site says so. */
export function pause(schedule: HostSchedule, statedMs: number | undefined, now: number): HostSchedule {
  return schedule.heldUntil > now
    ? { ...schedule, heldUntil: Math.max(schedule.heldUntil, now + (statedMs ?? 0)) }
    : { ...schedule, heldUntil: now + pauseMs(statedMs, schedule.strikes), strikes: schedule.strikes + 1 };
}

export function clearStrikes(schedule: HostSchedule, now: number): HostSchedule {
  return schedule.heldUntil > now ? schedule : { ...schedule, heldUntil: 0, strikes: 0 };
}

/**
 * One host's queue for turns, as the store keeps it. Times are milliseconds on the store's clock.
 * Earlier releases read and write the same records, and pass on the fields that they do not know.
 */
export interface HostSchedule {
  readonly lastSentAt: number;
  /** The Crawl-delay that the last request was sent under. */
  readonly lastGapMs: number;
  /** The end of the site's back-off; 0 once that has passed. */
  readonly heldUntil: number;
  /** Back-offs in a row, with no good answer between. */
  readonly strikes: number;
  readonly tickets: readonly Ticket[];
  /** When each owner's lease begins to run out: at its next turn or, for an earlier release, at its last report. */
  readonly seenAt: Readonly<Record<string, number>>;
  /** The clock at the last write. `sum` shows whether a release that keeps no reading has changed the times since. */
  readonly clock?: ClockReading & { readonly sum: number };
}

/** A request that wants a turn. */
export interface Waiter {
  readonly id: number;
  /** How long after the send before it this one may go. */
  readonly gapMs: number;
  readonly maxWaitMs: number;
  /** It lets every other request go first. */
  readonly yields: boolean;
  /** Its turn has come. It keeps its place until it is sent, so that gaps are between real sends. */
  readonly isCalled: boolean;
}

interface Ticket extends Omit<Waiter, 'maxWaitMs'> {
  readonly owner: string;
  /** It is refused if its turn slips past this. */
  readonly deadline: number;
}

/** One process's report on its own requests. */
export interface ScheduleReport {
  readonly owner: string;
  /** All that have been neither sent nor given up. */
  readonly waiters: readonly Waiter[];
}

/** What becomes of a waiter. With no wait, its turn has come. */
export interface Placement {
  readonly id: number;
  readonly waitMs: number;
  /** The refusal that it gets, if its turn is too far off. */
  readonly refusedAs?: 'back-off' | 'crawl-delay';
}

export interface ScheduleUpdate {
  readonly placements: readonly Placement[];
  /** When to report again, if nothing changes before. */
  readonly nextMs: number;
}

export const EMPTY_SCHEDULE: HostSchedule = {
  lastSentAt: 0,
  lastGapMs: 0,
  heldUntil: 0,
  strikes: 0,
  tickets: [],
  seenAt: {},
};

/** An owner that is this late has died, and its tickets lapse. Earlier releases hold others to the same figure. */
const LEASE_MS = 3000;
/** A lease is not written again for a turn that has moved by less than this. */
const LEASE_SLACK_MS = 500;
/** How often the lease is renewed while a request whose turn has come is still connecting. */
const CALLED_REPORT_MS = 1000;
/** How often to look at a turn that is overdue. A change is usually announced before. */
const OVERDUE_REPORT_MS = 250;
/** However far off their turns are, a dead process's tickets lapse after this long and a lease. */
const MAX_REPORT_MS = 300_000;
/** Each send is a little later than its turn, and a request that has waited should not be refused for that. */
export const SLIP_MS = 5000;
const STRIKE_MEMORY_MS = 3_600_000;
/** A store drops records by its own clock, so they are kept long enough to outlast a step forward. */
const SPARE_KEEP_MS = 86_400_000;

/** Brings a schedule up to date with one process's report: first come, first served. */
export function advance(
  before: HostSchedule,
  report: ScheduleReport,
  now: number,
): { schedule: HostSchedule; result: ScheduleUpdate } {
  const { owner } = report;
  const { line, joining, lastSentAt } = lineUp(before, report, now);
  const heldUntil = before.heldUntil > now ? before.heldUntil : 0;
  const placements: Placement[] = [];
  const tickets: Ticket[] = [];
  let previous = lastSentAt;
  let isBehindDueTurn = false;
  let firstLapseAt = Infinity;
  let dueAt = now + MAX_REPORT_MS;
  let reportAt = dueAt;
  for (const ticket of line) {
    const { id, isCalled, gapMs, deadline } = ticket;
    const at = isCalled ? now : Math.max(now, heldUntil, previous + gapMs);
    const isOurs = ticket.owner === owner;
    if (isOurs && at > now && at > (joining.has(id) ? deadline - SLIP_MS : deadline)) {
      const isHeld = heldUntil >= lastSentAt + gapMs || gapMs === 0;
      placements.push({ id, waitMs: at - now, refusedAs: isHeld ? 'back-off' : 'crawl-delay' });
      continue;
    }
    if (isOurs) {
      placements.push({ id, waitMs: at - now });
      const soonestMs = at === now ? CALLED_REPORT_MS : isBehindDueTurn ? OVERDUE_REPORT_MS : 0;
      dueAt = Math.min(dueAt, at);
      reportAt = Math.min(reportAt, Math.max(at, now + soonestMs), firstLapseAt + 1);
    } else firstLapseAt = Math.min(firstLapseAt, leaseEnd(before, ticket));
    tickets.push(isOurs && at === now ? { ...ticket, isCalled: true } : ticket);
    isBehindDueTurn ||= at === now;
    previous = at;
  }

  const leased = before.seenAt[owner] ?? 0;
  const ours = Math.abs(dueAt - leased) <= LEASE_SLACK_MS ? leased : dueAt;
  const seenAt: Record<string, number> = {};
  for (const ticket of tickets)
    seenAt[ticket.owner] = ticket.owner === owner ? ours : (before.seenAt[ticket.owner] ?? 0);
  const schedule = { ...before, lastSentAt, heldUntil, tickets, seenAt };
  return { schedule, result: { placements, nextMs: reportAt - now } };
}

/** The tickets in the order in which they will go, without those that have lapsed or left, and with the new. */
function lineUp(
  before: HostSchedule,
  { owner, waiters }: ScheduleReport,
  now: number,
): { line: Ticket[]; joining: ReadonlyMap<number, Waiter>; lastSentAt: number } {
  const joining = new Map(waiters.map((waiter) => [waiter.id, waiter]));
  const line: Ticket[] = [];
  let { lastSentAt } = before;
  for (const ticket of before.tickets) {
    if (ticket.owner === owner) {
      const waiter = joining.get(ticket.id);
      // The owner knows best: the answer that called a ticket may never have reached it.
      if (waiter) line.push({ ...ticket, isCalled: waiter.isCalled });
      joining.delete(ticket.id);
    } else if (leaseEnd(before, ticket) >= now) line.push(ticket);
    // A process that died in its turn may have sent its request first.
    else if (ticket.isCalled) lastSentAt = Math.max(lastSentAt, leaseEnd(before, ticket));
  }
  for (const { id, gapMs, maxWaitMs, yields, isCalled } of joining.values())
    line.push({ id, gapMs, yields, owner, deadline: now + maxWaitMs + SLIP_MS, isCalled });
  const rank = ({ isCalled, yields }: Ticket): number => (isCalled ? 0 : yields ? 2 : 1);
  return { line: line.sort((a, b) => rank(a) - rank(b)), joining, lastSentAt };
}

function leaseEnd({ seenAt }: HostSchedule, { owner }: Ticket): number {
  return (seenAt[owner] ?? 0) + LEASE_MS;
}

/** Adds the send and the pause that a process remembers, if the store has lost them or never heard of them. */
export function merge(stored: HostSchedule, remembered: HostSchedule, now: number): HostSchedule {
  const { lastSentAt, lastGapMs } = remembered.lastSentAt > stored.lastSentAt ? remembered : stored;
  const { heldUntil, strikes } = remembered.heldUntil > Math.max(now, stored.heldUntil) ? remembered : stored;
  return { ...stored, lastSentAt, lastGapMs, heldUntil, strikes };
}

/** Notes the clock that a schedule's times are on. */
export function stamp(schedule: HostSchedule, reading: ClockReading): Required<HostSchedule> {
  return { ...schedule, clock: { ...reading, sum: schedule.lastSentAt + schedule.heldUntil } };
}

/** Moves a schedule's times by as much as the store's clock has stepped since they were written. */
export function onClock(schedule: HostSchedule, reading: ClockReading): HostSchedule {
  const { clock, lastSentAt, heldUntil } = schedule;
  const written = clock?.sum === lastSentAt + heldUntil ? clock : undefined;
  const stepMs = written ? stepBetween(written, reading) : 0;
  const latestNow = reading.at + reading.maxOffset - reading.minOffset;
  // Where a step back cannot be measured, a time is still no further off than it can have been when written.
  const moved = (time: number, maxAheadMs: number): number =>
    time && Math.min(time + stepMs, latestNow + maxAheadMs);
  const quietMs = reading.at - stepMs - Math.max(written?.at ?? Infinity, heldUntil);
  return {
    ...schedule,
    lastSentAt: moved(lastSentAt, 0),
    heldUntil: moved(heldUntil, MAX_PAUSE_MS),
    strikes: quietMs > STRIKE_MEMORY_MS ? 0 : schedule.strikes,
    tickets: schedule.tickets.map((ticket) => ({ ...ticket, deadline: ticket.deadline + stepMs })),
    seenAt: Object.fromEntries(
      Object.entries(schedule.seenAt).map(([owner, time]) => [owner, moved(time, MAX_REPORT_MS)]),
    ),
  };
}

/** A schedule is kept for as long as anything in it can hold a request back. */
export function keepMsOf({ tickets, lastGapMs, heldUntil }: HostSchedule, now: number): number {
  const gapMs = tickets.reduce((longest, ticket) => Math.max(longest, ticket.gapMs), lastGapMs);
  return Math.max(gapMs, heldUntil - now) + SPARE_KEEP_MS;
}
