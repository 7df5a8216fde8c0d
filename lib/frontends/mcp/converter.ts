import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { PACKAGE_ROOT } from '../../config/package.js';
import type { Job, WorkerReply } from './worker.js';

export interface ConversionLimits {
  readonly seconds: number;
  readonly megabytes: number;
}

/** The command is a bundle, but the worker is always the module that tsc made. */
const WORKER_FILE = new URL('dist/frontends/mcp/worker.js', PACKAGE_ROOT);
const LIMITS: ConversionLimits = { seconds: 20, megabytes: 512 };
const MEMORY_POLL_MS = 25;
const IDLE_MS = 60_000;

/** Runs conversions in a worker thread, one at a time, and ends the thread if one goes past a limit. */
export class Converter {
  readonly #limits: ConversionLimits;
  #worker: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(limits = LIMITS) {
    this.#limits = limits;
  }

  /** Rejects if `signal` aborts. */
  convert(job: Job, signal: AbortSignal): Promise<WorkerReply> {
    const reply = this.#queue.then(() => this.#run(job, signal));
    this.#queue = reply.catch(() => {});
    return reply;
  }

  /** Gives back the thread's memory. The next conversion starts another. */
  async stop(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    clearTimeout(this.#idleTimer);
    await worker?.terminate();
  }

  async #run(job: Job, signal: AbortSignal): Promise<WorkerReply> {
    signal.throwIfAborted();
    clearTimeout(this.#idleTimer);
    const { seconds, megabytes } = this.#limits;
    const tooSlow = `converting it took more than ${seconds} s`;
    const tooLarge = `converting it took more than ${megabytes} MB of memory`;
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(tooSlow), seconds * 1000);
    // A thread's heap limit leaves out buffers, which is where a PDF's streams are inflated.
    const maxRss = process.memoryUsage.rss() + megabytes * 2 ** 20;
    const poll = setInterval(
      () => process.memoryUsage.rss() > maxRss && limit.abort(tooLarge),
      MEMORY_POLL_MS,
    );
    try {
      const worker = (this.#worker ??= this.#start());
      worker.postMessage(job);
      const [reply] = (await once(worker, 'message', {
        signal: AbortSignal.any([signal, limit.signal]),
      })) as [WorkerReply];
      this.#idleTimer = setTimeout(() => void this.stop(), IDLE_MS);
      return reply;
    } catch (error) {
      await this.stop();
      if (limit.signal.aborted) return { failure: limit.signal.reason as string };
      if ((error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY') return { failure: tooLarge };
      throw error;
    } finally {
      clearTimeout(timer);
      clearInterval(poll);
    }
  }

  #start(): Worker {
    const worker = new Worker(WORKER_FILE, {
      resourceLimits: { maxOldGenerationSizeMb: this.#limits.megabytes },
      // The libraries print warnings that quote the page, and stdout is the protocol's.
      stdout: true,
      stderr: true,
    });
    worker.stdout.resume();
    worker.stderr.resume();
    return worker.on('error', () => this.#worker === worker && void this.stop());
  }
}
