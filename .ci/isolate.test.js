// `run --isolate` and the notes on refusals, with outside programs: setpriv, ip, curl, Java, Chromium and tmux.
// Every address here is loopback, or belongs to a network namespace that the test makes.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { run, serve } from '../test/support/commands.js';
import { folder, save } from '../test/support/files.js';
import { startSite } from '../test/support/site.js';
import { eventually } from '../test/support/wait.js';

t.setTimeout(180_000);

// Another user may not be able to read the checkout, so the command runs from a copy.
const copy = mkdtempSync(join(tmpdir(), 'goodguest-copy-'));
t.teardown(() => rmSync(copy, { recursive: true, force: true }));
execFileSync('cp', ['-a', 'dist', 'node_modules', 'package.json', copy]);
execFileSync('chmod', ['-R', 'a+rX', copy]);
const RUN = [process.execPath, join(copy, 'dist/bin/goodguest.js'), 'run'];
const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /private/\n' });
const proxy = await serve(t, { agents: { me: { password: 'secret' } } });
const BEHIND = [...RUN, '--proxy', proxy.url.replace('//', '//me:secret@')];
const exec = ([program, ...args], options) => run(program, args, options);
const pathOf = (name) => execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();

const isRoot = process.getuid() === 0;
const users = [[process.getuid(), []]];
if (isRoot) users.push([4321, ['setpriv', '--reuid=4321', '--regid=4321', '--clear-groups']]);

for (const [uid, asUser] of users) {
  const home = mkdtempSync(join(tmpdir(), 'goodguest-home-'));
  chmodSync(home, 0o777);
  t.teardown(() => rmSync(home, { recursive: true, force: true }));
  const options = {
    cwd: home,
    env: {
      HOME: home,
      TMPDIR: home,
      XDG_CONFIG_HOME: join(home, 'config'),
      XDG_STATE_HOME: join(home, 'state'),
      NODE_EXTRA_CA_CERTS: '',
    },
  };

  await t.test(`uid ${uid}: both kinds of proxy are the only way out`, async (t) => {
    const script = `id -u; curl -s ${site.url}/a; /usr/bin/env -i curl -s ${site.url}/around; echo " $?"`;
    for (const command of [BEHIND, [...RUN, '--allow-private', '127.0.0.1']]) {
      const { stdout, stderr } = await exec(
        [...asUser, ...command, '--isolate', 'sh', '-c', script],
        options,
      );
      t.equal(stdout, `${uid}\nhello 7\n`, stderr);
    }
    t.notOk(site.last('/around'));
    t.strictSame(readdirSync(home), ['state']);
  });

  await t.test(`uid ${uid}: the state folder is hidden, also through the parent`, async (t) => {
    const script = 'cat "$0" "/proc/$PPID/root$0" /proc/$PPID/environ; echo $?';
    const keys = join(home, 'state/goodguest/keys.json');
    const { stdout, stderr } = await exec(
      [...asUser, ...RUN, '--isolate', 'sh', '-c', script, keys],
      options,
    );
    t.equal(stdout, '1\n', stderr);
    t.ok(existsSync(keys));
  });

  await t.test(`uid ${uid}: plain run closes the web's ports`, async (t) => {
    const script = `for (const port of [80, 443]) net.connect(port, '127.0.0.1').on('error', (e) => console.log(e.code))`;
    // Root makes a network of its own, and an ordinary user needs a user namespace for that.
    const ownNetwork = isRoot ? ['unshare', '-n'] : ['unshare', '-cn'];
    const command = [...ownNetwork, ...asUser, ...BEHIND, process.execPath, '-e', script];
    const { stdout, stderr } = await exec(command, options);
    t.equal(stdout, 'EACCES\nEACCES\n', stderr);
  });

  await t.test(`uid ${uid}: Java and Chromium that go direct get nowhere`, async (t) => {
    const source = `class A { public static void main(String[] a) throws Exception {
      new java.net.URL(a[0]).openConnection(java.net.Proxy.NO_PROXY).getInputStream().read(); } }`;
    const java = (url) => ['sh', '-c', 'echo "$1" > A.java; java A.java "$2"', 'sh', source, url];
    const chromium = (url) => [
      ...['chromium', '--headless', '--no-sandbox', '--no-proxy-server', '--dump-dom'],
      ...['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', url],
    ];
    for (const [name, client] of Object.entries({ java, chromium })) {
      for (const flags of [[], ['--direct', site.address]]) {
        const path = `/${name}/${uid}/${flags.length}`;
        await exec([...asUser, ...BEHIND, '--isolate', ...flags, ...client(site.url + path)], options);
        t.equal(Boolean(site.last(path)), flags.length > 0, path);
      }
    }
  });
}

await t.test('a page in Chromium believes that it is online', async (t) => {
  const page = 'data:text/html,<script>document.write("online: " + navigator.onLine)</script>';
  const chromium = ['chromium', '--headless', '--no-sandbox', '--no-proxy-server', '--dump-dom', page];
  t.match((await exec([...BEHIND, '--isolate', ...chromium])).stdout, 'online: true');
});

