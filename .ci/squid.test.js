// Squid as the parent proxy. Run from the built project's root: node .ci/squid.test.js. It needs squid.
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { WebSocketServer } from 'ws';
import { parseSettings } from '#lib/config/load.js';
import { parseOrigin } from '#lib/http/target.js';
import { Transport } from '#lib/outbound/transport.js';
import { open } from '../test/support/client.js';
import { serve } from '../test/support/commands.js';
import { closedAddress, startSite } from '../test/support/site.js';
import { NO_PRIVATE } from '../test/support/terms.js';
import { portOf, startProgram } from './support.js';

await t.test('Squid as the parent', { timeout: 90_000 }, async (t) => {
  const pages = () => ({
    '/robots.txt': NO_PRIVATE,
    '/forbidden': { status: 403 },
    '/broken': { status: 500 },
  });
  const [plain, secure] = [await startSite(t, pages()), await startSite(t, pages(), { tls: true })];
  const [address, closed] = [await closedAddress(), await closedAddress()];
  // Squid drops its privileges, and must still read its files.
  const home = mkdtempSync(join(tmpdir(), 'goodguest-squid-'));
  t.teardown(() => rmSync(home, { recursive: true }));
  chmodSync(home, 0o755);
  const file = (name, text) => (writeFileSync(join(home, name), text, { mode: 0o755 }), join(home, name));
  const checker =
    '#!/bin/sh\nwhile read -r line; do [ "$line" = "corp s3cret" ] && echo OK || echo ERR; done\n';
  // As in Squid's own default, tunnels lead to the TLS ports alone.
  const config = `http_port ${address}
    hosts_file ${file('hosts', '127.0.0.1 news.site.test denied.site.test\n')}
    auth_param basic program ${file('check', checker)}
    acl SSL_ports port ${secure.port} ${portOf(closed)}
    acl denied dstdomain denied.site.test
    acl known proxy_auth REQUIRED
    http_access deny CONNECT !SSL_ports
    http_access deny denied
    http_access allow known
    http_access deny all
    cache deny all
    access_log none
    cache_log /dev/null
    pid_filename none
    netdb_filename none
    pinger_enable off
    dns_nameservers 127.0.0.1
    visible_hostname localhost\n`;
  await startProgram(t, address, 'squid', [
    '-N',
    '-n',
    `parent${process.pid}`,
    '-f',
    file('squid.conf', config),
  ]);
  const behind = (password) =>
    serve(t, { network: { parentProxy: `http://corp:${password}@${address}`, parentResolves: true } });
  const proxy = await behind('s3cret');
  const origins = (name) => [`https://${name}:${secure.port}`, `http://${name}:${plain.port}`];

  for (const origin of origins('news.site.test')) {
    t.equal((await proxy.get(`${origin}/a`)).text, 'hello', origin);
    t.equal((await proxy.get(`${origin}/upload`, { method: 'POST', body: 'x'.repeat(1e6) })).status, 200);
    t.equal((await proxy.get(`${origin}/private`)).code, 'robots-disallow');
    t.has(await proxy.get(`${origin}/forbidden`), { status: 403, code: undefined }, "the site's own 403");
    t.has(await proxy.get(`${origin}/broken`), { status: 500, code: undefined }, "the site's own 500");
  }
  t.match(plain.last('/a').headers.via, /squid/);
  for (const site of [plain, secure]) {
    t.equal(site.last('/upload').body.length, 1e6);
    t.notOk(site.requests.some(({ headers }) => headers['proxy-authorization']));
  }

  new WebSocketServer({ server: secure.server }).on('connection', (socket) => socket.send('fern'));
  const headers = {
    connection: 'upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': btoa('sixteen bytes ok'),
  };
  const handshake = open(proxy.url, `https://news.site.test:${secure.port}/ws`, { headers }).end();
  const [, socket, head] = await once(handshake, 'upgrade');
  t.match(String(head.length > 0 ? head : await once(socket, 'data')), 'fern', 'a WebSocket');
  socket.destroy();

  const wrong = await behind('s3cret-not');
  for (const [asked, status, urls] of [
    [proxy, 403, origins('denied.site.test')],
    [proxy, 503, ['https', 'http'].map((scheme) => `${scheme}://news.site.test:${portOf(closed)}`)],
    [wrong, 407, origins('news.site.test')],
  ]) {
    for (const url of urls)
      t.match(
        (await asked.get(`${url}/a`)).problem.detail,
        new RegExp(`^The parent proxy .* answered ${status}`),
        url,
      );
  }
  const { network, limits } = parseSettings(proxy.settings);
  const transport = new Transport({ network, limits });
  const refusal = await transport.reach(parseOrigin(true, `news.site.test:${portOf(closed)}`), 10_000);
  t.ok(refusal.isPortClosed, 'Squid says that a port is closed, which lets a site without TLS go plain');
  t.notMatch([proxy, wrong].map(({ output }) => output.stdout + output.stderr).join(), 's3cret');
});
