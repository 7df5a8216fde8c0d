import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { connect, disconnect } from '#lib/identity/enrolment/connect.js';
import { checkStanding } from '#lib/identity/enrolment/standing.js';
import { invite, listEdges, listInvitations } from '#lib/hub/owner.js';
import { ask } from '../support/client.js';
import { folder } from '../support/files.js';
import { CARD, DAY, HOUR } from '../identity/support.js';
import { hubFor } from './support.js';

const check = async (hub, { enrolment }) =>
  (await checkStanding(enrolment, { settings: parseSettings({}), now: hub.clock.now })).enrolment;

t.test('each of the four revocations unlists its own keys alone, and the edge is told why', async (t) => {
  const hub = await hubFor(t);
  const edges = [];
  for (const who of ['acme a', 'acme a', 'acme b', 'ACME B', 'acme c', 'other b'])
    edges.push(await hub.enrol(...who.split(' ')));
  const ids = edges.map(({ keyId }) => keyId);
  for (const [act, gone] of [
    [() => hub.revoke({ keyId: ids[0] }, 'laptop lost'), 1],
    [() => disconnect(edges[1].settings, false, hub.clock.now), 2],
    [() => hub.revoke({ organisation: 'Acme', member: 'b' }), 4],
    [() => hub.revoke({ organisation: 'acme' }), 5],
  ]) {
    await act();
    t.strictSame(await hub.listed(), ids.slice(gone));
  }
  const reasons = await Promise.all(edges.map(async (edge) => (await check(hub, edge)).revoked?.reason));
  t.strictSame(reasons, [
    "The hub's owner revoked this key: laptop lost",
    'The edge disconnected.',
    'The member was removed from the organisation.',
    'The member was removed from the organisation.',
    'The organisation was closed.',
    undefined,
  ]);
});

t.test('a key drops out two hours before its proof expires, and a renewal brings it back', async (t) => {
  const hub = await hubFor(t);
  const edge = await hub.enrol();
  hub.clock.seconds = edge.enrolment.proofExpires - 2 * HOUR;
  t.strictSame(await hub.listed(), [edge.keyId]);
  hub.clock.seconds += 1;
  const { keys, headers } = await hub.directory();
  t.strictSame([keys, headers.signature], [[], undefined]);
  t.match(listEdges(hub.registry, hub.clock.seconds), [{ state: 'lapsed' }]);
  t.equal((await check(hub, edge)).proofExpires, hub.clock.seconds - 60 + 7 * DAY);
  t.strictSame(await hub.listed(), [edge.keyId]);
});

t.test('invitations go with their member or organisation, and reopening brings nothing back', async (t) => {
  const hub = await hubFor(t);
  const old = await hub.enrol('closing', 'a');
  const tokens = [hub.invite('acme', 'leaver'), hub.invite('closing', 'b')];
  hub.invite('acme', 'stayer');
  hub.revoke({ organisation: 'acme', member: 'leaver' });
  hub.revoke({ organisation: 'closing' });
  t.match(listInvitations(hub.registry, hub.clock.seconds), { length: 1, 0: { member: 'stayer' } });
  t.throws(() => hub.invite('Closing', 'a'), /is closed; add --reopen/);
  invite(hub.registry, { organisation: 'closing', member: 'a' }, hub.clock.seconds + DAY, true);
  for (const token of tokens) {
    t.match(await connect(parseSettings({ stateDir: folder() }), hub.url, token, hub.clock.now), {
      failure: /withdrawn/,
    });
  }
  const fresh = await hub.enrol('closing', 'a');
  t.strictSame(await hub.listed(), [fresh.keyId]);
  t.strictSame(hub.revoke({ keyId: old.keyId }), []);
});

t.test('revoking what is not there is an error', async (t) => {
  const hub = await hubFor(t);
  hub.invite('acme', 'a');
  for (const what of [{ keyId: 'x' }, { organisation: 'acne' }, { organisation: 'acme', member: 'b' }]) {
    t.throws(() => hub.revoke(what), { name: 'UsageError', message: /This hub has no/ });
  }
});

t.test("the card and the page own up to the edges' uses, and name no member", async (t) => {
  const hub = await hubFor(t, { productToken: 'FernBot', contact: 'mailto:bots@example.com' });
  await hub.enrol('acme', 'private-name', { use: ['search'] });
  const { keyId } = await hub.enrol('acme', 'b', { use: ['ai-train'] });
  const card = async () => JSON.parse((await ask(hub.url, CARD)).text);
  t.match(await card(), { client_name: 'FernBot', contacts: ['mailto:bots@example.com'] });
  t.equal((await card()).web_bot_auth.purpose, 'ai-train search');
  const { text } = await ask(hub.url, '/bot');
  t.match(text, new RegExp(`Several proxies[^]*User-agent: FernBot[^]*${keyId}`));
  t.notMatch(text + (await hub.directory()).text, /acme|private-name/);
  hub.revoke({ keyId });
  t.equal((await card()).web_bot_auth.purpose, 'search');
});

t.test('a hub keeps its URL and name for as long as it has edges', async (t) => {
  const hub = await hubFor(t);
  const { keyId } = await hub.enrol();
  for (const changes of [{ url: 'https://hub.site.test' }, { productToken: 'FernBot' }]) {
    await t.rejects(hub.restart(changes), { name: 'UsageError', message: /enrolled under --url http/ });
  }
  hub.revoke({ keyId });
  await t.resolves(hub.restart({ productToken: 'FernBot' }));
});
