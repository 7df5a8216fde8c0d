import t from 'tap';
import { agentVariables } from '#lib/frontends/agent-environment.js';
import { bin, goodguest, needs, run, serve } from '../support/commands.js';
import { save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { inProcess } from './in-process.js';

t.test('after eval, https goes through the proxy, and a bare env keeps that proxy', async (t) => {
  const site = await startSite(t, {}, { tls: true });
  const proxy = await serve(t, { agents: { me: { password: "it's $(false)" } } });
  const env = {
    NODE: process.execPath,
    BIN: bin,
    URL: proxy.url.replace('//', "//me:it's%20$(false)@"),
    SCRIPT: `fetch('${site.url}/a').then((r) => console.log(r.status))`,
    no_proxy: '*',
  };
  const script = `eval "$("$NODE" "$BIN" env --proxy "$URL")"; eval "$("$NODE" "$BIN" env)"; "$NODE" -e "$SCRIPT"`;
  t.has(await run('sh', ['-euc', script], { env }), { stdout: '200\n', stderr: '' });
  t.ok(site.last('/a').headers.signature);
});

t.test('serve does not start in such a shell, where it would send through itself', async (t) => {
  const env = agentVariables({ PATH: process.env.PATH }, 'http://127.0.0.1:1');
  t.match(await goodguest(['serve', '--listen', '127.0.0.1:0'], { env }), {
    status: 2,
    stderr: 'another one',
  });
});

t.test('values stay text, no secret is printed, and a second eval changes nothing', async (t) => {
  const url = 'http://[::1]:1';
  const env = {
    PATH: process.env.PATH,
    PYTHONPATH: `/a'b"c $(false) \`false\`\n*\\`,
    BUN_OPTIONS: '--define=KEY:s3cret',
    JAVA_TOOL_OPTIONS: '-Djavax.net.ssl.keyStorePassword=s3cret',
    ALL_PROXY: 'socks5://me:s3cret@corp.test',
    no_proxy: 'localhost,a.test',
    GOODGUEST_NETWORK_PARENT_PROXY: 'http://me:s3cret@corp.test:3128',
  };
  const { stdout } = await goodguest(['env', '--proxy', url], { env });
  t.notMatch(stdout, 's3cret');
  const expected = { ...env, ...agentVariables(env, url) };
  t.has(expected, { ALL_PROXY: '', NO_PROXY: 'localhost', https_proxy: url });
  for (const shell of ['sh', 'bash'].filter((name) => !needs(name).skip)) {
    const script = 'eval "$1"; eval "$1"; "$0" -p "JSON.stringify(process.env)"';
    const printed = await run(shell, ['-euc', script, process.execPath, stdout], { env });
    t.has(JSON.parse(printed.stdout), expected, shell);
  }
});

t.test('with no --proxy it takes listen, and never the password in the settings', async (t) => {
  const envWith = (settings) => inProcess(['env', '--config', save('goodguest.yaml', settings)]);
  const named = await envWith({ listen: '0.0.0.0:9000', agents: { me: { password: 's3cret' } } });
  t.match(named, { stdout: "export HTTPS_PROXY='http://127.0.0.1:9000'\n", stderr: 'NAME:PASSWORD@' });
  t.notMatch(named.stdout + named.stderr, 's3cret');
  t.match(await envWith({ listen: '127.0.0.1:0' }), { status: 2, stdout: /^$/, stderr: 'no fixed port' });
  t.match(await inProcess(['env', '--proxy', 'socks5://a']), { status: 2, stderr: /^--proxy takes/ });
});
