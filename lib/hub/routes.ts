import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Settings } from '../config/schema.js';
import { messageOf } from '../config/usage-error.js';
import { CALL_PREFIX, type CallName, CALLS, LARGEST_BODY, readBody } from '../identity/enrolment/protocol.js';
import { pathOf, sendText, servePages } from '../identity/publish/pages.js';
import { readClaim } from '../signature/hub-call.js';
import { formatSeconds, toSeconds } from '../signature/lifetimes.js';
import { CallDesk } from './calls.js';
import { callerOf, FailureLimit } from './failures.js';
import { HubProblem } from './problem.js';
import { publicationOf } from './publication.js';
import type { Edge, Registry } from './registry.js';

export interface HubOptions {
  /** Takes an enrolment, a refused one or a disconnect. */
  readonly log: (event: Record<string, unknown>) => void;
  readonly warn: (line: string) => void;
  /** Whether the server in front appends each caller's address to `X-Forwarded-For`. */
  readonly trustForwardedFor?: boolean;
  /** In milliseconds. */
  readonly now?: () => number;
}

export function hubRoutes(
  registry: Registry,
  settings: Settings,
  url: string,
  options: HubOptions,
): RequestListener {
  const { log, warn, trustForwardedFor = false, now = Date.now } = options;
  const desk = new CallDesk(registry, url);
  const failures = new FailureLimit();

  function decide(name: CallName, request: IncomingMessage, body: Buffer | undefined): Edge | HubProblem {
    if (!body) return new HubProblem('too-large', `A call's body may have ${LARGEST_BODY} bytes at most.`);
    const claim = readClaim(String(request.headers['signature-input']), String(request.headers.signature));
    if (!claim) return new HubProblem('bad-signature', "The call does not carry an edge's signature.");
    return desk.answer({ name, claim, body, now: toSeconds(now()) });
  }

  function enrol(request: IncomingMessage, body: Buffer | undefined): Edge | HubProblem {
    const [caller, at] = [callerOf(request, trustForwardedFor), toSeconds(now())];
    const retryAfter = failures.wait(caller, at);
    if (retryAfter > 0) {
      const detail = `Too many enrolments from this address have failed; try again in ${retryAfter} seconds.`;
      return new HubProblem('too-many-failures', detail, { retryAfter });
    }
    const result = decide('enrol', request, body);
    if (result instanceof HubProblem) {
      failures.count(caller, at);
      log({ time: formatSeconds(at), event: 'enrol-refused', code: result.code });
    }
    return result;
  }

  async function takeCall(name: CallName, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await readBody(request);
    const result = name === 'enrol' ? enrol(request, body) : decide(name, request, body);
    if (result instanceof HubProblem) return result.send(response);
    const { keyId, organisation, member, proofExpires } = result;
    if (name !== 'standing')
      log({ time: formatSeconds(toSeconds(now())), event: name, keyId, organisation, member });
    const { productToken } = settings.identity;
    response
      .writeHead(200, { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' })
      .end(JSON.stringify({ keyId, organisation, member, productToken, proofExpires }));
  }

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = pathOf(request);
    const name = path.slice(CALL_PREFIX.length);
    if (path.startsWith(CALL_PREFIX) && Object.hasOwn(CALLS, name)) {
      if (request.method === 'POST') await takeCall(name as CallName, request, response);
      else sendText(response, 405, 'Use POST.', { Allow: 'POST' });
    } else if (path === '/healthz') {
      sendText(response, 200, `ok: ${registry.listed(toSeconds(now())).length} listed`);
    } else {
      servePages(request, response, () => publicationOf(registry.listed(toSeconds(now())), settings, url));
    }
  }

  return (request, response) => {
    route(request, response).catch((error: unknown) => {
      // A caller that went away in mid-call is no fault of the hub's.
      if (request.socket.destroyed) return;
      warn(`Cannot answer a request: ${messageOf(error)}.`);
      new HubProblem('unavailable', 'The hub cannot use its database just now.').send(response);
    });
  };
}
