import { readdirSync } from 'node:fs';
import t from 'tap';
import { bin, goodguest, launch, preloading } from '../support/commands.js';

// The demo spends most of its time waiting for a Crawl-delay.
t.jobs = 3;

t.test('the demo ends by itself, with a verified fetch and each main refusal', async (t) => {
  const { status, stdout } = await goodguest(['demo']);
  t.equal(status, 0);
  t.match(stdout, 'Your signature verifies');
  const codes = ['robots-disallow', 'usage-disallowed', 'licence-prohibits', 'licence-payment'];
  for (const code of [...codes, 'tunnel-refused']) t.match(stdout, `(${code})`);
  // On a busy machine the four requests can arrive so far apart that none would wait too long.
  const waits = [...stdout.matchAll(/, after ([\d.]+) s$/gm)].map(([, seconds]) => Number(seconds));
  t.equal(waits.length, 4);
  t.ok(stdout.includes('(crawl-delay)') || Math.max(...waits) > 2.5, 'the Crawl-delay holds');
  t.notMatch(stdout.split('All that the site was asked for')[1], /private|archive|premium|opinion/);
});

t.test('every command has help with an example, and the common flags', async (t) => {
  const { stdout } = await goodguest(['--help']);
  const names = stdout.match(/^ {2}[a-z]+(?= \[options\])/gm).map((name) => name.trim());
  t.same(
    names.toSorted(),
    readdirSync('lib/cli/commands').map((file) => file.replace('.ts', '')),
  );
  const complete = /--config[^]*--state-dir[^]*Example/;
  for (const name of names) {
    const { command } = await import(`#lib/cli/commands/${name}.js`);
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    t.match(help, complete, name);
  }
  t.match((await goodguest(['check', '--help'])).stdout, complete);
  t.equal((await goodguest(['frobnicate'])).status, 2);
});

t.test('the packages of mcp are loaded only when it runs', async (t) => {
  const options = preloading(`import { createRequire } from 'node:module';
    process.on('exit', () => console.error(Object.keys(createRequire('/').cache).join()));`);
  // The help loads every command's module, and all that those import.
  const help = await goodguest(['--help'], options);
  t.equal(help.status, 0);
  t.notMatch(help.stderr, /modelcontextprotocol|unpdf/);
  t.match((await goodguest(['mcp', '--proxy', '127.0.0.1:1'], options)).stderr, 'modelcontextprotocol');
});

t.test('a reader that leaves early is no failure', async (t) => {
  for (const args of [['demo'], ['--help']]) {
    const { child, ended } = launch(process.execPath, [bin, ...args]);
    child.stdout.destroy();
    const { status, stderr } = await ended;
    t.same({ status, stderr }, { status: 0, stderr: '' }, args[0]);
  }
});
