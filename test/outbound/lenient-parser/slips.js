import zlib from 'node:zlib';
import fc from 'fast-check';

// Every string here has one character a byte.
const through = (pack) => (text) => pack(Buffer.from(text, 'latin1')).toString('latin1');
const [gzip, deflate] = [through(zlib.gzipSync), through(zlib.deflateSync)];
const asIs = (text) => text;

const STARTS = [
  'HTTP/1.1 200 OK',
  'HTTP/1.1 200',
  'HTTP/1.1 200 ',
  'HTTP/1.1  200  OK',
  'HTTP/1.1 200 O\x01K',
  'HTTP/1.1 200OK',
  'HTTP/2 200',
  'HTTP/1.x 200 OK',
  'http/1.1 200 OK',
  '\r\nHTTP/1.1 200 OK',
  '\xef\xbb\xbfHTTP/1.1 200 OK',
];

const INTERIMS = [
  'HTTP/1.1 100 Continue\r\n\r\n',
  'HTTP/1.1 100 Continue\nContent-Length: 0\n\n',
  'HTTP/1.1 102 Processing\r\n\r\n',
  'HTTP/1.1 103 Early Hints\r\nLink : </a.css>\r\n\r\n',
  'HTTP/1.1 199 Other\r\n\r\n',
];

const FIELDS = [
  'Server: tidy',
  'X-Empty:',
  'X-Padded: \t a \t',
  'X-Name: voil\xc3\xa0',
  'Set-Cookie: probe=a\x01b\x7f',
  'X-Return: a\rb',
  'X-Frame-Options : DENY',
  'X-Tab\t: a',
  'Not A Token: a',
  'X-(caf\xe9): a',
  ': no name',
  'no colon',
  'HTTP/1.1 200 OK',
  'X-Policy: one;\r\n  two\r\n\tthree',
  'X-Hidden: a\r\n Content-Length: 1',
  'Content-Disposition: inline; filename="\xc3\xa9"',
];

const sized = (fields) => (body) => [fields(body.length), body];
const chunked =
  (fields, { size = asIs, end = '\r\n', trailers = '' } = {}) =>
  (body) => {
    const chunks = body.match(/[^]{1,43}/g) ?? [];
    const written = chunks.map((chunk) => size(chunk.length.toString(16)) + end + chunk + end);
    return [fields, `${written.join('')}${size('0')}${end}${trailers}${end}`];
  };
const CHUNKED = 'Transfer-Encoding: chunked';

const FRAMINGS = {
  'a length': sized((length) => [`Content-Length: ${length}`]),
  'a padded length': sized((length) => [`content-length:\t00${length} \t`]),
  'a length with a sign': sized((length) => [`Content-Length: +${length}`]),
  'a space before the colon of a length': sized((length) => [`Content-Length : ${length}`]),
  'a length twice': sized((length) => [`Content-Length: ${length}`, `Content-Length: ${length}`]),
  'a list of one length': sized((length) => [`Content-Length: ${length}, ${length}`]),
  'a length that is no number': sized(() => ['Content-Length: -1']),
  'no length': sized(() => []),
  identity: sized(() => ['Transfer-Encoding: identity']),
  'identity with a length': sized((length) => ['Transfer-Encoding: identity', `Content-Length: ${length}`]),
  chunks: chunked([CHUNKED]),
  'chunked, padded': chunked(['Transfer-Encoding:\tChunked \t']),
  'chunked twice': chunked([CHUNKED, CHUNKED]),
  'a list of chunked': chunked(['Transfer-Encoding: identity, chunked,chunked']),
  'a length before chunked': chunked(['Content-Length: 3', CHUNKED]),
  'a length after chunked': chunked([CHUNKED, 'Content-Length: 99999']),
  'spaces after sizes': chunked([CHUNKED], { size: (size) => `${size} \t ` }),
  'zeros before sizes': chunked([CHUNKED], { size: (size) => size.toUpperCase().padStart(16, '0') }),
  'text after sizes': chunked([CHUNKED], { size: (size) => (size === '0' ? size : `${size}h`) }),
  'chunk extensions': chunked([CHUNKED], { size: (size) => `${size} ; a="b c";d` }),
  'chunks that end in LF': chunked([CHUNKED], { end: '\n' }),
  'malformed trailers': chunked([CHUNKED], { trailers: 'A b : \x01\r\nContent-Length: 1\r\n' }),
};

const CODINGS = {
  none: [undefined, asIs],
  'the label none': ['none', asIs],
  'a charset': ['UTF-8', asIs],
  'an empty label': ['', asIs],
  gzip: ['gzip', gzip],
  'gzip and a charset': ['GZIP, utf-8', gzip],
  'gzip with no trailer': ['gzip', (text) => gzip(text).slice(0, -8)],
  'gzip with half a trailer': ['x-gzip', (text) => gzip(text).slice(0, -4)],
  'bytes after gzip': ['gzip', (text) => `${gzip(text)}\n<!-- cached -->`],
  'gzip, never closed': ['gzip', through((bytes) => zlib.gzipSync(bytes, { finishFlush: 2 }))],
  'zlib called gzip': ['gzip', deflate],
  'text called gzip': ['gzip', asIs],
  deflate: ['deflate', deflate],
  'bare deflate': ['deflate', through(zlib.deflateRawSync)],
  Brotli: ['br', through(zlib.brotliCompressSync)],
};

/** One way for a site to write its answers. */
export const manners = fc.record({
  interims: fc.array(fc.constantFrom(...INTERIMS), { maxLength: 3 }),
  start: fc.oneof({ arbitrary: fc.constant(STARTS[0]), weight: 2 }, fc.constantFrom(...STARTS)),
  fields: fc.array(fc.constantFrom(...FIELDS), { maxLength: 3 }),
  lineEnds: fc.array(fc.constantFrom('\r\n', '\r\n', '\r\n', '\n', '\r\r\n'), { minLength: 1, maxLength: 3 }),
  framing: fc.constantFrom(...Object.keys(FRAMINGS)),
  coding: fc.constantFrom(...Object.keys(CODINGS)),
});

/** `wire` is the whole answer, which the site must follow by closing; `body` is its content, still coded. */
export function write({ interims, start, fields, lineEnds, framing, coding }, text, ownFields = []) {
  const [label, encode] = CODINGS[coding];
  const body = encode(text);
  const [framingFields, framed] = FRAMINGS[framing](body);
  const codingFields = label === undefined ? [] : [`Content-Encoding: ${label}`];
  const lines = [start, ...fields, ...ownFields, ...codingFields, ...framingFields, ''];
  const head = lines.map((line, index) => line + lineEnds[index % lineEnds.length]).join('');
  return {
    wire: interims.join('') + head + framed,
    body,
    isFramed: !/^(no length|identity)$|no number/.test(framing),
  };
}
