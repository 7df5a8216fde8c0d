import type { Change } from '../../store/store.js';

/** One host's queue for turns, as the store keeps it. Times are milliseconds on the store's clock. */
export interface Line {
  readonly lastSentAt: number;
  /** The Crawl-delay that the last request was sent under. */
  readonly lastGapMs: number;
  /** The end of the site's back-off; 0 once that has passed. */
  readonly heldUntil: number;
  /** Back-offs in a row, with no good answer between. */
  readonly strikes: number;
  readonly tickets: readonly Ticket[];
  /** When each owner of a ticket last visited. */
  readonly seenAt: Readonly<Record<string, number>>;
}

/** A request that wants a turn. */
export interface Claim {
  readonly id: number;
  /** How long after the send before it this one may go. */
  readonly gapMs: number;
  readonly maxWaitMs: number;
  /** It lets every other request go first. */
  readonly yields: boolean;
}

interface Ticket extends Omit<Claim, 'maxWaitMs'> {
  readonly owner: string;
  /** It is refused if its turn slips past this. */
  readonly deadline: number;
  /** Its turn has come. It keeps its place until it is sent, so that gaps are between real sends. */
  readonly isCalled: boolean;
}

/** One process's report on its own requests. */
export interface Visit {
  readonly owner: string;
  /** All that have been neither sent nor given up. */
  readonly claims: readonly Claim[];
  /** The one that has been sent since the last visit. */
  readonly sent: Claim | undefined;
}

export interface News {
  readonly called: number[];
  readonly refused: { id: number; waitMs: number; isHeld: boolean }[];
  /** When to visit again. */
  readonly nextMs: number;
}

export const EMPTY_LINE: Line = {
  lastSentAt: 0,
  lastGapMs: 0,
  heldUntil: 0,
  strikes: 0,
  tickets: [],
  seenAt: {},
};

const VISIT_MS = 250;
/** An owner that has stayed away this long has died, and its tickets lapse. */
const LEASE_MS = 3000;
/** Each send is a little later than its turn, and a request that has waited should not be refused for that. */
const SLIP_MS = 5000;
const STRIKE_MEMORY_MS = 3_600_000;

/** Brings a line up to date with one visit: first come, first served. */
export function advance(before: Line, { owner, claims, sent }: Visit, now: number): Change<Line, News> {
  const seenAt = { ...before.seenAt, [owner]: now };
  const leaseEnd = (ticket: Ticket): number => (seenAt[ticket.owner] ?? 0) + LEASE_MS;
  const unlisted = new Map(claims.map((claim) => [claim.id, claim]));
  let lastSentAt = sent ? now : before.lastSentAt;
  const standing = before.tickets.filter((ticket) => {
    if (ticket.owner === owner) return unlisted.delete(ticket.id);
    // A process that died in its turn may have sent its request first.
    if (leaseEnd(ticket) < now && ticket.isCalled) lastSentAt = Math.max(lastSentAt, leaseEnd(ticket));
    return leaseEnd(ticket) >= now;
  });
  const joining = Array.from(unlisted.values(), ({ maxWaitMs, ...claim }): Ticket => {
    return { ...claim, owner, deadline: now + maxWaitMs + SLIP_MS, isCalled: false };
  });
  const rank = ({ isCalled, yields }: Ticket): number => (isCalled ? 0 : yields ? 2 : 1);

  const heldUntil = before.heldUntil > now ? before.heldUntil : 0;
  const news = { called: [], refused: [], nextMs: VISIT_MS } as News & { nextMs: number };
  const tickets: Ticket[] = [];
  let previous = lastSentAt;
  for (const ticket of [...standing, ...joining].sort((a, b) => rank(a) - rank(b))) {
    const { id, isCalled, gapMs, deadline } = ticket;
    const at = isCalled ? now : Math.max(now, heldUntil, previous + gapMs);
    const isOurs = ticket.owner === owner && !isCalled;
    if (isOurs && at > (unlisted.has(id) ? deadline - SLIP_MS : deadline) && at > now) {
      news.refused.push({ id, waitMs: at - now, isHeld: heldUntil >= lastSentAt + gapMs || gapMs === 0 });
      continue;
    }
    if (isOurs && at === now) news.called.push(id);
    else if (isOurs) news.nextMs = Math.min(news.nextMs, at - now);
    tickets.push(isOurs && at === now ? { ...ticket, isCalled: true } : ticket);
    previous = at;
  }

  const owners = Object.fromEntries(tickets.map((ticket) => [ticket.owner, seenAt[ticket.owner] ?? 0]));
  const lastGapMs = sent?.gapMs ?? before.lastGapMs;
  return keep({ ...before, lastSentAt, lastGapMs, heldUntil, tickets, seenAt: owners }, now, news);
}

/** A line is kept for as long as anything in it can hold a request back. */
export function keep<Result>(line: Line, now: number, result: Result): Change<Line, Result> {
  const gapMs = line.tickets.reduce((longest, ticket) => Math.max(longest, ticket.gapMs), line.lastGapMs);
  const keepMs = Math.max(gapMs, line.heldUntil - now) + (line.strikes > 0 ? STRIKE_MEMORY_MS : 60_000);
  return { value: line, keepMs, result };
}
