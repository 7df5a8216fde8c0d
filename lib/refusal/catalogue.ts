export interface Entry {
  readonly status: number;
  /** Also the reason phrase, which is all that most clients show. */
  readonly title: string;
  /** The error type for `Proxy-Status` (RFC 9209 §2.3). */
  readonly proxyError: string;
  /** What to do, and whether a retry can help. A refusal may bring a more exact one. */
  readonly remedy: string;
}

const DENIED = 'http_request_denied';
const INTERNAL = 'proxy_internal_error';

export const CATALOGUE = {
  'robots-disallow': {
    status: 403,
    title: 'Disallowed by robots.txt',
    proxyError: DENIED,
    remedy: 'Use another source. Retrying or respelling the URL will not help.',
  },
  'robots-unreachable': {
    status: 403,
    title: 'Cannot read robots.txt',
    proxyError: DENIED,
    remedy: 'Check the host name, then retry after the time in Retry-After, or use another source.',
  },
  'path-ambiguous': {
    status: 403,
    title: 'Path too ambiguous to judge',
    proxyError: DENIED,
    remedy:
      'Ask for the plain path, without doubled slashes, dot segments, semicolons or encoded separators. Retrying this URL will not help.',
  },
  'terms-too-costly': {
    status: 403,
    title: "Site's rules too costly to match",
    proxyError: DENIED,
    remedy:
      'Use a shorter URL or another source; retrying will not help. The operator can raise limits.decisionWork.',
  },
  'terms-unreadable': {
    status: 403,
    title: "Cannot read the site's terms",
    proxyError: DENIED,
    remedy: 'Retry later, or use another source. The site may forbid this use, and the proxy does not guess.',
  },
  'usage-disallowed': {
    status: 403,
    title: 'Use disallowed by the site',
    proxyError: DENIED,
    remedy: 'Use another source. The site rules out this use, so retrying will not help.',
  },
  'licence-prohibits': {
    status: 403,
    title: "Use not granted by the site's licence",
    proxyError: DENIED,
    remedy: 'Use another source, or ask the publisher for a licence. Retrying will not help.',
  },
  'licence-payment': {
    status: 403,
    title: "Site's licence requires payment",
    proxyError: DENIED,
    remedy:
      'Use another source, or tell the operator, who can get a licence from the publisher and record it under accounts. Retrying will not help.',
  },
  'licence-reporting': {
    status: 403,
    title: "Site's licence demands reports that cannot be made",
    proxyError: DENIED,
    remedy: 'Use another source. Retrying will not help.',
  },
  'licence-unreadable': {
    status: 403,
    title: "Cannot read the site's licence",
    proxyError: DENIED,
    remedy: 'Use another source. A retry helps only once the site serves a licence that can be read.',
  },
  'budget-exceeded': {
    status: 403,
    title: "Page costs more than the operator's budget allows",
    proxyError: DENIED,
    remedy: 'Use another source, or ask the operator to change the setting budget. Retrying will not help.',
  },
  'crawl-delay': {
    status: 429,
    title: "Too soon for the site's Crawl-delay",
    proxyError: DENIED,
    remedy: 'Retry after the time in Retry-After. Other sites are not affected.',
  },
  'back-off': {
    status: 429,
    title: 'Site asked for a pause',
    proxyError: DENIED,
    remedy: 'Retry after the time in Retry-After. Every page of this host is held back; other sites are not.',
  },
  'rate-limited': {
    status: 429,
    title: "Over the operator's rate limit",
    proxyError: DENIED,
    remedy: 'Retry after the time in Retry-After, and ask less often.',
  },
  'private-address': {
    status: 403,
    title: 'Private address refused',
    proxyError: 'destination_ip_prohibited',
    remedy:
      'Retrying will not help. The operator can list the address in network.allowPrivate (or pass --allow-private).',
  },
  'host-denied': {
    status: 403,
    title: "Host denied by the operator's rules",
    proxyError: DENIED,
    remedy: 'Use another host, or ask the operator to change the rules. Retrying will not help.',
  },
  'tunnel-refused': {
    status: 403,
    title:
      'No tunnels: ask for the http:// URL (the proxy adds TLS) or use a client that works with goodguest run',
    proxyError: DENIED,
    remedy:
      'Ask for the same URL with http:// and the proxy opens TLS itself. Under "goodguest run" or "goodguest env", Node, Python, Chromium, curl, wget and git do so by themselves; docs/reference/clients.md#recipes covers other clients, such as Go and Rust. Retrying CONNECT will not help.',
  },
  'proxy-auth-required': {
    status: 407,
    title: 'Proxy credentials required',
    proxyError: DENIED,
    remedy:
      "Put the agent's name and password in the proxy URL (http://NAME:PASSWORD@HOST:PORT), then retry.",
  },
  'bad-request': {
    status: 400,
    title: 'Not a valid proxy request',
    proxyError: 'http_request_error',
    remedy: 'Correct the request. Retrying it unchanged will not help.',
  },
  'signing-unavailable': {
    status: 503,
    title: 'Proxy cannot sign requests',
    proxyError: 'proxy_configuration_error',
    remedy:
      'Tell the operator, who can run "goodguest status". Retrying will not help until it is put right.',
  },
  overloaded: {
    status: 503,
    title: 'Proxy overloaded',
    proxyError: 'connection_limit_reached',
    remedy: 'Retry shortly, with fewer requests at once.',
  },
  'store-unavailable': {
    status: 503,
    title: "Proxy's store unavailable",
    proxyError: INTERNAL,
    remedy: 'Retry shortly: service resumes when the store is back. If it lasts, tell the operator.',
  },
  'internal-error': {
    status: 500,
    title: 'Fault in the proxy',
    proxyError: INTERNAL,
    remedy: 'A retry may help. Give the operator this id: the fault is in the log.',
  },
  'upstream-failed': {
    status: 502,
    title: 'Site failed to answer',
    proxyError: 'destination_unavailable',
    remedy: "The fault is the site's or the network's, not a rule. Retrying later may help.",
  },
  'redirect-loop': {
    status: 502,
    title: 'Site redirects between http and https',
    proxyError: 'proxy_loop_detected',
    remedy: 'Use another source. Retrying the same request will not help.',
  },
  'upstream-timeout': {
    status: 504,
    title: 'Site took too long',
    proxyError: 'http_response_timeout',
    remedy: 'The site is slow or down; no rule forbids the page. Retrying later may help.',
  },
  'not-cached': {
    status: 504,
    title: 'Not in the cache',
    proxyError: DENIED,
    remedy: 'Send the request without "Cache-Control: only-if-cached" to have the page fetched.',
  },
} as const satisfies Record<string, Entry>;

export type RefusalCode = keyof typeof CATALOGUE;
