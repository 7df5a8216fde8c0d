// A client's own certificate or pin fails a request through the proxy, and holds for a direct one.
import { rootCertificates } from 'node:tls';
import t from 'tap';
import { certificateFile, credentials } from '../support/certificate.js';
import { run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { behind, needs, pythonWith } from './support.js';

const site = await startSite(t, {}, { tls: true });
const page = `${site.url}/a`;
const own = save('own.pem', `${credentials.key}${credentials.cert}`);
const otherAuthority = save('other.pem', rootCertificates[0]);
const NAMES_THE_FIX = /goodguest: .* pass --direct 127\.0\.0\.1/;

/** Runs a program behind a mock proxy. Gives the lines that it prints, and its requests for the page. */
async function behindMock(t, program, args, bypassList) {
  const mock = await startSite(t, {});
  mock.pages[`${mock.url}/`] = { headers: { 'goodguest-id': '1' } };
  const env = behind(mock.url, bypassList, { HOME: folder() });
  const { stdout, stderr } = await run(program, args, { env });
  t.equal(stderr, '');
  return [stdout.trim().split('\n'), mock.requests.filter(({ target }) => /\/a(\/info|$)/.test(target))];
}

/** Each of `failing` prints its error and sends nothing; `passing` reaches the proxy. */
async function check(t, start, failing, passing) {
  const [lines, sent] = await behindMock(t, ...start([...failing, passing]));
  failing.forEach((attempt, index) => t.match(lines[index], NAMES_THE_FIX, attempt));
  t.strictSame([lines.slice(failing.length), sent.length], [['ok'], 1], passing);
}

const pythons = ['urllib', 'requests', 'httpx', 'aiohttp'].map((name) => [name, ...pythonWith(name)]);
t.jobs = 2;

t.test('Node', async (t) => {
  const start = (attempts) => [
    process.execPath,
    [
      '-e',
      `const undici = require('undici'), axios = require('axios'), page = '${page}', pin = () => new Error('pin');
      const cert = fs.readFileSync('${own}'), key = cert;
      const get = (options) => new Promise((done, fail) => https.get(page, options, (r) => done(r.resume())).on('error', fail));
      const request = (dispatcher) => undici.request(page, { dispatcher });
      (async () => { ${attempts.map((attempt) => `await ${attempt}.then(() => 'ok', String).then(console.log);`).join('\n')} })()`,
    ],
  ];
  const failing = [
    'get({ cert, key })',
    'get({ agent: new https.Agent({ checkServerIdentity: pin }) })',
    'get({ secureContext: tls.createSecureContext({ cert, key }) })',
    `get({ ca: [fs.readFileSync('${otherAuthority}')] })`,
    'request(new undici.Agent({ connect: { pfx: cert } }))',
    'request(new undici.ProxyAgent({ uri: process.env.HTTP_PROXY, requestTls: { checkServerIdentity: pin } }))',
    'axios.get(page, { httpsAgent: new https.Agent({ cert, key }) })',
  ];
  await check(t, start, failing, 'get({ ca: cert, checkServerIdentity: tls.checkServerIdentity })');
  t.strictSame(await behindMock(t, ...start(failing.slice(0, 2)), site.address), [['ok', 'Error: pin'], []]);
});

const PYTHON = {
  urllib: [
    'urllib.error.URLError',
    ['signed', 'narrow', 'trusting'].map((name) => `urllib.request.urlopen(page, context=${name})`),
  ],
  requests: [
    '(requests.exceptions.SSLError, urllib3.exceptions.SSLError)',
    [
      `requests.get(page, cert="${own}")`,
      `requests.get(page, verify="${otherAuthority}")`,
      'urllib3.PoolManager(assert_fingerprint="00" * 32, retries=False).request("GET", page)',
      `requests.get(page, verify="${certificateFile}")`,
    ],
  ],
  httpx: [
    'httpx.ConnectError',
    ['signed', 'narrow', 'trusting'].map((name) => `httpx.get(page, verify=${name})`),
  ],
  aiohttp: [
    'aiohttp.ClientSSLError',
    ['ssl=aiohttp.Fingerprint(bytes(32))', 'pool=signed', 'ssl=trusting'].map(
      (args) => `asyncio.run(get(${args}))`,
    ),
  ],
};

for (const [name, python, options] of pythons) {
  const [error, attempts] = PYTHON[name];
  const script = (
    attempts,
  ) => `import ssl, asyncio, urllib.request, ${name}${name === 'requests' ? ', urllib3' : ''}
page = "${page}"
signed, trusting, narrow = (ssl.create_default_context(cafile=name) for name in (None, "${certificateFile}", "${otherAuthority}"))
signed.load_cert_chain("${own}")
async def get(pool=trusting, **options):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=pool)) as session: await (await session.get(page, **options)).read()
for attempt in ${JSON.stringify(attempts)}:
    try: eval(attempt); print("ok")
    except ${error} as error: print(error)`;
  t.test(name, options, (t) =>
    check(t, (attempts) => [python, ['-c', script(attempts)]], attempts.slice(0, -1), attempts.at(-1)),
  );
}

const SHELL = {
  curl: [
    'curl --pinnedpubkey sha256//AAAA',
    `curl -sE${own}`,
    `curl -K ${save('rc', `cert = ${own}`)}`,
    `curl --cacert ${otherAuthority}`,
    `curl -so /dev/null --cacert ${certificateFile}`,
  ],
  wget: [
    'wget --pinnedpubkey=sha256//AAAA',
    `wget -e certificate=${own}`,
    `WGETRC=${save('rc', `ca_certificate = ${otherAuthority}`)} wget`,
    `wget -qO /dev/null --ca-certificate ${certificateFile}`,
  ],
  git: [
    `git -c http.${site.url}.pinnedPubkey=sha256//AAAA ls-remote`,
    `GIT_SSL_CERT=${own} git ls-remote`,
    `quietly git -c http.https://other.site.test.sslCert=${own} ls-remote`,
  ],
};

for (const [tool, attempts] of Object.entries(SHELL)) {
  const script = (attempts) =>
    [
      'quietly() { "$@" 2>/dev/null || true; }',
      ...attempts.map((attempt) => `${attempt} ${page} 2>&1 && echo ok`),
    ].join('\n');
  t.test(tool, needs(tool), (t) =>
    check(t, (attempts) => ['sh', ['-c', script(attempts)]], attempts.slice(0, -1), attempts.at(-1)),
  );
}
