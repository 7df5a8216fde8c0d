import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { AuditRecord } from '../audit/record.js';
import { Refusal } from '../refusal/refusal.js';
import { Exchange } from './exchange.js';

const STOPPING = new Refusal('overloaded', 'The proxy is stopping, and this request did not finish in time.');

/** The exchanges that have begun and not ended. Each is recorded once, however it ends. */
export class UnderWay {
  readonly #record: (record: AuditRecord) => void;
  // A Set's discarded tables keep what they once held alive, and would carry every request into the old heap.
  readonly #exchanges: Exchange[] = [];
  #onQuiet: (() => void) | undefined;

  constructor(record: (record: AuditRecord) => void) {
    this.#record = record;
  }

  begin(request: IncomingMessage, response: ServerResponse): Exchange {
    const exchange = new Exchange(request, response);
    const finish = (): void => this.finish(exchange);
    this.#exchanges.push(exchange);
    if (this.#onQuiet) response.shouldKeepAlive = false;
    response.on('close', finish);
    // A pipelined answer that is still queued hears nothing when its connection closes.
    if (!response.socket) {
      request.socket.setMaxListeners(0).once('close', finish);
      response.once('socket', () => request.socket.off('close', finish));
    }
    return exchange;
  }

  finish(exchange: Exchange): void {
    const index = this.#exchanges.lastIndexOf(exchange);
    if (index < 0) return;
    this.#exchanges.splice(index, 1);
    this.#record(exchange.close());
    if (this.#exchanges.length === 0) this.#onQuiet?.();
  }

  newestOn(socket: Socket): Exchange | undefined {
    return this.#exchanges.findLast(({ request }) => request.socket === socket);
  }

  /** Gives them `patienceMs` to finish, and then ends them. */
  async drain(patienceMs: number): Promise<void> {
    if (this.#exchanges.length === 0) return;
    for (const { response } of this.#exchanges) response.shouldKeepAlive = false;
    const timer = setTimeout(() => {
      const late = [...this.#exchanges];
      for (const exchange of late) exchange.refuse(STOPPING);
      setImmediate(() => late.forEach(({ request }) => request.socket.destroy()));
    }, patienceMs);
    await new Promise<void>((resolve) => (this.#onQuiet = resolve));
    clearTimeout(timer);
  }
}
