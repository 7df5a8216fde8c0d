// The shims must read the proxy variables alike, so all answer to the same tables.
import { join } from 'node:path';
import t from 'tap';
import { parseProxy } from '#lib/shims/node/proxy.cjs';
import { run } from '../support/commands.js';
import { save } from '../support/files.js';
import { behind, pythonWith, shims } from './support.js';

const PROXY = 'http://proxy.test:8080';

const URLS = [
  [PROXY, ['proxy.test', 8080, null]],
  ['HTTP://Proxy.Test/', ['proxy.test', 80, null]],
  ['proxy.test:8080', ['proxy.test', 8080, null]],
  ['http://[::1]:8080', ['::1', 8080, null]],
  ['http://me:p%40ss%3A%C3%A9@proxy.test:1', ['proxy.test', 1, 'Basic bWU6cEBzczrDqQ==']],
  ['http://me:p@ss:é@proxy.test:1', ['proxy.test', 1, 'Basic bWU6cEBzczrDqQ==']],
  ['http://me:100%@proxy.test:1', ['proxy.test', 1, 'Basic bWU6MTAwJQ==']],
  ['', null],
  ['https://proxy.test', null],
  ['socks5://proxy.test:1080', null],
  ['http://proxy.test:port', null],
  ['http://proxy.test/path', null],
  ['http://me:12#34@proxy.test', null],
];

const BYPASSES = [
  ['', 'site.test', 443, false],
  ['*', 'site.test', 443, false],
  ['proxy.test', 'proxy.test', 8080, false],
  ['site.test', 'SITE.test.', 443, true],
  ['site.test', 'www.site.test', 80, true],
  ['site.test', 'othersite.test', 443, false],
  ['site.test', 'site.test.other.test', 443, false],
  ['.site.test', 'www.site.test', 443, true],
  ['*.Site.Test', 'www.site.test', 443, true],
  [' a.test ,, site.test b.test,', 'site.test', 443, true],
  ['site.test:8443', 'site.test', 8443, true],
  ['site.test:8443', 'site.test', 443, false],
  ['127.0.0.1', '127.0.0.1', 80, true],
  ['0.0.1', '127.0.0.1', 80, false],
  ['localhost', '127.0.0.1', 80, false],
  ['10.0.0.0/8', '10.1.2.3', 80, true],
  ['10.9.9.9/8', '10.1.2.3', 80, true],
  ['10.0.0.0/8', '11.1.2.3', 80, false],
  ['10.0.0.0/33', '10.0.0.0', 80, false],
  ['::1', '[::1]', 80, true],
  ['[0:0::1]:81', '::1', 81, true],
  ['[::1]:81', '::1', 80, false],
  ['fd00::/8', 'fd12::1', 80, true],
  ['::/0', '10.1.2.3', 80, false],
  ['[fd00::/8]:81', 'fd12::1', 81, true],
  ['fd00::2:0/127', 'fd00::2:1', 80, true],
  ['10.0.0.0/8:81', '10.1.2.3', 81, true],
  ['10.0.0.0/8:81', '10.1.2.3', 80, false],
  ...[
    '.',
    '*.',
    '/',
    ':80',
    '/0',
    '10.0.0.0/',
    '10.0.0.0/x',
    '10.0.0.0/-1',
    '10.0.0.0/0/0',
    '999.0.0.0/0',
    ':/0',
  ].flatMap((entry) => ['site.test', '10.1.2.3', 'fd00::1'].map((host) => [entry, host, 80, false])),
];

function compare(t, [urls, bypasses]) {
  URLS.forEach(([url, expected], index) => t.strictSame(urls[index], expected, url));
  BYPASSES.forEach((row, index) => t.equal(bypasses[index], row[3], JSON.stringify(row)));
}

t.test('Node', async (t) => {
  compare(t, [
    URLS.map(([url]) => parseProxy(url)).map((proxy) =>
      proxy ? [proxy.host, proxy.port, proxy.authorization ?? null] : null,
    ),
    BYPASSES.map(([list, host, port]) => parseProxy(PROXY, list).isDirect(host, port)),
  ]);
});

t.test('the wrappers', async (t) => {
  const program = `BEGIN {
    for (i = 1; i < ARGC; i += 3) {
      read_bypass_list(ARGV[i])
      print is_direct(bare(ARGV[i + 1]), ARGV[i + 2])
    }
    exit
  }`;
  const args = ['-f', join(shims, 'shell/route.awk'), '-f', save('routes.awk', program)];
  const rows = BYPASSES.flatMap((row) => row.slice(0, 3));
  const answers = (await run('awk', [...args, ...rows], { env: behind(PROXY) })).stdout.split('\n');
  BYPASSES.forEach((row, index) => t.equal(answers[index], row[3] ? '1' : '0', JSON.stringify(row)));
});

const [python, needsPython] = pythonWith('json');
t.test('Python', needsPython, async (t) => {
  const script = `
import json, sys
from goodguest_shim.proxy import Proxy
def read(url):
    try: proxy = Proxy(url, "")
    except ValueError: return None
    return [proxy.host, proxy.port, proxy.authorization]
urls, bypasses = json.loads(sys.stdin.buffer.read())
print(json.dumps([[read(url) for url, _ in urls], [Proxy("${PROXY}", a).is_direct(b, c) for a, b, c, _ in bypasses]]))`;
  const input = JSON.stringify([URLS, BYPASSES]);
  compare(t, JSON.parse((await run(python, ['-c', script], { env: behind(PROXY), input })).stdout));
});
