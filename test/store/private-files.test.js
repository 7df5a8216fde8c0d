import { chmodSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { openDatabase } from '#lib/store/database.js';
import { FileLock } from '#lib/store/file-lock.js';
import { restrictStateFolder } from '#lib/store/private-files.js';
import { folder } from '../support/files.js';

process.umask(0o022);
const openToOthers = (root) =>
  ['.', ...readdirSync(root, { recursive: true })]
    .filter((name) => statSync(join(root, name)).mode & 0o077)
    .sort();

function folderWith(...names) {
  const root = folder();
  for (const name of names) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), 'x');
  }
  chmodSync(root, 0o755);
  return root;
}

t.test('a new database, its companions, a lock and their folder are private', async (t) => {
  const root = join(folder(), 'state');
  const database = openDatabase(join(root, 'any.db'), { migrations: ['CREATE TABLE a (b)'], durable: false });
  t.teardown(() => database.close());
  new FileLock(join(root, 'any.lock')).hold(() => {}, 0);
  t.same(readdirSync(root).sort(), ['any.db', 'any.db-shm', 'any.db-wal', 'any.lock']);
  t.same(openToOthers(root), []);
});

t.test('older files become private, and so does a folder that holds nothing else', async (t) => {
  const root = folderWith(
    'cache.db-wal',
    'cache.db.damaged',
    'hub.db',
    'outbox.lock',
    'history/v1/a.jsonl.gz',
  );
  chmodSync(join(root, 'history'), 0o700);
  restrictStateFolder(root);
  t.same(openToOthers(root), []);
});

t.test("the user's own files, a shared folder and the target of a link are left alone", async (t) => {
  const root = folderWith('cache.db', 'history.txt', 'mine.db', 'src/keys.json');
  symlinkSync('mine.db', join(root, 'ledger.db'));
  restrictStateFolder(root);
  t.same(openToOthers(root), ['.', 'history.txt', 'ledger.db', 'mine.db', 'src', 'src/keys.json']);
  const shared = folder();
  chmodSync(shared, 0o1777);
  restrictStateFolder(shared);
  t.same(openToOthers(shared), ['.']);
});
