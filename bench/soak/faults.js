import { head, leaving, literal, patient } from './clients.js';
import { LARGE, PAGE, PAGE_BOMB } from './sites.js';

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

/** `endings` are those that a sound proxy may give; a 200 must bring exactly `body`. */
const row = (name, site, path, endings, { client = patient(), body } = {}) => ({
  name,
  site,
  path,
  endings,
  client,
  body,
});

/** Half of all requests: whatever else goes on, these must work. */
export const ORDINARY = [
  row('A page', 'sound', '/page', [OK], { body: PAGE }),
  row('A page over TLS', 'secure', '/page', [OK], { body: PAGE }),
  row('An upload', 'sound', '/echo', [OK], { client: post, body: PAGE }),
];

export const FAULTS = [
  row('Disallowed path', 'sound', '/private/a', ['robots-disallow']),
  row('Disallowed path, respelled', 'secure', '/a/..//%70rivate;x/a', ['robots-disallow']),
  row('Path that the licence prohibits', 'sound', '/licensed/a', ['licence-prohibits']),

  row('Site: bad status line', 'broken', '/bad-status', [FAILED]),
  row('Site: bad header', 'broken', '/bad-header', [FAILED]),
  row('Site: not HTTP', 'broken', '/not-http', [FAILED]),
  row('Site: two lengths', 'broken', '/two-lengths', [FAILED]),
  row('Site: length and chunks', 'broken', '/length-and-chunks', [FAILED]),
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
  row('Crawl-delay', 'paced', '/page', [OK, 'crawl-delay'], { body: PAGE }),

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
