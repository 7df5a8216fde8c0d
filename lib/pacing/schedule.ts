// A host's schedule, as the store keeps it for all replicas, and the pure functions that change it.
import { retryAfterSeconds } from '../http/freshness.js';
import type { HeaderList } from '../http/headers.js';
import { type ClockReading, stepBetween } from '../store/clock.js';

export const MAX_PAUSE_MS = 3_600_000;
const FIRST_UNSTATED_MS = 10_000;
const MIN_PAUSE_MS = 1000;
const MAX_DOUBLED_MS = 900_000;

/** With no Retry-After, a 403 or a 503 is about one page, and is no request to slow down. */
export function asksForPause(status: number, headers: HeaderList): boolean {
  return status === 429 || ((status === 503 || status === 403) && headers.first('retry-after') !== undefined);
}

export function statedPauseMs(headers: HeaderList, nowMs: number): number | undefined {
  const seconds = retryAfterSeconds(headers, nowMs);
  return seconds === undefined ? undefined : Math.min(seconds * 1000, MAX_PAUSE_MS);
}

/** Begins a back-off. Answers to requests that were already under way do not lengthen it, unless they state a time. */
export function pause(schedule: HostSchedule, statedMs: number | undefined, now: number): HostSchedule {
  const { heldUntil, strikes } = schedule;
  if (heldUntil > now) return { ...schedule, heldUntil: Math.max(heldUntil, now + (statedMs ?? 0)) };
  const doubled = (firstMs: number): number => Math.min(firstMs * 2 ** strikes, MAX_DOUBLED_MS);
  // A site that says "too many" with `Retry-After: 0`, or with a date that has passed, still means "slower".
  const pauseMs =
    statedMs === undefined
      ? doubled(FIRST_UNSTATED_MS)
      : statedMs < MIN_PAUSE_MS
        ? doubled(MIN_PAUSE_MS)
        : statedMs;
  return { ...schedule, heldUntil: now + pauseMs, strikes: strikes + 1 };
}

export function clearStrikes(schedule: HostSchedule, now: number): HostSchedule {
  return schedule.heldUntil > now ? schedule : { ...schedule, heldUntil: 0, strikes: 0 };
}

/** Times are milliseconds on the store's clock. */
export interface HostSchedule {
  readonly lastSentAt: number;
  /** The Crawl-delay that the last request was sent under. */
  readonly lastGapMs: number;
  /** The end of the site's back-off; 0 once that has passed. */
  readonly heldUntil: number;
  /** Back-offs in a row, with no good answer between. Each doubles a pause whose length the site does not state. */
  readonly strikes: number;
  /** The requests that wait under the Crawl-delay, in the order in which they will go. */
  readonly tickets: readonly Ticket[];
  /** For each process with tickets, when its next is due. If it is silent for `LEASE_MS` after that, it has died. */
  readonly seenAt: Readonly<Record<string, number>>;
  /** When each agent last had a turn for a page. Records before 0.3.0 have none. */
  readonly servedAt?: Readonly<Record<string, number>>;
  /** The clock at the last write, by which the times are corrected if it is set. Records of 0.1.0 have none. */
  readonly clock?: ClockReading;
}

/** Lower ranks go first. A page that has been fetched may be waiting for its licence, so documents precede pages. */
export const RANK = { document: 0, page: 1, background: 2 };

/** A request that waits under a Crawl-delay, as its process describes it. */
export interface TicketRequest {
  readonly id: number;
  /** How long after the send before it this one may go. */
  readonly gapMs: number;
  readonly maxWaitMs: number;
  readonly rank: number;
  /** Without a name, each process counts as one agent. */
  readonly agent?: string;
  /** How long a repeat has been held already, counting any earlier try that timed out. */
  readonly heldMs?: number;
  /** Its turn has come. It keeps its ticket until it is sent, so that gaps are between real sends. */
  readonly isCalled: boolean;
}

interface Ticket extends Omit<TicketRequest, 'maxWaitMs' | 'rank' | 'heldMs'> {
  /** The process that holds the request. */
  readonly owner: string;
  /** Tickets written before 0.3.0 lack these two. */
  readonly rank?: number;
  readonly waitingSince?: number;
  /** It is refused if its turn slips past this. */
  readonly deadline: number;
}

/** Where a request stands. With no wait, its turn has come. */
export interface Placement {
  readonly id: number;
  readonly waitMs: number;
  /** The refusal that it gets, if its turn is too far off. */
  readonly refusedAs?: 'back-off' | 'crawl-delay';
}

