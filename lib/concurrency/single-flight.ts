/** Runs work once for each key, however many callers want it at the same time. Nothing is kept afterwards. */
export class SingleFlight<Result> {
  readonly #running = new Map<string, Promise<Result>>();

  run(key: string, work: () => Promise<Result>): Promise<Result> {
    let running = this.#running.get(key);
    if (!running) this.#running.set(key, (running = work().finally(() => this.#running.delete(key))));
    return running;
  }
}
