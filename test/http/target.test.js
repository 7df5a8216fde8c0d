import t from 'tap';
import { overTls, parseTarget, parseUrl, resolveUrl } from '#lib/http/target.js';

t.test('a target keeps its path byte for byte, and its origin has one spelling', async (t) => {
  for (const [text, href] of [
    ['http://example.com', 'http://example.com/'],
    ['http://example.com?a', 'http://example.com/?a'],
    ['HTTPS://Example.COM.:443/A/../b\\c?', 'https://example.com/A/../b\\c?'],
    ['http://name:secret@example.com:8080//a', 'http://example.com:8080//a'],
    ['http://bücher.example/', 'http://xn--bcher-kva.example/'],
    ['http://0x7f.1/', 'http://127.0.0.1/'],
    ['http://[0:0::1]:81/', 'http://[::1]:81/'],
    ['/a'],
    ['ftp://example.com/'],
    ['http:///a'],
    ['http://example.com/a#b'],
    ['http://example.com:0/'],
    ['http://example.com\0/'],
    ['http://example.com:65536/'],
    ['http://example.com../'],
    ['http://example.com\\@example.org/'],
    [`http://${'a.'.repeat(130)}example/`],
  ])
    t.equal(parseTarget(text)?.href, href, text.slice(0, 60));
});

t.test('a typed URL loses its fragment and gains escapes', async (t) => {
  t.equal(parseUrl(' https://example.com/é a%2f#top ').href, 'https://example.com/%C3%A9%20a%2f');
});

t.test('a reference is resolved against its base', async (t) => {
  const base = parseTarget('https://example.com/a/b?c');
  for (const [reference, href] of [
    ['terms.xml', 'https://example.com/a/terms.xml'],
    ['../terms.xml#x', 'https://example.com/terms.xml'],
    ['//example.org/t', 'https://example.org/t'],
    ['http://example.org/a/../t', 'http://example.org/a/../t'],
    ['data:text/xml,<rsl/>'],
    [`\\\t/${'\u00ad'.repeat(300)}example.org/`],
  ])
    t.equal(resolveUrl(reference, base)?.href, href, reference);
});

t.test('over TLS, port 80 stands for 443 and any other stays', async (t) => {
  for (const [plain, secure] of [
    ['http://example.com', 'https://example.com'],
    ['http://example.com:443', 'https://example.com'],
    ['http://example.com:8080', 'https://example.com:8080'],
  ])
    t.strictSame(overTls(parseTarget(plain).origin), parseTarget(secure).origin, plain);
});
