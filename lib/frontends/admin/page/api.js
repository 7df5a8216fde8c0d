/* global location */
import { element } from './elements.js';

const NO_ANSWER = 'The proxy did not answer. Is it still running?';
const CUT_SHORT = "The proxy's answer was cut short. Try again.";

const fail = (message, status) => Promise.reject(Object.assign(new Error(message), { status }));

/** Calls an admin route. It rejects with a sentence for the operator, and with the `status` if there was one. */
export async function call(route, parameters, options) {
  const response = await request(route, parameters, options);
  return response.json().catch(() => fail(CUT_SHORT));
}

/** Saves a route's answer as a file. A plain link would carry neither the token nor `Goodguest-Check`. */
export async function download(route, parameters) {
  const response = await request(route, parameters);
  const [, name] = /filename="(.+)"/.exec(response.headers.get('content-disposition'));
  const href = URL.createObjectURL(await response.blob().catch(() => fail(CUT_SHORT)));
  element('a', { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function request(route, parameters, { method = 'GET', signal, authorization } = {}) {
  // A relative URL would inherit a password from the page's address, and `fetch` refuses those.
  const url = new URL(`${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const token = sessionStorage.getItem('token');
  authorization ??= token && `Bearer ${token}`;
  const headers = { 'goodguest-check': 'page', ...(authorization && { authorization }) };
  const response = await fetch(url, { method, signal, headers }).catch(() => fail(NO_ANSWER));
  const { ok, status } = response;
  if (ok) return response;
  // An old token would keep the browser from sending a password that it knows.
  if (status === 401 && sessionStorage.getItem('token') === token) sessionStorage.removeItem('token');
  const problem = await response.json().catch(() => {});
  return fail(problem?.detail ?? `The proxy, or a server in front of it, answered ${status}.`, status);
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
