// Ports 80 and 443 belong to servers in a network namespace that each run of the test makes for itself.
import { spawnSync } from 'node:child_process';
import t from 'tap';
import { portsOf } from '#lib/cli/run/ports.js';
import { parseDirect } from '#lib/config/bypass-list.js';
import { bin, goodguest, run } from '../support/commands.js';
import { folder, save } from '../support/files.js';

const OWN_NETWORK = ['-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const HAS_LANDLOCK = ['perl', '-e', 'exit(syscall(444, 0, 0, 1) < 4)'];
const withLandlock = {
  skip:
    spawnSync('unshare', [...OWN_NETWORK, ...HAS_LANDLOCK]).status !== 0 &&
    'needs Landlock, user namespaces, ip and perl',
};
const PORTS = [79, 80, 443, 5432, 65535];
const servers = save(
  'servers.cjs',
  `for (const port of [${PORTS}]) require('net').createServer((s) => s.destroy()).listen(port, '127.0.0.1');
  require('child_process').spawn(process.execPath, process.argv.slice(2), { stdio: 'inherit' }).on('exit', process.exit);`,
);
/** An agent that prints the ports to which it cannot connect. */
const PROBE = [
  'bash',
  '-c',
  `for port in ${PORTS.join(' ')}; do (: <>/dev/tcp/127.0.0.1/$port) 2>&- || echo $port; done`,
];
const PROXY = ['--proxy', '127.0.0.1:1'];
const INNER = [process.execPath, bin, 'run'];

const probe = (flags, env) =>
  run('unshare', [...OWN_NETWORK, process.execPath, servers, bin, 'run', ...flags, ...PROBE], { env });

t.jobs = 3;

t.test('only ports 80 and 443 are closed, whatever NO_PROXY and Perl are told', withLandlock, async (t) => {
  const env = { no_proxy: '*,localhost,a.test', PERL5OPT: '-Mmissing' };
  t.has(await probe(PROXY, env), { stdout: '80\n443\n', stderr: '' });
});

t.test('--allow-bypass closes none', withLandlock, async (t) => {
  t.has(await probe([...PROXY, '--allow-bypass']), { status: 0, stdout: '', stderr: '' });
});

t.test('a direct host or a proxy keeps its port open, and run says so', withLandlock, async (t) => {
  const direct = await probe([...PROXY, '--direct', 'db.test:5432,a.test:443']);
  t.equal(direct.stdout, '80\n');
  t.match(direct.stderr, /^goodguest: For --direct a.test:443, port 443 stays open[^\n]*\n$/);
  const proxy = await probe(['--proxy', 'http://me:secret@127.0.0.1']);
  t.equal(proxy.stdout, '443\n');
  t.match(proxy.stderr, /^goodguest: For --proxy 127.0.0.1:80, port 80 stays open/);
});

t.test('an entry with no port needs both, or on loopback those that listen', async (t) => {
  const ports = parseDirect(['a.test 10.0.0.0/8 localhost 127.0.0.0/8 localhost:80']).map((entry) =>
    portsOf(entry, () => [3000]),
  );
  t.strictSame(ports, [[80, 443], [80, 443], [3000], [3000], [80]]);
});

t.test('an inner run cannot reopen a port, and says so', withLandlock, async (t) => {
  const withOwnEnvironment = [
    ...[process.execPath, '-e'],
    `process.exit(child_process.spawnSync(process.argv[1], process.argv.slice(2), { env: {}, stdio: 'inherit' }).status)`,
  ];
  for (const [starter, flags] of [
    [withOwnEnvironment, ['--allow-bypass']],
    [[], ['--direct', 'a.test']],
  ]) {
    const stderr = new RegExp(`Cannot apply ${flags.join(' ')}: an outer run has closed`);
    t.match(await probe([...PROXY, ...starter, ...INNER, ...flags]), { status: 2, stdout: /^$/, stderr });
  }
});

t.test('where ports cannot be closed, one line says so and the agent runs', async (t) => {
  const ended = await goodguest(['run', ...PROXY, '/bin/echo', 'ran'], { env: { PATH: folder() } });
  t.match(ended, { status: 0, stdout: 'ran\n', stderr: /^goodguest: .*ports 80 and 443 stay open.*\n$/ });
});
