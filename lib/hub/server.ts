import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import { messageOf, UsageError } from '../config/errors.js';
import { isLoopback } from '../config/hosts.js';
import { listen, localUrl } from '../config/listen.js';
import type { Settings } from '../config/schema.js';
import { readCallSignature } from '../signature/hub-call.js';
import { formatSeconds, toSeconds } from '../signature/lifetimes.js';
import {
  CALL_PREFIX,
  type CallName,
  CALLS,
  MAX_CALL_BYTES,
  readBody,
} from '../identity/enrolment/protocol.js';
import { pathOf, sendText, servePages } from '../identity/publish/pages.js';
import { basePathOf, noContactWarning } from '../identity/publish/profile.js';
import { isPublic } from '../identity/signing-policy.js';
import { CallHandler, HubProblem } from './calls.js';
import { eventLogger } from './events.js';
import { publicationOf } from './publication.js';
import { callerOf, FailureRateLimiter } from './rate-limit.js';
import { type EdgeKey, HubRegistry } from './registry.js';

export interface HubOptions {
  /** Takes each refused enrolment, and each change that an edge or an owner makes. */
  readonly log: (event: Record<string, unknown>) => void;
  readonly warn: (line: string) => void;
  /** Whether the server in front appends each caller's address to `X-Forwarded-For`. */
  readonly trustForwardedFor?: boolean;
  /** In milliseconds. */
  readonly now?: () => number;
}

function hubRoutes(
  registry: HubRegistry,
  settings: Settings,
  url: string,
  options: HubOptions,
  logEvents: () => void,
): RequestListener {
  const { log, warn, trustForwardedFor = false, now = Date.now } = options;
  const handler = new CallHandler(registry, url);
  const failures = new FailureRateLimiter();

  function decide(name: CallName, request: IncomingMessage, body: Buffer | undefined): EdgeKey | HubProblem {
    if (!body) return new HubProblem('too-large', `A call's body may have ${MAX_CALL_BYTES} bytes at most.`);
    const callSignature = readCallSignature(
      String(request.headers['signature-input']),
      String(request.headers.signature),
    );
    if (!callSignature)
      return new HubProblem('bad-signature', "The call does not carry an edge's signature.");
    return handler.answer({ name, callSignature, body, now: toSeconds(now()) });
  }

  function enrol(request: IncomingMessage, body: Buffer | undefined): EdgeKey | HubProblem {
    const [caller, at] = [callerOf(request, trustForwardedFor), toSeconds(now())];
    const retryAfter = failures.wait(caller, at);
    if (retryAfter > 0) {
      const detail = `Too many enrolments from this address have failed; try again in ${retryAfter} seconds.`;
      return new HubProblem('too-many-failures', detail, { retryAfter });
    }
    const result = decide('enrol', request, body);
    if (result instanceof HubProblem) {
      failures.count(caller, at);
      // Earlier events are logged first, to keep the log in order.
      logEvents();
      log({ time: formatSeconds(at), event: 'enrol-refused', code: result.code });
    }
    return result;
  }

  async function handleCall(
    name: CallName,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    const body = await readBody(request);
    const result = name === 'enrol' ? enrol(request, body) : decide(name, request, body);
    if (name !== 'standing') logEvents();
    if (result instanceof HubProblem) return result.send(response);
    const { keyId, organisation, member, proofExpires } = result;
    const { productToken } = settings.identity;
    response
      .writeHead(200, { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' })
      .end(JSON.stringify({ keyId, organisation, member, productToken, proofExpires }));
  }

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = pathOf(request);
    const name = path.slice(CALL_PREFIX.length);
    if (path.startsWith(CALL_PREFIX) && Object.hasOwn(CALLS, name)) {
      if (request.method === 'POST') await handleCall(name as CallName, request, response);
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

export interface Hub {
  /** The public origin. */
  readonly url: string;
  readonly listenerUrl: string;
  /** Lets the calls under way finish. */
  close(): Promise<void>;
}

/** Every request is small, so one that is slower than this is only holding a connection. */
const REQUEST_MILLISECONDS = 10_000;

/** How soon the log shows what an owner's command did. */
const POLL_MILLISECONDS = 500;

/** Serves a hub. Its name, address and contact are the `identity` settings. */
export async function startHub(settings: Settings, options: HubOptions): Promise<Hub> {
  const { identity } = settings;
  if (identity.url === undefined ? !isLoopback(identity.listen.host) : basePathOf(identity.url) !== '') {
    throw new UsageError(
      'A hub needs --url: the public https origin, with no path, at which edges and sites reach it.',
    );
  }
  const registry = new HubRegistry(settings.stateDir);
  const server = createServer({ requestTimeout: REQUEST_MILLISECONDS, connectionsCheckingInterval: 1000 });
  const logWaiting = eventLogger(registry, options.log);
  let logFailure: string | undefined;
  const logEvents = (): void => {
    try {
      logWaiting();
      logFailure = undefined;
    } catch (error) {
      if (logFailure !== messageOf(error))
        options.warn(`Cannot bring the log up to date: ${messageOf(error)}.`);
      logFailure = messageOf(error);
    }
  };
  let timer: NodeJS.Timeout | undefined;
  const close = async (): Promise<void> => {
    clearInterval(timer);
    const cut = setTimeout(() => server.closeAllConnections(), REQUEST_MILLISECONDS);
    await once(server.close(), 'close');
    clearTimeout(cut);
    // A hub that failed to start leaves the events to one that does.
    if (timer) logEvents();
    registry.close();
  };
  try {
    const listenerUrl = localUrl(await listen(server, identity.listen, '--listen'));
    const url = identity.url ?? listenerUrl;
    registry.claimName({ url, productToken: identity.productToken });
    server.on('request', hubRoutes(registry, settings, url, options, logEvents));
    timer = setInterval(logEvents, POLL_MILLISECONDS).unref();
    if (!identity.contact && isPublic(url)) options.warn(noContactWarning(url, '--contact'));
    return { url, listenerUrl, close };
  } catch (error) {
    await close();
    throw error;
  }
}