export interface ScheduleUpdate {
  readonly placements: readonly Placement[];
  /** When the process must call `advance` again, if nothing changes before. */
  readonly nextMs: number;
}

export const EMPTY_SCHEDULE = {
  lastSentAt: 0,
  lastGapMs: 0,
  heldUntil: 0,
  strikes: 0,
  tickets: [],
  seenAt: {},
  servedAt: {},
} satisfies HostSchedule;

/** A process that is this late for its turn has died, and its tickets lapse. */
const LEASE_MS = 3000;
/** A lease is not written again for a turn that has moved by less than this. */
const LEASE_SLACK_MS = 500;
/** How often the lease is renewed while a request whose turn has come is still connecting. */
const CALLED_RENEWAL_MS = 1000;
/** How often to look at a turn that is overdue. A change is usually announced before. */
const OVERDUE_POLL_MS = 250;
/** A lease is renewed at least this often, so that a dead process's tickets lapse however far off they are. */
const MAX_RENEWAL_MS = 300_000;
/** Each send is a little later than its turn, and a request that has waited should not be refused for that. */
export const SLIP_MS = 5000;
/** An agent that has had no turn lately counts as having waited this many. No limit would let new ones starve the rest. */
const HEAD_START_TURNS = 8;
const STRIKE_MEMORY_MS = 3_600_000;
/** A store drops records by its own clock, so they are kept long enough to outlast a step forward. */
const SPARE_KEEP_MS = 86_400_000;

/**
 * Makes one process's tickets match its `requests`, which are all that it has neither sent nor given up, and works
 * out when each may go. Other processes' tickets are left as they are, unless they have lapsed.
 */
