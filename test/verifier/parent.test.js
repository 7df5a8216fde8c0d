import dns from 'node:dns/promises';
import { syncBuiltinESMExports } from 'node:module';
import t from 'tap';
import { createTrust, verifyRequest } from '#lib/verifier/verify-request.js';
import { startParent } from '../outbound/support.js';
import { CREATED, makeKey, signedHeaders, startDirectory } from './bot.js';

const key = makeKey();
const site = await startDirectory(t, [key.jwk]);

/** Verifies a request of `agent` behind a parent proxy. Returns the result, and what the parent was asked. */
async function behindParent(t, agent, options) {
  const parent = await startParent(t, { [site.address]: site.address }, { tunnelsAnywhere: true });
  const trust = createTrust({
    agents: [agent],
    parentProxy: `http://me:secret@${parent.address}`,
    ...options,
  });
  const result = await verifyRequest({ headers: signedHeaders(key, { agent }) }, trust, {
    at: new Date(CREATED * 1000),
  });
  return { ...result, seen: parent.seen, credentials: [...parent.credentials] };
}

t.test('parentProxy fetches the directory through the parent, and parentBypass past it', async (t) => {
  const allowPrivate = ['127.0.0.1'];
  t.hasStrict(await behindParent(t, site.url, { allowPrivate }), {
    outcome: 'verified',
    seen: [`CONNECT ${site.address}`],
    credentials: [`Basic ${btoa('me:secret')}`],
  });
  const direct = await behindParent(t, site.url, { allowPrivate, parentBypass: ['127.0.0.0/8'] });
  t.strictSame([direct.outcome, direct.seen], ['verified', []]);
  const guarded = await behindParent(t, site.url);
  t.strictSame([guarded.outcome, guarded.seen], ['unverified', []], 'a private address is still refused');
});

t.test('parentResolves leaves the name to the parent', async (t) => {
  const { lookup } = dns;
  const lookUpWith = (replacement) => ((dns.lookup = replacement), syncBuiltinESMExports());
  lookUpWith(async () => [{ address: '127.0.0.1', family: 4 }]);
  t.teardown(() => lookUpWith(lookup));
  const agent = 'https://bots.site.test';
  const judged = await behindParent(t, agent);
  t.strictSame(judged.seen, []);
  t.match(judged.detail, /allowPrivate/, 'by default the name is looked up here, and found private');
  t.strictSame((await behindParent(t, agent, { parentResolves: true })).seen, ['CONNECT bots.site.test:443']);
});

t.test('a malformed option throws, without the password', async (t) => {
  t.throws(
    () => createTrust({ parentProxy: 'socks5://me:secret@proxy.test' }),
    /^(?!.*secret).*parentProxy/s,
  );
  t.throws(() => createTrust({ parentBypass: ['not a host'] }), /parentBypass/);
  t.throws(() => createTrust({ parentResolves: 'perhaps' }), /parentResolves/);
});
