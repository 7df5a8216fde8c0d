import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../config/errors.js';
import { MAX_PAUSE_MS, statedPauseMs } from '../pacing/schedule.js';
import { HeaderList } from '../http/headers.js';
import type { Download, DownloadRequest } from '../outbound/download.js';
import { Refusal } from '../refusal/refusal.js';
import { parseUrl } from '../http/target.js';
import type { Batch, Outbox } from './outbox.js';

/** With `keyId`, the request goes out under the identity that has that key. */
export type Post = (
  request: Omit<DownloadRequest, 'timeoutMs'>,
  keyId?: string,
) => Promise<Download | Refusal>;

const BATCH_SIZE = 50;
const FIRST_RETRY_MS = 1000;
const LAST_POST_MS = 2000;
const LOCK_RETRY_MS = 100;
/** How soon the reports that another process leaves in the outbox are noticed. */
const REFRESH_MS = 1000;
const NOT_A_URL = new Refusal('bad-request', 'The endpoint is not a URL.');

const asRefusal = (error: unknown): Refusal =>
  new Refusal('internal-error', `The proxy met a fault of its own: ${messageOf(error)}.`);

/** Delivers what is in the outbox, at least once: a report leaves it only after a 2xx. */
export class ReportSender {
  readonly #outbox: Outbox;
  readonly #post: Post;
  readonly #warn: (line: string) => void;
  readonly #busyEndpoints = new Set<string>();
  #refresh: NodeJS.Timeout | undefined;
  #posting = 0;
  #isStopped = false;

  constructor(outbox: Outbox, post: Post, warn: (line: string) => void) {
    this.#outbox = outbox;
    this.#post = post;
    this.#warn = warn;
  }

  /** Starts delivering to each endpoint that is not already being served. */
  dispatch(endpoints = this.#outbox.endpoints): void {
    for (const endpoint of endpoints) if (!this.#busyEndpoints.has(endpoint)) void this.#serve(endpoint);
  }

  /** Gives deliveries under way a moment to finish. What is left goes at the next start. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    clearInterval(this.#refresh);
    for (let waitedMs = 0; this.#posting > 0 && waitedMs < LAST_POST_MS; waitedMs += 20) await sleep(20);
  }

  async #serve(endpoint: string): Promise<void> {
    const { deliveryLock } = this.#outbox;
    this.#busyEndpoints.add(endpoint);
    this.#refresh ??= setInterval(() => {
      if (this.#isStopped) return;
      this.#outbox.refresh();
      this.dispatch();
    }, REFRESH_MS).unref();
    for (let failures = 0; !this.#isStopped;) {
      if (!deliveryLock.take()) {
        await sleep(LOCK_RETRY_MS, undefined, { ref: false });
        continue;
      }
      // After a failure one report goes alone, in case it was the batch's size that the receiver disliked.
      const batch = this.#outbox.next(endpoint, failures > 0 ? 1 : BATCH_SIZE);
      this.#posting++;
      const statedMs = batch ? await this.#settle(endpoint, batch, failures === 0) : 0;
      this.#posting--;
      deliveryLock.release();
      if (batch === null) break;
      if (statedMs === undefined) failures = 0;
      else {
        const backOffMs = Math.min(FIRST_RETRY_MS * 2 ** failures++, MAX_PAUSE_MS);
        await sleep(Math.max(statedMs, backOffMs), undefined, { ref: false });
      }
    }
    this.#busyEndpoints.delete(endpoint);
  }

  /** Delivers a batch and takes it out of the outbox. If it stays, this gives the pause that the receiver asks for. */
  async #settle(endpoint: string, batch: Batch, mayComplain: boolean): Promise<number | undefined> {
    const answer = await this.#deliver(endpoint, batch).catch(asRefusal);
    if (!(answer instanceof Refusal) && answer.status < 300) {
      // To go on while it is still in the outbox would be to send it again.
      while (!(await this.#outbox.remove(endpoint, batch)) && !this.#isStopped)
        await sleep(LOCK_RETRY_MS, undefined, { ref: false });
      return undefined;
    }
    if (mayComplain && !this.#isStopped) this.#complain(endpoint, answer);
    if (answer instanceof Refusal) return 0;
    // A receiver may object to this report alone, which must not keep the rest from it.
    const [only, another] = batch.ids;
    if (only !== undefined && another === undefined) await this.#outbox.postpone(only);
    return statedPauseMs(answer.headers, Date.now()) ?? 0;
  }

  async #deliver(endpoint: string, { agentId, events }: Batch): Promise<Download | Refusal> {
    const target = parseUrl(endpoint);
    const envelope = {
      document_type: 'event_batch',
      schema_version: '1.0',
      agent_id: agentId,
      events: events.map((event): unknown => JSON.parse(event)),
    };
    const body = Buffer.from(JSON.stringify(envelope));
    return target
      ? this.#post(
          {
            target,
            headers: new HeaderList(['Content-Type', 'application/json']),
            body,
            maxBytes: 0,
          },
          agentId,
        )
      : NOT_A_URL;
  }

  #complain(endpoint: string, answer: Download | Refusal): void {
    const cause = answer instanceof Refusal ? answer.detail : `It answered with status ${answer.status}.`;
    this.#warn(`Usage reports to ${parseUrl(endpoint)?.origin.href} are kept, to be sent again. ${cause}`);
  }
}
