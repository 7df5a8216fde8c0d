import { existsSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { SERVICE_LISTS } from '#lib/config/services.js';
import { DIRECTORY_PATH } from '#lib/signature/base.js';
import { pythonWith } from '../shims/support.js';
import { bin, goodguest, launch, run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';
import { inProcess } from './in-process.js';

const node = (script, ...args) => [process.execPath, '-e', script, ...args];
// With node:http, since loading fetch would triple the cost of each agent.
const GET = `((url) => events.once((url.startsWith('https') ? https : http).get(url), 'response'))(process.argv[1])
  .then(async ([r]) => [r, (await r.toArray()).join('')])
  .then(([r, text]) => console.log(r.statusCode, r.headers['goodguest-refusal'] ?? text))`;
const LOOPBACK = ['--allow-private', '127.0.0.0/8'];
const unused = `http://${await closedAddress()}`;
const withSettings = (settings) => [
  '--config',
  save('goodguest.yaml', settings),
  '--state-dir',
  folder(),
  ...LOOPBACK,
];

t.jobs = 3;

t.test('sets the variables in both cases, and keeps what was there', async (t) => {
  const env = {
    NO_PROXY: 'a.test, LOCALHOST',
    https_proxy: 'http://other.test',
    NODE_OPTIONS: '--no-warnings',
    PYTHONPATH: '/own',
  };
  const flags = ['--proxy', '127.0.0.1:1', '--direct', '*.B.test:81', '--direct', '10.0.0.0/8:5432'];
  const { stdout } = await goodguest(['run', ...flags, ...node('console.log(JSON.stringify(process.env))')], {
    env,
  });
  const { http_proxy, https_proxy, HTTP_PROXY, HTTPS_PROXY, no_proxy, NO_PROXY, ...rest } =
    JSON.parse(stdout);
  t.strictSame([http_proxy, https_proxy, HTTP_PROXY, HTTPS_PROXY], Array(4).fill('http://127.0.0.1:1'));
  t.strictSame([no_proxy, NO_PROXY], Array(2).fill('localhost,b.test:81,10.0.0.0/8:5432'));
  t.match(rest, { NODE_OPTIONS: /^--require .*register\.cjs"? --no-warnings$/, PYTHONPATH: /python:\/own$/ });
});

t.test('arguments, stdin and the exit status pass through', async (t) => {
  const agent = [
    'sh',
    '-c',
    'cat; echo "$@"; echo oops >&2; exit 7',
    'sh',
    '--help',
    '--proxy',
    '--',
    '$HOME',
  ];
  t.strictSame(await goodguest(['run', '--proxy', unused, '--', ...agent], { input: 'in\n' }), {
    status: 7,
    signal: null,
    stdout: 'in\n--help --proxy -- $HOME\n',
    stderr: 'oops\n',
  });
});

t.test('ends as the agent did', async (t) => {
  const exitOf = async (...args) => {
    const { status, signal, stderr } = await goodguest(['run', ...args]);
    return [status ?? signal, /^Cannot run.*/m.exec(stderr)?.[0]];
  };
  t.strictSame(await exitOf('sh', '-c', 'kill -TERM $$'), ['SIGTERM', undefined]);
  t.strictSame(await exitOf('--proxy', unused, 'sh', '-c', 'kill -USR1 $$'), [
    128 + constants.signals.SIGUSR1,
    undefined,
  ]);
  t.strictSame(await exitOf('no-such-agent'), [127, 'Cannot run no-such-agent: no such command.']);
  t.match(await exitOf('--proxy', unused, save('not-executable', '')), [126, /EACCES/]);
});

t.test('signals reach the agent, which may still use the proxy as it ends', async (t) => {
  const site = await startSite(t);
  const signals = ['SIGINT', 'SIGQUIT', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'];
  const script = `for (const name of ${JSON.stringify(signals)}) process.on(name, () => console.log(name));
    process.on('SIGTERM', () => ${GET}.then(() => process.exit(3)));
    setTimeout(() => {}, 180_000);
    console.log('ready')`;
  const { child, output, ended } = launch(process.execPath, [
    bin,
    'run',
    ...LOOPBACK,
    ...node(script, site.url),
  ]);
  await eventually(() => output.stdout);
  for (const signal of signals) {
    child.kill(signal);
    await eventually(() => output.stdout.includes(signal));
  }
  child.kill('SIGTERM');
  t.match(await ended, { status: 3, stdout: ['ready', ...signals, '200 hello\n'].join('\n') });
});

const [python, needsPython] = pythonWith('pty');
t.test('on a terminal the agent has it, and gets one Ctrl-C once', needsPython, async (t) => {
  const agent = node(`let count = 0;
    process.on('SIGINT', () => count++ || setTimeout(() => { console.log('count', count); process.exit(); }, 500));
    setTimeout(() => {}, 180_000);
    console.log('terminal', process.stdin.isTTY, process.stdout.isTTY, 'ready')`);
  const typist = `import os, pty, sys
def read(terminal):
    shown = os.read(terminal, 1024)
    if b"ready" in shown: os.write(terminal, b"\\x03")
    return shown
pty.spawn(sys.argv[1:], read)`;
  const command = [process.execPath, bin, 'run', '--proxy', unused, ...agent];
  const { stdout } = await run(python, ['-c', typist, ...command], { env: { NO_COLOR: '1' } });
  t.match(stdout, /terminal true true ready.*count 1\r/s);
});

t.test('a private proxy decides and signs, and logs only to a file', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /private/\n' }, { tls: true });
  const log = join(folder(), 'audit.jsonl');
  const both = node(
    `${GET}.then(() => ${GET.replace('[1]', '[2]')})`,
    `${site.url}/a`,
    `${site.url}/private/a`,
  );
  const logged = await goodguest(['run', ...LOOPBACK, '--log', log, '--product-token', 'FernBot', ...both]);
  t.equal(logged.stdout, '200 hello\n403 robots-disallow\n');
  t.match(site.last('/a').headers, { signature: String, 'user-agent': /FernBot/ });
  t.match(readFileSync(log, 'utf8').trim().split('\n').map(JSON.parse), [
    { outcome: 'allowed' },
    { url: `${site.url}/private/a`, code: 'robots-disallow' },
  ]);
  t.match(logged.stderr, /robots-disallow https:\S+\/private\/a - .*\ngoodguest: 1 refusal in all/);
  const guarded = await goodguest(['run', ...node(GET, `${site.url}/a`)]);
  t.equal(guarded.stdout, '403 private-address\n');
  t.match(guarded.stderr, 'add --allow-private 127.0.0.1\n');
});

t.test('--service adds to the setting, and --quiet prints no notes', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nDisallow: /\n' });
  const names = ['set.test', 'a.added.test', 'other.test'];
  const connectTo = Object.fromEntries(names.map((name) => [`${name}:${site.port}`, site.address]));
  const flags = withSettings({ services: ['http://set.test'], network: { connectTo } });
  const script = `(async () => { for (const name of ${JSON.stringify(names)})
    console.log((await fetch('http://' + name + ':${site.port}/')).status) })()`;
  const added = ['--service', '@models', '--service', 'http://A.added.test'];
  const { stdout, stderr } = await goodguest(['run', ...flags, ...added, '--quiet', ...node(script)]);
  t.equal(stdout, '200\n200\n403\n');
  t.notMatch(stderr, /robots-disallow|refusal/);
});

t.test('under --no-refusal-bodies a refusal is empty, and its note names --max-wait', async (t) => {
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 300\n' });
  const flags = ['run', ...withSettings({}), '--no-refusal-bodies', '--max-wait'];
  const script = `(async () => { for (const path of ['/a', '/b']) {
    const response = await fetch('${site.url}' + path);
    console.log(response.status, await response.text()) } })()`;
  t.match(await goodguest([...flags, '0.5', ...node(script)]), {
    stdout: /^200 hello\n429 \n$/,
    stderr: /crawl-delay .*add --max-wait \d+/,
  });
  t.match(await goodguest([...flags, '2m', 'true']), { status: 2, stderr: 'number of seconds' });
});

t.test('with --proxy, the notes come from a file that the shims append to', async (t) => {
  const line = JSON.stringify({ code: 'robots-disallow', url: 'https://a.test/', fix: '--service a.test' });
  const agent = [
    'sh',
    '-c',
    'echo "$1" >> "$_GOODGUEST_REFUSALS"; printf %s "$_GOODGUEST_REFUSALS"',
    'sh',
    line,
  ];
  const { stdout, stderr } = await goodguest(['run', '--proxy', unused, ...agent]);
  t.match(stderr, /^goodguest: robots-disallow https:\/\/a.test\/ .*--service a.test\n.*1 refusal in all/);
  t.notOk(existsSync(stdout));
});

t.test('docs/reference/settings.md prints the lists of services as they are', async (t) => {
  const page = readFileSync(new URL('../../docs/reference/settings.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `(@\w+)` +\|(.*)\|$/gm)];
  const printed = rows.map(([, name, hosts]) => [name, hosts.match(/[^`, ]+/g)]);
  t.strictSame(Object.fromEntries(printed), SERVICE_LISTS);
});

t.test('several runs at once share a key, and one of them publishes it', async (t) => {
  const waiting = [];
  const site = await startSite(t, { '/meet': (request, response) => waiting.push(response) });
  const [taken, listen] = [await startSite(t), await closedAddress()];
  const flags = withSettings({
    listen: taken.address,
    admin: { listen: taken.address },
    identity: { listen, url: 'https://bots.site.test' },
  });
  const runs = [1, 2, 3].map(() => goodguest(['run', ...flags, ...node(GET, `${site.url}/meet`)]));
  await eventually(() => waiting.length === 3, 'three agents');
  const { keys } = await (await fetch(`http://${listen}${DIRECTORY_PATH}`)).json();
  for (const response of waiting) {
    t.match(response.req.headers['signature-input'], `keyid="${keys[0].kid}"`);
    response.end('met');
  }
  for (const { stdout } of await Promise.all(runs)) t.equal(stdout, '200 met\n');
});

t.test("a run whose key is published as files leaves the listener's port to serve", async (t) => {
  const listen = await closedAddress();
  const flags = withSettings({ identity: { listen, url: 'https://bots.site.test' } });
  const site = await startSite(t, {
    '/a': async (request, response) =>
      response.end(
        await fetch(`http://${listen}`).then(
          () => 'taken',
          () => 'free',
        ),
      ),
  });
  t.equal((await goodguest(['publish', folder(), ...flags.slice(0, -LOOPBACK.length)])).status, 0);
  t.equal((await goodguest(['run', ...flags, ...node(GET, `${site.url}/a`)])).stdout, '200 free\n');
});

t.test('an entry of agents gives its uses, but not its password', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': 'User-agent: *\nContent-Signal: ai-train=no\nAllow: /\n',
  });
  const trainer = { passwordFile: '/no/such/file', use: ['ai-train'] };
  const both = withSettings({ agents: { reader: { password: 'secret' }, trainer } });
  const agent = node(`console.log(process.env.HTTP_PROXY); ${GET}`, site.url);
  const reading = await goodguest(['run', ...both, '--agent', 'reader', ...agent]);
  t.match(reading.stdout, /^http:\/\/reader:.*\n200 hello\n$/);
  t.notMatch(reading.stdout, 'secret');
  t.match(
    (await goodguest(['run', ...withSettings({ agents: { trainer } }), ...agent])).stdout,
    /\n403 usage-disallowed/,
  );
  for (const flags of [[], ['--agent', 'constructor']]) {
    t.match(await inProcess(['run', ...both, ...flags, ...agent]), {
      status: 2,
      stderr: /--agent .*reader, trainer/,
    });
  }
});

t.test('bad usage starts nothing', async (t) => {
  // What commander itself rejects needs a process, as commander writes to the real stderr.
  const ran = join(folder(), 'ran');
  for (const [args, stderr, start = inProcess] of [
    [[], /missing required argument/, goodguest],
    [['--', ''], /^The command is empty/],
    [['--proxy', 'https://me:secret@127.0.0.1', 'touch', ran], /^--proxy takes a URL such as/],
    [['--proxy', '', 'touch', ran], /^--proxy takes a URL such as/],
    [
      ['--proxy', unused, '--log', 'file', 'touch', ran],
      /'--log <file>' cannot be used with option '--proxy/,
      goodguest,
    ],
    [['--service', '*.com', 'touch', ran], /^--service takes .*, not "\*\.com"/],
    [['--direct', '10.0.0.0/', 'touch', ran], /^--direct takes .*not "10.0.0.0\/"/],
    [['--agent', 'me', 'touch', ran], /^--agent needs .*agents/],
    [[...withSettings({ colour: 1 }), 'touch', ran], /^Unknown setting "colour"/],
  ]) {
    const ended = await start(['run', ...args]);
    t.match(ended, { status: 2, stdout: /^$/, stderr });
    t.notMatch(ended.stderr, 'secret');
  }
  t.notOk(existsSync(ran));
});
