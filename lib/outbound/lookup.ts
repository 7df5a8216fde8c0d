import { type ChildProcess, spawn } from 'node:child_process';
import { getDefaultResultOrder } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { StartQueue } from './start-queue.js';

// Only getaddrinfo has the system's view of names. libuv runs it on half of its pool: two threads, unless the
// program was started with more, and a dead name holds one for ten seconds. A running program cannot enlarge
// its pool, so the lookups that find it busy go to a child process with the largest pool that libuv allows.
const CHILD_THREADS = 1024;
const CHILD_IDLE_MS = 60_000;
/** A DNS server drops queries that come in a larger burst, and each drop costs seconds. */
const BURST = { count: 64, ms: 100 };

// It ends by a signal, since an orderly exit would wait for every lookup. The first use of the pool starts its threads.
const CHILD_SOURCE = `
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', ({ id, host, order }) =>
    require('node:dns').lookup(host, { all: true, order }, (error, found) =>
      process.send({ id, code: error?.code, addresses: found?.map(({ address }) => address) })));
  require('node:fs').stat('.', () => process.send({ id: 0 }));`;

interface LookupReply {
  readonly id: number;
  readonly code?: string;
  readonly addresses?: string[];
}

class LookupProcess {
  readonly #queue = new StartQueue({ running: CHILD_THREADS / 2, recent: BURST });
  readonly #pending = new Map<number, (answer: LookupReply | undefined) => void>();
  readonly #ready: Promise<unknown>;
  readonly #idleTimer: NodeJS.Timeout;
  #child: ChildProcess | undefined;
  #lastId = 0;

  constructor(onIdle: () => void) {
    this.#ready = new Promise((resolve) => this.#pending.set(0, resolve));
    this.#idleTimer = setTimeout(() => {
      if (this.#pending.size > 0) return void this.#idleTimer.refresh();
      this.#end();
      onIdle();
    }, CHILD_IDLE_MS).unref();
    try {
      this.#child = spawn(process.execPath, ['-e', CHILD_SOURCE], {
        env: { ...process.env, NODE_OPTIONS: '', UV_THREADPOOL_SIZE: String(CHILD_THREADS) },
        stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
        windowsHide: true,
      });
      this.#child.on('message', (answer: LookupReply) => this.#receive(answer));
      this.#child.on('error', () => this.#end()).on('exit', () => this.#end());
      this.#child.unref();
    } catch {
      this.#end();
    }
  }

  /** Undefined if the process could not be started, or has ended. */
  async ask(host: string, onStart: () => void): Promise<LookupReply | undefined> {
    await this.#ready;
    return this.#queue.run(host, async () => {
      const child = this.#child;
      if (!child) return undefined;
      const id = ++this.#lastId;
      onStart();
      this.#idleTimer.refresh();
      child.channel?.ref();
      child.send({ id, host, order: getDefaultResultOrder() });
      return new Promise((resolve) => this.#pending.set(id, resolve));
    });
  }

  #receive(answer: LookupReply): void {
    this.#pending.get(answer.id)?.(answer);
    this.#pending.delete(answer.id);
    if (this.#pending.size === 0) this.#child?.channel?.unref();
  }

  #end(): void {
    if (this.#child?.connected) this.#child.disconnect();
    this.#child = undefined;
    for (const resolve of this.#pending.values()) resolve(undefined);
    this.#pending.clear();
  }
}

const ownThreads = new StartQueue({
  running: Math.ceil(Math.max(1, Number(process.env.UV_THREADPOOL_SIZE) || 4) / 2),
  recent: BURST,
});
let overflow: LookupProcess | undefined;

/** `onRunning` is told when the system begins to look the name up, and if the lookup goes back to waiting. */
export type LookUp = (host: string, onRunning: (isRunning: boolean) => void) => Promise<string[]>;

export const systemLookUp: LookUp = async (host, onRunning) => {
  if (ownThreads.isFull) {
    overflow ??= new LookupProcess(() => (overflow = undefined));
    const answer = await overflow.ask(host, () => onRunning(true));
    if (answer?.addresses) return answer.addresses;
    if (answer) throw Object.assign(new Error('The lookup failed'), { code: answer.code });
    onRunning(false);
  }
  return ownThreads.run(host, async () => {
    onRunning(true);
    return (await lookup(host, { all: true })).map(({ address }) => address);
  });
};
