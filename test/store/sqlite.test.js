import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CacheFile } from '#lib/store/cache-file.js';
import { openDatabase } from '#lib/store/database.js';
import { SqliteStore } from '#lib/store/sqlite.js';
import { bin, goodguest, launch, loopbackSettings, needs, serve, setLimit } from '../support/commands.js';
import { ask } from '../support/client.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { NO_PRIVATE } from '../support/terms.js';
import { eventually } from '../support/wait.js';

const DAY = 86_400_000;
const put = (value) => () => ({ value, keepMs: DAY, result: 'done' });

t.test('past its size the oldest documents go, and records stay', async (t) => {
  const path = join(folder(), 'cache.db');
  const store = new SqliteStore(path, 1 << 20, () => {});
  await store.update('pause', put('long'));
  for (let index = 0; index < 100; index++) await store.save(`d${index}`, 'x'.repeat(100_000), DAY);
  t.same([await store.load('d0'), (await store.load('d99')).length], [undefined, 100_000]);
  t.equal(await store.update('pause', (value) => ({ value, keepMs: DAY, result: value })), 'long');
  await store.close();
  t.ok(statSync(path).size < 1.5 * 2 ** 20);
});

t.test("another process's lock holds up updates alone, and not the event loop", async (t) => {
  const path = join(folder(), 'cache.db');
  const store = new SqliteStore(path, 1 << 20, () => {});
  t.teardown(() => store.close());
  await store.update('n', put(1));
  const other = openDatabase(path, { migrations: [''], durable: false });
  other.exec('BEGIN IMMEDIATE');
  // A call that blocked would have failed, since only this event loop can release the lock.
  const updating = store.update('n', put(2));
  await store.save('document', 'text', DAY);
  t.same([await store.read('n'), await store.read('other')], [1, undefined]);
  other.exec('ROLLBACK');
  other.close();
  t.equal(await updating, 'done');
  t.equal(await eventually(() => store.load('document')), 'text');
});

t.test('a record that has been read is read again with no call to SQLite', async (t) => {
  const store = new SqliteStore(join(folder(), 'cache.db'), 1 << 20, () => {});
  t.teardown(() => store.close());
  await store.read('absent');
  await store.update('present', put(1));
  const calls = [
    t.capture(CacheFile.prototype, 'get'),
    t.capture(CacheFile.prototype, 'foreignChanges', () => []),
  ];
  t.same([await store.read('absent'), await store.read('present')], [undefined, 1]);
  t.same(
    calls.flatMap((results) => results()),
    [],
  );
});

t.test('the file tells which of its records another process wrote, or that it cannot tell', async (t) => {
  const path = join(folder(), 'cache.db');
  const [ours, theirs] = [new CacheFile(path, 1 << 20), new CacheFile(path, 1 << 20)];
  t.teardown(() => [ours, theirs].forEach((file) => file.close()));
  const write = (file, key, now = 0) => file.put('records', key, '1', now, 100);
  write(ours, 'own');
  t.same(ours.foreignChanges(0), []);
  for (const key of ['a', 'b', 'a']) write(theirs, key);
  t.same(ours.foreignChanges(0), ['b', 'a']);
  write(theirs, 'a');
  t.same(ours.foreignChanges(0), ['a'], 'the newest row again, with the same expiry');
  theirs.remove('records', 'a');
  for (const key of ['c', 'd', 'e', 'f', 'g']) write(theirs, key, 200);
  t.equal(ours.foreignChanges(200), undefined, 'once the newest row has expired and gone, rowids are reused');
});

t.test('a damaged cache is set aside and rebuilt, and the key is kept', async (t) => {
  const site = await startSite(t, { '/robots.txt': NO_PRIVATE });
  for (const [name, damage] of Object.entries({
    'not a database': () => Buffer.from('junk'.repeat(2000)),
    'damaged past its first page': (bytes) => bytes.fill(0xa5, 4096),
  })) {
    const first = await serve(t);
    await first.get(`${site.url}/a`);
    await first.stop('SIGTERM');
    const { stateDir } = first.settings;
    const path = join(stateDir, 'cache.db');
    const database = openDatabase(path, { migrations: [''], durable: false });
    database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    database.close();
    writeFileSync(path, damage(readFileSync(path)));

    const second = await serve(t, { stateDir });
    t.equal((await second.get(`${site.url}/private`)).code, 'robots-disallow', name);
    t.equal((await second.get(`${site.url}/a`)).status, 200);
    await eventually(() => /set aside/.test(second.output.stderr));
    t.ok(readdirSync(stateDir).includes('cache.db.damaged'));
    const keyOf = ({ output }) => /Key +(\S+)/.exec(output.stderr)[1];
    t.equal(keyOf(second), keyOf(first));
  }
});

t.test('a cache that cannot be opened is kept in memory', async (t) => {
  const stateDir = folder();
  mkdirSync(join(stateDir, 'cache.db'));
  const proxy = await serve(t, { stateDir });
  const site = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 100' });
  t.match(proxy.output.stderr, /will not outlive this process/);
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
  t.equal((await proxy.get(`${site.url}/a`)).code, 'crawl-delay');
});

t.test('a cache from a newer release is left whole', async (t) => {
  const stateDir = folder();
  openDatabase(join(stateDir, 'cache.db'), { migrations: ['', '', ''], durable: false }).close();
  const { status, stderr } = await goodguest([
    'serve',
    '--config',
    save('c.yaml', loopbackSettings({ stateDir })),
  ]);
  t.equal(status, 2);
  t.match(stderr, /format version 3, from a newer goodguest/);
});

t.test(
  'when the disk is full, what needs a turn is refused and the rest goes on',
  needs('prlimit'),
  async (t) => {
    const config = save('c.yaml', loopbackSettings());
    // With the signal ignored, a write past the file size limit fails as it would on a full disk.
    const { child, output } = launch('bash', [
      '-c',
      'trap "" XFSZ; exec "$@"',
      '-',
      process.execPath,
      bin,
      'serve',
      '--config',
      config,
    ]);
    t.teardown(() => child.kill('SIGKILL'));
    const [, url] = await eventually(() => /curl -x (\S+)/.exec(output.stderr));
    const limit = (bytes) => setLimit(child, 'fsize', bytes);
    const paced = await startSite(t, { '/robots.txt': 'User-agent: *\nCrawl-delay: 0.01' });
    const unpaced = await startSite(t, {
      '/robots.txt': NO_PRIVATE,
      '/busy': { status: 429, headers: { 'retry-after': '300' } },
    });

    limit(1);
    t.equal((await ask(url, `${paced.url}/a`)).code, 'store-unavailable');
    t.equal((await ask(url, `${unpaced.url}/a`)).status, 200);
    t.equal((await ask(url, `${unpaced.url}/private`)).code, 'robots-disallow');
    await ask(url, `${unpaced.url}/busy`);
    t.equal((await ask(url, `${unpaced.url}/a`)).code, 'back-off');
    limit('unlimited');
    t.equal((await ask(url, `${paced.url}/a`)).status, 200);
    await eventually(() => /is unavailable[^]*available again/.test(output.stderr));
  },
);
