import { anyAgent, head, leaving, literal, patient } from './clients.js';
import { LARGE, PAGE, PAGE_BOMB, PERSONAL_PAGES, UNTIDY } from './sites.js';

const [OK, CUT, LEFT, FAILED] = ['200', 'cut', 'left', 'upstream-failed'];
const post = patient({ method: 'POST', body: 'x'.repeat(5000) });
const http10 = literal((url) => head(url, { version: '1.0' }));
const halfUpload = (url) => `${head(url, { method: 'POST', fields: 'Content-Length: 1000\r\n' })}half`;
// Read by its chunks, this body ends at once, and a second request follows.
const ambiguousUpload = literal((url) => {
  const body = `0\r\n\r\n${head(new URL('/private/hidden', url).href)}`;
  return (
    head(url, {
      method: 'POST',
      fields: `Content-Length: ${body.length}\r\nTransfer-Encoding: chunked\r\n`,
    }) + body
  );
});

/**
 * `endings` are those that a sound proxy may give; a 200 must bring exactly `body`, or one of them.
 * A row that `isShared` repeats its URL, so that the page cache comes into play.
 */
const row = (name, site, path, endings, { client = patient(), ...rest } = {}) => ({
  name,
  site,
  path,
  endings,
  client,
  ...rest,
});

/** Half of all requests: whatever else goes on, these must work. */
export const ORDINARY = [
  row('A page', 'sound', '/page', [OK], { body: PAGE }),
  row('A page over TLS', 'secure', '/page', [OK], { body: PAGE }),
  row('An upload', 'sound', '/echo', [OK], { client: post, body: PAGE }),
];

const trainer = patient({ agent: 'trainer' });
const cached = (name, path, endings, options) =>
  row(`Cache: ${name}`, 'secure', path, endings, { isShared: true, body: PAGE, ...options });
const personal = (name, site, path, fieldsWith) =>
  row(`Private: ${name}`, site, path, [OK], {
    isShared: true,
    client: anyAgent(fieldsWith),
    body: PERSONAL_PAGES,
  });
const purchase = (name, site, path, endings, options) =>
  row(`Payment: ${name}`, site, path, [...endings, 'budget-exceeded'], {
    needsStore: true,
    client: anyAgent(),
    body: PERSONAL_PAGES,
    ...options,
  });

export const PACED = row('Crawl-delay', 'paced', '/page', [OK, 'crawl-delay'], {
  body: PAGE,
  needsStore: true,
});

export const PURCHASES = [
  purchase('a page', 'shop', '/priced', [OK]),
  purchase('a page that looks cacheable', 'shop', '/priced', [OK], { isShared: true }),
  purchase('a page at another host', 'otherShop', '/priced', [OK]),
  purchase('charged, then cut', 'shop', '/priced-and-cut', [CUT, FAILED]),
  purchase('the price rises', 'otherShop', '/rising', ['402']),
  purchase('above the cap for a page', 'shop', '/dear', []),
];

