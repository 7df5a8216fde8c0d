import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Answer } from '../../outbound/answer.js';
import type { Presence } from '../../outbound/presence.js';
import type { Turn } from '../../outbound/request.js';
import { Refusal, type Source } from '../../refusal/refusal.js';
import { andThen, type Soon } from '../../store/soon.js';
import type { Store } from '../../store/store.js';
import type { Origin } from '../../terms/path/target.js';
import { describePlace } from '../../terms/robots/match.js';
import type { CrawlDelay } from '../../terms/robots/parse.js';
import { asksForPause, forgive, hold, pauseMs, statedPauseMs } from './back-off.js';
import { EMPTY_LINE, keep, type Line } from './line.js';
import { type Outcome, Queue } from './queue.js';

/** A host's Crawl-delay, if it has one, and the robots.txt that says so. */
export interface Pace {
  readonly crawlDelay: CrawlDelay | undefined;
  readonly source: Source;
}

export interface Wish {
  readonly pace: Pace;
  readonly maxWaitMs: number;
  readonly mostWaiting: number;
  /** It lets every other request go first. */
  readonly yields?: boolean;
  readonly presence?: Presence;
}

/** Keeps the sums finite: a site can write any number of digits. */
const LONGEST_DELAY_MS = 100 * 365 * 86_400_000;

export function gapMsOf({ crawlDelay }: Pace): number {
  return Math.min((crawlDelay?.seconds ?? 0) * 1000, LONGEST_DELAY_MS);
}

/** Spaces requests to each host, for every client and every process that shares the store. */
export class Pacer {
  readonly #store: Store;
  readonly #queues = new Map<string, Queue>();
  /** Hosts with strikes against them, and until when this process knows each to be held, store or no store. */
  readonly #struck = new LRUCache<string, number>({ max: 4096 });

  constructor(store: Store) {
    this.#store = store;
  }

  /** Waits for the host's next turn. A host that needs no turns gives `undefined` at once. */
  turn(origin: Origin, wish: Wish): Soon<Turn | Refusal | undefined> {
    return andThen(this.#store.read<Line>(keyOf(origin)), (line) => {
      const heldHereUntil = this.#struck.get(origin.authority);
      if (heldHereUntil === undefined && line?.strikes) this.#struck.set(origin.authority, 0);
      if (heldHereUntil && heldHereUntil > Date.now() && !line?.heldUntil)
        return refuseHeld(origin, heldHereUntil - Date.now());
      return wish.pace.crawlDelay || line?.heldUntil ? this.#queueUp(origin, wish) : undefined;
    });
  }

  /** Waits out a pause, for a request that takes no turn. */
  async outwait(origin: Origin, maxWaitMs: number): Promise<Refusal | undefined> {
    const line = await this.#store.read<Line>(keyOf(origin));
    const heldMs = (line?.heldUntil || (this.#struck.get(origin.authority) ?? 0)) - Date.now();
    if (heldMs > maxWaitMs) return refuseHeld(origin, heldMs);
    return heldMs > 0 ? sleep(heldMs, undefined) : undefined;
  }

  /** Learns from the answer to a page. Relay it only after the promise, if there is one, has settled. */
  hear(origin: Origin, { status, fields }: Answer): Promise<unknown> | undefined {
    const { authority } = origin;
    if (asksForPause(status, fields)) {
      const statedMs = statedPauseMs(fields, Date.now());
      if (Date.now() > (this.#struck.get(authority) ?? 0))
        this.#struck.set(authority, Date.now() + pauseMs(statedMs, 0));
      return this.#change(origin, (line, now) => hold(line, statedMs, now));
    }
    if (status >= 500 || (this.#struck.get(authority) ?? Infinity) > Date.now()) return undefined;
    this.#struck.delete(authority);
    return this.#change(origin, forgive);
  }

  close(): void {
    for (const queue of this.#queues.values())
      queue.refuseAll(new Refusal('overloaded', 'The proxy is stopping.'));
  }

  #change(origin: Origin, change: (line: Line, now: number) => Line): Promise<unknown> {
    return this.#store.update<Line, undefined>(keyOf(origin), (line, now) =>
      keep(change(line ?? EMPTY_LINE, now), now, undefined),
    );
  }

  #queueUp(origin: Origin, wish: Wish): Soon<Turn | Refusal> {
    const { pace, maxWaitMs, mostWaiting, yields = false, presence } = wish;
    if (presence?.ended) return presence.ended;
    const running = this.#queues.get(origin.authority);
    const queue = running ?? new Queue();
    if (queue.size >= mostWaiting) {
      const detail = `${queue.size} requests are already waiting for this host's turn (limits.waitingPerHost).`;
      return new Refusal('overloaded', detail, { retryAfter: 1 });
    }
    return new Promise((resolve, reject) => {
      const turn: Turn = {
        use: () => queue.withdraw(claim, true),
        giveUp: () => queue.withdraw(claim, false),
      };
      const tell = (outcome: Outcome): void => {
        if (presence) presence.onEnd = undefined;
        if (outcome === 'called') resolve(turn);
        else if (outcome instanceof Refusal) resolve(outcome);
        else
          resolve(
            outcome.isHeld ? refuseHeld(origin, outcome.waitMs) : refuseEarly(origin, outcome.waitMs, pace),
          );
      };
      const claim = queue.join({ gapMs: gapMsOf(pace), maxWaitMs, yields }, tell);
      if (presence) {
        presence.onEnd = (reason) => {
          turn.giveUp();
          resolve(reason);
        };
      }
      if (running) return;
      this.#queues.set(origin.authority, queue);
      queue.run(this.#store, keyOf(origin), () => this.#queues.delete(origin.authority)).catch(reject);
    });
  }
}

// The authority leaves out a default port, so http and https share one line.
function keyOf({ authority }: Origin): string {
  return `turns:${authority}`;
}

function refuseHeld({ authority }: Origin, waitMs: number): Refusal {
  const retryAfter = Math.ceil(waitMs / 1000);
  const detail = `${authority} answered an earlier request by asking for a pause. The next request can go in ${retryAfter} s.`;
  return new Refusal('back-off', detail, { retryAfter });
}

function refuseEarly(origin: Origin, waitMs: number, { crawlDelay, source }: Pace): Refusal {
  if (!crawlDelay) return refuseHeld(origin, waitMs);
  const { seconds, line, group } = crawlDelay;
  const retryAfter = Math.ceil(waitMs / 1000);
  const detail = `${describePlace(crawlDelay)} asks for ${seconds} s between requests. The next free turn is in ${retryAfter} s, which is longer than the proxy waits.`;
  return new Refusal('crawl-delay', detail, {
    retryAfter,
    source,
    rule: { text: `Crawl-delay: ${seconds}`, line, group },
  });
}