await t.test('root keeps its rights over files and users', { skip: !isRoot && 'needs root' }, async (t) => {
  const script = 'touch f; chown 4321 f; chmod 600 f; cat f; stat -c %u f; setpriv --reuid=4321 id -u';
  t.equal(
    (await exec([...BEHIND, '--isolate', 'sh', '-c', script], { cwd: folder() })).stdout,
    '4321\n4321\n',
  );
});

await t.test('a proxy and direct hosts that are not on loopback, by name and by address', async (t) => {
  const outer = save(
    'outer.cjs',
    `const answer = (request, response) => response.end(request.socket.localAddress + ' ' + request.url + '\\n');
    for (const port of [80, 3128, 5432]) require('http').createServer(answer).listen(port).unref();
    require('child_process').spawn(process.argv[2], process.argv.slice(3), { stdio: 'inherit' });`,
  );
  const network = `ip link set lo up; for a in 192.0.2.1 192.0.2.2 192.0.2.3 2001:db8::1; do ip address add $a dev lo; done
    mount --bind ${save('hosts', '192.0.2.1 proxy.test\n192.0.2.2 api.test\n')} /etc/hosts; exec "$@"`;
  const direct = [
    'api.test/a',
    '192.0.2.3:5432/b',
    '[2001:db8::1]/c',
    'api.test:5432',
    '192.0.2.2',
    '192.0.2.1:3128',
  ];
  const script = `/bin/pwd; curl -s http://site.test/; for url in ${direct.map((url) => `'${url}'`).join(' ')}; do env -i ${pathOf('curl')} -gs "$url" || echo $?; done`;
  const flags = ['--proxy', 'proxy.test:3128', '--direct', 'api.test,192.0.2.3:5432,2001:db8::1'];
  const withoutPerl = folder();
  for (const name of ['unshare', 'nsenter', 'ip', 'mount', 'setpriv', 'sh', 'awk', 'curl', 'env'])
    symlinkSync(pathOf(name), join(withoutPerl, name));
  for (const PATH of [process.env.PATH, withoutPerl]) {
    const cwd = folder();
    const inside = [
      process.execPath,
      outer,
      'env',
      `PATH=${PATH}`,
      ...RUN,
      '--isolate',
      ...flags,
      'sh',
      '-c',
      script,
    ];
    const { stdout, stderr } = await exec(['unshare', '-rnm', 'sh', '-c', network, 'sh', ...inside], { cwd });
    t.strictSame(
      stdout.replaceAll('::ffff:', '').trim().split('\n'),
      [cwd, '192.0.2.1 http://site.test/', '192.0.2.2 /a', '192.0.2.3 /b', '2001:db8::1 /c', '7', '7', '7'],
      stderr,
    );
  }
});

await t.test('where the system allows no more namespaces, it says so', async (t) => {
  const limited = [
    'unshare',
    '-r',
    'sh',
    '-c',
    'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"',
    'sh',
  ];
  const ended = await exec([...limited, ...BEHIND, '--isolate', 'echo', 'ran']);
  t.match(ended, { status: 2, stdout: /^$/, stderr: /^Cannot isolate the agent: .*user namespaces/ });
});

await t.test('in tmux: notes keep off a full screen, and job control works', async (t) => {
  const socket = join(folder(), 'tmux');
  const tmux = (...args) => run('tmux', ['-S', socket, '-f', '/dev/null', ...args]);
  await tmux('new-session', '-d', '-x', '200', '-y', '50', 'bash --norc');
  t.teardown(() => tmux('kill-server'));
  const shown = (pattern) =>
    eventually(async () => {
      const { stdout } = await tmux('capture-pane', '-p');
      return pattern.test(stdout) && stdout;
    }, pattern);
  const agent = save(
    'agent.mjs',
    `import { once } from 'node:events';
    const key = () => once(process.stdin, 'data');
    await fetch('${site.url}/private/early');
    await key();
    process.stdin.setRawMode(true);
    process.stdout.write('\\x1b[?1049h\\x1b[2J\\x1b[H');
    await fetch('${site.url}/private/late');
    await fetch('${site.url}/a');
    process.stdout.write('full screen');
    await key();
    process.stdout.write('\\x1b[?1049l');
    process.stdin.setRawMode(false).pause();
    process.on('SIGCONT', () => console.log('continued'));
    console.log('waiting');
    setTimeout(() => {}, 60_000);`,
  );
  const command = [...RUN, '--isolate', '--allow-private', '127.0.0.1', process.execPath, agent].join(' ');
  await tmux('send-keys', command, 'Enter');
  await shown(/robots-disallow .*early/);
  await tmux('send-keys', 'Enter');
  t.equal((await shown(/full screen/)).trim(), 'full screen');
  await tmux('send-keys', 'q');
  await shown(/waiting/);
  await tmux('send-keys', 'C-z');
  await shown(/Stopped/);
  await tmux('send-keys', 'fg', 'Enter');
  await shown(/continued/);
  await tmux('send-keys', 'C-c');
  t.match(await shown(/in all/), /robots-disallow .*late.*\ngoodguest: 2 refusals in all/);
  await tmux('send-keys', 'echo status $?', 'Enter');
  t.match(await shown(/status \d/), 'status 130');
});
