// What the Python shim puts on the wire. A plain site acts as the proxy, and records it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { dirname, join } from 'node:path';
import t from 'tap';
import { writeShims } from '#lib/cli/commands/shims.js';
import { certificateFile } from '../support/certificate.js';
import { run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { variants } from '../support/variants.js';
import { behind, pythonWith, withCredentials } from './support.js';

t.jobs = 3;

const withUrllib = (page) => `import urllib.request as u; u.urlopen("${page}").read()`;

/** A test with servers of its own, and a function to run a script in an interpreter that has `module`. */
function test(name, module, body) {
  const [program, options] = pythonWith(module);
  t.test(name, options, async (t) => {
    const [mockProxy, site] = [await startSite(t), await startSite(t, {}, { tls: true })];
    const proxyUrl = withCredentials(mockProxy.url, 'me:secret');
    const python = (script, env = behind(proxyUrl)) => run(program, ['-c', script], { env });
    await body(t, { python, mockProxy, site, proxyUrl, page: `${site.url}/a` });
  });
}

const GETS = {
  urllib: withUrllib,
  requests: (page) => `import requests; requests.get("${page}", verify="${certificateFile}")`,
  httpx: (page) => `import httpx, ssl; httpx.get("${page}", verify=ssl.create_default_context())`,
  aiohttp: (page) => `import aiohttp, asyncio
async def main():
    async with aiohttp.request("GET", "${page}") as response: await response.read()
asyncio.run(main())`,
};

for (const module of variants(['urllib'], ['requests', 'httpx', 'aiohttp'])) {
  test(
    `${module}: credentials go once, NO_PROXY keeps TLS, and a dead proxy is an error`,
    module,
    async (t, { python, mockProxy, site, proxyUrl, page }) => {
      const script = GETS[module](page);
      await python(script);
      t.strictSame(
        mockProxy.requests.map(({ target, rawHeaders }) => [
          target,
          rawHeaders.filter((text) => /^Basic/.test(text)),
        ]),
        [[page, [`Basic ${btoa('me:secret')}`]]],
      );
      t.equal((await python(script, behind(`http://${await closedAddress()}`))).status, 1);
      t.strictSame(site.targets(), []);
      await python(script, behind(proxyUrl, '127.0.0.0/8'));
      t.strictSame([mockProxy.targets(), site.targets()], [[page], ['/a']]);
    },
  );
}

test(
  'http.client, and a subclass with a connect() of its own',
  'http',
  async (t, { python, mockProxy, site, page }) => {
    await python(`import http.client, socket
class Own(http.client.HTTPSConnection):
    def connect(self): self.sock = self._context.wrap_socket(socket.create_connection((self.host, self.port)))
for kind in http.client.HTTPSConnection, Own:
    connection = kind("${site.address}")
    for target in "/a", "/b":
        connection.request("GET", target)
        connection.getresponse().read()`);
    t.strictSame(mockProxy.targets(), [page, `${site.url}/b`, page, `${site.url}/b`]);
  },
);

test('Unix sockets are left alone', 'httpx', async (t, { python }) => {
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

test('no library is imported before the program asks for it', 'sys', async (t, { python }) => {
  const script =
    'import sys; print({"http.client", "ssl", "httpcore", "aiohttp", "subprocess"} & set(sys.modules))';
  t.equal((await python(script)).stdout, 'set()\n');
});

test(
  'an existing sitecustomize still runs, once, behind the proxy',
  'sys',
  async (t, { python, mockProxy, proxyUrl, page }) => {
    const own = dirname(save('sitecustomize.py', `print("ran"); MINE = 1; ${withUrllib(page)}`));
    const copy = folder();
    writeShims(copy);
    const env = behind(proxyUrl, '', { PYTHONPATH: `${copy}/python:${own}` });
    t.match(await python('import sitecustomize; print(sitecustomize.MINE)', env), {
      stdout: /^ran\n1\n$/,
      stderr: /^$/,
    });
    t.strictSame(mockProxy.targets(), [page]);
  },
);

test('a shim that cannot be installed stops the program', 'sys', async (t, { python, proxyUrl }) => {
  for (const url of ['', 'https://me:secret@127.0.0.1:1', 'http://me:secret']) {
    const { status, stdout, stderr } = await python('print("ran")', behind(url));
    t.strictSame([status, stdout], [2, '']);
    t.match(stderr, /^goodguest: HTTPS_PROXY or HTTP_PROXY must name the proxy/);
    t.notMatch(stderr, 'secret');
  }
  const env = behind(proxyUrl, '', { PYTHONPATH: dirname(save('httpcore.py', 'CHANGED = True')) });
  t.match(await python('try: import httpcore\nexcept ImportError: pass', env), {
    status: 1,
    stderr: /RuntimeError: goodguest: cannot adapt this version of httpcore/,
  });
});

test(
  'children stay behind the proxy, whatever environment they are given',
  'sys',
  async (t, { python, mockProxy, page }) => {
    const { status, stderr } = await python(`import asyncio, subprocess, sys
child = [sys.executable, "-c", '${withUrllib(page)}']
subprocess.run(child, check=True)
subprocess.run(child, check=True, env={b"A": b"b"})
subprocess.run(["${process.execPath}", "-e", "fetch('${page}').then((r) => r.text())"], check=True, env={})
async def main(): await (await asyncio.create_subprocess_exec(*child, env={})).wait()
asyncio.run(main())`);
    t.equal(status, 0, 'ends well', { stderr });
    t.strictSame(mockProxy.targets(), [page, page, page, page]);
  },
);

test(
  'a child with an environment of its own gets what `run` would give it',
  'sys',
  async (t, { python, proxyUrl }) => {
    const show = '["/bin/sh", "-c", "echo $PATH $BUN_OPTIONS $JAVA_TOOL_OPTIONS"]';
    const { stdout } = await python(`import subprocess; subprocess.run(${show}, env={"PATH": "/usr/bin"})`);
    const { PATH, BUN_OPTIONS, JAVA_TOOL_OPTIONS } = behind(proxyUrl, '', { PATH: '/usr/bin' });
    t.equal(stdout, `${PATH} ${BUN_OPTIONS} ${JAVA_TOOL_OPTIONS}\n`);
  },
);

test(
  'a note has the fix, and one that cannot be written fails no request',
  'sys',
  async (t, { python, mockProxy, proxyUrl, page }) => {
    const headers = {
      'goodguest-refusal': 'private-address',
      'goodguest-refused-url': page,
      'goodguest-fix': '--allow-private 127.0.0.1',
    };
    mockProxy.pages[page] = { status: 403, headers };
    const script = `import http.client as h, subprocess
c = h.HTTPSConnection("${new URL(page).host}"); c.request("GET", "/a"); print(c.getresponse().status, flush=True)
subprocess.run(["${process.execPath}", "-e", "fetch('${page}').then((r) => console.log(r.status))"], env={})`;
    const notes = save('notes', '');
    for (const file of [notes, join(notes, 'gone')])
      t.equal(
        (await python(script, behind(proxyUrl, '', { _GOODGUEST_REFUSALS: file }))).stdout,
        '403\n403\n',
      );
    const note = { code: 'private-address', url: page, fix: '--allow-private 127.0.0.1' };
    t.strictSame(readFileSync(notes, 'utf8').trim().split('\n').map(JSON.parse), [note, note]);
  },
);
