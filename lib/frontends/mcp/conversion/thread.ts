import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import { PACKAGE_ROOT } from '../../../config/package.js';
import type { Spool } from '../spool.js';
import type { Conversion, Failure, Job } from './worker.js';

export interface Limits {
  readonly seconds: number;
  readonly heapMegabytes: number;
  /**
   * The most that the whole process may hold, given what it holds as a conversion starts. A thread's heap limit
   * leaves out buffers, which is where a PDF's streams are inflated, and only their sum can be seen from outside.
   */
  readonly processMegabytes?: (atStart: number) => number;
}

/** The command is a bundle, but the worker is always the module that tsc made. */
const WORKER_FILE = new URL('dist/frontends/mcp/conversion/worker.js', PACKAGE_ROOT);
const MEMORY_POLL_MS = 10;
const IDLE_MS = 30_000;
const TOO_LARGE: Failure = { failure: 'converting it took too much memory', isOverLimit: true };

/** Runs one conversion at a time in a worker thread, and ends the thread if one goes past a limit. */
export class ConversionThread {
  readonly #limits: Limits;
  readonly #waiting: (() => void)[] = [];
  #isBusy = false;
  #worker: Worker | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Rejects if `signal` aborts. The newest job goes first, so that a backlog delays only itself. */
  async convert(job: Job, body: Spool, signal: AbortSignal): Promise<Conversion | Failure> {
    if (this.#isBusy) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    this.#isBusy = true;
    clearTimeout(this.#idleTimer);
    try {
      signal.throwIfAborted();
      return await this.#run(job, await body.read(), signal);
    } finally {
      const next = this.#waiting.pop();
      this.#isBusy = next !== undefined;
      if (next) next();
      else this.#idleTimer = setTimeout(() => void this.stop(), IDLE_MS).unref();
    }
  }

  /** Gives back the thread's memory. The next conversion starts another. */
  async stop(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    await worker?.terminate();
  }

  async #run(job: Job, bytes: Uint8Array<ArrayBuffer>, signal: AbortSignal): Promise<Conversion | Failure> {
    const { seconds, processMegabytes } = this.#limits;
    const tooSlow: Failure = { failure: `converting it took more than ${seconds} s`, isOverLimit: true };
    const limit = new AbortController();
    const timers: NodeJS.Timeout[] = [];
    const watch = (): void => {
      timers.push(setTimeout(() => limit.abort(tooSlow), seconds * 1000));
      const most = processMegabytes?.(residentMegabytes());
      if (most)
        timers.push(setInterval(() => residentMegabytes() > most && limit.abort(TOO_LARGE), MEMORY_POLL_MS));
    };
    try {
      const worker = (this.#worker ??= this.#start());
      worker.postMessage({ job, bytes }, [bytes.buffer]);
      const messages = on(worker, 'message', {
        signal: AbortSignal.any([signal, limit.signal]),
        close: ['exit'],
      });
      for await (const [message] of messages as AsyncIterable<[Conversion | Failure | 'started']>) {
        if (message !== 'started') return message;
        watch();
      }
      throw new Error('The conversion thread ended.');
    } catch (error) {
      await this.stop();
      if (limit.signal.aborted) return limit.signal.reason as Failure;
      if ((error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY') return TOO_LARGE;
      throw error;
    } finally {
      for (const timer of timers) clearTimeout(timer);
    }
  }

  #start(): Worker {
    const worker = new Worker(WORKER_FILE, {
      resourceLimits: { maxOldGenerationSizeMb: this.#limits.heapMegabytes, maxYoungGenerationSizeMb: 12 },
      // The libraries print warnings that quote the page, and stdout is the protocol's.
      stdout: true,
      stderr: true,
    });
    worker.stdout.resume();
    worker.stderr.resume();
    return worker.on('error', () => this.#worker === worker && void this.stop());
  }
}

function residentMegabytes(): number {
  return process.memoryUsage.rss() / 2 ** 20;
}
