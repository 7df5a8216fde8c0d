// Scrapy, Bun, Java and Go behind `goodguest run`. Run from the built project's root: node .ci/runtimes.test.js.
// It needs scrapy, bun, java and go on PATH.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { behind, recipe, withCredentials } from '../test/shims/support.js';
import { bin, goodguest, run, serve } from '../test/support/commands.js';
import { save } from '../test/support/files.js';
import { startSite } from '../test/support/site.js';

const NEWS = 'https://news.site.test';
const to = (location, status = 302) => ({ status, headers: { location } });

t.setTimeout(600_000);

const bypassed = await startSite(t, { '/b': 'direct' });
// No request reaches this one unless it went around the proxy, or in the clear.
const trap = await startSite(t);
const odd = await startSite(t, { '/o': 'odd' }, { tls: true });
const site = await startSite(
  t,
  {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/moved': to(`${NEWS}/landed`),
    '/again': to(`${NEWS}/posted`, 307),
    '/away': to(`${odd.url}/o`),
    '/to-bypassed': to(`https://${bypassed.address}/clear`),
    '/landed': 'landed',
    '/login': { status: 302, headers: { location: '/account', 'set-cookie': 'id=1; Secure' } },
  },
  { tls: true },
);
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { me: { password: 'p@ss' } },
  rules: { allowHosts: ['news.site.test', '127.0.0.1'] },
  network: { connectTo: { 'news.site.test:443': site.address } },
});
const proxyUrl = withCredentials(proxy.url, 'me:p%40ss');

const underRun = (command, flags = []) => goodguest(['run', '--proxy', proxyUrl, ...flags, '--', ...command]);
const test = (name, body) => t.test(name, { timeout: 300_000 }, body);
/** The proxy signs all that it sends, so the others went around it. */
const unsigned = ({ requests }) =>
  requests.filter(({ headers }) => !headers.signature).map(({ target }) => target);

test('Scrapy', async (t) => {
  const urls = [`${NEWS}/moved`, `${NEWS}/login`, `${NEWS}/private/a`, `${bypassed.url}/b`];
  const spider = `import scrapy
class Pages(scrapy.Spider):
    name, start_urls, handle_httpstatus_list = "pages", ${JSON.stringify(urls)}, [403]
    def parse(self, response): print(response.status, response.url)`;
  const command = [
    'scrapy',
    'runspider',
    '-L',
    'ERROR',
    '-s',
    'TELNETCONSOLE_ENABLED=0',
    save('pages.py', spider),
  ];
  const notes = save('notes', '');
  const env = behind(proxyUrl, bypassed.address, { _GOODGUEST_REFUSALS: notes });
  const { stdout, stderr } = await run(command[0], command.slice(1), { env });
  t.strictSame(
    stdout.trim().split('\n').sort(),
    [`200 ${bypassed.url}/b`, `200 ${NEWS}/account`, `200 ${NEWS}/landed`, `403 ${NEWS}/private/a`],
    'pages',
    { stderr },
  );
  t.match(site.last('/account').headers, { cookie: 'id=1', signature: /./ });
  t.equal(bypassed.last('/b').headers['proxy-authorization'], undefined);
  // Scrapy's cookie code may ask for the public suffix list, which is refused and noted too.
  const noted = readFileSync(notes, 'utf8').trim().split('\n').map(JSON.parse);
  t.strictSame(
    noted.filter(({ url }) => url.startsWith(NEWS)),
    [{ code: 'robots-disallow', url: `${NEWS}/private/a` }],
  );
});

test("Bun's fetch", async (t) => {
  const script = `const show = async (r) => console.log(r.status, r.url, r.redirected, (await r.text()).slice(0, 6).trim());
    const headers = { authorization: 'Bearer k' };
    await show(await fetch('${NEWS}/moved', { headers }));
    await show(await fetch(new URL('${NEWS}/away'), { headers }));
    await show(await fetch(new Request('${NEWS}/again', { method: 'POST', body: '${NEWS}' })));
    await show(await fetch('${NEWS}/streamed', { method: 'PUT', body: new Response('flow').body }));
    await show(await fetch('${odd.url}/o', { proxy: '${trap.url}' }));
    await show(await fetch('${bypassed.url}/b'));
    console.log((await fetch('${NEWS}/moved', { redirect: 'manual' })).headers.get('location'));
    console.log((await (await fetch('${NEWS}/private/a')).json()).code, await (await fetch('data:,own')).text());
    await fetch('${NEWS}/pinned', { tls: { checkServerIdentity() {} } }).catch((e) => console.log(/--direct/.test(e)));
    await fetch('${NEWS}/to-bypassed').catch(() => console.log('no TLS there'));`;
  const { status, stdout, stderr } = await underRun(
    ['bun', 'run', save('agent.mjs', script)],
    ['--direct', bypassed.address],
  );
  t.strictSame(
    stdout.trim().split('\n'),
    [
      `200 ${NEWS}/landed true landed`,
      `200 ${odd.url}/o true odd`,
      `200 ${NEWS}/posted true hello`,
      `200 ${NEWS}/streamed false hello`,
      `200 ${odd.url}/o false odd`,
      `200 ${bypassed.url}/b false direct`,
      `${NEWS}/landed`,
      'robots-disallow own',
      'true',
      'no TLS there',
    ],
    'answers',
    { stderr },
  );
  t.match(stderr, `${NEWS}/private/a`, 'run notes the refusal');
  t.notMatch(stderr, 'TypeError');
  t.equal(status, 0);
  t.equal(site.last('/landed').headers.authorization, 'Bearer k');
  t.notOk(odd.requests.some(({ headers }) => headers.authorization));
  t.strictSame([String(site.last('/posted').body), String(site.last('/streamed').body)], [NEWS, 'flow']);
  t.strictSame([bypassed.last('/clear'), trap.targets()], [undefined, []]);
});

