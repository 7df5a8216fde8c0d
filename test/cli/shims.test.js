import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { goodguest, run } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';

t.test('writes shims that work with just the variables it prints', async (t) => {
  const cwd = folder();
  await goodguest(['shims', 'new/shims'], { cwd });
  const { status, stdout } = await goodguest(['shims', 'new/shims'], { cwd });
  const dir = join(cwd, 'new/shims');
  t.equal(status, 0, 'over an earlier copy too');
  t.equal(stdout, `NODE_OPTIONS=--require ${dir}/node/register.cjs\nPYTHONPATH=${dir}/python\n`);
  const files = readdirSync(dir, { recursive: true }).filter((name) => name.includes('.'));
  t.strictSame(
    files.filter((name) => !/\.(cjs|py)$/.test(name)),
    [],
  );
  t.ok(files.includes('python/sitecustomize.py'));

  const standIn = await startSite(t);
  const env = {
    ...Object.fromEntries(
      stdout
        .trim()
        .split('\n')
        .map((line) => line.split('=')),
    ),
    HTTP_PROXY: standIn.url,
  };
  await run(process.execPath, ['-e', `fetch("https://${standIn.address}/a").then((r) => r.text())`], {
    env,
    cwd,
  });
  t.strictSame(standIn.targets(), [`https://${standIn.address}/a`]);
});

t.test('a folder that will not do is named', async (t) => {
  t.match(await goodguest(['shims', save('file', '')]), {
    status: 2,
    stderr: /^Cannot write the shims to .*file: /,
  });
  t.match(await goodguest(['shims', join(folder(), 'a:b')]), {
    status: 2,
    stderr: /^PYTHONPATH cannot name/,
  });
});
