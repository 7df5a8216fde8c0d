// .ci/isolate.test.js has the slower cases: another user, Java, Chromium and a real terminal.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import t from 'tap';
import { directRoutes } from '#lib/cli/run/isolation/routes.js';
import { secretPaths } from '#lib/cli/run/isolation/secret-paths.js';
import { parseDirect } from '#lib/config/bypass-list.js';
import { bin, goodguest, launch } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';

const onLinux = { skip: process.platform !== 'linux' && 'needs Linux' };
const withNamespaces = {
  skip: spawnSync('unshare', ['-rn', 'true']).status !== 0 && 'needs user namespaces',
};
const ISOLATED = ['run', '--isolate', '--proxy', '127.0.0.1:1'];
/** An agent that runs `script`, in which `say` gives what a raw connection answers, or its error. */
const agent = (script) => [
  process.execPath,
  '-e',
  `const net = require('net');
  const say = (port, host, text) => net.connect(port, host).end(text).toArray().then((all) => all.join(''), (error) => error.code);
  (async () => { ${script} })()`,
];

/** Answers only once the client has closed its half. */
async function startEcho(t) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let text = '';
    socket.on('error', () => {}).on('data', (chunk) => (text += chunk));
    socket.on('end', () => (text === 'reset' ? socket.resetAndDestroy() : socket.end(`got ${text.length}`)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  return server.address().port;
}

t.jobs = 2;

t.test('each value of --direct becomes listeners', async (t) => {
  const entries = ['API.test', 'api.test:443 db.test:5432', '[2001:db8::1]:99', 'localhost', '127.0.0.2', ''];
  const { routes, names } = directRoutes(parseDirect(entries), () => [3000]);
  t.strictSame(names, { 'api.test': '127.77.0.1', 'db.test': '127.77.0.2' });
  t.strictSame(
    routes.map(({ inside, outside }) => `${inside.host} ${inside.port} > ${outside.host} ${outside.port}`),
    [
      '127.77.0.1 80 > api.test 80',
      '127.77.0.1 443 > api.test 443',
      '127.77.0.2 5432 > db.test 5432',
      '2001:db8::1 99 > 2001:db8::1 99',
      '127.0.0.1 3000 > localhost 3000',
      '::1 3000 > localhost 3000',
      '127.0.0.2 3000 > 127.0.0.2 3000',
    ],
  );
  for (const entry of ['*.a.test', '.a.test', '10.0.0.0/8'])
    t.throws(() => directRoutes(parseDirect([entry])), /--direct takes one host/, entry);
});

t.test(
  'the agent reaches the proxy, the direct ports and itself, and nothing else',
  withNamespaces,
  async (t) => {
    const [site, open, shut] = [
      await startSite(t, {}, { tls: true }),
      await startEcho(t),
      await startEcho(t),
    ];
    const script = `const own = net.createServer((socket) => socket.end('own')).listen(0).unref();
    console.log(JSON.stringify([
      await (await fetch('${site.url}/a')).text(),
      await say(${open}, 'localhost', 'a'.repeat(3e6)),
      await say(${open}, '127.0.0.1', 'reset'),
      await say(${shut}, '127.0.0.1'),
      await say(${site.port}, '127.0.0.1'),
      await say(own.address().port, '127.0.0.1'),
      process.getuid(),
    ]))`;
    const flags = ['--isolate', '--allow-private', '127.0.0.1', '--direct', `localhost:${open}`];
    const TMPDIR = folder();
    const { stdout, stderr } = await goodguest(['run', ...flags, ...agent(script)], { env: { TMPDIR } });
    t.strictSame(
      JSON.parse(stdout),
      ['hello', 'got 3000000', 'ECONNRESET', 'ECONNREFUSED', 'ECONNREFUSED', 'own', process.getuid()],
      stderr,
    );
    t.ok(site.last('/a').headers.signature);
    t.strictSame(readdirSync(TMPDIR), []);
  },
);

t.test(
  "the agent is run's own child, so that signals and its end pass through",
  withNamespaces,
  async (t) => {
    const script = 'trap "echo USR1" USR1; echo $PPID; while :; do sleep 0.05; done';
    const { child, output, ended } = launch(process.execPath, [bin, ...ISOLATED, 'sh', '-c', script]);
    await eventually(() => output.stdout);
    child.kill('SIGUSR1');
    await eventually(() => output.stdout.includes('USR1'));
    child.kill('SIGTERM');
    t.match(await ended, { signal: 'SIGTERM', stdout: `${child.pid}\nUSR1\n` });
    t.match(await goodguest([...ISOLATED, 'no-such-agent']), { status: 127, stderr: /no-such-agent/ });
  },
);

t.test("the agent cannot read the operator's secrets, by any path", withNamespaces, async (t) => {
  const [stateDir, passwordFile, other] = [folder(), save('password', 's3cret'), save('notes', 'plain')];
  writeFileSync(join(stateDir, 'admin-password'), 's3cret');
  const agents = { me: { password: 'pw' }, other: { passwordFile } };
  const audit = { file: save('audit.jsonl', 's3cret') };
  const config = save('goodguest.yaml', { stateDir, agents, audit, admin: { password: 's3cret' } });
  const script = `umount "$1" "$2" "$3"; ls "$1"
    for root in '' /proc/$PPID/root; do cat "$root$1"/* "$root$2" "$root$3"; done
    cat /proc/$PPID/environ /proc/$PPID/cwd/password "${audit.file}" "$4"`;
  const options = { cwd: dirname(passwordFile), env: { GOODGUEST_ADMIN_PASSWORD: 's3cret' } };
  const agent = ['sh', '-c', script, 'sh', stateDir, passwordFile, config, other];
  for (const command of [['run', '--isolate', '--agent', 'me'], ISOLATED])
    t.equal((await goodguest([...command, '--config', config, ...agent], options)).stdout, 'plain');
  t.match(await goodguest([...ISOLATED, '--state-dir', '.', 'true'], { cwd: stateDir }), {
    status: 2,
    stderr: /working folder/,
  });
});

t.test('a state folder that does not exist yet is hidden too', async (t) => {
  const stateDir = join(realpathSync(folder()), 'not', 'yet');
  t.equal(secretPaths({ stateDir }).stateDir, stateDir);
});

t.test('a settings file is hidden only if it holds a secret', async (t) => {
  for (const [text, isHidden] of [
    ['use: [search]\nadmin: {passwordFile: /no/such/file}', false],
    ['{"admin":{"password":"a"}}', true],
    ['store: redis://:a@127.0.0.1', true],
    ['accounts: {a: {hosts: [a.test], headers: {X-Key: a}}}', true],
    ['licenceServers: {"https://a.test": {clientId: a, clientSecret: b}}', true],
  ]) {
    const config = save('goodguest.yaml', text);
    t.strictSame(secretPaths({ config }).files, isHidden ? [realpathSync(config)] : [], text);
  }
});

t.test('where it cannot be had, the agent does not start', onLinux, async (t) => {
  const PATH = folder();
  const attempt = () => goodguest([...ISOLATED, '/bin/echo', 'ran'], { env: { PATH } });
  t.match(await attempt(), { status: 2, stdout: /^$/, stderr: /^Cannot isolate.*unshare, from util-linux/ });
  const forbidding = '#!/bin/sh\necho "unshare: unshare failed: Operation not permitted" >&2; exit 1';
  writeFileSync(join(PATH, 'unshare'), forbidding, { mode: 0o755 });
  t.match(await attempt(), { status: 2, stdout: /^$/, stderr: /not permitted\. .*user namespaces/ });
});
