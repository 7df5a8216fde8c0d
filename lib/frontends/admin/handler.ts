import { readFile } from 'node:fs/promises';
import type { IncomingHttpHeaders, IncomingMessage, RequestListener } from 'node:http';
import type { Metrics } from '../../audit/metrics.js';
import { messageOf } from '../../config/errors.js';
import { PACKAGE_ROOT } from '../../config/package.js';
import { isOwnHost, mayBeForged } from './access.js';
import { answerHistory, answerLatest, answerReport, answerWhy, type HistorySources } from './history.js';
import { isAuthorised, isSetByOperator, tokenFor } from './password.js';
import { json, problem, type Reply, send, text } from './reply.js';
import { answerCheck, answerForget, type SiteActions } from './sites.js';
import { answerStatus, type Health, type StatusSources } from './status.js';

export interface AdminDeps extends StatusSources, HistorySources, SiteActions {
  readonly metrics: Metrics;
  readonly password: () => string;
}

interface AdminRoute {
  /** `signal` says that the client has left. */
  readonly answer: (query: URLSearchParams, signal: AbortSignal) => Reply | Promise<Reply>;
  readonly methods?: readonly string[];
  /** It needs no password. */
  readonly isOpen?: () => boolean;
  /** It contacts a site or searches the history, which no other site's page may set off. */
  readonly isSameOrigin?: boolean;
}

// The page has no build step: it is served from the source tree, and packed from there.
const PAGE_FOLDER = new URL('lib/frontends/admin/page/', PACKAGE_ROOT);
const PAGE_SCRIPTS = [
  'main',
  'api',
  'elements',
  'overview',
  'chart',
  'check',
  'sites',
  'search',
  'history',
  'row',
  'sign-in',
];

const WRONG_HOST = problem(
  403,
  'This listener does not answer to that name: use its address, or add to admin.hosts.',
);
const NO_PASSWORD = problem(
  401,
  'Open the link that "goodguest status" prints, or give the admin password under any user name. Unless you set one, it is in the file admin-password in the state folder.',
  {
    'www-authenticate': 'Basic realm="goodguest admin", charset="UTF-8"',
  },
);
const WRONG_TOKEN = problem(
  401,
  'That link no longer signs in. Open the one that "goodguest status" prints.',
  { 'www-authenticate': 'Bearer error="invalid_token"' },
);
const NO_ROUTE = problem(
  404,
  'The admin listener has /, /status, /history, /latest, /why, /report, /check, /forget, /metrics, /healthz and /readyz.',
);
const FORGED = problem(403, 'In a browser, use the status page; or send the header "Goodguest-Check: 1".');

const always = (): boolean => true;

/** The admin listener's routes. See docs/reference/admin.md. */
export function adminHandler(deps: AdminDeps): RequestListener {
  const routes = new Map<string, AdminRoute>([
    ['/healthz', { isOpen: always, answer: () => text('text/plain', 'ok\n') }],
    ['/readyz', { isOpen: always, answer: () => answerReadiness(deps.health()) }],
    [
      '/metrics',
      {
        // Metrics name no site, and a scraper cannot know a password that the proxy made.
        isOpen: () => !isSetByOperator(deps.settings().admin),
        answer: async () => text('text/plain; version=0.0.4', await deps.metrics.render()),
      },
    ],
    ['/status', { answer: (query) => answerStatus(deps, query) }],
    ['/history', { isSameOrigin: true, answer: (query, signal) => answerHistory(deps, query, signal) }],
    ['/latest', { answer: (query) => answerLatest(deps, query) }],
    ['/why', { isSameOrigin: true, answer: (query, signal) => answerWhy(deps, query, signal) }],
    ['/report', { isSameOrigin: true, answer: (query, signal) => answerReport(deps, query, signal) }],
    ['/check', { isSameOrigin: true, answer: (query) => answerCheck(deps, query) }],
    ['/forget', { isSameOrigin: true, methods: ['POST'], answer: (query) => answerForget(deps, query) }],
    ['/token', { isSameOrigin: true, answer: () => json({ token: tokenFor(deps.password()) }) }],
    ['/', { answer: () => readPageFile('index.html', 'text/html') }],
    ['/sign-in', pageFile('index.html', 'text/html')],
    ['/page/style.css', pageFile('style.css', 'text/css')],
    ['/page/icon.svg', pageFile('icon.svg', 'image/svg+xml')],
    ...PAGE_SCRIPTS.map((name) => [`/page/${name}.js`, pageFile(`${name}.js`, 'text/javascript')] as const),
  ]);

  async function answer(
    { url = '', method = '', headers }: IncomingMessage,
    signal: AbortSignal,
  ): Promise<Reply> {
    if (!isOwnHost(headers.host, deps.settings().admin)) return WRONG_HOST;
    const [path = '', ...query] = url.split('?');
    const route = routes.get(path);
    if (!route) return NO_ROUTE;
    const { methods = ['GET', 'HEAD'], isOpen, isSameOrigin } = route;
    if (!methods.includes(method))
      return problem(405, `Use ${methods.join(' or ')}.`, { allow: methods.join(', ') });
    // A browser sends a password that it remembers with a forged request too.
    if (isSameOrigin && mayBeForged(headers)) return FORGED;
    if (!isOpen?.() && !isAuthorised(headers.authorization, deps.password()))
      return askToSignIn(path, headers);
    return route.answer(new URLSearchParams(query.join('?')), signal);
  }

  return (request, response) => {
    const departure = new AbortController();
    response.on('close', () => departure.abort());
    void answer(request, departure.signal)
      .catch((error) => problem(500, messageOf(error)))
      .then((reply) => send(response, reply));
  };
}

/** The status page has a form for the password, which the browser's own dialog would hide. */
async function askToSignIn(path: string, headers: IncomingHttpHeaders): Promise<Reply> {
  if (/^bearer /i.test(headers.authorization ?? '')) return WRONG_TOKEN;
  if (headers['goodguest-check'] === 'page')
    return { ...NO_PASSWORD, headers: { 'www-authenticate': 'Bearer' } };
  if (path !== '/' || !headers.accept?.includes('text/html')) return NO_PASSWORD;
  // A reader who has only a sign-in link cancels the dialog, and gets that form.
  return { ...(await readPageFile('index.html', 'text/html')), status: 401, headers: NO_PASSWORD.headers };
}

function answerReadiness({ notReady }: Health): Reply {
  return notReady === undefined ? text('text/plain', 'ok\n') : problem(503, notReady);
}

/** The page's files hold no data, and it is their script that signs in. At `/` the browser asks for the password. */
function pageFile(name: string, type: string): AdminRoute {
  return { isOpen: always, answer: () => readPageFile(name, type) };
}

async function readPageFile(name: string, type: string): Promise<Reply> {
  return text(type, await readFile(new URL(name, PAGE_FOLDER)));
}
