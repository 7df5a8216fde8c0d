import { type ChildProcess, fork } from 'node:child_process';
import { on } from 'node:events';
import { PACKAGE_ROOT } from '../../../config/package.js';
import type { Spool } from '../spool.js';
import type { Limits } from './watchdog.js';
import type { Conversion, Failure, Job, Reply, Task } from './worker.js';

/** The command is a bundle, but the worker is always the module that tsc made. */
const WORKER_FILE = new URL('dist/frontends/mcp/conversion/worker.js', PACKAGE_ROOT);
/** A process keeps much of what it once used, which would count against its next conversion. */
const MAX_REUSED_MEGABYTES = 92;
/** For a conversion that hangs without using the CPU. */
const MAX_WAIT_MS = 120_000;
const IDLE_MS = 30_000;

/**
 * Runs one conversion at a time in a child process. With a thread, memory could be neither traced to one conversion
 * nor reliably given back.
 */
export class ConversionProcess {
  readonly #limits: Limits;
  readonly #waiting: (() => void)[] = [];
  #isBusy = false;
  #child: ChildProcess | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Rejects if `signal` aborts. The newest job goes first, so that a backlog delays only itself. */
  async convert(job: Job, body: Spool, signal: AbortSignal): Promise<Conversion | Failure> {
    if (this.#isBusy) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    this.#isBusy = true;
    this.#stopAfter(MAX_WAIT_MS);
    try {
      signal.throwIfAborted();
      return await this.#run(job, body, signal);
    } finally {
      this.#stopAfter(IDLE_MS);
      const next = this.#waiting.pop();
      this.#isBusy = next !== undefined;
      next?.();
    }
  }

  /** The next conversion starts another process. */
  stop(): void {
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
  }

  async #run(job: Job, body: Spool, signal: AbortSignal): Promise<Conversion | Failure> {
    const child = this.#child?.connected ? this.#child : (this.#child = start());
    try {
      const replies = on(child, 'message', { signal, close: ['exit'] }) as AsyncIterable<[Reply]>;
      child.send({ job, length: body.length, limits: this.#limits } satisfies Task);
      await body.copyTo(
        (chunk) => new Promise((resolve) => child.stdin?.write(chunk, resolve) ?? resolve(null)),
      );
      for await (const [{ result, megabytes }] of replies) {
        if (megabytes > MAX_REUSED_MEGABYTES) this.stop();
        return result;
      }
    } catch (error) {
      this.stop();
      throw error;
    }
    this.stop();
    const { seconds, megabytes } = this.#limits;
    const overLimit = `converting it took more than ${seconds} s or ${megabytes} MB of memory`;
    return { failure: child.signalCode ? overLimit : 'the converter failed on it', mayRetry: true };
  }

  #stopAfter(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.stop(), ms).unref();
  }
}

function start(): ChildProcess {
  const child = fork(WORKER_FILE, {
    // It parses what strangers wrote, and needs none of the operator's secrets.
    env: {},
    // Garbage would count against the limit.
    execArgv: ['--optimize-for-size', '--max-semi-space-size=2'],
    serialization: 'advanced',
    // The libraries print warnings that quote the page, and stdout is the protocol's.
    stdio: ['pipe', 'ignore', 'ignore', 'ipc'],
  });
  // A conversion that is under way learns of a failure from the process's exit.
  child.stdin?.on('error', () => {});
  return child.on('error', () => {});
}
