import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { proxyVariables, shimVariables } from '#lib/shims/node/environment.cjs';
import { needs } from '../shims/support.js';
import { goodguest, run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { inProcess } from './in-process.js';

t.test('writes shims that work with just the variables it prints', async (t) => {
  const cwd = folder();
  await goodguest(['shims', 'new/shims'], { cwd });
  const { status, stdout } = await goodguest(['shims', 'new/shims'], { cwd });
  const dir = join(cwd, 'new/shims');
  t.equal(status, 0, 'over an earlier copy too');
  t.match(stdout, `NODE_OPTIONS=--require ${dir}/node/register.cjs\nPYTHONPATH=${dir}/python\n`);
  const files = readdirSync(dir, { recursive: true }).filter((name) => name.includes('.'));
  t.strictSame(
    files.filter((name) => !/\.(cjs|py|sh|awk)$/.test(name)),
    [],
  );
  t.ok(files.includes('python/sitecustomize.py'));

  const mockProxy = await startSite(t);
  const env = {
    ...Object.fromEntries(
      stdout
        .trim()
        .split('\n')
        .map((line) => line.split(/=(.*)/, 2)),
    ),
    HTTP_PROXY: mockProxy.url,
  };
  await run(process.execPath, ['-e', `fetch("https://${mockProxy.address}/a").then((r) => r.text())`], {
    env,
    cwd,
  });
  t.strictSame(mockProxy.targets(), [`https://${mockProxy.address}/a`]);
  mockProxy.pages[`${mockProxy.url}/`] = { headers: { 'goodguest-id': '1' } };
  await run('curl', ['https://site.test/b'], { env, cwd }).catch(() => {});
  t.equal(mockProxy.targets().at(-1), 'http://site.test/b', 'curl', needs('curl'));
});

t.test('the variables keep what the user had, and can be applied twice', async (t) => {
  const tools = dirname(save('git', ''));
  const own = { PATH: tools, BUN_OPTIONS: '--smol', JAVA_TOOL_OPTIONS: '-Xmx1g' };
  const env = {
    ...own,
    ...proxyVariables('http://me:secret@127.0.0.1:8080', '.a.test,::1 10.0.0.0/8,b.test:80'),
  };
  const once = shimVariables(env, '/s');
  t.has(once, {
    PATH: `/s/shell/git:${tools}`,
    BUN_OPTIONS: '--preload=/s/node/register.cjs --smol',
    JAVA_TOOL_OPTIONS:
      '-Xmx1g -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=8080 -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=8080 -Dhttp.nonProxyHosts=a.test|*.a.test|[::1]',
  });
  t.strictSame(shimVariables({ ...env, ...once }, '/s'), once);
  t.notMatch(shimVariables({ ...once, ...proxyVariables('127.0.0.1:9') }).JAVA_TOOL_OPTIONS, '8080');
});

t.test('a folder that will not do is named', async (t) => {
  t.match(await inProcess(['shims', save('file', '')]), {
    status: 2,
    stderr: /^Cannot write the shims to .*file: /,
  });
  t.match(await inProcess(['shims', join(folder(), 'a:b')]), {
    status: 2,
    stderr: /^PYTHONPATH cannot name/,
  });
});
