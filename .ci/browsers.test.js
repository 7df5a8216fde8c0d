// Drives Playwright, its MCP server, Puppeteer and Selenium, unmodified, under `goodguest run`. Needs Debian's
// chromium, chromium-driver and python3-selenium. PLAYWRIGHT_PYTHON names an interpreter that has playwright.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import t from 'tap';
import { agentFile, behind, withCredentials } from '../test/shims/support.js';
import { bin, goodguest, run } from '../test/support/commands.js';
import { folder, save } from '../test/support/files.js';
import { startHost, startSite } from '../test/support/site.js';
import { html, NEWS, NO_NAMES, script, startWeb } from './browsing.js';
import { executablePath } from './chromium.js';

t.setTimeout(600_000);
const test = (name, body, options) => t.test(name, { timeout: 300_000, ...options }, body);

const SHORT = 'https://cdn.other.test/short';
const LANDED = { status: 200, url: `${NEWS}/section/`, text: NEWS };

t.test('an unmodified Playwright script browses https through the proxy', async (t) => {
  const { browse, news, proxy } = await startWeb(t);
  const refused = `visit ${NEWS}/private/a`;
  const seen = await browse('playwright', ['redirect', refused, 'flags']);
  t.strictSame(seen.redirect, LANDED);
  t.match(news.last('/section/app.js').headers, { cookie: /^__Host-a=1$/, signature: /./ });
  t.match(seen[refused], { status: 403, text: /Disallow: \/private\// });
  t.notMatch(news.targets().join(), '/private/');
  t.strictSame(seen.flags, ['--remote-debugging-pipe']);
  const others = proxy.records().filter(({ url }) => !/^https:\/\/(news\.site|cdn\.other)\.test\//.test(url));
  t.strictSame(others, [], "the browser's own calls do not reach the proxy");
});

test('Puppeteer over a pipe gets no port', async (t) => {
  const { browse } = await startWeb(t);
  t.strictSame(await browse('puppeteer', ['redirect', 'flags'], { pipe: true }), {
    redirect: LANDED,
    flags: ['--remote-debugging-pipe'],
  });
});

test('an agent reaches the port of a browser that it started, and no other', async (t) => {
  const { proxyUrl } = await startWeb(t);
  const other = await startSite(t);
  const agent = [
    process.execPath,
    agentFile('browse-connected.js'),
    executablePath,
    NO_NAMES,
    folder(),
    SHORT,
    other.url,
  ];
  const { stdout, stderr } = await goodguest(['run', '--proxy', proxyUrl, '--', ...agent]);
  t.equal(stdout, `${LANDED.url} 403\n`, stderr);
  t.strictSame(other.requests, []);
});

test('an http URL', async (t) => {
  const upgrade = { status: 301, headers: { location: 'https://both.site.test/a' } };
  const secure = {
    '/a': html('secure', { 'set-cookie': 'a=1; Secure' }),
    '/b': { status: 302, headers: { location: SHORT } },
  };
  const both = await startHost(t, 'both.site.test', { plain: { '/a': upgrade }, secure });
  const old = await startHost(t, 'old.site.test', { secure: false });
  const { browse } = await startWeb(t, { connectTo: { ...both.connectTo, ...old.connectTo } });
  const urls = ['both.site.test/a', 'both.site.test/c', 'both.site.test/b', 'old.site.test/'];
  const seen = await browse(
    'puppeteer',
    urls.map((url) => `visit http://${url}`),
  );
  const [upgraded, , redirected, plain] = Object.values(seen);
  t.strictSame(upgraded, { status: 200, url: 'https://both.site.test/a', text: 'secure' }, 'lands on https');
  t.equal(both.secure.targets().filter((target) => target === '/a').length, 1, 'with one request');
  t.equal(both.secure.last('/c').headers.cookie, 'a=1', 'and with its Secure cookies');
  t.strictSame(redirected, LANDED);
  t.strictSame(
    plain,
    { status: 200, url: 'http://old.site.test/', text: 'hello' },
    'unless there is no https',
  );
});

test('assets wait for their turn, and navigations are told why not', async (t) => {
  const numbers = [1, 2, 3, 4, 5, 6];
  const delayed = (seconds, pages) =>
    startSite(t, { '/robots.txt': `User-agent: *\nCrawl-delay: ${seconds}\n`, ...pages }, { tls: true });
  const slow = await delayed(
    1,
    Object.fromEntries(numbers.map((n) => [`/${n}.js`, script(`document.body.append(${n})`)])),
  );
  const slowest = await delayed(3600);
  const { browse, news, proxy, cdn, printed } = await startWeb(t, {
    connectTo: { 'slow.site.test:443': slow.address, 'slowest.site.test:443': slowest.address },
    pacing: { maxWaitSeconds: 0.2 },
  });
  const tags = numbers.map((n) => `<script src="https://slow.site.test/${n}.js"></script>`);
  const others =
    '<iframe src="https://slow.site.test/frame"></iframe><img src="https://cdn.other.test/busy">';
  news.pages['/heavy'] = html(tags.join('') + others);
  cdn.pages['/busy'] = { status: 429, headers: { 'retry-after': '1' } };
  const tasks = [
    `visit ${NEWS}/heavy`,
    'leave https://slow.site.test',
    'visit https://slowest.site.test/1',
    'visit https://slowest.site.test/2',
  ];
  const [heavy, stayed, , refused] = Object.values(await browse('playwright', tasks));

  t.equal(heavy.text, '123456');
  t.match(printed.stderr, /slow-assets slow\.site\.test - A page is slow/);
  t.ok(slow.last('/frame'), 'a frame waits too');
  t.ok(proxy.records().some(({ url, code }) => url.endsWith('.js') && code === 'crawl-delay'));
  t.equal(
    cdn.targets().filter((target) => target === '/busy').length,
    1,
    "a site's own 429 is the page's to handle",
  );
  t.equal(stayed, true);
  t.ok(
    slow.targets().filter((target) => target.startsWith('/left/')).length < 8,
    'a page that has gone takes no turns',
  );
  t.match(refused, { status: 429, text: /"crawl-delay"/ });
});

test('`run` says why a page is slow, even if nothing is refused', async (t) => {
  const { browse, news, printed } = await startWeb(t);
  news.pages['/robots.txt'] = 'User-agent: *\nCrawl-delay: 2\n';
  news.pages['/heavy'] = html('<img src="/1"><img src="/2"><img src="/3">');
  await browse('puppeteer', [`visit ${NEWS}/heavy`]);
  t.match(printed.stderr, /^goodguest: slow-assets news\.site\.test - A page is slow[^\n]*\n$/);
});

test('what the bridge cannot carry goes nowhere', async (t) => {
  const caught = new Set();
  const tcp = createServer((socket) => caught.add('tcp') && socket.destroy()).listen(0, '127.0.0.1');
  const udp = createSocket('udp4', () => caught.add('udp')).bind(0, '127.0.0.1');
  await Promise.all([once(tcp, 'listening'), once(udp, 'listening')]);
  t.teardown(() => [tcp, udp].forEach((catcher) => catcher.close()));
  const { browse, browseDirect } = await startWeb(t);
  const sockets = `sockets ${tcp.address().port},${udp.address().port}`;
  const server = `http://127.0.0.1:${tcp.address().port}`;
  // Chromium would otherwise keep a public page from loopback by itself.
  const args = ['--disable-features=LocalNetworkAccessChecks'];

  for (const [library, launch] of [
    ['playwright', { args, proxy: { server }, context: { proxy: { server } } }],
    ['puppeteer', { args: [...args, '--no-proxy-server', '--proxy-bypass-list=*'] }],
    ['puppeteer', { args, context: { proxyServer: server, proxyBypassList: ['<-loopback>'] } }],
  ]) {
    const seen = await browse(library, ['redirect', sockets, `visit ${server}/`], launch);
    t.match(Object.values(seen), [LANDED, ['error', 'error'], { status: 403 }], library);
    t.strictSame([...caught], []);
  }
  await browseDirect('puppeteer', [sockets], { args });
  t.strictSame([...caught].sort(), ['tcp', 'udp'], 'though it does with no goodguest');
});

test('--direct lets the browser reach a host by itself, and a wrong password is shown', async (t) => {
  const [local, other] = [await startSite(t), await startSite(t)];
  const { browse, proxy } = await startWeb(t);
  const flags = ['--direct', local.address, '--proxy', withCredentials(proxy.url, 'me:wrong')];
  const seen = await browse('playwright', [`visit ${local.url}/a`, `visit ${other.url}/a`], { flags });
  t.match(Object.values(seen), [{ text: 'hello' }, { status: 407, text: /proxy-auth-required/ }]);
  t.match(local.last('/a').headers['user-agent'], /Chrome/);
  t.strictSame(other.requests, []);
});

test('each refusal is noted once for `run`', async (t) => {
  const { proxyUrl } = await startWeb(t);
  const notes = save('notes', '');
  const launch = JSON.stringify({ executablePath, args: [NO_NAMES] });
  const env = { ...behind(proxyUrl), _GOODGUEST_REFUSALS: notes };
  await run(process.execPath, [agentFile('browse.js'), 'playwright', launch, 'redirect'], { env });
  const noted = readFileSync(notes, 'utf8').split('\n').filter(Boolean).map(JSON.parse);
  t.match(noted, { length: 1, 0: { code: 'robots-disallow', url: `${NEWS}/private/image` } });
});

test("Playwright's MCP server", async (t) => {
  const { proxyUrl, news } = await startWeb(t);
  const launchOptions = { executablePath, headless: true, chromiumSandbox: false, args: [NO_NAMES] };
  const config = save('mcp.json', {
    browser: { browserName: 'chromium', userDataDir: folder(), launchOptions },
  });
  const server = fileURLToPath(new URL('../node_modules/@playwright/mcp/cli.js', import.meta.url));
  const args = [bin, 'run', '--proxy', proxyUrl, '--', process.execPath, server, '--config', config];
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args,
      cwd: folder(),
      env: { XDG_CONFIG_HOME: folder() },
      stderr: 'ignore',
    }),
  );
  t.teardown(() => client.close());
  const read = async (url) => {
    await client.callTool({ name: 'browser_navigate', arguments: { url } });
    return (await client.callTool({ name: 'browser_snapshot', arguments: {} })).content[0].text;
  };
  t.match(await read(SHORT), `Page URL: ${LANDED.url}`);
  t.ok(news.last('/section/app.js').headers.signature);
  t.match(await read(`${NEWS}/private/a`), 'Disallow: /private/');
  await client.callTool({ name: 'browser_close', arguments: {} });
});

