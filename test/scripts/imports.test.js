import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { run } from '../support/commands.js';
import { folder } from '../support/files.js';

function check(sources) {
  const root = folder();
  for (const [name, source] of Object.entries(sources)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), source);
  }
  return run(process.execPath, ['scripts/imports.js', root]);
}

t.test('imports that lead down pass', async (t) => {
  const sources = {
    'cli/a.ts': "import '../policy/a.js'; import 'node:http'; // import '../index.js'",
    'policy/a.ts': "import './b.js'; import '../terms/a.js';",
    'policy/b.ts': "import '../terms/a.js';",
    'terms/a.ts': "import 'node:crypto';",
  };
  t.has(await check(sources), { status: 0, stderr: '' });
});

t.test('each broken rule is named, whatever the kind of import', async (t) => {
  const { status, stderr } = await check({
    'extras/a.ts': '',
    'policy/a.ts': "import type { B } from './b.js';",
    'policy/b.ts': "export const load = () => import('./c.js');",
    'policy/c.ts': "export type A = import('./a.js').A;",
    'http/a.ts': "export * from '../store/a.js';",
    'pipeline/a.ts': "import type { IncomingMessage } from 'node:http';",
    'shims/a.cts': "import a = require('../http/a.js');",
    'store/a.ts': '',
    'terms/a.ts': "import { readFile } from 'node:fs/promises'; import '../signature/a.js';",
  });
  t.equal(status, 1);
  t.strictSame(stderr.trim().split('\n'), [
    'extras is not among the layers in scripts/imports.js',
    'http/a.ts imports store/a.ts, but store is not below http',
    'pipeline/a.ts imports node:http, but the pipeline takes requests as data',
    'shims/a.cts imports http/a.ts, but the shims stand alone',
    'terms/a.ts imports node:fs/promises, but terms does no I/O',
    'terms/a.ts imports signature/a.ts, but signature is not below terms',
    'A cycle: policy/a.ts > policy/b.ts > policy/c.ts > policy/a.ts',
  ]);
});
