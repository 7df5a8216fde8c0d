import assert from 'node:assert/strict';
import { once } from 'node:events';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { Duplex } from 'node:stream';
import fc from 'fast-check';
import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { Http1Connection } from '#lib/outbound/http1.js';
import { LenientParser } from '#lib/outbound/lenient-parser/parser.js';
import { manners, write } from './slips.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 300);
const OK = 'HTTP/1.1 200 OK\r\n';
const target = parseTarget('http://site.test/a');

function split(wire, sizes) {
  const packets = [];
  for (let at = 0; at < wire.length; at += packets.at(-1).length)
    packets.push(Buffer.from(wire.slice(at, at + sizes[packets.length % sizes.length]), 'latin1'));
  return packets;
}

function parse(wire, sizes = [Infinity]) {
  let output = '';
  const parser = new LenientParser(1000, (bytes) => (output += bytes.toString('latin1')));
  parser.expect('GET');
  for (const packet of split(wire, sizes)) if (!parser.isFinished) parser.write(packet);
  const isReusable = !parser.isFinished && !parser.isAwaitingBytes;
  parser.end();
  return { output, isReusable, cause: parser.failure?.cause };
}

/** What comes of `wire` once undici, which is strict, has read it too. */
async function receive(wire, { sizes = [Infinity], method = 'GET', closes = true, path = '/a' } = {}) {
  let sent = '';
  const record = (chunk, encoding, done) =>
    done(void (sent += Buffer.from(chunk, encoding).toString('latin1')));
  const socket = new Duplex({ read() {}, write: record });
  Object.assign(socket, { ref() {}, unref() {} });
  const connection = new Http1Connection(target.origin, socket, true, 1000);
  const request = {
    method,
    target: { ...target, path },
    headers: new HeaderList(),
    firstByteMs: 60_000,
    idleMs: 60_000,
  };
  const onSent = async () => {
    for (const packet of split(wire, sizes)) socket.push(await packet);
    if (closes) socket.push(null);
  };
  let isOpen;
  const onDone = () => (isOpen = connection.isOpen);
  const response = await new Promise((onResponse) =>
    connection.send(request, { onSent, onResponse, onDone }),
  );
  if (!response.body) return { cause: response.cause };
  let body = '';
  const failure = await new Promise((end) =>
    response.body.pipe({ write: (chunk) => Boolean((body += chunk.toString('latin1'))), end }),
  );
  if (!socket.closed) await once(socket.destroy(), 'close');
  return { ...response, body, sent, isOpen, cause: failure?.cause };
}

const packetSizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1, maxLength: 5 });
const answers = fc.tuple(manners, fc.string({ maxLength: 150 })).map(([manner, text]) => write(manner, text));
const SPLINTERS = ['', ...'\r\n\0\t :;,-0f\x7f\xa0', '\r\n', '\r\n\r\n', OK, 'Content-Length: 2\r\n'];
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom(...SPLINTERS, 'x'.repeat(2001))), {
  maxLength: 4,
});
const damaged = fc.tuple(answers, edits).map(([{ wire }, changes]) =>
  changes.reduce((text, [place, length, splinter]) => {
    const at = place % (text.length + 1);
    return text.slice(0, at) + splinter + text.slice(at + length);
  }, wire),
);

t.test('any mix of slips, in any packets, gives the body that the site meant', async () => {
  const property = fc.asyncProperty(answers, packetSizes, async ({ wire, body }, sizes) => {
    const response = await receive(wire, { sizes });
    assert.deepEqual([response.status, response.body, response.cause], [200, body, undefined]);
  });
  await fc.assert(property, { seed: 9112, numRuns: RUNS });
});

t.test('an answer with a framing never passes for whole when it is cut', async () => {
  const framed = answers.filter(({ isFramed, body }) => isFramed && body !== '');
  const property = fc.asyncProperty(framed, fc.nat(), async ({ wire }, place) => {
    assert.ok((await receive(wire.slice(0, -1 - (place % wire.length)))).cause);
  });
  await fc.assert(property, { seed: 9112, numRuns: RUNS });
});

t.test(
  'whatever the bytes, packet boundaries change nothing, and only tidy answers keep a connection',
  async () => {
    const property = fc.property(damaged, packetSizes, (wire, sizes) => {
      const [whole, inPackets] = [parse(wire), parse(wire, sizes)];
      assert.deepEqual([inPackets.output, inPackets.cause], [whole.output, whole.cause]);
      assert.equal(inPackets.isReusable, whole.isReusable);
      if (whole.isReusable)
        assert.ok(wire.endsWith(whole.output.replace(/^(HTTP\/1.1 102 Processing\r\n\r\n)+/, '')));
    });
    fc.assert(property, { seed: 9112, numRuns: RUNS * 5 });
  },
);

t.test('whatever the bytes, a strict parser accepts what is put out, and finds one framing', async () => {
  const property = fc.asyncProperty(damaged, packetSizes, async (wire, sizes) => {
    const { headers, cause } = await receive(wire, { sizes });
    const repaired = parse(wire);
    // undici's limit on a head is the tighter one, and only it speaks of a site that said nothing.
    if (!/too large|closed or reset/.test(cause)) assert.equal(cause, repaired.cause);
    const framings = [];
    headers?.forEach((name, value) => {
      validateHeaderName(name);
      validateHeaderValue(name, value);
      if (/^(content-length|transfer-encoding)$/.test(name)) framings.push(value);
    });
    assert.match(framings.join(), /^(\d* *|chunked)$/i);
  });
  await fc.assert(property, { seed: 9112, numRuns: RUNS });
});

