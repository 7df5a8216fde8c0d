import { readFileSync } from 'node:fs';
import type { Origin } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import type { Connection } from './connection.js';

/** Each idle connection holds a descriptor, a parser and perhaps TLS buffers. */
const MAX_IDLE = 256;
/** The rest are for clients, files and the connections that are in use. */
const IDLE_SHARE_OF_DESCRIPTORS = 1 / 4;
const MAX_UNUSED_MS = 10_000;

type Connect = () => Promise<Connection | Refusal>;
type Waiter = (connection: Connection | Refusal) => void;

/** The open connections to all sites. */
export class Pool {
  /** Each with the generation in which it was opened. Only those of the present one are used again. */
  readonly #open = new Map<Connection, number>();
  /** Oldest first. */
  readonly #idle: Connection[] = [];
  /** By origin, the requests that will take the next connection that is released. Oldest first. */
  readonly #waiters = new Map<string, Set<Waiter>>();
  /** By origin, the spare connections that are still being opened, and that no request counts on yet. */
  readonly #spares = new Map<string, Promise<unknown>>();
  readonly #maxIdle = Math.min(MAX_IDLE, descriptorLimit() * IDLE_SHARE_OF_DESCRIPTORS);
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

  /** Whichever connection comes first: one that is released, the origin's spare, or else one from `connect`. */
  takeNext({ href }: Origin, connect: Connect): Promise<Connection | Refusal> {
    const spare = this.#spares.get(href);
    this.#spares.delete(href);
    return new Promise((resolve, reject) => {
      const waiters = this.#waiters.get(href) ?? new Set();
      this.#waiters.set(href, waiters.add(resolve));
      const open = async (): Promise<void> => {
        await spare;
        if (!waiters.has(resolve)) return;
        const connection = await connect();
        if (this.#stopWaiting(href, resolve)) resolve(connection);
        else if (!(connection instanceof Refusal)) this.park(connection);
      };
      open().catch((error: Error) => this.#stopWaiting(href, resolve) && reject(error));
    });
  }

  hasSpare({ href }: Origin): boolean {
    return this.#spares.has(href);
  }

  /** Has `open` park a connection that may never be needed, so only while it takes the room of no other. */
  addSpare({ href }: Origin, limit: number, open: () => Promise<unknown>): void {
    const isBusy = this.#open.size + this.#connecting >= Math.min(this.#maxIdle, limit / 2);
    if (isBusy || this.#spares.has(href) || this.#idle.some(({ origin }) => origin.href === href)) return;
    const forget = (): boolean => this.#spares.delete(href);
    this.#spares.set(href, open().then(forget, forget));
  }

  /** Opens a connection with `connect`. Past `limit`, an idle one gives way; the scheduler bounds those in use. */
  async add(limit: number, connect: Connect): Promise<Connection | Refusal> {
    if (this.#open.size + this.#connecting >= limit) this.#evict();
    const generation = this.#generation;
    this.#connecting++;
    const connection = await connect().finally(() => this.#connecting--);
    if (connection instanceof Refusal) {
      if (connection.code !== 'overloaded' || this.#idle.length === 0) return connection;
      // No descriptor was free. All idle connections give way, since clients and files need some too.
      while (this.#evict());
      return this.add(limit, connect);
    }
    this.#open.set(connection, generation);
    connection.socket.once('close', () => this.#forget(connection));
    if (this.#isClosed) connection.socket.destroy();
    return connection;
  }

  release(connection: Connection): void {
    if (!connection.isOpen || this.#open.get(connection) !== this.#generation)
      return void connection.socket.destroy();
    connection.wasPooled = true;
    if (this.#idle.push(connection) > this.#maxIdle) this.#evict();
    // undici acts on `Connection: close` only after it has reported the end of the response.
    if (this.#waiters.has(connection.origin.href)) queueMicrotask(() => this.#handOver(connection.origin));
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

  #handOver(origin: Origin): void {
    const [waiter] = this.#waiters.get(origin.href) ?? [];
    const connection = waiter && this.takeIdle(origin);
    if (connection && this.#stopWaiting(origin.href, waiter)) waiter(connection);
  }

  /** Says whether it was still waiting. */
  #stopWaiting(href: string, waiter: Waiter): boolean {
    const waiters = this.#waiters.get(href);
    if (!waiters?.delete(waiter)) return false;
    if (waiters.size === 0) this.#waiters.delete(href);
    return true;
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

/** `ulimit -n`, where the system shows it cheaply. */
function descriptorLimit(): number {
  try {
    return Number(
      /^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'))?.[1] ?? Infinity,
    );
  } catch {
    return Infinity;
  }
}
