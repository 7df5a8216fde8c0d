// The sites that test/shims/agents/browse.js visits, and the ways to start it.
import { createHash, createPublicKey } from 'node:crypto';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { agentFile, withCredentials } from '../test/shims/support.js';
import { credentials } from '../test/support/certificate.js';
import { goodguest, run, serve } from '../test/support/commands.js';
import { startSite } from '../test/support/site.js';
import { executablePath } from './chromium.js';

export const NEWS = 'https://news.site.test';
export const NO_NAMES = '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1';

const KEY_HASH = createHash('sha256')
  .update(createPublicKey(credentials.key).export({ type: 'spki', format: 'der' }))
  .digest('base64');

const typed = (type) => (body, headers) => ({ headers: { 'content-type': type, ...headers }, body });
const page = typed('text/html');
/** The icon saves a request for /favicon.ico. */
export const html = (body, headers) => page(`<link rel="icon" href="data:,"><body>${body}`, headers);
export const script = typed('text/javascript');

const redirect = (status, location, headers) => ({ status, headers: { location, ...headers } });
const attachment = (name, bytes) => (_request, response) =>
  response
    .writeHead(200, { 'content-disposition': `attachment; filename=${name}` })
    .end(Buffer.alloc(bytes, name));
const endless = (type, start, headers) => (_request, response) =>
  response.writeHead(200, { 'content-type': type, ...headers }).write(start);
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex').slice(0, 16);

async function echo(request, response) {
  const body = Buffer.concat(await request.toArray());
  const { cookie, origin, referer, 'content-type': type } = request.headers;
  response.setHeader('content-type', 'text/plain');
  for (const name of ['origin', 'methods', 'headers'])
    response.setHeader(`access-control-allow-${name}`, '*');
  response.end(JSON.stringify({ method: request.method, cookie, origin, referer, type, body: digest(body) }));
}

async function upload(request, response) {
  const body = Buffer.concat(await request.toArray()).toString('latin1');
  const boundary = request.headers['content-type'].split('boundary=')[1];
  const cookie = `uploaded=${digest(body.replaceAll(boundary, ''))}; Secure`;
  response.writeHead(303, { location: 'echo', 'set-cookie': cookie }).end();
}

const WORKER = `
importScripts('/empty.js');
const read = async () => (await fetch('/for-worker')).text();
if (self.postMessage) read().then(postMessage);
self.onconnect = async ({ ports }) => ports[0].postMessage(await read());
self.onmessage = async ({ source }) => source.postMessage(await read());`;

const SEEN_HEADERS =
  /^(sec-fetch-(site|mode|dest|user)|accept(-language)?|referer|origin|cookie|authorization|goodguest.*)$/;

/** A page that shows the headers of its own request. */
const mirror = ({ headers }, response) => {
  // The order of partitioned cookies is not kept.
  headers.cookie &&= headers.cookie.split('; ').sort().join('; ');
  const seen = Object.entries(headers).filter(([name]) => SEEN_HEADERS.test(name));
  response.writeHead(200, { 'content-type': 'text/plain', 'access-control-allow-origin': '*' });
  response.end(JSON.stringify(seen.sort()));
};

/** A page that may be cached, and says how often the site has been asked for it. */
const counter = (type) => {
  let count = 0;
  return (_request, response) =>
    response.writeHead(200, { 'content-type': type, 'cache-control': 'max-age=600' }).end(String(++count));
};

/** The first seconds of a long sound. */
function startOfWav() {
  const head =
    'RIFF\x24\0\0\x01WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\0\0\0\x01';
  return Buffer.concat([Buffer.from(head, 'latin1'), Buffer.alloc(2 ** 20, 128)]);
}

const STREAM_COOKIES = [
  's1=é',
  's2=2; Secure; HttpOnly; SameSite=Lax; Path=/deep; Max-Age=600',
  's3=3; Domain=site.test',
  's4=4; Domain=other.test',
  's5=5; Domain=test',
  's6=6; Max-Age=0',
  's9=9; Expires=-1',
  '__Host-s7=7; Secure; Path=/',
  '__Host-s8=8',
];

const target = (request, response) => response.end(request.url);

