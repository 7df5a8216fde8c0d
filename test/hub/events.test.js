import t from 'tap';
import { hashToken } from '#lib/identity/enrolment/protocol.js';
import { HubRegistry } from '#lib/hub/registry.js';
import { eventually } from '../support/wait.js';
import { hubFor } from './support.js';

t.test(
  "an owner's changes are logged once and in order, even those made while the hub was down",
  async (t) => {
    const hub = await hubFor(t);
    const { keyId } = await hub.enrol('acme', 'one');
    await hub.stop();
    const token = hub.invite('acme', 'two');
    hub.revoke({ organisation: 'acme', member: 'one' }, 'left');
    hub.revoke({ keyId });
    t.throws(() => hub.revoke({ organisation: 'nonesuch' }));
    await hub.restart();
    hub.revoke({ organisation: 'acme' });
    await eventually(() => hub.events.length >= 6);
    await hub.restart();
    await hub.stop();

    const [time, organisation] = ['2027-01-15T08:00:00Z', 'acme'];
    const [expiresAt, reason] = [
      '2027-01-16T08:00:00Z',
      'The member was removed from the organisation: left',
    ];
    t.strictSame(hub.events, [
      { time, event: 'invite', organisation, member: 'one', expiresAt },
      { time, event: 'enrol', keyId, organisation, member: 'one' },
      { time, event: 'invite', organisation, member: 'two', expiresAt },
      { time, event: 'remove', organisation, member: 'one', reason },
      { time, event: 'revoke', keyId, organisation, member: 'one', reason },
      { time, event: 'close', organisation, reason: 'The organisation was closed.' },
    ]);
    t.notMatch(JSON.stringify(hub.events), new RegExp(`${token}|${hashToken(token)}`));
  },
);

t.test('a public hub with no contact says so at start-up', async (t) => {
  const url = 'https://hub.site.test';
  t.match((await hubFor(t, { url })).warnings, { length: 1, 0: /set --contact/ });
  t.strictSame((await hubFor(t, { url, contact: 'mailto:a@site.test' })).warnings, []);
  t.strictSame((await hubFor(t)).warnings, []);
});

t.test('a hub.db from a newer release is refused', async (t) => {
  const { registry, stateDir } = await hubFor(t);
  registry.run('PRAGMA user_version = 3');
  t.throws(() => new HubRegistry(stateDir), /newer goodguest/);
});
