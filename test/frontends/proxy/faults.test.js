import assert from 'node:assert/strict';
import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { dial, open } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { raw, startSite } from '../../support/site.js';
import { FORBIDDEN, FREE, html, licensedSite, linkTo } from '../../support/terms.js';
import { eventually, sleep } from '../../support/wait.js';

const limits = { connectionsPerHost: 1 };
const proxy = await serve(t, { limits });
const site = await startSite(t);
const OK = 'HTTP/1.1 200 OK\r\n';

// With one connection a host, a slot that a fault had leaked would hang this.
t.afterEach(async () => assert.equal((await proxy.get(`${site.url}/a`)).text, 'hello'));

t.test('an answer that is not HTTP is a 502 with none of its text', async (t) => {
  for (const answer of [
    '',
    'SECRET\r\n\r\n',
    'HTTP/1.1 SECRET\r\n\r\n',
    'HTTP/1.1 099 SECRET\r\n\r\n',
    'HTTP/1.1 101 SECRET\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n',
    `${OK}A: SECRET\0\r\n\r\n`,
    `${OK}A: ${'SECRET'.repeat(20_000)}\r\n\r\n`,
    `${OK}Content-Length: 6\r\nContent-Length: 5\r\n\r\nSECRET`,
    `${OK}A: SECRET`,
  ]) {
    site.pages['/broken'] = raw(answer);
    const response = await proxy.get(`${site.url}/broken`);
    t.match(
      response,
      { status: 502, code: 'upstream-failed', problem: { requested: true } },
      JSON.stringify(answer.slice(0, 60)),
    );
    t.notMatch(response.text, /SECRET/);
    t.equal((await proxy.recordOf(response)).outcome, 'failed');
  }
});

t.test('odd but valid answers are relayed', async (t) => {
  for (const answer of [
    'HTTP/1.0 200 OK\r\n\r\nwhole',
    'HTTP/1.1 200\r\nConnection: close\r\n\r\nwhole',
    'HTTP/1.1 200 Tr\xe8s bien\r\nConnection: close\r\n\r\nwhole',
    `HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n${OK}Connection: close\r\n\r\nwhole`,
    `HTTP/1.1 100 Continue\r\n\r\n${OK}Connection: close\r\n\r\nwhole`,
    `${OK}Transfer-Encoding: chunked\r\nTrailer: A\r\nConnection: close\r\n\r\n5;x=y\r\nwhole\r\n0\r\nA: b\r\n\r\n`,
  ]) {
    site.pages['/odd'] = raw(answer);
    t.match(
      await proxy.get(`${site.url}/odd`),
      { status: 200, text: /^whole$/ },
      JSON.stringify(answer.slice(0, 60)),
    );
  }
});

t.test('a cut body is never passed off as whole', async (t) => {
  for (const [begun, end] of [
    ['Content-Length: 100\r\n\r\npart', 'end'],
    ['Content-Length: 100\r\nConnection: close\r\n\r\npart', 'end'],
    ['Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n', 'end'],
    ['Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n4\r\npart\r\n', 'end'],
    ['Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n', 'resetAndDestroy'],
    ['Connection: close\r\n\r\npart', 'resetAndDestroy'],
  ]) {
    let connection;
    site.pages['/cut'] = ({ socket }) => (connection = socket).write(OK + begun);
    const [response] = await once(
      open(proxy.url, `${site.url}/cut`)
        .on('error', () => {})
        .end(),
      'response',
    );
    connection[end]();
    await t.rejects(response.toArray(), `${JSON.stringify(begun)}, then ${end}`);
    t.match(await proxy.recordOf(response), { outcome: 'failed', code: 'upstream-failed' });
  }
});

t.test('a client that takes a cut body gets all that came, and sees that it is cut', async (t) => {
  const start = gzipSync('<body>part').subarray(0, -8);
  const head = `${OK}Content-Type: text/html\r\nContent-Encoding: gzip\r\nContent-Length: 100\r\n\r\n`;
  site.pages['/early'] = ({ socket }) => socket.end(Buffer.concat([Buffer.from(head), start]));
  const request = open(proxy.url, `${site.url}/early`, { headers: { 'goodguest-partial': '1' } });
  const [response] = await once(request.on('error', () => {}).end(), 'response');
  const chunks = [];
  response.on('data', (chunk) => chunks.push(chunk));
  await t.rejects(once(response, 'end'), /aborted/);
  t.same(Buffer.concat(chunks), start);
});

t.test('bytes after an answer are not taken for the next one', async (t) => {
  site.pages['/extra'] = ({ socket }) =>
    socket.write(`${OK}Content-Length: 2\r\n\r\nok${OK}Content-Length: 6\r\n\r\nforged`);
  t.equal((await proxy.get(`${site.url}/extra`)).text, 'ok');
});

t.test('a pooled connection that the site closes: only an idempotent request is repeated', async (t) => {
  for (const [method, status, tries] of [
    ['GET', 200, 2],
    ['DELETE', 200, 2],
    ['POST', 502, 1],
  ]) {
    await proxy.get(`${site.url}/a`);
    const signatures = new Set();
    site.pages['/stale'] = ({ socket, headers }, response) =>
      signatures.add(headers.signature).size === 1 ? socket.destroy() : response.end();
    t.same(
      [(await proxy.get(`${site.url}/stale`, { method })).status, signatures.size],
      [status, tries],
      method,
    );
  }
});

t.test('a site that answers before it has read an upload is heard', async (t) => {
  site.pages['/early'] = (_request, response) => response.writeHead(413).end('too large');
  const upload = open(proxy.url, `${site.url}/early`, { method: 'PUT' }).on('error', () => {});
  upload.write('the start');
  t.equal((await once(upload, 'response'))[0].statusCode, 413);
  upload.destroy();
});