const pages = () => ({
  '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
  '/home': html('home'),
  '/short': redirect(302, `${NEWS}/section/`),
  '/section/': html('<img src="/private/image"><script src="app.js"></script>', {
    'set-cookie': '__Host-a=1; Secure; Path=/',
  }),
  '/section/app.js': script('document.body.append(location.origin)'),
  '/login': redirect(302, '/home', { 'set-cookie': ['b=2; Secure; HttpOnly', 'c=3; SameSite=Strict'] }),
  '/echo': echo,
  '/again': redirect(307, '/echo'),
  '/gzip': { headers: { 'content-encoding': 'gzip' }, body: gzipSync('unzipped') },
  '/br': { headers: { 'content-encoding': 'br', 'set-cookie': 'd=4' }, body: brotliCompressSync('brotli') },
  '/beacon': { status: 204, headers: { 'set-cookie': 'beacon=1' } },
  '/empty': { status: 204 },
  '/odd': { status: 599, headers: { 'x-name': 'fougère' }, body: Buffer.from('odd') },
  '/target?': target,
  '/target?a=%7e|b': target,
  '/form': html(
    '<form method=post enctype=multipart/form-data action=upload><input type=file name=f><button>Go',
  ),
  '/upload': upload,
  '/small.bin': attachment('small.bin', 1000),
  '/large.bin': attachment('large.bin', 110_000_000),
  '/framed': html('<iframe src="https://cdn.other.test/section/"></iframe>'),
  '/empty.js': script(''),
  '/module.js': script('import "/empty.js";'),
  '/worker.js': script(WORKER),
  '/events': endless('text/event-stream', 'data: first\n\n'),
  '/lines': endless('application/x-ndjson', '{"line":1}\n'),
  '/slow.html': endless('text/html', `<body>${' '.repeat(2000)}<p>first</p>`, { 'set-cookie': 'slow=1' }),
  '/slow.wav': endless('audio/wav', startOfWav(), { 'content-length': 2 ** 24 + 44 }),
  '/slow.ndjson': endless('application/x-ndjson', '1\n', {
    'set-cookie': STREAM_COOKIES,
    'content-length': 9,
  }),
  '/mirror': mirror,
  '/to-accent': (_request, response) =>
    response.writeHead(302, { location: Buffer.from('/è日').toString('latin1') }).end(),
  '/to-mirror': redirect(302, `${NEWS}/mirror`, { 'access-control-allow-origin': '*' }),
  '/links': html('<a href="https://cdn.other.test/mirror">Go</a><iframe src="/mirror"></iframe>'),
  '/counted': counter('text/plain'),
  '/counted.html': counter('text/html'),
  '/varied': ({ headers }, response) =>
    response.writeHead(200, { 'cache-control': 'max-age=600', vary: 'Cookie' }).end(headers.cookie),
  '/logout': { headers: { 'clear-site-data': '"cookies", "storage"' } },
  '/set': html('set', { 'set-cookie': ['f=1; Secure', 'g=2'] }),
  '/embed': html('<iframe src="https://cdn.other.test/partition"></iframe>'),
  '/embedded': html('<iframe src="https://cdn.other.test/mirror"></iframe>'),
  '/partition': html('<script>document.cookie = "q=2; Secure; SameSite=None; Partitioned"</script>', {
    'set-cookie': 'p=1; Secure; SameSite=None; Partitioned',
  }),
  '/strict': html(
    '<script src="/section/app.js"></script><script src="https://cdn.other.test/section/app.js"></script>',
    {
      'content-security-policy': "script-src 'self'",
      'cross-origin-opener-policy': 'same-origin',
      'cross-origin-embedder-policy': 'require-corp',
    },
  ),
  '/own.json': typed('application/json')('{"a":1}', { 'cross-origin-resource-policy': 'same-origin' }),
  '/latin': typed('text/html; charset=latin1')(Buffer.from('fougère', 'latin1'), { 'set-cookie': 'l=1' }),
  '/members': members,
  '/staff': members,
});

const members = ({ headers: { authorization } }, response) =>
  response
    .writeHead(authorization ? 200 : 401, {
      'www-authenticate': 'Basic realm="members"',
      'content-type': 'text/plain',
    })
    .end(authorization ?? 'who?');

/** Two sites, and a proxy with a password that leads to them and to `connectTo` alone. */
export async function startWeb(t, { connectTo, ...settings } = {}, options) {
  const [news, cdn] = [
    await startSite(t, pages(), { tls: true }),
    await startSite(t, pages(), { tls: true }),
  ];
  const routes = {
    'news.site.test:443': news.address,
    'www.site.test:443': cdn.address,
    'cdn.other.test:443': cdn.address,
    ...connectTo,
  };
  const proxy = await serve(
    t,
    {
      identity: { url: 'https://bots.site.test' },
      agents: { me: { password: 'p@ss' } },
      rules: { allowHosts: [...new Set(Object.keys(routes).map((route) => route.split(':')[0]))] },
      network: { connectTo: routes },
      ...settings,
    },
    options,
  );
  const command = (library, tasks, { args = [], sandbox, ...launch }) => {
    const flags = [...(sandbox ? [] : ['--no-sandbox']), '--disable-gpu', ...args];
    const launchOptions = { executablePath, args: flags, ...launch };
    return [agentFile('browse.js'), library, JSON.stringify(launchOptions), ...tasks];
  };
  const printed = {};
  const seen = ({ status, stdout, stderr }) => {
    printed.stderr = stderr;
    if (status !== 0) throw new Error(`The agent failed: ${stderr}`);
    return JSON.parse(stdout);
  };
  const proxyUrl = withCredentials(proxy.url, 'me:p%40ss');
  return {
    news,
    cdn,
    proxy,
    proxyUrl,
    /** What the last agent printed. */
    printed,
    /** What the agent sees under `goodguest run`, on a desktop where Chromium ignores the proxy variables. */
    async browse(library, tasks, { flags = [], wrapper = [], env, args = [], ...launch } = {}) {
      const agent = [
        ...wrapper,
        process.execPath,
        ...command(library, tasks, { ...launch, args: [NO_NAMES, ...args] }),
      ];
      const environment = { XDG_CURRENT_DESKTOP: 'GNOME', ...env };
      return seen(
        await goodguest(['run', '--proxy', proxyUrl, ...flags, '--', ...agent], { env: environment }),
      );
    },
    /** What it sees with no goodguest at all. */
    async browseDirect(library, tasks, launch = {}) {
      const maps = Object.entries(routes).map(([from, to]) => `MAP ${from} ${to}, `);
      const args = [
        NO_NAMES.replace('=', `=${maps.join('')}`),
        // Unlike --ignore-certificate-errors, this leaves the browser's cache working.
        `--ignore-certificate-errors-spki-list=${KEY_HASH}`,
        '--no-proxy-server',
        ...(launch.args ?? []),
      ];
      return seen(await run(process.execPath, command(library, tasks, { ...launch, args })));
    },
  };
}
