import t from 'tap';
import { startAdmin } from '../support/admin.js';
import { ask } from '../support/client.js';
import { bin, goodguest } from '../support/commands.js';
import { folder } from '../support/files.js';
import { startSite } from '../support/site.js';

const LABEL = 'night "one"';

t.test("run marks its records and its probes, and log selects them by the label's whole name", async (t) => {
  const [site, state] = [await startSite(t, {}), ['--state-dir', folder()]];
  const agent = [process.execPath, '-e', `fetch('${site.url}/a').then((response) => response.text())`];
  const flags = ['--label', ` ${LABEL} `, '--allow-private', '127.0.0.1', ...state];
  t.equal((await goodguest(['run', ...flags, '--', ...agent])).status, 0);
  const logged = async (label) =>
    (await goodguest(['log', '--json', '--probes', '--label', label, ...state])).stdout;
  t.match((await logged(LABEL)).trim().split('\n').map(JSON.parse), [
    { label: LABEL, probe: 'robots' },
    { label: LABEL, url: `${site.url}/a` },
  ]);
  t.equal(await logged('night'), '');
});

t.test('a label that cannot be applied stops the command', async (t) => {
  for (const [args, stderr, env] of [
    [['mcp', '--label', 'a', '--proxy', 'http://127.0.0.1:9'], /--label.*cannot be used with/],
    [['run', '--label', ' ', '--', 'true'], /1 to 100 characters/],
    [['run', '--label', 'a', '--label', 'b', '--', 'true'], /give the flag once/],
    [['mcp', '--label', 'a'], /no record is kept/, { GOODGUEST_AUDIT_KEEP_DAYS: '0' }],
    [
      ['run', '--allow-bypass', '--', process.execPath, bin, 'run', '--label', 'a', '--', 'true'],
      /Cannot apply --label/,
    ],
  ])
    t.match(await goodguest(args, { env }), { status: 2, stderr });
});

t.test('/history selects a label', async (t) => {
  const { url, recordEarlier } = await startAdmin(t);
  const [{ id }] = [recordEarlier({ label: LABEL }), recordEarlier({ label: 'other' }), recordEarlier({})];
  const { records } = JSON.parse((await ask(url, `/history?${new URLSearchParams({ label: LABEL })}`)).text);
  t.strictSame(
    records.map((record) => record.id),
    [id],
  );
});
