import type { Spool } from '../spool.js';
import { ConversionThread, type Limits } from './thread.js';
import type { Conversion, Failure, Job } from './worker.js';

/** For each kind of body, the limits of its first try and of its second. */
export type ConverterLimits = Record<'page' | 'pdf', readonly Limits[]>;

/** Together with the stored pages and the bodies in memory, these keep the process under 700 MB. */
const LIMITS: ConverterLimits = {
  page: [
    { seconds: 1, heapMegabytes: 64 },
    { seconds: 20, heapMegabytes: 160 },
  ],
  pdf: [
    { seconds: 1, heapMegabytes: 64, processMegabytes: (atStart) => atStart + 64 },
    { seconds: 20, heapMegabytes: 160, processMegabytes: (atStart) => Math.max(atStart + 128, 450) },
  ],
};

/**
 * Keeps a costly page from holding up the others. Each conversion is tried within small limits, which are enough
 * for nearly all. One that goes past them starts again in a thread for slow work. PDFs have threads of their own.
 */
export class Converter {
  readonly #threads: Record<keyof ConverterLimits, ConversionThread[]>;

  constructor({ page, pdf } = LIMITS) {
    const threadFor = (limits: Limits): ConversionThread => new ConversionThread(limits);
    this.#threads = { page: page.map(threadFor), pdf: pdf.map(threadFor) };
  }

  /** Rejects if `signal` aborts. HTML that cannot be made into Markdown gives its plain text. */
  async convert(job: Job, body: Spool, signal: AbortSignal): Promise<Conversion | Failure> {
    let reply!: Conversion | Failure;
    for (const thread of this.#threads[job.view === 'pdf' ? 'pdf' : 'page']) {
      reply = await thread.convert(job, body, signal);
      if (!('failure' in reply && reply.isOverLimit)) break;
    }
    const mayBePlain = 'failure' in reply && job.view === 'markdown';
    return mayBePlain ? this.convert({ ...job, view: 'plain' }, body, signal) : reply;
  }

  async stop(): Promise<void> {
    await Promise.all(
      Object.values(this.#threads).flatMap((threads) => threads.map((thread) => thread.stop())),
    );
  }
}
