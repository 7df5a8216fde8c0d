import type { Settings } from '../config/schema.js';
import type { HttpResponse } from '../http/message.js';
import type { Origin } from '../http/target.js';
import type { Send, SendOptions } from '../outbound/send.js';
import { StartQueue } from '../outbound/start-queue.js';
import { Refusal } from '../refusal/refusal.js';
import { type Store, unlessSlow } from '../store/store.js';
import { ConnectionLimit } from './connection-limit.js';
import { gapMsOf, refuseWait } from './pace.js';
import { HostQueue, type Place, type QueueDeps, type TurnRequest } from './queue.js';
import { asksForPause, clearStrikes, pause, statedPauseMs } from './schedule.js';
import { Schedules } from './schedules.js';
import type { WaitBudget } from './wait-budget.js';

/** The one place where a request waits for a host. */
export class Scheduler {
  readonly #deps: QueueDeps;
  readonly #probes: StartQueue;

  constructor(store: Store, limits: () => Settings['limits']) {
    const queues = new Map<string, HostQueue>();
    const connections = new ConnectionLimit(limits);
    this.#deps = { schedules: new Schedules(store, queues), connections, limits, queues, blocked: new Set() };
    this.#probes = new StartQueue({
      get running() {
        return limits().connections;
      },
    });
  }

  /** Resolves when the Crawl-delay, any back-off, the host's connection limit and the global one all allow a request. */
  async acquire({ authority }: Origin, request: TurnRequest): Promise<Turn | Refusal> {
    const { schedules, connections, queues } = this.#deps;
    const { kind, cancellation } = request;
    // A service is never paced, so it shares nothing with a document that a site keeps on the same host.
    const host = kind === 'service' ? `service ${authority}` : authority;
    const gapMs = gapMsOf(request.pace);
    // Another replica may have begun a back-off. Under a Crawl-delay, the queue hears of that with its tickets.
    const readsStore = kind !== 'service' && gapMs === 0;
    if (readsStore) await schedules.refresh(host);
    if (cancellation.reason) return cancellation.reason;
    const queue = queues.get(host);
    const isFirst = kind === 'probe' || !queue;
    if (isFirst && gapMs === 0 && !schedules.mayBePaused(host) && connections.take(host, kind))
      return new Turn(this.#deps, host, request);

    const place = await (queue ?? new HostQueue(host, this.#deps)).join(request);
    if (place instanceof Refusal) return place;
    if (readsStore) await schedules.refresh(host);
    return new Turn(this.#deps, host, request, place);
  }

  /** A page keeps its connection while it waits for a probe, so probes have as many again, and wait only for those. */
  withProbeLimit(send: Send): Send {
    return (request, options) =>
      this.#probes.run(request.target.origin.authority, () => send(request, options));
  }

  /** How much is left of a pause that the host has asked for. */
  async pausedMs({ authority }: Origin): Promise<number> {
    await this.#deps.schedules.refresh(authority);
    return this.#deps.schedules.pausedMs(authority);
  }

  /** Refuses the requests that wait, and gives their tickets back. */
  async close(): Promise<void> {
    const stopping = new Refusal('overloaded', 'The proxy is stopping.');
    this.#deps.schedules.close();
    await Promise.all([...this.#deps.queues.values()].map((queue) => queue.close(stopping)));
  }
}

/** The right to send one request to a host. Whoever gets one must release it, once. */
export class Turn {
  constructor(
    private readonly deps: QueueDeps,
    private readonly host: string,
    private readonly request: TurnRequest,
    private readonly place?: Place,
  ) {}

  /** `undefined` if the request never queued. A wait for a connection counts as 0. */
  get waitedMs(): number | undefined {
    return this.place?.waitedMs;
  }

  /** A back-off that has begun since the turn was given. */
  refusal(): Refusal | undefined {
    const pausedMs = this.deps.schedules.pausedMs(this.host);
    return pausedMs > 0 ? refuseWait(this.host, pausedMs) : undefined;
  }

  sent(): void {
    const lastGapMs = gapMsOf(this.request.pace);
    if (lastGapMs === 0) return;
    this.deps.schedules.remember(this.host, (known, now) => ({ ...known, lastSentAt: now, lastGapMs }));
    this.place?.leave();
  }

  /** If the response asks for a pause, the promise resolves once other replicas can know. */
  release(result?: HttpResponse | Refusal): Promise<unknown> | undefined {
    const response = result instanceof Refusal ? undefined : result;
    // A pause must be known before the connection lets the next request go.
    const sharing = response && this.request.kind !== 'service' ? this.#learnFrom(response) : undefined;
    this.place?.leave();
    if (this.request.kind === 'probe') return sharing;
    // Until its body is closed a response may not have been judged, and the next request should know its terms.
    if (response) response.body.onClose(() => this.#releaseConnection());
    else this.#releaseConnection();
    return sharing;
  }

  /** Any response may begin a back-off, but only a page shows that the site has recovered. */
  #learnFrom({ status, headers }: HttpResponse): Promise<unknown> | undefined {
    const { schedules, queues } = this.deps;
    const { host } = this;
    if (asksForPause(status, headers)) {
      const statedMs = statedPauseMs(headers, Date.now());
      schedules.remember(host, (schedule, now) => pause(schedule, statedMs, now));
      queues.get(host)?.wake();
      return unlessSlow(schedules.share(host));
    }
    const isGoodPage = this.request.kind === 'page' && status < 500;
    if (isGoodPage && schedules.hasStrikes(host) && schedules.pausedMs(host) <= 0) {
      schedules.remember(host, clearStrikes);
      void schedules.share(host, clearStrikes);
    }
    return undefined;
  }

  #releaseConnection(): void {
    const { connections, blocked } = this.deps;
    connections.release(this.host);
    for (const queue of blocked) if (queue.hasRoom) queue.wake();
  }
}

export interface ScheduledOptions extends SendOptions, Pick<TurnRequest, 'agent' | 'pace' | 'isBackground'> {
  /** With none, a request is refused rather than wait for a Crawl-delay or a back-off. */
  readonly wait?: WaitBudget;
}

/** Sends each probe, or each call to a service, in its turn. Pages have a layer of their own, which also judges them. */
export function withScheduler(send: Send, scheduler: Scheduler): Send<ScheduledOptions> {
  return async (request, options) => {
    const deadline = options.wait?.deadline ?? 0;
    const turn = await scheduler.acquire(request.target.origin, { ...options, deadline });
    if (turn instanceof Refusal) return turn;
    options.wait?.spend(turn.waitedMs);
    let response: HttpResponse | Refusal | undefined;
    try {
      return (response = await send(request, { ...options, turn }));
    } finally {
      await turn.release(response);
    }
  };
}
