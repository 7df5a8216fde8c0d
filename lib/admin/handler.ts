import { readFile } from 'node:fs/promises';
import type { IncomingMessage, RequestListener } from 'node:http';
import type { Metrics } from '../audit/metrics.js';
import { messageOf } from '../config/usage-error.js';
import { isOwnHost } from './callers.js';
import { answerCheck, type Check } from './check.js';
import { problem, type Reply, send } from './reply.js';
import { answerStatus, type StatusSources } from './status.js';

export interface AdminParts extends StatusSources {
  readonly metrics: Metrics;
  readonly check: Check;
}

type Route = (query: URLSearchParams, request: IncomingMessage) => Reply | Promise<Reply>;

// The page has no build step: it is served from the source tree, and packed from there.
const PAGE_FOLDER = new URL('../../lib/admin/page/', import.meta.url);

/** The admin listener's routes. See docs/monitoring.md. */
export function adminHandler(parts: AdminParts): RequestListener {
  const routes = new Map<string, Route>([
    ['/healthz', () => text('text/plain', 'ok\n')],
    ['/metrics', async () => text('text/plain; version=0.0.4', await parts.metrics.render())],
    ['/check', (query, { headers }) => answerCheck(parts.check, query, headers)],
    ['/status', (query) => answerStatus(parts, query)],
    ['/', pageFile('index.html', 'text/html')],
    ['/page/style.css', pageFile('style.css', 'text/css')],
    ['/page/icon.svg', pageFile('icon.svg', 'image/svg+xml')],
    ...['main', 'elements', 'chart', 'decisions', 'check'].map(
      (name) => [`/page/${name}.js`, pageFile(`${name}.js`, 'text/javascript')] as const,
    ),
  ]);

  async function answer(request: IncomingMessage): Promise<Reply> {
    if (!isOwnHost(request.headers.host, parts.settings().admin)) {
      return problem(
        403,
        'This listener does not answer to that name: use its address, or add to admin.hosts.',
      );
    }
    const [path = '', ...query] = (request.url ?? '').split('?');
    const route = routes.get(path);
    if (!route) return problem(404, 'The admin listener has /, /status, /check, /metrics and /healthz.');
    if (request.method !== 'GET' && request.method !== 'HEAD') return problem(405, 'Use GET or HEAD.');
    return route(new URLSearchParams(query.join('?')), request);
  }

  return (request, response) => {
    void answer(request)
      .catch((error) => problem(500, messageOf(error)))
      .then((reply) => send(response, reply));
  };
}

function text(type: string, body: Reply['body']): Reply {
  return { status: 200, type: `${type}; charset=utf-8`, body };
}

function pageFile(name: string, type: string): Route {
  return async () => text(type, await readFile(new URL(name, PAGE_FOLDER)));
}
