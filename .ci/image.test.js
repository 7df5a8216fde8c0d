// Builds the Dockerfile with Buildah, and runs the services of conf/compose.yaml from that image, on loopback.
// Run as root from the built project's root, after `npm ci`, since the build reads npm's cache:
// node .ci/image.test.js. It needs buildah, debootstrap, micromamba, docker-compose, redis-server and python3.
import { chmodSync, chownSync, copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { certificateFile } from '../test/support/certificate.js';
import { ask } from '../test/support/client.js';
import { launch, run } from '../test/support/commands.js';
import { folder } from '../test/support/files.js';
import { startRedis } from '../test/support/redis.js';
import { closedAddress, startSite } from '../test/support/site.js';
import { NO_PRIVATE } from '../test/support/terms.js';
import { eventually } from '../test/support/wait.js';

t.setTimeout(0);

/** What a program prints. It throws if the program fails. */
async function outputOf(program, args, env) {
  // The system's own roots, in place of the tests' certificate, let an installer reach its mirror.
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const { status, stdout, stderr } = await run(program, args, {
    env: { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...env },
  });
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${stdout.slice(-4000)}${stderr}`);
  return stdout.trim();
}

// With a chroot and plain copies, Buildah needs no container runtime, and the image shares this network.
const STORAGE = ['--root', folder(), '--runroot', folder(), '--storage-driver', 'vfs'];
const ISOLATION = ['--isolation', 'chroot'];
const buildah = (...args) => outputOf('buildah', [...STORAGE, ...args]);

/** Makes the base image from Debian and Node, under the name that the Dockerfile gives, so that nothing is pulled. */
async function makeBaseImage() {
  const [, name, major] = /^FROM (node:(\d+)-slim)/m.exec(readFileSync('Dockerfile', 'utf8'));
  const container = await buildah('from', 'scratch');
  const root = await buildah('mount', container);
  await outputOf('debootstrap', ['--variant=minbase', 'bookworm', root]);
  const node = join(folder(), 'node');
  await outputOf('micromamba', ['create', '-y', '-q', '-p', node, '-c', 'conda-forge', `nodejs=${major}`]);
  await outputOf('cp', ['-a', ...['bin', 'lib'].map((part) => join(node, part)), join(root, 'usr/local')]);
  const registry = await outputOf('npm', ['config', 'get', 'registry']);
  writeFileSync(join(root, 'root/.npmrc'), `offline=true\nregistry=${registry}\n`);
  await buildah('config', '--env', 'PATH=/usr/local/bin:/usr/bin:/bin', container);
  await buildah('commit', '--rm', '--format', 'docker', container, name);
}

await makeBaseImage();
const npmCache = `${await outputOf('npm', ['config', 'get', 'cache'])}:/root/.npm`;
await buildah(
  'build',
  ...ISOLATION,
  '--pull-never',
  '--format',
  'docker',
  '-v',
  npmCache,
  '-t',
  'goodguest',
  '.',
);
const image = JSON.parse(await buildah('inspect', '--type', 'image', 'goodguest')).Docker.config;
const container = await buildah('from', '--pull-never', 'goodguest');

/** Mounted at /shims, as the Compose file's volume is. It also takes the tests' certificate. */
const shared = folder();
chownSync(shared, 1000, 1000);
copyFileSync(certificateFile, join(shared, 'ca.pem'));
chmodSync(join(shared, 'ca.pem'), 0o644);

/** Starts a command in the image, with the image's user and variables. */
function inImage(command, env = {}) {
  const variables = Object.entries(env).flatMap((pair) => ['--env', pair.join('=')]);
  const options = [...ISOLATION, '-v', `${shared}:/shims`, ...variables];
  return launch('buildah', [...STORAGE, 'run', ...options, container, '--', ...command]);
}
const goodguest = (args, env) => inImage([...image.Entrypoint, ...args], env).ended;

const { services } = JSON.parse(
  await outputOf('docker-compose', ['-f', 'conf/compose.yaml', 'config', '--format', 'json'], {
    GOODGUEST_IDENTITY_URL: 'https://bots.site.test',
  }),
);
const site = await startSite(t, { '/robots.txt': NO_PRIVATE }, { tls: true });
const redis = await startRedis(t, ...services.redis.command.slice(1));
const [proxy, identity, admin] = [await closedAddress(), await closedAddress(), await closedAddress()];
const proxyVariables = {
  ...services.proxy.environment,
  GOODGUEST_STORE: redis.url,
  GOODGUEST_LISTEN: proxy,
  GOODGUEST_IDENTITY_LISTEN: identity,
  GOODGUEST_ADMIN_LISTEN: admin,
  GOODGUEST_NETWORK_ALLOW_PRIVATE: '127.0.0.1',
  GOODGUEST_NETWORK_CONNECT_TO: `{'site.test:443': '${site.address}'}`,
  NODE_EXTRA_CA_CERTS: '/shims/ca.pem',
};
const agentVariables = JSON.parse(JSON.stringify(services.agent.environment).replaceAll('proxy:8080', proxy));
const isHealthy = async () =>
  (await inImage(image.Healthcheck.Test.slice(1), proxyVariables).ended).status === 0;

/** Starts a service and waits for the image's health check. `stop` signals the service itself, as Docker does. */
async function startService(t, args) {
  const command = ['sh', '-c', 'echo $$ >&2; exec "$@"', 'sh', ...image.Entrypoint, ...args];
  const { child, output, ended } = inImage(command, proxyVariables);
  const pid = await eventually(() => Number(/^\d+$/m.exec(output.stderr)));
  const stop = () => {
    if (child.exitCode === null) process.kill(pid, 'SIGTERM');
    return ended;
  };
  t.teardown(stop);
  await eventually(() => {
    if (child.exitCode !== null) throw new Error(`It exited: ${output.stderr}`);
    return isHealthy();
  });
  return { pid, stop };
}

t.test('the demo runs, and the image has no development dependency', async (t) => {
  t.match(await goodguest(['demo']), { status: 0, stdout: 'Your signature verifies' });
  const packages = readdirSync(join(await buildah('mount', container), image.WorkingDir, 'node_modules'));
  t.strictSame(
    ['undici', 'typescript', 'tap'].filter((name) => packages.includes(name)),
    ['undici'],
  );
});

t.test('run closes the ports of the web', async (t) => {
  const result = await goodguest(['run', '--', 'printenv', '_GOODGUEST_CLOSED_PORTS']);
  t.has(result, { status: 0, stdout: '80,443\n' });
});

t.test("the proxy serves the Compose file's agent, and keeps its state over a restart", async (t) => {
  const first = await startService(t, image.Cmd);
  t.match(readFileSync(`/proc/${first.pid}/status`, 'utf8'), /^Uid:\t1000\t/m);
  const password = (await inImage(['cat', '/var/lib/goodguest/admin-password']).ended).stdout.trim();
  const asOperator = async (path) =>
    (await ask(`http://${admin}`, path, { headers: { authorization: `Basic ${btoa(`:${password}`)}` } }))
      .text;
  const directory = async () =>
    JSON.parse((await ask(`http://${identity}`, '/.well-known/http-message-signatures-directory')).text);
  t.equal((await ask(`http://${admin}`, '/status')).status, 401);
  t.hasStrict(JSON.parse(await asOperator('/status')), { health: { storeAvailable: true } });
  t.match(await asOperator('/'), '<title>goodguest');
  const { keys } = await directory();

  t.has(await goodguest(services.shims.command), { status: 0 });
  // site.test resolves nowhere, so an answer can only have come through the proxy.
  const [python, ...args] = services.agent.command.map((word) => word.replace('example.com', 'site.test'));
  const onHost = JSON.parse(JSON.stringify(agentVariables).replaceAll('/shims', shared));
  t.equal(await outputOf(python, args, onHost), '200');
  t.match(site.last('/').headers['signature-input'], `keyid="${keys[0].kid}"`);
  const script =
    "fetch('https://site.test/private/a').then((r) => console.log(r.headers.get('goodguest-refusal')))";
  t.equal((await inImage(['node', '-e', script], agentVariables).ended).stdout, 'robots-disallow\n');

  const { status, stdout } = await first.stop();
  t.equal(status, 0);
  const outcomes = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).outcome);
  t.strictSame(outcomes, ['allowed', 'refused'], 'stdout is the audit log');
  t.notOk(await isHealthy());

  await startService(t, image.Cmd);
  t.strictSame((await directory()).keys, keys);
  t.match(await asOperator('/history?outcome=refused'), 'site.test/private/a');
});

t.test('the same image serves as a hub', async (t) => {
  const hub = await startService(t, ['hub', 'serve']);
  t.has(await hub.stop(), { status: 0 });
});