export function advance(
  before: HostSchedule,
  owner: string,
  requests: readonly TicketRequest[],
  now: number,
): { schedule: HostSchedule; result: ScheduleUpdate } {
  const { line, joining, lastSentAt } = lineUp(before, owner, requests, now);
  const heldUntil = before.heldUntil > now ? before.heldUntil : 0;
  const placements: Placement[] = [];
  const tickets: Ticket[] = [];
  let previous = lastSentAt;
  let isBehindDueTurn = false;
  let firstLapseAt = Infinity;
  let dueAt = now + MAX_RENEWAL_MS;
  let nextAt = dueAt;
  for (const ticket of line) {
    const { id, isCalled, gapMs, deadline } = ticket;
    const at = isCalled ? now : Math.max(now, heldUntil, previous + gapMs);
    const isOurs = ticket.owner === owner;
    // A newcomer must fit within its own wait. Only a ticket that was placed before is allowed to slip.
    if (isOurs && at > now && at > (joining.has(id) ? deadline - SLIP_MS : deadline)) {
      const isHeld = heldUntil >= lastSentAt + gapMs;
      placements.push({ id, waitMs: at - now, refusedAs: isHeld ? 'back-off' : 'crawl-delay' });
      continue;
    }
    if (isOurs) {
      placements.push({ id, waitMs: at - now });
      // Look again at this turn, or sooner if a ticket ahead of it may lapse.
      const soonestMs = at === now ? CALLED_RENEWAL_MS : isBehindDueTurn ? OVERDUE_POLL_MS : 0;
      dueAt = Math.min(dueAt, at);
      nextAt = Math.min(nextAt, Math.max(at, now + soonestMs), firstLapseAt + 1);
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
  const servedAt = servedAtAfter(before, tickets, now);
  const schedule = { ...before, lastSentAt, heldUntil, tickets, seenAt, servedAt };
  return { schedule, result: { placements, nextMs: nextAt - now } };
}

/** The tickets in the order in which they will go, without those that have lapsed or left, and with the new. */
function lineUp(
  before: HostSchedule,
  owner: string,
  requests: readonly TicketRequest[],
  now: number,
): { line: Ticket[]; joining: ReadonlyMap<number, TicketRequest>; lastSentAt: number } {
  const joining = new Map(requests.map((request) => [request.id, request]));
  const line: Ticket[] = [];
  let { lastSentAt } = before;
  for (const ticket of before.tickets) {
    if (ticket.owner === owner) {
      const request = joining.get(ticket.id);
      // The store's answer that called a ticket may have been lost, so the process says whether it was called.
      if (request) line.push({ ...ticket, isCalled: request.isCalled });
      joining.delete(ticket.id);
    } else if (leaseEnd(before, ticket) >= now) line.push(ticket);
    // A process that died in its turn may have sent its request first.
    else if (ticket.isCalled) lastSentAt = Math.max(lastSentAt, leaseEnd(before, ticket));
  }
  for (const { id, gapMs, maxWaitMs, rank, agent, heldMs = 0, isCalled } of joining.values()) {
    const deadline = now + maxWaitMs + SLIP_MS;
    line.push({ id, gapMs, rank, agent, owner, deadline, waitingSince: now - heldMs, isCalled });
  }
  return { line: inFairOrder(line, before), joining, lastSentAt };
}

/**
 * Within a rank, agents take turns: first each one's oldest ticket, then each one's second, and so on. In each round,
 * the agent that has gone longest without a turn is first. So one that asks now and then passes any crawlers.
 */
function inFairOrder(tickets: Ticket[], { servedAt = {} }: HostSchedule): Ticket[] {
  const latest = new Map<string, { round: number; idleSince: number }>();
  return tickets
    .sort((a, b) => (a.waitingSince ?? 0) - (b.waitingSince ?? 0))
    .map((ticket) => {
      const { isCalled, gapMs, waitingSince = 0 } = ticket;
      const rank = isCalled ? -1 : (ticket.rank ?? RANK.page);
      const key = `${rank} ${agentOf(ticket)}`;
      const ahead = latest.get(key);
      const idleSince =
        ahead?.idleSince ?? Math.max(servedAt[agentOf(ticket)] ?? 0, waitingSince - HEAD_START_TURNS * gapMs);
      const place = { ticket, rank, round: ahead ? ahead.round + 1 : 0, idleSince };
      latest.set(key, place);
      return place;
    })
    .sort((a, b) => a.rank - b.rank || a.round - b.round || a.idleSince - b.idleSince)
    .map(({ ticket }) => ticket);
}

/** Notes the agent whose turn has just come, and forgets those whose last turn no longer affects the order. */
function servedAtAfter(
  before: HostSchedule,
  tickets: readonly Ticket[],
  now: number,
): Record<string, number> {
  const waiting = new Set(tickets.map(agentOf));
  const since = before.lastSentAt - HEAD_START_TURNS * before.lastGapMs;
  const kept = Object.entries(before.servedAt ?? {}).filter(
    ([agent, at]) => at >= since || waiting.has(agent),
  );
  const [first] = tickets;
  const wasCalled = before.tickets.some(
    ({ id, owner, isCalled }) => isCalled && id === first?.id && owner === first.owner,
  );
  if (first?.isCalled && first.rank === RANK.page && !wasCalled) kept.push([agentOf(first), now]);
  return Object.fromEntries(kept);
}

/** The prefix keeps an agent that is named `constructor` from meeting Object's own. */
function agentOf({ agent, owner }: Ticket): string {
  return agent === undefined ? `process ${owner}` : `agent ${agent}`;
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

/** Moves a schedule's times by as much as the store's clock has stepped since they were written. */
export function onClock(schedule: HostSchedule, reading: ClockReading): HostSchedule {
  const { clock, lastSentAt, heldUntil } = schedule;
  const stepMs = clock ? stepBetween(clock, reading) : 0;
  const latestNow = reading.at + reading.maxOffset - reading.minOffset;
  // A step back cannot always be measured. Even so, no send lies in the future and no pause exceeds the longest.
  const moved = (time: number, maxAheadMs: number): number =>
    time && Math.min(time + stepMs, latestNow + maxAheadMs);
  const allMoved = (times: HostSchedule['servedAt'] = {}, maxAheadMs: number): Record<string, number> =>
    Object.fromEntries(Object.entries(times).map(([name, time]) => [name, moved(time, maxAheadMs)]));
  const quietMs = reading.at - stepMs - Math.max(clock?.at ?? Infinity, heldUntil);
  return {
    ...schedule,
    lastSentAt: moved(lastSentAt, 0),
    heldUntil: moved(heldUntil, MAX_PAUSE_MS),
    strikes: quietMs > STRIKE_MEMORY_MS ? 0 : schedule.strikes,
    tickets: schedule.tickets.map((ticket) => ({
      ...ticket,
      deadline: ticket.deadline + stepMs,
      waitingSince: moved(ticket.waitingSince ?? 0, 0),
    })),
    seenAt: allMoved(schedule.seenAt, MAX_RENEWAL_MS),
    servedAt: allMoved(schedule.servedAt, 0),
  };
}

/** A schedule is kept for as long as anything in it can hold a request back. */
export function keepMsOf({ tickets, lastGapMs, heldUntil }: HostSchedule, now: number): number {
  const gapMs = tickets.reduce((longest, ticket) => Math.max(longest, ticket.gapMs), lastGapMs);
  return Math.max(gapMs, heldUntil - now) + SPARE_KEEP_MS;
}
