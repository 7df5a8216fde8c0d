import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import type { Origin } from '../terms/path/target.js';
import { Connection } from './connection.js';
import type { Dialler } from './dial.js';

/** Each idle connection holds a descriptor, a parser and perhaps TLS buffers. */
const MOST_IDLE = 256;
const LONGEST_UNUSED_MS = 10_000;

/** The open connections to all sites. */
export class Pool {
  readonly #dialler: Dialler;
  readonly #limits: Settings['limits'];
  readonly #open = new Set<Connection>();
  /** Oldest first. A short list is quicker to search from its end than a map is to keep up. */
  readonly #idle: Connection[] = [];
  #dialling = 0;
  #state: 'open' | 'retired' | 'closed' = 'open';

  constructor(dialler: Dialler, limits: Settings['limits']) {
    this.#dialler = dialler;
    this.#limits = limits;
  }

  get size(): number {
    return this.#open.size;
  }

  takeIdle({ href }: Origin): Connection | undefined {
    const index = this.#idle.findLastIndex((idle) => idle.origin.href === href && idle.isOpen);
    return index < 0 ? undefined : this.#idle.splice(index, 1)[0];
  }

  async dial(origin: Origin, timeoutMs: number): Promise<Connection | Refusal> {
    if (this.#open.size + this.#dialling >= this.#limits.connections && !this.#evict()) {
      const detail = `All ${this.#limits.connections} of the proxy's connections to sites are in use (limits.connections).`;
      return new Refusal('overloaded', detail, { retryAfter: 1 });
    }
    this.#dialling++;
    const socket = await this.#dialler.dial(origin, timeoutMs).finally(() => this.#dialling--);
    if (socket instanceof Refusal) return socket;
    const connection = new Connection(origin, socket, this.#limits.headBytes);
    this.#open.add(connection);
    socket.once('close', () => this.#forget(connection));
    if (this.#state === 'closed') socket.destroy();
    return connection;
  }

  release(connection: Connection): void {
    if (!connection.isOpen || this.#state !== 'open') return void connection.socket.destroy();
    if (this.#idle.push(connection) > MOST_IDLE) this.#evict();
  }

  /** Keeps a connection that has carried nothing yet, and so has no keep-alive timer, for a short while. */
  park(connection: Connection): void {
    const { socket } = connection;
    const written = socket.bytesWritten;
    setTimeout(() => socket.bytesWritten === written && socket.destroy(), LONGEST_UNUSED_MS).unref();
    this.release(connection);
  }

  /** Lets requests under way finish, and keeps no connection after them. */
  retire(): void {
    this.#state = 'retired';
    while (this.#evict());
  }

  close(): void {
    this.#state = 'closed';
    for (const { socket } of this.#open) socket.destroy();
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
