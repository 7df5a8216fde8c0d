import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { truncateSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { manners, write } from '../../outbound/lenient-parser/slips.js';
import { dial } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { save } from '../../support/files.js';
import { raw, startSite } from '../../support/site.js';
import { FORBIDDEN, html, linkTo, NO_PRIVATE } from '../../support/terms.js';
import { allVariants } from '../../support/variants.js';

const proxy = await serve(t);
const PAGE = html('').body;
const LINK = '<link rel="license" type="application/rsl+xml" href="/closed.xml">';
const ENV = { PATH: process.env.PATH };

const curl = (...args) =>
  new Promise((resolve) =>
    execFile('curl', ['-qs', '-m', '30', ...args], { encoding: 'latin1', env: ENV }, (error, text) =>
      resolve({ exit: error?.code ?? 0, text }),
    ),
  );

t.test(
  'with slips in pages, robots.txt and licences, the agent gets what curl gets, and terms bind',
  async (t) => {
    let readByCurl = 0;
    // A compressor that was never closed cannot be told from a cut, unless HTTP says where the body ends.
    const knowable = manners.filter(
      (manner) => !/never closed/.test(manner.coding) || write(manner, '').isFramed,
    );
    const property = fc.asyncProperty(manners, knowable, knowable, async (ofPages, ofRobots, ofLicence) => {
      const page = (text, ...fields) => write(ofPages, text, ['Content-Type: text/html', ...fields]);
      const site = await startSite(t, {
        '/robots.txt': raw(write(ofRobots, NO_PRIVATE).wire),
        '/closed.xml': raw(write(ofLicence, FORBIDDEN).wire),
        '/a': raw(page(PAGE).wire),
        '/in-head': raw(page(html(LINK).body).wire),
        '/in-field': raw(page(PAGE, `Link: ${linkTo('/closed.xml').link.replace(' ', '\r\n ')}`).wire),
        '/no-use': raw(page(PAGE, 'Content-Usage : ai-use=n').wire),
      });
      const [direct, proxied] = await Promise.all([
        curl(`${site.url}/a`),
        curl('-x', proxy.url, `${site.url}/a`),
      ]);
      if (direct.exit === 0 && ++readByCurl) assert.deepEqual(proxied, direct);
      // Node's client is strict, so this also shows that the answer is clean.
      const answer = await proxy.get(`${site.url}/a`);
      assert.deepEqual([answer.status, answer.body.toString('latin1')], [200, page(PAGE).body]);
      const codes = [];
      for (const path of ['/private', '/in-head', '/in-field', '/no-use'])
        codes.push((await proxy.get(site.url + path)).code);
      assert.deepEqual(codes, [
        'robots-disallow',
        'licence-prohibits',
        'licence-prohibits',
        'usage-disallowed',
      ]);
    });
    const numRuns = Number(process.env.FUZZ_RUNS ?? (allVariants ? 30 : 12));
    await fc.assert(property, { seed: 9110, numRuns, endOnFailure: true });
    t.ok(readByCurl > numRuns / 3, `curl itself read ${readByCurl} of ${numRuns} sites`);
  },
);

for (const tls of [false, true]) {
  t.test(
    `an early answer to a large upload reaches the client ${tls ? 'over TLS' : 'in plain'}`,
    async (t) => {
      const site = await startSite(t, {}, { tls });
      const file = save('upload', '');
      truncateSync(file, 20 << 20);
      const DENIED = 'HTTP/1.1 401 Unauthorized\r\n';
      for (const [name, answer, isClosed] of [
        ['and a reset', `${DENIED}Content-Length: 6\r\n\r\nlog in`, true],
        ['that a reset ends', `${DENIED}\r\nlog in`, true],
        ['from a site that stops reading', `${DENIED}Content-Length: 6\r\n\r\nlog in`, false],
      ]) {
        site.pages['/put'] = ({ socket }) => socket.write(answer, () => isClosed && socket.destroy());
        for (const field of [
          'Expect: 100-continue',
          'Expect:',
          'Connection: close',
          'Transfer-Encoding: chunked',
        ]) {
          const asked = ['--request-target', `${site.url}/put`, `${proxy.url}/put`];
          const heard = await curl('-T', file, '-H', field, '-w', ' %{http_code}', ...asked);
          t.strictSame(heard, { exit: 0, text: 'log in 401' }, `${name}, with ${field}`);
        }
      }
    },
  );
}

t.test('a client that reads only after its upload, on a connection that closes, is answered', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': NO_PRIVATE,
    '/put': (_request, response) => response.writeHead(413).end(),
  });
  const upload = Buffer.alloc(30 << 20);
  for (const [path, status] of [
    ['/put', 413],
    ['/private', 403],
  ]) {
    const { socket, say } = dial(t, proxy.url);
    socket.allowHalfOpen = true;
    const head = `PUT ${site.url}${path} HTTP/1.1\r\nConnection: close\r\nContent-Length: ${upload.length + 1}`;
    t.match(await say(`${head}\r\n\r\na`), `HTTP/1.1 ${status}`);
    await t.resolves(once(socket.end(upload), 'finish'), 'the upload meets no reset');
  }
});

t.test('a body that is known to be broken before it is relayed is a 502 that names the cause', async (t) => {
  const site = await startSite(t, {
    '/a': raw('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\n'),
  });
  t.match(await proxy.get(`${site.url}/a`), { status: 502, problem: { detail: /chunks are not framed/ } });
});
