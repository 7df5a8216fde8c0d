import { LRUCache } from 'lru-cache';
import { Refusal } from '../refusal/refusal.js';

const GRACE_SECONDS = 60;

/** What a step returns when the work needs another. */
export class NextStep<Step> {
  constructor(readonly step: Step) {}
}

/**
 * Where work of several requests stopped for want of a turn, so that the client's retry goes on from there.
 * Otherwise a site whose Crawl-delay is longer than the proxy waits would get the first request for ever.
 */
export class ResumePoints {
  readonly #steps = new LRUCache<string, object>({ max: 3072 });

  /** Runs steps until one gives a result, starting at `first` or where the last run under `key` stopped. */
  async run<Step extends object, Result>(
    key: string,
    first: Step,
    perform: (step: Step) => Promise<NextStep<Step> | Result>,
  ): Promise<Result> {
    for (let step = this.take<Step>(key) ?? first; ;) {
      const result = await perform(step);
      if (result instanceof NextStep) step = result.step;
      else return step === first ? result : this.save(key, step, result);
    }
  }

  /** Keeps `step` if its result is a refusal that is only about time. Returns the result. */
  save<Result>(key: string, step: object, result: Result): Result {
    if (result instanceof Refusal && result.code === 'crawl-delay')
      this.#steps.set(key, step, { ttl: (3 * (result.grounds.retryAfter ?? 0) + GRACE_SECONDS) * 1000 });
    return result;
  }

  take<Step extends object>(key: string): Step | undefined {
    const step = this.#steps.size === 0 ? undefined : this.#steps.get(key);
    if (step) this.#steps.delete(key);
    return step as Step | undefined;
  }
}
