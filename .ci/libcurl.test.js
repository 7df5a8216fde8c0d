// pycurl and curl_cffi behind `goodguest run`. Run from the built project's root: node .ci/libcurl.test.js.
// TEST_PYTHON names an interpreter that has both.
import t from 'tap';
import { certificateFile, credentials } from '../test/support/certificate.js';
import { goodguest, serve } from '../test/support/commands.js';
import { folder, save } from '../test/support/files.js';
import { startSite } from '../test/support/site.js';

const NEWS = 'https://news.site.test';
const to = (location, headers) => ({ status: 302, headers: { location, ...headers } });

t.setTimeout(300_000);

// Any request that this one can read has travelled in the clear.
const trap = await startSite(t);
const direct = await startSite(t, { '/d': 'direct' }, { tls: true });
const site = await startSite(
  t,
  {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/login': to(`${NEWS}/account`, { 'set-cookie': '__Host-id=1; Secure; Path=/' }),
    '/account': ({ headers }, response) =>
      response.setHeader('set-cookie', 'b=2; Secure').end(headers.cookie),
    '/to-trap': to(`https://${trap.address}/a`),
  },
  { tls: true },
);
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { me: { password: 'secret' } },
  network: { connectTo: { 'news.site.test:443': site.address } },
});
const own = save('own.pem', `${credentials.key}${credentials.cert}`);

const COMMON = `for url in "${NEWS}/a", "${NEWS}/private/a", "${NEWS}/login", "${NEWS}/account?again", "${direct.url}/d", "${NEWS}/to-trap":
    status, final, body = get(url)
    print(status, final, json.loads(body)["code"] if status >= 400 else body)`;

async function check(t, script, expected) {
  site.requests.length = 0;
  const flags = [
    '--proxy',
    proxy.url.replace('//', '//me:secret@'),
    '--direct',
    `${direct.address},${trap.address}`,
  ];
  const command = [process.env.TEST_PYTHON ?? 'python3', '-c', `import json\n${script}`];
  const { stdout, stderr } = await goodguest(['run', ...flags, '--', ...command], { cwd: folder() });
  t.strictSame(
    stdout.trim().split('\n'),
    [
      `200 ${NEWS}/a hello`,
      `403 ${NEWS}/private/a robots-disallow`,
      `200 ${NEWS}/account __Host-id=1`,
      `200 ${NEWS}/account?again hello`,
      `200 ${direct.url}/d direct`,
      `403 https://${trap.address}/a robots-unreachable`,
      ...expected,
    ],
    'answers',
    { stderr },
  );
  t.match(stderr, `${NEWS}/private/a`, 'run notes the refusal');
  t.match(site.last('/a').headers, { host: /^news\.site\.test$/, signature: /./ });
  t.strictSame(site.last('/account?again').headers.cookie.split('; ').sort(), ['__Host-id=1', 'b=2']);
  t.strictSame([site.last('/private/a'), direct.last('/d').headers.via], [undefined, undefined]);
  t.strictSame(trap.targets(), []);
}

t.test('pycurl', { timeout: 120_000 }, (t) =>
  check(
    t,
    `import io, pycurl
curl = pycurl.Curl()
for option, value in (curl.FOLLOWLOCATION, 1), (curl.COOKIEJAR, "jar"), (curl.CAINFO, "${certificateFile}"), (curl.NOPROXY, "*"):
    curl.setopt(option, value)
def get(url):
    curl.setopt(curl.URL, url)
    body = curl.perform_rs()
    return curl.getinfo(curl.RESPONSE_CODE), curl.getinfo(curl.EFFECTIVE_URL), body
${COMMON}
pinned = curl.duphandle()
pinned.setopt(curl.PINNEDPUBLICKEY, "sha256//AAAA"); pinned.setopt(curl.URL, "${NEWS}/a")
try: pinned.perform()
except pycurl.error as error: print("--direct news.site.test" in error.args[1])
body, head, multi = io.BytesIO(), io.BytesIO(), pycurl.CurlMulti()
curl.setopt(curl.WRITEDATA, body); curl.setopt(curl.WRITEHEADER, head); curl.setopt(curl.FOLLOWLOCATION, 0)
curl.setopt(curl.URL, "${NEWS}/login")
multi.add_handle(curl)
while multi.perform()[1]: multi.select(1)
multi.remove_handle(curl)
print(curl.getinfo(curl.REDIRECT_URL), head.getvalue().lower().count(b"set-cookie"))
curl.close()
print(*sorted(" ".join(line.split()[3:]) for line in open("jar") if "news" in line))`,
    ['True', `${NEWS}/account 1`, 'TRUE 0 __Host-id 1 TRUE 0 b 2'],
  ),
);

t.test('curl_cffi', { timeout: 120_000 }, (t) =>
  check(
    t,
    `import asyncio
from curl_cffi import requests
session = requests.Session(impersonate="chrome", verify="${certificateFile}")
def get(url):
    response = session.get(url)
    return response.status_code, response.url, response.text
${COMMON}
print(session.get("${NEWS}/account").cookies["b"], *sorted(f"{c.name}={c.value} {c.secure}" for c in session.cookies.jar))
print(b"".join(session.get("${NEWS}/streamed", stream=True).iter_content()).decode())
try: requests.get("${NEWS}/a", cert="${own}")
except requests.exceptions.SSLError as error: print("--direct news.site.test" in str(error))
async def main():
    async with requests.AsyncSession() as session: print((await session.get("${NEWS}/login")).text)
asyncio.run(main())`,
    ['2 __Host-id=1 True b=2 True', 'hello', 'True', '__Host-id=1'],
  ),
);
