import { join } from 'node:path';
import t from 'tap';
import * as z from 'zod';
import { StateFile } from '#lib/store/state-file.js';
import { run } from '../support/commands.js';
import { folder } from '../support/files.js';

// The cases share nothing, and mostly wait for other processes.
t.jobs = 3;

/** Runs `code` in a process of its own, with `file` open. */
function elsewhere(path, code) {
  const script = `
    import * as z from '${import.meta.resolve('zod')}';
    import { StateFile } from '${import.meta.resolve('#lib/store/state-file.js')}';
    const file = new StateFile(process.argv[1], z.object({ count: z.int() }), '');
    ${code}`;
  return run(process.execPath, ['--input-type=module', '-e', script, path]);
}

const counter = () => new StateFile(join(folder(), 'new', 'count.json'), z.object({ count: z.int() }), '');

t.test('no process comes between the read and the write of another', async (t) => {
  const file = counter();
  const slowly = `for (let n = 0; n < 5; n++) file.update(({ count } = { count: 0 }) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
    return { count: count + 1 };
  });`;
  const results = await Promise.all([1, 2, 3].map(() => elsewhere(file.path, slowly)));
  t.strictSame([results.map(({ stderr }) => stderr).join(''), file.read()], ['', { count: 15 }]);
});

t.test('a process that is killed holding the lock leaves the file whole and free', async (t) => {
  const file = counter();
  file.update(() => ({ count: 1 }));
  t.match(await elsewhere(file.path, "file.update(() => process.kill(process.pid, 'SIGKILL'))"), {
    signal: 'SIGKILL',
  });
  t.strictSame(
    file.update(({ count }) => ({ count: count + 1 })),
    { count: 2 },
  );
});
