import type { Origin } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import type { Connection } from './connection.js';

/** Each idle connection holds a descriptor, a parser and perhaps TLS buffers. */
const MAX_IDLE = 256;
const MAX_UNUSED_MS = 10_000;

export function refuseFull(limit: number): Refusal {
  const detail = `All ${limit} of the proxy's connections to sites are in use (limits.connections).`;
  return new Refusal('overloaded', detail, { retryAfter: 1 });
}

/** The open connections to all sites. */
export class Pool {
  /** Each with the generation in which it was opened. Only those of the present one are used again. */
  readonly #open = new Map<Connection, number>();
  /** Oldest first. */
  readonly #idle: Connection[] = [];
  #generation = 0;
  #connecting = 0;
  #isClosed = false;

  get size(): number {
    return this.#open.size;
  }

  takeIdle({ href }: Origin): Connection | undefined {
    const index = this.#idle.findLastIndex((idle) => idle.origin.href === href && idle.isOpen);
    return index < 0 ? undefined : this.#idle.splice(index, 1)[0];
  }

  /** Opens a connection with `connect`, if there is room for it among `limit`. */
  async add(limit: number, connect: () => Promise<Connection | Refusal>): Promise<Connection | Refusal> {
    if (this.#open.size + this.#connecting >= limit && !this.#evict()) return refuseFull(limit);
    const generation = this.#generation;
    this.#connecting++;
    const connection = await connect().finally(() => this.#connecting--);
    if (connection instanceof Refusal) return connection;
    this.#open.set(connection, generation);
    connection.socket.once('close', () => this.#forget(connection));
    if (this.#isClosed) connection.socket.destroy();
    return connection;
  }

  release(connection: Connection): void {
    if (!connection.isOpen || this.#open.get(connection) !== this.#generation) connection.socket.destroy();
    else if (this.#idle.push(connection) > MAX_IDLE) this.#evict();
  }

  /** Keeps a connection that has carried nothing yet, and so has no keep-alive timer, for a short while. */
  park(connection: Connection): void {
    const { socket } = connection;
    const written = socket.bytesWritten;
    setTimeout(() => socket.bytesWritten === written && socket.destroy(), MAX_UNUSED_MS).unref();
    this.release(connection);
  }

  /** Closes the idle connections now, and the others when their requests end. */
  retireAll(): void {
    this.#generation++;
    while (this.#evict());
  }

  close(): void {
    this.#isClosed = true;
    for (const { socket } of this.#open.keys()) socket.destroy();
  }

  #evict(): boolean {
    const oldest = this.#idle.shift();
    if (oldest) this.#open.delete(oldest);
    oldest?.socket.destroy();
    return oldest !== undefined;
  }

  #forget(connection: Connection): void {
    this.#open.delete(connection);
    const index = this.#idle.indexOf(connection);
    if (index >= 0) this.#idle.splice(index, 1);
  }
}
