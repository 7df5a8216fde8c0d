import { MEGABYTES } from '../memory.js';
import type { Spool } from '../spool.js';
import { ConversionProcess } from './process.js';
import type { Limits } from './watchdog.js';
import type { Conversion, Failure, Job } from './worker.js';

const QUICK: Limits = { seconds: 1, megabytes: MEGABYTES.quickConversions / 2 };
const SLOW: Limits = { seconds: 20, megabytes: MEGABYTES.slowConversion };
const MAX_QUICK_BYTES = 8 << 20;

/**
 * Keeps a costly page from holding up the others. Each conversion is tried within small limits, which are enough
 * for nearly all, and PDFs apart from pages. One that goes past them starts again in the process for slow work.
 */
export class Converter {
  readonly #quickPages: ConversionProcess;
  readonly #quickPdfs: ConversionProcess;
  readonly #slow: ConversionProcess;

  constructor(quick = QUICK, slow = SLOW) {
    this.#quickPages = new ConversionProcess(quick);
    this.#quickPdfs = new ConversionProcess(quick);
    this.#slow = new ConversionProcess(slow);
  }

  /** Rejects if `signal` aborts. HTML that cannot be made into Markdown gives its plain text. */
  async convert(job: Job, body: Spool, signal: AbortSignal): Promise<Conversion | Failure> {
    const quick = job.view === 'pdf' ? this.#quickPdfs : this.#quickPages;
    let result = body.length > MAX_QUICK_BYTES ? undefined : await quick.convert(job, body, signal);
    if (!result || ('failure' in result && result.mayRetry))
      result = await this.#slow.convert(job, body, signal);
    const mayBePlain = 'failure' in result && job.view === 'markdown';
    return mayBePlain ? this.convert({ ...job, view: 'plain' }, body, signal) : result;
  }

  stop(): void {
    for (const each of [this.#quickPages, this.#quickPdfs, this.#slow]) each.stop();
  }
}
