import t from 'tap';
import { run } from '../support/commands.js';
import { save } from '../support/files.js';

t.test('the runner counts tests, shows what failed, and fails a file that crashes or is empty', async (t) => {
  const withTap = `import t from '${import.meta.resolve('tap')}';
    t.test('good', async (t) => t.pass());
    t.test('absent', { skip: 'no such program' }, async () => {});
    t.test('bad', async (t) => t.equal('found this', 'wanted that'));`;
  const crash = "console.log('ok 1 - so far'); throw new Error('it broke');";
  const files = [withTap, crash, ''].map((source) => save('a.mjs', source));
  const { status, stdout } = await run(process.execPath, ['scripts/test.js', ...files]);
  t.equal(status, 1);
  for (const part of ['no such program', '-wanted that', 'not ok 3 - bad', 'it broke']) t.match(stdout, part);
  t.match(stdout, /\n2 passed, 3 failed, 1 skipped\n$/);
});
