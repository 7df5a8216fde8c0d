import type { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import type { RequestKind } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';
import type { ConnectionLimit } from './connection-limit.js';
import { gapMsOf, type Pace, refuseWait } from './pace.js';
import { advance, RANK, type ScheduleUpdate, SLIP_MS, type TicketRequest } from './schedule.js';
import type { Schedules } from './schedules.js';

export interface TurnRequest {
  readonly kind: RequestKind;
  /** Absent where the settings list no agents, and for the proxy's own requests. */
  readonly agent?: string;
  /** By `performance.now()`: how long to wait for what the site demands. A wait for a connection extends it. */
  readonly deadline: number;
  /** By `performance.now()`: when a repeat began to wait. It goes before its agent's requests that came later. */
  readonly heldSince?: number;
  readonly cancellation: Cancellation;
  /** Absent where no Crawl-delay applies, as for robots.txt itself. */
  readonly pace?: Pace;
  /** No page waits for this probe, so it lets them all go first. */
  readonly isBackground?: boolean;
}

/** The front of the queue. Under a Crawl-delay, no other request goes until this one leaves it. */
export interface Place {
  /** Not counting any wait for a connection. */
  readonly waitedMs: number;
  leave(): void;
}

/** What the queues of all hosts share. */
export interface QueueDeps {
  readonly schedules: Schedules;
  readonly connections: ConnectionLimit;
  readonly limits: () => Settings['limits'];
  /** By host. A queue removes itself when it is empty. */
  readonly queues: Map<string, HostQueue>;
  /** The queues that lack only a connection, the longest waiting first. */
  readonly blocked: Set<HostQueue>;
}

/** One agent's part of a queue. */
interface Share {
  waiting: number;
  /** When it was last given a turn, as a count of the queue's turns. */
  lastTurn: number;
}

/** `joinedAt` and `deadline` are on the queue's own clock. */
interface Waiter {
  readonly request: TurnRequest;
  readonly share: Share;
  readonly id: number;
  readonly rank: number;
  readonly gapMs: number;
  /** By `performance.now()`. */
  readonly waitingSince: number;
  readonly joinedAt: number;
  readonly deadline: number;
  readonly resolve: (result: Place | Refusal) => void;
  /** When its turn under the Crawl-delay should come, once that is known. */
  dueAt?: number;
  /** It has been given its turn. */
  isCalled: boolean;
}

/** The whole record is rewritten for each send, so only each agent's first requests have tickets, this many in all. */
const MAX_TICKETS = 256;
const STORE_RETRY_MS = 250;

/** Unique in the process, so that a ticket left in a failing store is not taken for a later request's. */
let nextId = 0;

/**
 * This process's requests that wait for one host: probes first, and then by age, while agents take turns. Back-off and
 * connections are decided here. A Crawl-delay binds all replicas together, so under one each request also holds a
 * ticket in the host's stored schedule, and goes when that is called. Between events a queue costs one timer.
 */
export class HostQueue {
  readonly #host: string;
  readonly #deps: QueueDeps;
  readonly #waiters: Waiter[] = [];
  readonly #shares = new Map<string | undefined, Share>();
  #turns = 0;
  #timer: NodeJS.Timeout | undefined;
  /** When a back-off ends, or a wait for a connection has lasted too long. */
  #nextDispatchAt = Infinity;
  #blockedSince: number | undefined;
  #blockedMs = 0;
  #usesTickets = false;
  /** These two spare a long queue under a Crawl-delay a search at each turn. */
  #hasHadUnpaced = false;
  #hasNewcomers = false;
  #syncing: Promise<void> | undefined;
  #isOutOfSync = false;
  #nextSyncAt = Infinity;

  constructor(host: string, deps: QueueDeps) {
    this.#host = host;
    this.#deps = deps;
    deps.queues.set(host, this);
  }

  /** The queue's clock stops while it lacks a connection: that wait is the proxy's doing, and uses up no deadline. */
  get #now(): number {
    return (this.#blockedSince ?? performance.now()) - this.#blockedMs;
  }

  join(request: TurnRequest): Promise<Place | Refusal> | Refusal {
    const {
      kind,
      agent,
      cancellation,
      pace,
      isBackground,
      heldSince: waitingSince = performance.now(),
    } = request;
    const share = this.#shares.get(agent) ?? { waiting: 0, lastTurn: 0 };
    this.#shares.set(agent, share);
    if (kind !== 'probe' && share.waiting >= this.#deps.limits().waitingPerHost) {
      const detail = `${share.waiting} requests are already waiting for this host (limits.waitingPerHost).`;
      return new Refusal('overloaded', detail, { retryAfter: 1 });
    }
    const gapMs = gapMsOf(pace);
    const rank = kind !== 'probe' ? RANK.page : isBackground && gapMs > 0 ? RANK.background : RANK.document;
    const joinedAt = this.#now;
    const deadline = joinedAt + request.deadline - performance.now();
    return new Promise((resolve) => {
      const waiter: Waiter = {
        id: nextId++,
        request,
        share,
        rank,
        gapMs,
        waitingSince,
        joinedAt,
        deadline,
        resolve,
        isCalled: false,
      };
      const isAhead = (other: Waiter): boolean =>
        (other.rank - rank || other.waitingSince - waitingSince) <= 0;
      this.#waiters.splice(this.#waiters.findLastIndex(isAhead) + 1, 0, waiter);
      share.waiting++;
      this.#usesTickets ||= gapMs > 0;
      this.#hasHadUnpaced ||= gapMs === 0;
      this.#hasNewcomers = true;
      cancellation.onCancel((reason) => {
        if (waiter.isCalled || !this.#remove(waiter)) return;
        resolve(reason);
        this.wake();
      });
      this.wake();
    });
  }

  /** Looks at the queue again. It is called whenever anything has changed that could let a request go, or stop one. */
  wake(): void {
    this.#dispatch();
    if (this.#usesTickets) {
      this.#isOutOfSync = true;
      this.#syncing ??= this.#sync();
    }
    this.#sleep();
  }

  /** Whether there is a connection for the first request that needs one. */
  get hasRoom(): boolean {
    const next = this.#waiters.find(({ rank, isCalled }) => rank === RANK.page && !isCalled);
    return !next || this.#deps.connections.hasRoom(this.#host, next.request.kind);
  }

  /** Refuses all that still wait, and resolves once the store has been told. */
  async close(refusal: Refusal): Promise<void> {
    this.#refuseEach(() => refusal);
    this.wake();
    await this.#syncing;
  }

  /** Applies the back-off and the connection limits, and calls the requests that no Crawl-delay holds back. */
  #dispatch(): void {
    const { schedules, connections, limits } = this.#deps;
    if (schedules.mayBePaused(this.#host)) {
      this.#setBlocked(false);
      const [now, pausedMs] = [this.#now, schedules.pausedMs(this.#host)];
      this.#nextDispatchAt = performance.now() + Math.max(1, pausedMs);
      return this.#refuseEach(
        (waiter) => pausedMs > Math.max(0, limitOf(waiter) - now) && refuseWait(this.#host, pausedMs),
      );
    }
    for (let next = this.#nextUnpaced(); next && this.#call(next);) next = this.#nextUnpaced();
    // However long a queue is, nobody is refused while it moves.
    const stallMs = limits().firstByteSeconds * 1000;
    if (performance.now() >= (this.#blockedSince ?? Infinity) + stallMs && !this.hasRoom)
      this.#refuseEach(
        ({ rank, request }) => rank === RANK.page && connections.refusal(this.#host, request.kind),
      );
    this.#setBlocked(!this.hasRoom);
    this.#nextDispatchAt = (this.#blockedSince ?? Infinity) + stallMs;
  }

  /** Of the requests with no Crawl-delay: a probe, or else the oldest of the agent that has gone longest without a turn. */
  #nextUnpaced(): Waiter | undefined {
    if (!this.#hasHadUnpaced) return undefined;
    const { hasRoom } = this;
    // Knowing whose turn it is ends the search early, which matters in a queue of thousands.
    let earliest = Infinity;
    for (const { waiting, lastTurn } of this.#shares.values())
      if (waiting > 0) earliest = Math.min(earliest, lastTurn);
    let next: Waiter | undefined;
    for (const waiter of this.#waiters) {
      if (waiter.rank === RANK.page && !hasRoom) break;
      if (waiter.gapMs > 0) continue;
      if (waiter.rank === RANK.document || waiter.share.lastTurn === earliest) return waiter;
      if (!next || waiter.share.lastTurn < next.share.lastTurn) next = waiter;
    }
    return next;
  }

  #setBlocked(isBlocked: boolean): void {
    if (isBlocked) {
      this.#blockedSince ??= performance.now();
      this.#deps.blocked.add(this);
    } else if (this.#blockedSince !== undefined) {
      this.#blockedMs += performance.now() - this.#blockedSince;
      this.#blockedSince = undefined;
      this.#deps.blocked.delete(this);
    }
  }

  /** Sets the timer for the next moment at which something is due, or ends an empty queue. */
  #sleep(): void {
    clearTimeout(this.#timer);
    const sleepMs = Math.max(0, Math.min(this.#nextDispatchAt, this.#nextSyncAt) - performance.now());
    if (this.#waiters.length > 0 && sleepMs < Infinity)
      this.#timer = setTimeout(() => this.wake(), Math.ceil(sleepMs));
    if (this.#waiters.length === 0 && !this.#syncing) this.#deps.queues.delete(this.#host);
  }

  /** Brings this process's tickets in the stored schedule up to date, and acts on where they stand. */
  async #sync(): Promise<void> {
    const { schedules } = this.#deps;
    let nextMs: number;
    this.#nextSyncAt = Infinity;
    do {
      const settling = schedules.awaitReplicas();
      if (settling) await settling;
      this.#isOutOfSync = false;
      const wasBlocked = this.#blockedSince !== undefined;
      const ticketed = this.#needingTickets();
      const requests = ticketed.map((waiter) => ticketRequestOf(waiter, this.#now));
      const update = await schedules.change(this.#host, (schedule, storeNow) =>
        advance(schedule, schedules.owner, requests, storeNow),
      );
      nextMs = update instanceof Refusal ? this.#doWithoutStore(update) : this.#place(ticketed, update);
      this.#dispatch();
      this.#isOutOfSync ||= wasBlocked !== (this.#blockedSince !== undefined);
    } while (this.#isOutOfSync);
    this.#syncing = undefined;
    this.#nextSyncAt = performance.now() + nextMs;
    this.#sleep();
  }

  #needingTickets(): Waiter[] {
    const quota = MAX_TICKETS / [...this.#shares.values()].filter(({ waiting }) => waiting > 0).length;
    const counts = new Map<Share, number>();
    return this.#waiters.filter(({ share, gapMs, rank, isCalled }) => {
      if (isCalled) return true;
      // A page with no connection could not use its turn, and would hold up probes and other replicas.
      if (gapMs === 0 || (rank === RANK.page && this.#blockedSince !== undefined)) return false;
      const count = counts.get(share) ?? 0;
      if (count < quota) counts.set(share, count + 1);
      return count < quota;
    });
  }

  /** Calls or refuses each request as the schedule says. Returns when to ask again. */
  #place(ticketed: readonly Waiter[], { placements, nextMs }: ScheduleUpdate): number {
    // A pause that came while the store was answering holds too.
    const isPaused = this.#deps.schedules.pausedMs(this.#host) > 0;
    const byId = new Map(ticketed.map((waiter) => [waiter.id, waiter]));
    const hasMore = this.#waiters.length > ticketed.length;
    for (const { id, waitMs, refusedAs } of placements) {
      const waiter = byId.get(id);
      if (!waiter) continue;
      waiter.dueAt = performance.now() + waitMs;
      const pace = refusedAs === 'crawl-delay' ? waiter.request.pace : undefined;
      if (refusedAs && this.#remove(waiter)) waiter.resolve(refuseWait(this.#host, waitMs, pace));
      else if (waitMs === 0 && !isPaused && !waiter.isCalled) this.#call(waiter);
      // Its ticket is free for a request further back.
      this.#isOutOfSync ||= refusedAs !== undefined && hasMore;
    }
    if (hasMore && this.#hasNewcomers) this.#refuseFarBehind(byId);
    // One that joined while the store was answering is looked at again in the next round.
    this.#hasNewcomers &&= this.#isOutOfSync;
    return nextMs;
  }

  /** A request with no ticket goes, at the soonest, a gap after its agent's request before it. That may be too late. */
  #refuseFarBehind(ticketed: ReadonlyMap<number, Waiter>): void {
    const [now, realNow] = [this.#now, performance.now()];
    const lastWaitMs = new Map<Share, number>();
    this.#refuseEach((waiter) => {
      const { id, share, gapMs, dueAt = realNow, request } = waiter;
      if (gapMs === 0) return false;
      const waitMs = ticketed.has(id) ? dueAt - realNow : (lastWaitMs.get(share) ?? -gapMs) + gapMs;
      if (!ticketed.has(id) && waitMs > Math.max(0, limitOf(waiter) - now))
        return refuseWait(this.#host, waitMs, request.pace);
      lastWaitMs.set(share, waitMs);
      return false;
    });
  }

  /** While the store fails no ticket is given or called. A request that has one waits until it is well overdue. */
  #doWithoutStore(unavailable: Refusal): number {
    const now = performance.now();
    this.#refuseEach(({ gapMs, dueAt = -Infinity }) => gapMs > 0 && now > dueAt + SLIP_MS && unavailable);
    return Math.max(STORE_RETRY_MS, (this.#waiters.find(({ gapMs }) => gapMs > 0)?.dueAt ?? now) - now);
  }

  /** Ends a request's wait, if it can have a connection. Under a Crawl-delay it keeps its ticket until it is sent. */
  #call(waiter: Waiter): boolean {
    if (!this.#waiters.includes(waiter) || !this.#deps.connections.take(this.#host, waiter.request.kind))
      return false;
    if (waiter.rank === RANK.page) this.#setBlocked(false);
    waiter.isCalled = true;
    waiter.share.lastTurn = ++this.#turns;
    if (waiter.gapMs === 0) this.#remove(waiter);
    const leave = (): void => void (waiter.gapMs > 0 && this.#remove(waiter) && this.wake());
    waiter.resolve({ waitedMs: this.#now - waiter.joinedAt, leave });
    return true;
  }

  /** A request that has been called may be on its way already, so it is left alone. */
  #refuseEach(refusalOf: (waiter: Waiter) => Refusal | false | undefined): void {
    let kept = 0;
    for (const waiter of this.#waiters) {
      const refusal = !waiter.isCalled && refusalOf(waiter);
      if (refusal) {
        waiter.share.waiting--;
        waiter.resolve(refusal);
      } else this.#waiters[kept++] = waiter;
    }
    this.#waiters.length = kept;
  }

  #remove(waiter: Waiter): boolean {
    const index = this.#waiters.indexOf(waiter);
    if (index < 0) return false;
    this.#waiters.splice(index, 1);
    waiter.share.waiting--;
    return true;
  }
}

function ticketRequestOf(waiter: Waiter, now: number): TicketRequest {
  const {
    id,
    gapMs,
    rank,
    isCalled,
    request: { agent, heldSince },
  } = waiter;
  const heldMs = heldSince === undefined ? 0 : performance.now() - heldSince;
  return { id, gapMs, rank, isCalled, agent, heldMs, maxWaitMs: limitOf(waiter) - now };
}

/** The latest that a request may go. One that was promised a turn is not refused because that has slipped a little. */
function limitOf({ deadline, dueAt }: Waiter): number {
  return dueAt === undefined ? deadline : deadline + SLIP_MS;
}