test('Bun never goes direct', async (t) => {
  const script = `import http from 'node:http';
    import { get } from 'node:https';
    import http2 from 'node:http2';
    import { execSync } from 'node:child_process';
    import Ws from 'ws';
    const attempt = (start) => new Promise(start).catch(() => {});
    await attempt((done) => http.get('${trap.url}/http', done).on('error', done));
    await attempt((done) => get('${odd.url}/https', done).on('error', done));
    await attempt((done) => http2.connect('${odd.url}').on('error', done).request({ ':path': '/h2' }).on('close', done).on('error', done));
    await attempt((done) => Bun.fetch('${odd.url}/native').then(done, done));
    await attempt((done) => (new WebSocket('ws://${trap.address}/ws').onclose = done));
    await attempt((done) => new Ws('ws://${trap.address}/package').on('error', done));
    const child = ['curl', '-s', '${odd.url}/child'];
    Bun.spawnSync(child, { env: {} });
    await Bun.spawn({ cmd: child, env: {} }).exited;
    execSync(child.join(' '), { env: {} });
    process.exit();`;
  const { status, stderr } = await underRun(['bun', save('agent.mjs', script)]);
  t.equal(status, 0, 'ends well', { stderr });
  t.ok(trap.last('/http'));
  t.equal(odd.targets().filter((target) => target === '/child').length, 3);
  t.strictSame([unsigned(trap), unsigned(odd)], [[], []]);
});

test('doctor finds the shim in Bun', async (t) => {
  const doctor = [process.execPath, bin, 'doctor', '--probe', trap.address];
  t.match((await underRun(doctor)).stdout, /^ok +bun /m);
});

test('Java never goes direct', async (t) => {
  const source = `import java.net.*; import java.net.http.*;
    public class Plain { public static void main(String[] urls) { for (var url : urls) {
      try { new URL(url).openStream().close(); System.out.println("read"); } catch (Exception e) { System.out.println("refused"); }
      try {
        var request = HttpRequest.newBuilder(URI.create(url)).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.discarding()).statusCode());
      } catch (Exception e) { System.out.println("refused"); }
    } } }`;
  const open = await serve(t);
  const command = ['java', save('Plain.java', source), `${trap.url}/java`, `${odd.url}/java`];
  const { stdout, stderr } = await goodguest(['run', '--proxy', open.url, '--', ...command]);
  t.match(stdout, /^read\n200\nrefused\n(refused|4\d\d)\n$/, 'http passes', { stderr });
  t.ok(trap.last('/java').headers.via);
  t.equal(open.records().filter(({ code }) => code === 'tunnel-refused').length, 2);
});

async function tryRecipe(t, command) {
  for (const [url, expected] of [
    [`${NEWS}/moved?a=%20`, /^200 hello/],
    [`${NEWS}/away`, /^200 odd/],
    [`${NEWS}/private/a`, /^403 .*robots-disallow/s],
    [`https://${trap.address}/recipe`, /^[45]\d\d /],
  ]) {
    const { stdout, stderr } = await run(command[0], [...command.slice(1), url], { env: behind(proxyUrl) });
    t.match(stdout, expected, url, { stderr });
  }
  t.equal(trap.last('/recipe'), undefined);
}

test('the recipe for Java', async (t) => {
  const source = save('Fetch.java', recipe('Java'));
  t.match(await run('javac', [source]), { status: 0 });
  await tryRecipe(t, ['java', '-cp', dirname(source), 'Fetch']);
});

test('the recipe for Go', async (t) => {
  const source = save('fetch.go', recipe('Go'));
  const program = join(dirname(source), 'fetch');
  t.match(await run('go', ['build', '-o', program, source], { env: { CGO_ENABLED: '0' } }), { status: 0 });
  await tryRecipe(t, [program]);
});
