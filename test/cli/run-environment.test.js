// What run takes from its own environment, and what it hands to the agent.
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import t from 'tap';
import { formatBypassList, parseDirect } from '#lib/config/bypass-list.js';
import { withInheritedParent } from '#lib/config/inherited-proxy.js';
import { parseSettings } from '#lib/config/load.js';
import { agentEnvironment } from '#lib/frontends/agent-environment.js';
import { parseOrigin } from '#lib/http/target.js';
import { Guard } from '#lib/outbound/guard.js';
import { Resolver } from '#lib/outbound/resolver.js';
import { certificateFile } from '../support/certificate.js';
import { bin, goodguest, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';

const OWN = 'http://127.0.0.1:1';
const INNER = [process.execPath, bin, 'run'];
const get = (url) => [
  process.execPath,
  '-e',
  `require('${url.split(':')[0]}').get('${url}', (r) => console.log(r.resume().statusCode))`,
];

t.jobs = 3;

t.test('--direct has one normal form, and a malformed entry is refused', async (t) => {
  const given = [
    '*.Example.COM. .example.com,bücher.test:8080',
    '',
    '[::1] [FD00:0::1]:99,fd00::/08',
    '10.0.0.0/8:22',
  ];
  t.equal(
    formatBypassList(parseDirect(given)),
    'example.com,xn--bcher-kva.test:8080,::1,[fd00::1]:99,fd00::/8,10.0.0.0/8:22',
  );
  const malformed = `* . *. 10.0.0.0/ 10.0.0.0/33 10.0.0.0/-1 ::/129 /8 10.1 10.* a.test/8 a.test: a.test:0
    a.test:65536 :80 a..test a*.test http://a.test me@a.test a;b.test`;
  for (const entry of malformed.split(/\s+/)) t.throws(() => parseDirect([entry]), /^--direct takes/, entry);
});

t.test('of an inherited list, only loopback lets the agent skip the proxy', async (t) => {
  const inherited = {
    no_proxy: '* a.test LocalHost 127.0.0.1/0 127.0.0.1/ localhost.a.test',
    NO_PROXY: '<local>,127.0.0.0/8,[::1]:80,::1/0,0.0.0.0/0',
  };
  const list = 'localhost,127.0.0.0/8,[::1]:80,b.test';
  t.has(agentEnvironment(inherited, OWN, parseDirect(['b.test'])), { no_proxy: list, NO_PROXY: list });
});

t.test("the agent gets no setting, and nothing of the network's proxy", async (t) => {
  const parent = 'http://me:s3cret@corp.test:3128';
  const kept = { TRUST_PROXY: '1', DATABASE_URL: 'postgres://me:own@db.test', EMPTY: '' };
  const env = agentEnvironment(
    {
      ...kept,
      GOODGUEST_STORE: 'redis://:s3cret@127.0.0.1',
      HTTPS_PROXY: parent,
      Http_Proxy: parent,
      all_proxy: 'socks5://me:s3cret@other.test',
      npm_config_https_proxy: 'http://corp.test:3128/',
      TOOL_FLAGS: `--proxy ${parent}`,
      JAVA_TOOL_OPTIONS: '-Xmx1g -Dhttps.proxyPassword=s3cret',
    },
    OWN,
  );
  t.notMatch(JSON.stringify(env), /s3cret|corp\.test/);
  t.has(env, { ...kept, HTTPS_PROXY: OWN });
  t.match(env.JAVA_TOOL_OPTIONS, /^-Xmx1g /);
});

t.test('the inherited variables become the parent and its bypass list', async (t) => {
  const networkFor = (env, network = {}) => withInheritedParent(parseSettings({ network }), env).network;
  t.has(networkFor({ all_proxy: 'me:pw@corp.test:3128', NO_PROXY: '.a.test, 10.0.0.0/8,10.0.0.0/' }), {
    parentProxy: 'http://me:pw@corp.test:3128',
    parentBypass: ['a.test', '*.a.test', '10.0.0.0/8'],
  });
  t.equal(networkFor({ HTTP_PROXY: 'corp.test', no_proxy: '*' }).parentProxy, undefined);
  t.equal(networkFor({ HTTP_PROXY: 'corp.test' }, { parentProxy: OWN }).parentProxy, OWN);
  t.throws(() => networkFor({ ALL_PROXY: 'socks5://corp.test' }), /^ALL_PROXY names no proxy/);
});

t.test('an inherited parent gets the names that this machine cannot look up, and no loopback', async (t) => {
  const addresses = { 'wiki.test': ['10.1.1.1'], localhost: ['127.0.0.1'] };
  const lookUp = async (name) =>
    addresses[name] ?? Promise.reject(Object.assign(new Error(), { code: 'ENOTFOUND' }));
  const settings = parseSettings({ network: { allowPrivate: ['127.0.0.1'] } });
  const { network } = withInheritedParent(settings, { HTTPS_PROXY: '10.9.9.9:3128' });
  const guard = new Guard(network, undefined, new Resolver(undefined, lookUp));
  for (const [host, expected] of [
    ['public.test', '10.9.9.9:3128'],
    ['wiki.test', 'private-address'],
    ['db.internal', 'private-address'],
    ['localhost', '127.0.0.1:80'],
  ]) {
    const route = await guard.route(parseOrigin(false, host));
    t.equal(route.code ?? `${route.addresses}:${route.port}`, expected, host);
  }
});

t.test("run, check and mcp go through the network's proxy, with its credentials", async (t) => {
  const [site, parent] = [await startSite(t, {}, { tls: true }), await startSite(t)];
  const tunnels = new Set();
  parent.server.on('connect', ({ url, headers }, socket) => {
    tunnels.add(`${url} ${headers['proxy-authorization']}`);
    const onward = connect(site.port, '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    for (const end of [socket.pipe(onward), onward.pipe(socket)]) end.on('error', () => {});
  });
  const network = { allowPrivate: ['127.0.0.1'], connectTo: { 'news.site.test:443': site.address } };
  const env = { HTTPS_PROXY: `http://me:pw@${parent.address}` };
  const url = 'https://news.site.test/a';
  const config = () => ['--config', save('goodguest.yaml', { network, stateDir: folder() })];
  const stdoutOf = async (name, ...args) => (await goodguest([name, ...config(), ...args], { env })).stdout;
  const fetchByTool = async () => {
    const client = new Client({ name: 'test', version: '1' });
    const host = { ...env, NODE_EXTRA_CA_CERTS: certificateFile };
    const command = { command: process.execPath, args: [bin, 'mcp', ...config()], env: host };
    await client.connect(new StdioClientTransport({ ...command, stderr: 'ignore' }));
    const { content } = await client.callTool({ name: 'fetch', arguments: { url } });
    await client.close();
    return content[0].text;
  };
  for (const [ask, expected] of [
    [() => stdoutOf('run', ...get(url)), /^200\n/],
    [() => stdoutOf('check', url), /^allowed/],
    [fetchByTool, /hello/],
  ]) {
    tunnels.clear();
    t.match(await ask(), expected);
    t.strictSame([...tunnels], [`news.site.test:443 Basic ${btoa('me:pw')}`]);
  }
  const { output } = await serve(t, {}, { env });
  t.match(output.stderr, `name ${parent.address}, but serve connects to sites itself`);
});

t.test('a private proxy that can spend serves its own agent alone, under no name', async (t) => {
  const site = await startSite(t);
  const script = `const url = process.argv[1];
    http.get(url, (own) => {
      console.log(own.resume().statusCode);
      net.connect(new URL(process.env.http_proxy).port, '127.0.0.1')
        .once('data', (head) => (console.log(String(head).split(' ')[1]), process.exit()))
        .write('GET ' + url + ' HTTP/1.0\\r\\n\\r\\n');
    })`;
  for (const settings of [
    { budget: { currency: 'USD', perPage: 1, perDay: 1 } },
    { accounts: { news: { hosts: ['news.site.test'] } } },
  ]) {
    const [log, config] = [save('log', ''), save('goodguest.yaml', { ...settings, stateDir: folder() })];
    const flags = ['--config', config, '--log', log, '--allow-private', '127.0.0.1'];
    const { stdout } = await goodguest(['run', ...flags, process.execPath, '-e', script, site.url]);
    t.equal(stdout, '200\n407\n');
    t.notMatch(readFileSync(log, 'utf8'), '"agent"');
  }
});

t.test('a goodguest in the variables is simply used', async (t) => {
  const [site, proxy] = [await startSite(t), await serve(t, { agents: { me: { password: 'pw' } } })];
  const env = { HTTPS_PROXY: proxy.url.replace('//', '//me:pw@'), no_proxy: '*' };
  t.equal((await goodguest(['run', ...get(`${site.url}/a`)], { env })).stdout, '200\n');
  t.ok(site.last('/a').headers.signature);
  t.match(await goodguest(['run', '--use', 'ai-train', 'true'], { env }), {
    status: 2,
    stderr: /^Cannot apply --use/,
  });
});

t.test('a run inside a run uses the outer proxy, and refuses the flags that it cannot apply', async (t) => {
  const mockProxy = await startSite(t);
  const inside = (...args) => goodguest(['run', '--proxy', mockProxy.url, '--direct', 'a.test:22', ...args]);
  const url = `https://${mockProxy.address}/a`;
  await inside(...INNER, ...get(url));
  t.strictSame(mockProxy.targets(), [url]);
  const direct = await inside(...INNER, '--direct', 'b.test:22', 'printenv', 'no_proxy');
  t.equal(direct.stdout, 'a.test:22,b.test:22\n');
  for (const [command, stderr] of [
    [
      [...INNER, '--use', 'ai-train', '--log', 'a', '--config', 'b'],
      /Cannot apply --config and --use and --log/,
    ],
    [[...INNER, '--max-wait', '9', '--no-refusal-bodies'], /Cannot apply --max-wait and --no-refusal-bodies/],
    [[...INNER, '--quiet'], /Cannot apply --quiet/],
    [['env', 'GOODGUEST_USE=ai-train', ...INNER], /Cannot apply GOODGUEST_USE/],
  ])
    t.match(await inside(...command, 'echo', 'ran'), { status: 2, stdout: /^$/, stderr });
});

t.test("check inside a run gives that run's verdict", async (t) => {
  const site = await startSite(t, {
    '/robots.txt': 'User-agent: *\nContent-Signal: ai-train=no\nAllow: /\n',
  });
  const flags = ['--allow-private', '127.0.0.1', '--use', 'ai-train'];
  t.match(await goodguest(['run', ...flags, process.execPath, bin, 'check', site.url]), {
    status: 1,
    stdout: /^refused .*usage-disallowed/s,
  });
});