t.test('fields are read as they were meant', async (t) => {
  for (const [written, fields] of [
    ['A: b\x01c\x7f', ['A', 'b c']],
    ['A: b\rGoodguest-Id: c', ['A', 'b Goodguest-Id: c']],
    ['A \t: voil\xc3\xa0', ['A', 'voil\xc3\xa0']],
    ['A:\r\n b\n\tc\r\n \r\nD: e', ['A', 'b c', 'D', 'e']],
    ['A: b\r\nC D: e\r\n f\r\nno colon', ['A', 'b']],
    [' Content-Usage: ai-use=n', ['Content-Usage', 'ai-use=n']],
    [' Content-Length: 9', []],
    ['Content-Length: 0 bytes', ['Content-Length', '0']],
    ['Transfer-Encoding: gzip', ['Content-Encoding', 'gzip']],
    ['Transfer-Encoding: gzip\r\nContent-Encoding: gzip', ['Content-Encoding', 'gzip']],
  ])
    t.strictSame((await receive(`${OK}${written}\r\n\r\n`)).headers.raw, fields, JSON.stringify(written));
});

t.test('an answer that can have no body ends with its head, whatever that says', async (t) => {
  for (const [method, status] of [
    ['HEAD', 200],
    ['GET', 204],
    ['GET', 304],
  ])
    for (const fields of [
      'Content-Length: 5',
      'Content-Length: 5, 6',
      'Transfer-Encoding: chunked',
      'A: b',
    ]) {
      const response = await receive(`HTTP/1.1 ${status} A\r\n${fields}\r\n\r\n`, { method, closes: false });
      t.strictSame([response.status, response.body, response.cause], [status, '', undefined], fields);
    }
});

t.test('a close ends a head only if no content can have been lost', async (t) => {
  t.has(await receive('HTTP/1.1 302 Found\r\nLocation: /b\r\n'), { status: 302, cause: undefined });
  t.has(await receive(`${OK}Content-Length: 0\r\n`), { status: 200, cause: undefined });
  for (const wire of [`${OK}A: b\r\n`, 'HTTP/1.1 302 Found\r\nLocation: /b', 'HTTP/1.1 100 Continue\r\n'])
    t.match(await receive(wire), { cause: /cut short/ });
});

t.test('a connection stays open only after a tidy answer with nothing behind it', async (t) => {
  const [sized, chunked] = [`${OK}Content-Length: 2\r\n\r\nok`, `${OK}Transfer-Encoding: chunked\r\n\r\n`];
  for (const [wire, isOpen] of [
    [sized, true],
    [`HTTP/1.1 100 Continue\r\n\r\n${sized}`, true],
    [`${chunked}2\r\nok\r\n0\r\n\r\n`, true],
    [sized + sized, false],
    [sized.replace(':', ' :'), false],
    [sized.replace('2\r', '2, 2\r'), false],
    [`${chunked}2 \r\nok\r\n0\r\n\r\n`, false],
    [`${chunked}2\r\nok\n0\r\n\r\n`, false],
    [`${OK}Content-Length: 9\r\n${chunked.slice(OK.length)}2\r\nok\r\n0\r\n\r\n`, false],
  ])
    t.has(await receive(wire, { closes: false }), { body: 'ok', isOpen }, JSON.stringify(wire));
});

t.test('what is ambiguous or endless fails at once, by name', async (t) => {
  const chunked = `${OK}Transfer-Encoding: chunked\r\n\r\n`;
  for (const [wire, cause] of [
    [`${OK}Content-Length: 2\r\nContent-Length : 3\r\n\r\n`, /two different lengths/],
    [`${OK}Content-Length: 2, x\r\n\r\n`, /two different lengths/],
    [`${OK}A: \0\r\n\r\n`, /NUL/],
    ['SSH-2.0-Server\r\n', /not valid HTTP/],
    ['HTTP/1.1 2000 OK\r\n', /not valid HTTP/],
    ['HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n', /not valid HTTP/],
    [`${chunked}<html>\r\n`, /chunks/],
    [`${chunked}0x2\r\nok\r\n`, /chunks/],
    [`${chunked}2\r\nlonger\r\n`, /chunks/],
    [`${chunked}${'f'.repeat(16)}\r\n`, /chunks/],
    [`${chunked}0\r\n${'A: b\r\n'.repeat(400)}`, /chunks/],
    ['\r\n'.repeat(1001), /too large/],
    [`HTTP/1.1 103 ${'a'.repeat(900)}\r\n\r\n`.repeat(1200), /without end/],
  ])
    t.match((await receive(wire, { closes: false })).cause, cause, JSON.stringify(wire.slice(0, 80)));
});

t.test('bytes above ASCII in a target go out unchanged', async (t) => {
  const path = `/${String.fromCharCode(...Array.from({ length: 128 }, (_, index) => 128 + index))}`;
  t.equal((await receive(`${OK}\r\n`, { path })).sent.split(' ')[1], path);
});
