import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import t from 'tap';
import { Ledger } from '#lib/payment/ledger.js';
import { folder } from '../support/files.js';

t.test('a ledger of version 1 gets its totals, and loses the secrets in its URLs', async (t) => {
  const stateDir = folder();
  const old = new Database(join(stateDir, 'ledger.db'));
  old.exec(`
    CREATE TABLE payments (id INTEGER PRIMARY KEY, day, time, request_id, url, host, agent, scheme, currency, reserved, charged);
    CREATE TABLE ledger (id);
    PRAGMA user_version = 1;
    INSERT INTO payments (day, url, host, agent, currency, reserved, charged) VALUES
      ('d1', 'https://a/?page=2&api_key=hunter2', 'a', NULL, 'USD', 1, NULL),
      ('d1', '', 'a', 'x', 'USD', 20, 10), ('d1', '', 'b', 'x', 'USD', 100, 100), ('d1', '', 'b', 'x', 'USD', 5, 0),
      ('d1', '', 'a', 'x', 'EUR', 1000, NULL), ('d0', '', 'a', 'x', 'USD', 1000, NULL);`);
  old.close();
  const ledger = new Ledger(stateDir);
  t.teardown(() => ledger.close());
  const scopes = ['USD::', 'USD::a', 'USD:x:', 'USD:x:a', 'EUR::'];
  t.same(
    scopes.map((scope) => ledger.spent('d1', scope)),
    [111, 11, 110, 10, 1000],
  );
  t.equal(ledger.entries('d1')[0].url, 'https://a/?page=2&api_key=REDACTED');
  const payment = { day: 'd1', requestId: '', host: 'a', scheme: 'rsl', currency: 'USD', micros: 1 };
  await ledger.add({ ...payment, url: 'https://a/?access_token=hunter2' });
  t.equal(ledger.spent('d1', 'USD::a'), 12);
  for (const name of readdirSync(stateDir))
    t.notOk(readFileSync(join(stateDir, name)).includes('hunter2'), name);
});
