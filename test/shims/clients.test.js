// The same exchanges for each HTTP client, through its shim and a real proxy.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { run, serve } from '../support/commands.js';
import { save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { variants } from '../support/variants.js';
import { agentFile, behind, pythonWith, withCredentials } from './support.js';

const UPLOAD = 'GET /inner HTTP/1.1\r\nend';
const NODE_CLIENTS = variants(
  ['fetch', 'undici', 'node-http'],
  'undici-agent undici-proxy-agent axios got node-fetch'.split(' '),
);
const PYTHON_CLIENTS = variants(
  ['urllib', 'requests', 'httpx', 'aiohttp'],
  'urllib3 requests-ignoring-env httpx-ignoring-env httpx-async httpx2 aiohttp-trusting-env'.split(' '),
);
const FOLLOWS_NO_REDIRECTS = /^(undici|node-http)/;

const bypassed = await startSite(t, { '/private/c': 'direct' });
const pages = {
  '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
  '/moved': { status: 302, headers: { location: 'https://www.other.test/landed' } },
  '/moved-to-private': { status: 302, headers: { location: '/private/b' } },
  '/moved-to-bypassed': { status: 302, headers: { location: `${bypassed.url}/private/c` } },
  '/echo': async (request, response) => response.end(Buffer.concat(await request.toArray())),
  // Never ends, so only a client that gets it as it comes can finish.
  '/stream': (request, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: first\n'),
};
const site = await startSite(t, pages, { tls: true });
const other = await startSite(t, { '/landed': 'landed' }, { tls: true });
const plain = await startSite(t);
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { reader: { password: 'p@ss:é/%41' } },
  network: { connectTo: { 'news.site.test:443': site.address, 'www.other.test:443': other.address } },
});
const proxyUrl = withCredentials(proxy.url, `reader:${encodeURIComponent('p@ss:é/%41')}`);

async function tryClient(t, program, file, client) {
  const exchanges = [
    [`https://news.site.test/${client}?q=a%20b#part`, 200, 'hello'],
    ['https://news.site.test/private/a', 403, 'robots-disallow'],
    ['https://news.site.test/echo', 200, UPLOAD],
    [`${plain.url}/${client}`, 200, 'hello'],
    ...(FOLLOWS_NO_REDIRECTS.test(client)
      ? []
      : [
          ['https://news.site.test/moved', 200, 'landed'],
          ['https://news.site.test/moved-to-private', 403, 'robots-disallow'],
          ['https://news.site.test/moved-to-bypassed', 200, 'direct'],
        ]),
    [`${bypassed.url}/private/c`, 200, 'direct'],
    ['https://news.site.test/stream', 200, 'data: first\n'],
  ];
  const notes = save('notes', '');
  const { stdout, stderr, status } = await run(program, [file, client, ...exchanges.map(([url]) => url)], {
    env: behind(proxyUrl, bypassed.address, { _GOODGUEST_REFUSALS: notes }),
  });
  t.equal(status, 0, 'ends well', { stderr });
  t.notMatch(stderr, /InsecureRequestWarning|goodguest/);
  const answers = stdout.split('\n').slice(0, -1).map(JSON.parse);
  t.strictSame(
    answers.map(([status, body]) => [status, status === 403 ? JSON.parse(body).code : body]),
    exchanges.map(([, ...answer]) => answer),
  );
  t.strictSame(
    readFileSync(notes, 'utf8')
      .trim()
      .split('\n')
      .map(JSON.parse)
      .map(({ code, url }) => [code, url]),
    (FOLLOWS_NO_REDIRECTS.test(client) ? ['a'] : ['a', 'b']).map((name) => [
      'robots-disallow',
      `https://news.site.test/private/${name}`,
    ]),
    'each refusal is noted',
  );
  t.match(site.last(`/${client}?q=a%20b`).headers, { host: /^news\.site\.test$/, signature: /./ });
  t.match(plain.last(`/${client}`).headers, { signature: /./ });
  t.notOk(site.targets().some((target) => target.startsWith('/private/')));
  for (const { headers } of bypassed.requests.splice(0)) {
    t.strictSame([headers.signature, headers['proxy-authorization']], [undefined, undefined], 'NO_PROXY');
  }
}

// Python is looked for before any request is under way, since the sites cannot answer meanwhile.
const inPython = PYTHON_CLIENTS.map((client) => [client, ...pythonWith(client.split('-')[0])]);

t.jobs = 3;

for (const client of NODE_CLIENTS) {
  t.test(client, (t) => tryClient(t, process.execPath, agentFile('agent.js'), client));
}

for (const [client, python, options] of inPython) {
  t.test(client, options, (t) => tryClient(t, python, agentFile('agent.py'), client));
}