t.test('a client that leaves lets go of the site, at each step', async (t) => {
  const steps = {
    'while it uploads': { request: 'PUT', fields: 'Content-Length: 100\r\n\r\npart' },
    'before the answer': {},
    'within the head of a page': { answer: `${OK}Content-Type: text/html\r\n\r\n<head><title>` },
    'within the body': { answer: `${OK}\r\npart` },
  };
  for (const [index, [step, { request = 'GET', fields = '\r\n', answer = '' }]] of Object.entries(
    steps,
  ).entries()) {
    let connection;
    site.pages[`/left/${index}`] = ({ socket }) => (connection = socket).write(answer);
    const { socket } = dial(t, proxy.url);
    socket.write(`${request} ${site.url}/left/${index} HTTP/1.1\r\n${fields}`);
    await eventually(() => connection);
    await sleep(50);
    socket.destroy();
    await eventually(() => connection.destroyed, `the connection to close ${step}`);
    const { outcome } = await eventually(() =>
      proxy.records().find(({ url }) => url.endsWith(`/left/${index}`)),
    );
    t.equal(outcome, 'failed', step);
  }
});

t.test('a request that could be framed two ways reaches no site', async (t) => {
  for (const fields of [
    'Content-Length: 5\r\nTransfer-Encoding: chunked',
    'Content-Length: 5\r\nContent-Length: 0',
    'Transfer-Encoding: gzip, chunked',
    'Transfer-Encoding : chunked',
  ]) {
    const heard = await dial(t, proxy.url).say(
      `POST ${site.url}/framed HTTP/1.1\r\n${fields}\r\n\r\n0\r\n\r\n`,
    );
    t.match(heard, /^HTTP\/1.1 400 [^]*Goodguest-Refusal: bad-request/, fields);
  }
  t.notOk(site.last('/framed'));
});

t.test('a probe that drips is given up, and delays no other site', async (t) => {
  const drip = (_request, response) => {
    const timer = setInterval(() => response.write(' '), 50);
    response.on('close', () => clearInterval(timer));
  };
  const slow = [await startSite(t, { '/robots.txt': drip }), await licensedSite(t, drip)];
  // The limit is short only here, so that a slow machine trips it in no other test.
  await proxy.reloadWith({ limits: { ...limits, probeSeconds: 3 } });
  const refusals = Promise.all(slow.map(async ({ url }) => (await proxy.get(`${url}/a`)).code));
  t.equal((await Promise.race([refusals, proxy.get(`${site.url}/a`)])).status, 200);
  t.same(await refusals, ['robots-unreachable', 'licence-unreadable']);
  await proxy.reloadWith({ limits });
});

t.test('a compression bomb is read only as far as the limits', async (t) => {
  const spaces = gzipSync(Buffer.alloc(16 << 20, ' '));
  const bomb = (start, headers) => ({
    headers: { ...headers, 'content-encoding': 'gzip' },
    body: Buffer.concat([gzipSync(start), ...Array(256).fill(spaces)]),
  });
  const page = bomb('<head></head><body>', html('').headers);
  const bombed = await startSite(t, {
    '/robots.txt': bomb('User-agent: *\nDisallow: /private\n'),
    '/a': page,
    '/endless-head': bomb('<head>', html('').headers),
  });
  t.equal((await proxy.get(`${bombed.url}/private`)).code, 'robots-disallow');
  t.ok((await proxy.get(`${bombed.url}/a`)).body.equals(page.body), 'a page is relayed as it came');
  t.equal((await proxy.get(`${bombed.url}/endless-head`)).code, 'terms-unreadable');
  t.equal((await proxy.get(`${(await licensedSite(t, bomb(FORBIDDEN))).url}/a`)).code, 'licence-unreadable');
});

t.test('what a site does while its answer is held back is seen for what it is', async (t) => {
  const licensor = await startSite(t);
  const held = (name, fields, bytes, end) => {
    licensor.pages[name] = (_request, response) => setTimeout(() => response.end(FREE), 400);
    site.pages[name] = ({ socket }) => {
      socket.write(`${OK}Link: ${linkTo(licensor.url + name).link}\r\n${fields}\r\n${'a'.repeat(bytes)}`);
      setTimeout(() => socket[end](), 100);
    };
    return proxy.get(site.url + name);
  };
  t.equal((await held('/closed', 'Content-Length: 80000\r\n', 80_000, 'end')).body.length, 80_000);
  t.equal((await held('/ended', '', 2_000_000, 'end')).body.length, 2_000_000);
  await t.rejects(held('/reset', '', 2_000_000, 'resetAndDestroy'));
});

t.test('a 304 may state the length of the page', async (t) => {
  site.pages['/same'] = raw('HTTP/1.1 304 Same\r\nContent-Type: text/html\r\nContent-Length: 50\r\n\r\n');
  t.equal((await proxy.get(`${site.url}/same`)).status, 304);
});

t.test('when a site resets during an upload, the client can finish it and read why', async (t) => {
  site.pages['/reset'] = ({ socket }) => setTimeout(() => socket.resetAndDestroy(), 100);
  const { socket, say } = dial(t, proxy.url);
  const rest = Buffer.alloc(30_000_000);
  t.match(
    await say(`PUT ${site.url}/reset HTTP/1.1\r\nContent-Length: ${rest.length + 1}\r\n\r\na`),
    / 502 /,
  );
  socket.write(rest);
  t.match(await say(`GET ${site.url}/a HTTP/1.1\r\n\r\n`, /hello/), / 200 /);
});
