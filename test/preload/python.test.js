// What the Python shim puts on the wire. A plain site stands in for the proxy, and records it.
import { once } from 'node:events';
import http from 'node:http';
import { dirname, join } from 'node:path';
import t from 'tap';
import { writeShims } from '#lib/preload/shims.js';
import { certificateFile } from '../support/certificate.js';
import { run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { behind, pythonWith, withCredentials } from './support.js';

const standIn = await startSite(t);
const site = await startSite(t, {}, { tls: true });
const proxyUrl = withCredentials(standIn.url, 'me:secret');
const page = `${site.url}/a`;
const OPEN = `import urllib.request as u; u.urlopen("${page}").read()`;

/** A test that is handed a function to run a script, in an interpreter that has `module`. */
function test(name, module, body) {
  const [program, options] = pythonWith(module);
  const python = (script, env = behind(proxyUrl)) => run(program, ['-c', script], { env });
  t.test(name, options, (t) => {
    standIn.requests.length = site.requests.length = 0;
    return body(t, python);
  });
}

const GETS = {
  urllib: OPEN,
  requests: `import requests; requests.get("${page}", verify="${certificateFile}")`,
  httpx: `import httpx, ssl; httpx.get("${page}", verify=ssl.create_default_context())`,
  aiohttp: `import aiohttp, asyncio
async def main():
    async with aiohttp.request("GET", "${page}") as response: await response.read()
asyncio.run(main())`,
};

for (const [module, script] of Object.entries(GETS)) {
  test(
    `${module}: credentials go once, NO_PROXY keeps TLS, and a dead proxy is an error`,
    module,
    async (t, python) => {
      const trust = { SSL_CERT_FILE: certificateFile };
      await python(script);
      t.strictSame(
        standIn.requests.map(({ target, rawHeaders }) => [
          target,
          rawHeaders.filter((text) => /^Basic/.test(text)),
        ]),
        [[page, [`Basic ${btoa('me:secret')}`]]],
      );
      t.equal((await python(script, behind(`http://${await closedAddress()}`, '', trust))).status, 1);
      t.strictSame(site.targets(), []);
      await python(script, behind(proxyUrl, '127.0.0.0/8', trust));
      t.strictSame([standIn.targets(), site.targets()], [[page], ['/a']]);
    },
  );
}

test('http.client, and a subclass with a connect() of its own', 'http', async (t, python) => {
  await python(`import http.client, socket
class Own(http.client.HTTPSConnection):
    def connect(self): self.sock = self._context.wrap_socket(socket.create_connection((self.host, self.port)))
for kind in http.client.HTTPSConnection, Own:
    connection = kind("${site.address}")
    for target in "/a", "/b":
        connection.request("GET", target)
        connection.getresponse().read()`);
  t.strictSame(standIn.targets(), [page, `${site.url}/b`, page, `${site.url}/b`]);
});

test('Unix sockets are left alone', 'httpx', async (t, python) => {
  const path = join(folder(), 's');
  const server = http.createServer((request, response) => response.end(request.url));
  await once(server.listen(path), 'listening');
  t.teardown(() => server.close());
  const { stdout } = await python(`import http.client, httpx, socket
class Unix(http.client.HTTPConnection):
    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect("${path}")
connection = Unix("localhost")
connection.request("GET", "/one")
print(connection.getresponse().read().decode())
print(httpx.Client(transport=httpx.HTTPTransport(uds="${path}")).get("http://docker/two").text)`);
  t.equal(stdout, '/one\n/two\n');
});

test('no library is imported before the program asks for it', 'sys', async (t, python) => {
  const script =
    'import sys; print({"http.client", "ssl", "httpcore", "aiohttp", "subprocess"} & set(sys.modules))';
  t.equal((await python(script)).stdout, 'set()\n');
});

test('an existing sitecustomize still runs, once, behind the proxy', 'sys', async (t, python) => {
  const own = dirname(save('sitecustomize.py', `print("ran"); MINE = 1; ${OPEN}`));
  const copy = folder();
  writeShims(copy);
  const env = behind(proxyUrl, '', { PYTHONPATH: `${copy}/python:${own}` });
  t.match(await python('import sitecustomize; print(sitecustomize.MINE)', env), {
    stdout: /^ran\n1\n$/,
    stderr: /^$/,
  });
  t.strictSame(standIn.targets(), [page]);
});

test('a shim that cannot take hold stops the program', 'sys', async (t, python) => {
  for (const url of ['', 'https://me:secret@127.0.0.1:1', 'http://me:secret']) {
    const { status, stdout, stderr } = await python('print("ran")', behind(url));
    t.strictSame([status, stdout], [2, '']);
    t.match(stderr, /^goodguest: HTTPS_PROXY or HTTP_PROXY must name the proxy/);
    t.notMatch(stderr, 'secret');
  }
  const env = behind(proxyUrl, '', { PYTHONPATH: dirname(save('httpcore.py', 'CHANGED = True')) });
  t.match(await python('try: import httpcore\nexcept ImportError: pass', env), {
    status: 1,
    stderr: /RuntimeError: goodguest: cannot take hold of this version of httpcore/,
  });
});

test('children stay behind the proxy, whatever environment they are given', 'sys', async (t, python) => {
  const { status, stderr } = await python(`import asyncio, subprocess, sys
child = [sys.executable, "-c", '${OPEN}']
subprocess.run(child, check=True)
subprocess.run(child, check=True, env={b"A": b"b"})
subprocess.run(["${process.execPath}", "-e", "fetch('${page}').then((r) => r.text())"], check=True, env={})
async def main(): await (await asyncio.create_subprocess_exec(*child, env={})).wait()
asyncio.run(main())`);
  t.equal(status, 0, 'ends well', { stderr });
  t.strictSame(standIn.targets(), [page, page, page, page]);
});
