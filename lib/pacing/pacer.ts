import { randomBytes } from 'node:crypto';
import type { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import type { HttpResponse } from '../http/message.js';
import type { Origin } from '../http/target.js';
import { Refusal, type Source } from '../refusal/refusal.js';
import { type Store, unlessSlow } from '../store/store.js';
import { describeRuleLocation } from '../terms/robots/match.js';
import type { CrawlDelay } from '../terms/robots/parse.js';
import { TurnQueue, type TurnResult } from './queue.js';
import { asksForPause, clearStrikes, pause, statedPauseMs } from './schedule.js';
import { Schedules } from './schedules.js';
import type { WaitBudget } from './wait-budget.js';

/** A host's Crawl-delay, if it has one, and the robots.txt that says so. */
export interface Pace {
  readonly crawlDelay: CrawlDelay | undefined;
  readonly source: Source;
}

export interface TurnOptions {
  /** `undefined` for robots.txt, which takes no turn and only waits out a pause. */
  readonly pace: Pace | undefined;
  readonly wait: WaitBudget;
  /** It lets every other request go first. */
  readonly yields?: boolean;
  readonly cancellation: Cancellation;
}

/** The right to be the next to send to a host. */
export interface Turn {
  readonly waitedMs: number;
  /** The request is going out now. */
  use(): void;
  /** Nothing was sent. It has no effect after `use`. */
  giveUp(): void;
}

/** Keeps the sums finite: a site can write any number of digits. */
const MAX_DELAY_MS = 100 * 365 * 86_400_000;

export function gapMsOf({ crawlDelay }: Pace): number {
  return Math.min((crawlDelay?.seconds ?? 0) * 1000, MAX_DELAY_MS);
}

/** Spaces requests to each host, for every client and every process that shares the store. */
export class Pacer {
  readonly #schedules: Schedules;
  readonly #limits: () => Settings['limits'];
  readonly #owner = randomBytes(6).toString('base64url');
  readonly #queues = new Map<string, TurnQueue>();

  constructor(store: Store, limits: () => Settings['limits']) {
    this.#limits = limits;
    this.#schedules = new Schedules(store, {
      hosts: () => this.#queues.keys(),
      wake: (authority) => this.#queues.get(authority)?.wake(),
    });
  }

  /** Waits for the host's next turn. Where none is needed, it gives `undefined`. */
  async turn(origin: Origin, options: TurnOptions): Promise<Turn | Refusal | undefined> {
    const { authority } = origin;
    const { pace, wait } = options;
    if (!pace?.crawlDelay) {
      const stored = await this.#schedules.read(authority);
      if (stored?.heldUntil || stored?.strikes) await this.#schedules.learn(authority, stored);
    }
    if (!pace?.crawlDelay && !this.#schedules.mayBeHeld(authority)) return undefined;
    const heldMs = this.#schedules.heldMs(authority);
    if (heldMs > wait.leftMs) return refuseHeld(origin, heldMs);
    if (pace) return wait.spendOn(this.#enqueue(origin, pace, options));
    // A page that holds the turn may be waiting for this robots.txt, so it must not join the queue.
    await wait.spendOn(new Promise((resolve) => setTimeout(resolve, heldMs)));
    return undefined;
  }

  /** How much is left of a pause that the host has asked for. */
  async pausedMs({ authority }: Origin): Promise<number> {
    const stored = await this.#schedules.read(authority);
    if (stored?.heldUntil) await this.#schedules.learn(authority, stored);
    return this.#schedules.heldMs(authority);
  }

  /** Learns from a response. Any may start a pause; only a page shows that the site has recovered. */
  async observe({ authority }: Origin, { status, headers }: HttpResponse, isPage: boolean): Promise<void> {
    const schedules = this.#schedules;
    if (asksForPause(status, headers)) {
      const statedMs = statedPauseMs(headers, Date.now());
      schedules.remember(authority, (schedule, now) => pause(schedule, statedMs, now));
      this.#queues.get(authority)?.wake();
      await unlessSlow(schedules.share(authority));
    } else if (
      isPage &&
      status < 500 &&
      schedules.hasStrikes(authority) &&
      schedules.heldMs(authority) <= 0
    ) {
      schedules.remember(authority, clearStrikes);
      void schedules.share(authority, clearStrikes);
    }
  }

  /** Refuses those that wait, and gives their places back. */
  async close(): Promise<void> {
    const stopping = new Refusal('overloaded', 'The proxy is stopping.');
    const queues = [...this.#queues.values()];
    this.#schedules.close();
    await Promise.all(queues.map((queue) => queue.refuseAll(stopping)));
  }

  async #enqueue(origin: Origin, pace: Pace, options: TurnOptions): Promise<Turn | Refusal> {
    const { authority } = origin;
    const { wait, yields = false, cancellation } = options;
    if (cancellation.reason) return cancellation.reason;
    const queue =
      this.#queues.get(authority) ??
      new TurnQueue(this.#schedules, authority, this.#owner, () => this.#queues.delete(authority));
    if (queue.size >= this.#limits().waitingPerHost) {
      const detail = `${queue.size} requests are already waiting for this host's turn (limits.waitingPerHost).`;
      return new Refusal('overloaded', detail, { retryAfter: 1 });
    }
    this.#queues.set(authority, queue);
    const queuedAt = performance.now();
    const gapMs = gapMsOf(pace);
    return new Promise((resolve) => {
      const giveUp = (): void => queue.withdraw(id);
      const use = (): void => {
        this.#schedules.remember(authority, (known, now) => ({
          ...known,
          lastSentAt: now,
          lastGapMs: gapMs,
        }));
        giveUp();
      };
      const settle = (result: TurnResult): void => {
        if (result instanceof Refusal) resolve(result);
        else if (!result.refusedAs) resolve({ waitedMs: performance.now() - queuedAt, use, giveUp });
        else if (result.refusedAs === 'back-off') resolve(refuseHeld(origin, result.waitMs));
        else resolve(refuseEarly(origin, result.waitMs, pace));
      };
      const id = queue.join({ gapMs, maxWaitMs: wait.leftMs, yields }, settle);
      cancellation.onCancel((reason) => {
        giveUp();
        resolve(reason);
      });
    });
  }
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
  const detail = `${describeRuleLocation(crawlDelay)} asks for ${seconds} s between requests. The next free turn is in ${retryAfter} s, which is longer than the proxy waits.`;
  return new Refusal('crawl-delay', detail, {
    retryAfter,
    source,
    rule: { text: `Crawl-delay: ${seconds}`, line, group },
  });
}
