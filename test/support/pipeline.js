import { setImmediate } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { parseSettings } from '#lib/config/load.js';
import { Body } from '#lib/http/body.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { checkUrl } from '#lib/queries/check.js';
import { CLIENT_LEFT, Context } from '#lib/pipeline/context.js';
import { handle } from '#lib/pipeline/handle.js';
import { openPipeline } from '#lib/pipeline/runtime.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { folder } from './files.js';

/**
 * The pipeline with no socket: a fake `Send` serves the sites of `site()`, and time passes only while
 * `get`, `check` or `sleep` waits for it. Only one can be open at a time, since the clock is the process's.
 */
export async function startPipeline(t, overrides = {}) {
  const clock = FakeTimers.install({
    now: Date.now(),
    toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'],
  });
  const stateDir = overrides.stateDir ?? folder();
  const settingsOf = (given) =>
    parseSettings({
      stateDir,
      ...given,
      // The fake clock would run on while a request waits for a real disk.
      cache: { pagesDiskMegabytes: 0, ...given.cache },
      network: { allowPrivate: ['127.0.0.0/8'], ...given.network },
    });
  const sites = new Map();
  const warnings = [];
  const pipeline = await openPipeline(settingsOf(overrides), {
    listenerUrl: 'http://127.0.0.1:1',
    listeners: [],
    isLasting: true,
    warn: (line) => warnings.push(line),
    send: (request, options) => serve(sites, options.signer, request, options),
  });
  const run = clockRunner(clock);
  t.teardown(() => run(pipeline.close()).finally(() => clock.uninstall()));

  return {
    pipeline,
    warnings,
    stateDir,
    /** `pages` is as for `startSite`, but a function takes the request and returns a page or a refusal. Set `connectMs` to delay each send. */
    site(pages = {}, { tls = false, host = `127.0.0.1:${10_000 + sites.size}` } = {}) {
      const url = `${tls ? 'https' : 'http'}://${host}`;
      const requests = [];
      const site = {
        url,
        pages,
        requests,
        targets: () => requests.map(({ target }) => target),
        last: (target) => requests.findLast((request) => request.target === target),
      };
      sites.set(url, site);
      return site;
    },
    /** One whole request, as `ask` gives it, with its audit `record`. `signal` makes the client leave. */
    get: (url, options) => run(get(pipeline.runtime(), url, options)),
    check: (url, uses, name) => run(checkUrl(pipeline.runtime(), url, uses && { uses, name })),
    sleep: (ms) => run(new Promise((resolve) => setTimeout(resolve, ms))),
    reload: (given) => pipeline.reconfigure(settingsOf(given)),
  };
}

/** Returns a function that awaits a promise, and jumps to the next timer whenever nothing else is left to do. */
function clockRunner(clock) {
  let pending = 0;
  let isRunning = false;
  async function advance() {
    isRunning = true;
    while (pending > 0) {
      for (let turn = 0; turn < 12; turn++) await setImmediate();
      if (pending > 0) clock.next();
    }
    isRunning = false;
  }
  return (promise) => {
    pending++;
    if (!isRunning) void advance();
    return promise.finally(() => pending--);
  };
}

async function get(runtime, url, { method = 'GET', headers = {}, body, signal } = {}) {
  const context = new Context(runtime, method);
  signal?.addEventListener('abort', () => context.cancellation.cancel(CLIENT_LEFT));
  const list = headerListOf(headers);
  const agent = runtime.agents.identify(list.first('proxy-authorization'));
  const request = { agent, method, target: parseTarget(url), headers: list, body: body && Buffer.from(body) };
  const response = agent instanceof Refusal ? agent : await handle(runtime, request, context);
  const { status } = response;
  if (response instanceof Refusal) {
    const record = context.recordOf({ status, refusal: response, isWhole: true, bytes: 0 });
    const problem = JSON.parse(JSON.stringify(context.problemOf(response)));
    return { status, headers: {}, code: response.code, problem, record };
  }
  const chunks = [];
  await new Promise((resolve, reject) =>
    response.body.pipe({
      write: (chunk) => chunks.push(chunk) > 0,
      end: (failure) => (failure ? reject(failure) : resolve()),
    }),
  );
  const bytes = Buffer.concat(chunks);
  const record = context.recordOf({ status, isWhole: true, bytes: bytes.length });
  return { status, headers: objectOf(response.headers), body: bytes, text: bytes.toString(), record };
}

async function serve(sites, signer, request, { kind, cancellation, onStart, turn, receipt }) {
  const { method, target, body } = request;
  const site = sites.get(target.origin.href);
  if (cancellation.reason) return cancellation.reason;
  if (!site) return new Refusal('upstream-failed', `The test has no site at ${target.origin.href}.`);
  onStart?.();
  if (site.connectMs) await new Promise((resolve) => setTimeout(resolve, site.connectMs));
  const identity = kind === 'service' ? undefined : (turn?.refusal() ?? signer.identify(request, true));
  if (identity instanceof Refusal) return identity;
  receipt?.stamp(identity);
  turn?.sent();
  const headers = objectOf(request.headers.with(...(identity?.headers.raw ?? [])));
  const seen = { target: target.path, method, headers, body, at: performance.now() };
  site.requests.push(seen);

  const isDocument = /^\/(robots\.txt$|\.well-known\/)/.test(target.path);
  const listed = site.pages[target.path] ?? (isDocument ? { status: 404 } : 'hello');
  const page = await cancellation.race(Promise.resolve(typeof listed === 'function' ? listed(seen) : listed));
  if (page instanceof Refusal) return page;
  const answer = typeof page === 'string' || page instanceof Uint8Array ? { body: page } : page;
  const content = new Body({ resume() {}, abort() {} });
  if (answer.body?.length && method !== 'HEAD') content.push(Buffer.from(answer.body));
  content.end(answer.failure);
  const fields = headerListOf({ 'content-type': 'text/plain', ...answer.headers });
  return { status: answer.status ?? 200, reason: '', headers: fields, body: content };
}

const headerListOf = (object) =>
  new HeaderList(
    Object.entries(object).flatMap(([name, values]) =>
      [values ?? []].flat().flatMap((value) => [name, String(value)]),
    ),
  );

const objectOf = (headers) =>
  Object.fromEntries(headers.entries().map(([name]) => [name, headers.get(name)]));
