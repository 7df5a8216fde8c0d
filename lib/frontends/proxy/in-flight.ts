import type { Socket } from 'node:net';
import type { AuditRecord } from '../../audit/record.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Exchange } from './exchange.js';

const STOPPING = new Refusal('overloaded', 'The proxy is stopping, and this request did not finish in time.');

/** The exchanges that have begun and not ended. Each is recorded once, however it ends. */
export class InFlight {
  readonly #record: (record: AuditRecord) => void;
  // A Set's discarded tables keep what they once held alive, and would carry every request into the old heap.
  // An array for each connection, oldest first, saves about 30% of the CPU time in the benchmark of a 1 KB page.
  readonly #connections = new Map<Socket, Exchange[]>();
  #count = 0;
  #onQuiet: (() => void) | undefined;

  constructor(record: (record: AuditRecord) => void) {
    this.#record = record;
  }

  add(exchange: Exchange): Exchange {
    const { request, response } = exchange;
    const { socket } = request;
    const finish = (): void => this.#finish(exchange, socket);
    (this.#connections.get(socket) ?? this.#open(socket)).push(exchange);
    this.#count++;
    if (this.#onQuiet) response.shouldKeepAlive = false;
    response.on('close', finish);
    // A pipelined answer that is still queued hears nothing when its connection closes.
    if (!response.socket) {
      socket.setMaxListeners(0).once('close', finish);
      response.once('socket', () => socket.off('close', finish));
    }
    return exchange;
  }

  finish(exchange: Exchange): void {
    this.#finish(exchange, exchange.request.socket);
  }

  newestOn(socket: Socket): Exchange | undefined {
    return this.#connections.get(socket)?.at(-1);
  }

  /** Gives them `timeoutMs` to finish, and then ends them. */
  async drain(timeoutMs: number): Promise<void> {
    if (this.#count === 0) return;
    for (const { response } of this.#all()) response.shouldKeepAlive = false;
    const timer = setTimeout(() => {
      const late = this.#all();
      for (const exchange of late) exchange.refuse(STOPPING);
      setImmediate(() => late.forEach(({ request }) => request.socket.destroy()));
    }, timeoutMs);
    await new Promise<void>((resolve) => (this.#onQuiet = resolve));
    clearTimeout(timer);
  }

  #open(socket: Socket): Exchange[] {
    const exchanges: Exchange[] = [];
    this.#connections.set(socket, exchanges);
    socket.once('close', () => exchanges.length === 0 && this.#connections.delete(socket));
    return exchanges;
  }

  #finish(exchange: Exchange, socket: Socket): void {
    const exchanges = this.#connections.get(socket) ?? [];
    const index = exchanges.indexOf(exchange);
    if (index < 0) return;
    exchanges.splice(index, 1);
    if (exchanges.length === 0 && socket.destroyed) this.#connections.delete(socket);
    this.#count--;
    const record = exchange.close();
    if (exchange.isRecorded) this.#record(record);
    if (this.#count === 0) this.#onQuiet?.();
  }

  #all(): Exchange[] {
    return [...this.#connections.values()].flat();
  }
}
