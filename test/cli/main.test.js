import t from 'tap';
import { bin, goodguest, launch } from '../support/commands.js';

t.test('the demo ends by itself, with a verified fetch and each main refusal', async (t) => {
  const { status, stdout } = await goodguest(['demo']);
  t.equal(status, 0);
  t.match(stdout, 'Your signature verifies');
  const codes = [
    'robots-disallow',
    'usage-disallowed',
    'licence-prohibits',
    'licence-payment',
    'crawl-delay',
  ];
  for (const code of [...codes, 'tunnel-refused']) t.match(stdout, `(${code})`);
  t.notMatch(stdout.split('All that the site was asked for')[1], /private|archive|premium|opinion/);
});

t.test('every command has help with an example, and the common flags', async (t) => {
  const { stdout } = await goodguest(['--help']);
  const names = stdout.match(/^ {2}[a-z]+(?= \[options\])/gm).map((name) => name.trim());
  t.equal(names.length, 13);
  for (const name of names)
    t.match((await goodguest([name, '--help'])).stdout, /--config[^]*--state-dir[^]*Example/, name);
  t.equal((await goodguest(['frobnicate'])).status, 2);
});

t.test('a reader that leaves early is no failure', async (t) => {
  for (const args of [['demo'], ['--help']]) {
    const { child, ended } = launch(process.execPath, [bin, ...args]);
    child.stdout.destroy();
    const { status, stderr } = await ended;
    t.same({ status, stderr }, { status: 0, stderr: '' }, args[0]);
  }
});
