import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { ensureAdminPassword, readAdminPassword } from '#lib/frontends/admin/password.js';
import { ask } from '../../support/client.js';
import { goodguest, serve } from '../../support/commands.js';
import { folder, save } from '../../support/files.js';

t.test('the state folder gets one password, unless the operator has set one', async (t) => {
  const stateDir = join(folder(), 'new');
  const settings = parseSettings({ stateDir });
  t.equal(ensureAdminPassword(parseSettings({ stateDir, admin: { password: 'own' } }), t.fail), 'own');
  t.equal(readAdminPassword(settings), undefined);
  const made = ensureAdminPassword(settings, t.fail);
  t.match(made, /^[\da-f]{48}$/);
  t.strictSame([ensureAdminPassword(settings, t.fail), readAdminPassword(settings)], [made, made]);
  t.strictSame(readdirSync(stateDir), ['admin-password']);
  t.equal(statSync(join(stateDir, 'admin-password')).mode & 0o777, 0o600);
});

t.test('where the folder cannot be written, the listener still has a password', async (t) => {
  const warnings = [];
  const settings = parseSettings({ stateDir: join(save('a-file', ''), 'state') });
  t.match(
    ensureAdminPassword(settings, (line) => warnings.push(line)),
    /^[\da-f]{48}$/,
  );
  t.match(warnings, [/Cannot write .*admin-password/]);
});

t.test(
  'by default the records need the password or the link from status, and no log has either',
  async (t) => {
    const proxy = await serve(t);
    const statusOf = async (target, token) =>
      (await ask(proxy.adminUrl, target, { headers: token ? { authorization: `Bearer ${token}` } : {} }))
        .status;
    for (const target of ['/', '/status', '/history', '/why?id=a', '/check?url=a'])
      t.equal(await statusOf(target), 401, target);
    for (const target of ['/healthz', '/readyz', '/metrics']) t.equal(await statusOf(target), 200, target);
    t.equal((await proxy.admin('/status')).status, 200);

    const { stdout } = await goodguest(['status', '--config', proxy.configFile]);
    const [, token] = /^Status page +http\S+\/sign-in#token=(\w+)$/m.exec(stdout);
    t.strictSame([await statusOf('/status', token), await statusOf('/status', token.slice(1))], [200, 401]);
    const password = readAdminPassword(parseSettings(proxy.settings));
    t.notMatch(stdout, password);
    t.notMatch(proxy.output.stdout + proxy.output.stderr, new RegExp(`${password}|${token}`));
  },
);