export const FAULTS = [
  row('Disallowed path', 'sound', '/private/a', ['robots-disallow']),
  row('Disallowed path, respelled', 'secure', '/a/..//%70rivate;x/a', ['robots-disallow']),
  row('Path that the licence prohibits', 'sound', '/licensed/a', ['licence-prohibits']),

  row('Site: bad status line', 'broken', '/bad-status', [FAILED]),
  row('Site: not HTTP', 'broken', '/not-http', [FAILED]),
  row('Site: two lengths', 'broken', '/two-lengths', [FAILED]),
  row('Site: reset', 'broken', '/reset', [FAILED]),
  row('Site: silence', 'broken', '/silent', ['upstream-timeout']),
  row('Site: body cut short of its length', 'broken', '/cut-length', [CUT, FAILED]),
  row('Site: chunks cut', 'broken', '/cut-chunks', [CUT, FAILED]),
  row('Site: chunks cut, HTTP/1.0 client', 'broken', '/cut-chunks', [CUT, FAILED], { client: http10 }),
  row('Site: cut in the <head>', 'broken', '/cut-head', [CUT, FAILED]),
  row('Site: reset late in the body', 'broken', '/cut-late', [CUT, FAILED]),
  row('Site: compression bomb', 'broken', '/bomb', [OK], { body: PAGE_BOMB }),
  row('Site: closes a pooled connection, GET', 'hangingUp', '/page', [OK], { body: PAGE }),
  row('Site: closes a pooled connection, POST', 'hangingUp', '/page', [OK, FAILED], {
    client: post,
    body: PAGE,
  }),

  row('robots.txt: drips', 'drippingRobots', '/page', ['robots-unreachable']),
  row('robots.txt: compression bomb', 'bombRobots', '/page', ['robots-disallow']),
  row('robots.txt: cut, reset or 500', 'flakyRobots', '/private/a', [
    'robots-disallow',
    'robots-unreachable',
  ]),
  row('robots.txt: costly', 'costlyRobots', `/private/${'a'.repeat(2000)}`, [
    'robots-disallow',
    'terms-too-costly',
  ]),
  row('Licence: cut, 500 or drips', 'flakyLicence', '/licensed/a', [
    'licence-prohibits',
    'licence-unreadable',
  ]),
  PACED,

  ...Object.keys(UNTIDY).map((name, n) =>
    row(`Untidy: ${name}`, 'untidy', `/untidy/${n}`, [OK], { body: PAGE }),
  ),
  row('Untidy: a rule in robots.txt', 'untidy', '/private/a', ['robots-disallow']),
  row('Untidy: terms in a field', 'untidy', '/reserved', ['usage-disallowed'], { client: trainer }),

  cached('a page', '/cacheable', [OK]),
  cached('a large page', '/large', [OK], { body: LARGE }),
  cached('a page that is cut', '/cacheable-and-cut', [CUT, FAILED]),
  cached('a client leaves a shared fetch', '/cacheable', [LEFT], { client: leaving(30) }),
  cached('a page not for training, to the reader', '/not-for-training', [OK]),
  cached('a page not for training, to the trainer', '/not-for-training', ['usage-disallowed'], {
    client: trainer,
  }),

  personal('a cookie', 'secure', '/by-credentials', (secret) => ({ cookie: secret })),
  personal('Authorization', 'secure', '/by-credentials', (secret) => ({ authorization: `Bearer ${secret}` })),
  personal('an API key', 'secure', '/by-credentials', (secret) => ({ 'x-api-key': secret })),
  personal('an account', 'members', '/by-credentials'),
  personal('Cache-Control: private', 'secure', '/marked-private'),
  personal('Cache-Control: no-store', 'secure', '/marked-no-store'),
  personal('Set-Cookie', 'secure', '/sets-cookie'),
  personal('Vary', 'secure', '/varies'),

  ...PURCHASES,

  row('Client: stalls', 'sound', '/large', [OK], { client: patient({ stallMs: 300 }), body: LARGE }),
  row('Client: length and chunks', 'sound', '/echo', ['bad-request'], { client: ambiguousUpload }),
  row('Client: leaves in its head', 'sound', '/page', [LEFT], {
    client: leaving(50, (url) => head(url).slice(0, -4)),
  }),
  row('Client: leaves in its upload', 'sound', '/echo', [LEFT], { client: leaving(100, halfUpload) }),
  row('Client: leaves during a probe', 'drippingRobots', '/page', [LEFT], { client: leaving(100) }),
  row('Client: leaves while it waits its turn', 'paced', '/page', [LEFT], { client: leaving(100) }),
  row('Client: leaves before the answer', 'broken', '/silent', [LEFT], { client: leaving(100) }),
  row('Client: leaves in the <head>', 'broken', '/endless-head', [LEFT], { client: leaving(200) }),
  row('Client: leaves in the body', 'secure', '/large', [LEFT], { client: leaving(100) }),
  row('Client: leaves an event stream', 'sound', '/events', [LEFT], { client: leaving(200) }),
];