const python = process.env.PLAYWRIGHT_PYTHON;
test(
  "Playwright's Python package",
  async (t) => {
    const { proxyUrl, news } = await startWeb(t);
    const agent = [python, agentFile('browse.py'), executablePath, NO_NAMES, SHORT];
    const { stdout, stderr } = await goodguest(['run', '--proxy', proxyUrl, '--', ...agent]);
    t.equal(stdout, `${LANDED.url} ${LANDED.text}\n`, stderr);
    t.ok(news.last('/section/app.js').headers.signature);
  },
  { skip: !python && 'PLAYWRIGHT_PYTHON is not set' },
);

for (const [name, agent, options] of [
  ["Python's Selenium", ['/usr/bin/python3', agentFile('selenium_agent.py'), NO_NAMES]],
  ["Node's Selenium", [process.execPath, agentFile('selenium-agent.js'), NO_NAMES]],
  [
    'a Chromium that Python starts with a port',
    [python, agentFile('browse_by_port.py'), executablePath, NO_NAMES, folder()],
    { skip: !python && 'PLAYWRIGHT_PYTHON is not set' },
  ],
]) {
  const body = async (t) => {
    const { proxyUrl, news } = await startWeb(t);
    const command = ['run', '--proxy', proxyUrl, '--', ...agent, SHORT, `${NEWS}/private/a`];
    const { status, stdout, stderr } = await goodguest(command, { env: { XDG_CURRENT_DESKTOP: 'GNOME' } });
    t.equal(status, 0, stderr);
    t.match(stdout, `${LANDED.url} ${LANDED.text}\n${NEWS}/private/a `);
    t.match(stdout, 'Disallow: /private/');
    t.ok(news.last('/section/app.js').headers.signature);
    t.notMatch(news.targets().join(), '/private/');
    t.notMatch(
      stderr,
      /127\.0\.0\.1|localhost/,
      'its calls to its own browser are neither refused nor noted',
    );
  };
  test(`${name} is signed and refused like any client`, body, options);
}

test('Chromium starts with its sandbox, though the ports are closed', async (t) => {
  const { browse } = await startWeb(t);
  // Chromium has no sandbox for root, so root takes another id in a user namespace.
  const wrapper = process.getuid() === 0 ? ['unshare', '--user', '--map-user=1000', '--map-group=1000'] : [];
  t.strictSame(await browse('puppeteer', ['redirect'], { sandbox: true, wrapper }), { redirect: LANDED });
});

test('a script that names the proxy and fetches through a route of its own', async (t) => {
  const { proxyUrl, news } = await startWeb(t);
  const agent = [process.execPath, agentFile('browse-routed.js'), executablePath, NO_NAMES, LANDED.url];
  t.match(await goodguest(['run', '--proxy', proxyUrl, '--', ...agent]), { status: 0, stdout: `${NEWS}\n` });
  t.ok(news.last('/section/app.js').headers.signature);
  t.equal(news.last('/private/image'), undefined);
});
