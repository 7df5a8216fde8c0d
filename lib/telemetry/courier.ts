import { setTimeout as sleep } from 'node:timers/promises';
import { LONGEST_PAUSE_MS, statedPauseMs } from '../gate/pacing/back-off.js';
import type { Download, DownloadRequest } from '../outbound/download.js';
import { Refusal } from '../refusal/refusal.js';
import { parseUrl } from '../terms/path/target.js';
import type { Batch, Outbox } from './outbox.js';

export type Post = (request: Omit<DownloadRequest, 'timeoutMs'>) => Promise<Download | Refusal>;

const BATCH_SIZE = 50;
const FIRST_RETRY_MS = 1000;
const LAST_POST_MS = 2000;
const NOT_A_URL = new Refusal('bad-request', 'The endpoint is not a URL.');

/** Delivers what is in the outbox, at least once: a report leaves it only after a 2xx. */
export class Courier {
  readonly #outbox: Outbox;
  readonly #post: Post;
  readonly #warn: (line: string) => void;
  readonly #rounds = new Set<string>();
  #posting = 0;
  #isStopped = false;

  constructor(outbox: Outbox, post: Post, warn: (line: string) => void) {
    this.#outbox = outbox;
    this.#post = post;
    this.#warn = warn;
  }

  /** Starts delivering to each endpoint that is not already being served. */
  dispatch(endpoints = this.#outbox.endpoints): void {
    for (const endpoint of endpoints) if (!this.#rounds.has(endpoint)) void this.#serve(endpoint);
  }

  /** Gives deliveries under way a moment to finish. What is left goes at the next start. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (let waitedMs = 0; this.#posting > 0 && waitedMs < LAST_POST_MS; waitedMs += 20) await sleep(20);
  }

  async #serve(endpoint: string): Promise<void> {
    this.#rounds.add(endpoint);
    for (let failures = 0; !this.#isStopped;) {
      // After a failure one report goes alone, in case it was the batch's size that the receiver disliked.
      const batch = this.#outbox.next(endpoint, failures > 0 ? 1 : BATCH_SIZE);
      if (batch === null) break;
      this.#posting++;
      const answer = batch && (await this.#deliver(endpoint, batch));
      this.#posting--;
      const isTaken = answer && !(answer instanceof Refusal) && answer.status < 300;
      if (isTaken && this.#outbox.remove(endpoint, batch)) {
        failures = 0;
        continue;
      }
      // A receiver may object to this report alone, which must not keep the rest from it.
      if (batch?.ids.length === 1 && !(answer instanceof Refusal))
        batch.ids.forEach((id) => this.#outbox.postpone(id));
      if (failures === 0 && answer && !isTaken && !this.#isStopped) this.#complain(endpoint, answer);
      const statedMs = answer && !(answer instanceof Refusal) ? statedPauseMs(answer.fields, Date.now()) : 0;
      const backOffMs = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_PAUSE_MS);
      await sleep(Math.max(statedMs ?? 0, backOffMs), undefined, { ref: false });
    }
    this.#rounds.delete(endpoint);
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
      ? this.#post({ target, headers: ['Content-Type', 'application/json'], body, maxBytes: 0 })
      : NOT_A_URL;
  }

  #complain(endpoint: string, answer: Download | Refusal): void {
    const cause = answer instanceof Refusal ? answer.detail : `It answered with status ${answer.status}.`;
    this.#warn(`Usage reports to ${parseUrl(endpoint)?.origin.href} are kept, to be sent again. ${cause}`);
  }
}
