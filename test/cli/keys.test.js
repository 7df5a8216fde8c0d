import { join } from 'node:path';
import t from 'tap';
import { generateKey, privateJwkOf } from '#lib/signature/key.js';
import { goodguest } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { inProcess } from './in-process.js';

const keys = async (stateDir, ...args) =>
  keysIn(await inProcess(['keys', ...args, '--json', '--state-dir', stateDir]));

function keysIn({ status, stdout, stderr }) {
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout).keys;
}

t.test('processes that start at once agree on the first key, and lose no rotation', async (t) => {
  const stateDir = join(folder(), 'new');
  const rotate = () => goodguest(['keys', 'rotate', '--json', '--state-dir', stateDir]).then(keysIn);
  const lists = await Promise.all([1, 2, 3, 4].map(rotate));
  t.equal(new Set(lists.map(([first]) => first.keyId)).size, 1);
  const states = (await keys(stateDir, 'list')).map(({ state }) => state);
  t.strictSame(states, ['signing', 'waiting', 'waiting', 'waiting', 'waiting']);
});

t.test('import, rotate --now, and revoke an id that starts with a dash', async (t) => {
  let key;
  while (!key?.id.startsWith('-')) key = generateKey();
  const stateDir = folder();
  t.match(await keys(stateDir, 'import', save('key.json', privateJwkOf(key))), [
    { keyId: key.id, state: 'signing' },
  ]);
  const [old, fresh] = await keys(stateDir, 'rotate', '--now');
  t.match([old, fresh], [{ state: 'retiring', listedUntil: /^\d{4}-/ }, { state: 'signing' }]);
  t.match(await keys(stateDir, 'revoke', key.id), [fresh, { keyId: key.id, state: 'revoked' }]);
  const { stdout } = await goodguest(['keys', '--state-dir', stateDir, 'list']);
  t.match(stdout, new RegExp(`^KEY +STATE.*\n${fresh.keyId} +signing.*\n${key.id} +revoked`));
  const status = await inProcess(['status', '--json', '--state-dir', stateDir]);
  t.match([status.status, JSON.parse(status.stdout)], [0, { keyId: fresh.keyId, standing: 'standalone' }]);
});

t.test('a mistake exits 2 with one sentence', async (t) => {
  const set = save('set.json', { keys: [generateKey(), generateKey()].map(privateJwkOf) });
  for (const [args, message] of [
    [['revoke', 'nonesuch'], /^There is no key "nonesuch".*\n$/],
    [['import', set], /^\S+ holds several keys.*\n$/],
    [
      ['rotate', '--config', save('s.yaml', { identity: { keyFile: set } })],
      /^The keys are in identity\.keyFile.*\n$/,
    ],
  ]) {
    t.match(await inProcess(['keys', ...args, '--state-dir', folder()]), { status: 2, stderr: message });
  }
});
