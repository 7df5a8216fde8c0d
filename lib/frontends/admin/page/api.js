/* global location */

const NO_ANSWER = 'The proxy did not answer. Is it still running?';

/** Calls an admin route. It rejects with a sentence for the operator, and with the `status` if there was one. */
export async function call(route, parameters, { method = 'GET', signal } = {}) {
  // A relative URL would inherit a password from the page's address, and `fetch` refuses those.
  const url = new URL(`${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const response = await fetch(url, { method, signal, headers: { 'goodguest-check': '1' } }).catch(() => {});
  if (!response) throw new Error(NO_ANSWER);
  const { ok, status } = response;
  const body = await response.json().catch(() => {});
  if (ok && body) return body;
  if (ok) throw new Error("The proxy's answer was cut short. Try again.");
  const detail = status === 401 ? 'Reload the page, and give the admin password.' : body?.detail;
  throw Object.assign(new Error(detail ?? `The proxy, or a server in front of it, answered ${status}.`), {
    status,
  });
}

/** Runs one task at a time. Starting another aborts the one before, whose result is then never used. */
export class LatestTask {
  #controller;

  get isRunning() {
    return this.#controller !== undefined;
  }

  cancel() {
    this.#controller?.abort();
    this.#controller = undefined;
  }

  async run(task, onResult, onError) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    const [{ status, value, reason }] = await Promise.allSettled([task(signal)]);
    if (signal.aborted) return;
    this.#controller = undefined;
    if (status === 'fulfilled') onResult(value);
    else onError(reason);
  }
}
