export interface StartLimits {
  /** How many tasks may run at once. */
  readonly running: number;
  /** How many of those may be younger than `ms`. A task that hangs thus holds the others back only briefly. */
  readonly recent?: { readonly count: number; readonly ms: number };
}

/** Spreads out a burst of tasks, so that their time limits measure the other side and not our own load. */
export class StartQueue {
  readonly #limits: StartLimits;
  /** Keys take turns, so that a key with many tasks does not keep the others waiting. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #running = 0;
  #recent = 0;

  constructor(limits: StartLimits) {
    this.#limits = limits;
  }

  get isFull(): boolean {
    return this.#running >= this.#limits.running || this.#recent >= (this.#limits.recent?.count ?? Infinity);
  }

  run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    if (!this.isFull) return this.#start(task);
    return new Promise((resolve) => {
      const tasks = this.#waiting.get(key) ?? [];
      tasks.push(() => resolve(this.#start(task)));
      this.#waiting.set(key, tasks);
    });
  }

  async #start<Result>(task: () => Promise<Result>): Promise<Result> {
    let isRecent = true;
    const age = (): void => {
      if (isRecent) this.#recent--;
      isRecent = false;
      this.#startWaiting();
    };
    const timer = this.#limits.recent && setTimeout(age, this.#limits.recent.ms);
    this.#running++;
    this.#recent++;
    try {
      return await task();
    } finally {
      clearTimeout(timer);
      this.#running--;
      age();
    }
  }

  #startWaiting(): void {
    for (const [key, tasks] of this.#waiting) {
      if (this.isFull) return;
      const start = tasks.shift();
      this.#waiting.delete(key);
      if (tasks.length > 0) this.#waiting.set(key, tasks);
      start?.();
    }
  }
}
