/* global history, location */

const NO_ANSWER = 'The proxy did not answer. Is it still running?';

/** Moves the token of a sign-in link out of the address, into storage that no other port or tab can read. */
export function signIn() {
  const token = /^#token=(\w+)/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem('token', token);
  history.replaceState(null, '', location.pathname);
}

/** Calls an admin route. It rejects with a sentence for the operator, and with the `status` if there was one. */
export async function call(route, parameters, { method = 'GET', signal } = {}) {
  // A relative URL would inherit a password from the page's address, and `fetch` refuses those.
  const url = new URL(`${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const token = sessionStorage.getItem('token');
  const headers = { 'goodguest-check': '1', ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { method, signal, headers }).catch(() => {});
  if (!response) throw new Error(NO_ANSWER);
  const { ok, status } = response;
  const body = await response.json().catch(() => {});
  if (ok && body) return body;
  if (ok) throw new Error("The proxy's answer was cut short. Try again.");
  if (status === 401) sessionStorage.removeItem('token');
  throw Object.assign(
    new Error(body?.detail ?? `The proxy, or a server in front of it, answered ${status}.`),
    {
      status,
    },
  );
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
