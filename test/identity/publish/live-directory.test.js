import t from 'tap';
import { eventually } from '../../support/wait.js';
import { DAY, DIRECTORY, HOUR, requestTo, startIdentity, stoppedClock } from '../support.js';
import { staticIdentity } from './static-host.js';

const presentClock = () => stoppedClock(Math.floor(Date.now() / 1000));

async function deployed(t, options) {
  const host = await staticIdentity(t, options);
  await host.publish();
  host.deploy();
  return host;
}

t.test('status says what is wrong with the live directory', async (t) => {
  const host = await staticIdentity(t);
  const expect = async (published, problem) => {
    const status = await host.status();
    t.equal(status.published, published);
    t.match(status.problems.join(' '), problem);
  };
  await expect(false, /not found/);
  await host.publish('--days', '29');
  host.deploy();
  await expect(true, /^The proofs at \S+ lapse on/);
  await host.publish();
  host.deploy();
  await expect(true, /^$/);
  host.headers = { 'Content-Type': 'text/plain' };
  await expect(true, /^The media type must be/);
  host.headers = {};

  const { keyId } = await host.status();
  t.match((await host.command('keys', 'revoke', keyId)).stderr, /"goodguest publish" again/);
  await expect(false, `another key (${keyId})`);
  const { requests } = host;
  t.equal(JSON.parse((await host.command('status', '--json', '--offline')).stdout).published, false);
  t.equal(host.requests, requests);
});

t.test('a host that sets no headers needs the dictionary form, and a path implies it', async (t) => {
  const bare = await deployed(t, { setsHeaders: false });
  t.match(
    (await bare.status()).problems.join(),
    /media type.*proof .* is missing.*identity\.form to dictionary/,
  );

  const host = await deployed(t, { setsHeaders: false, basePath: '/fern' });
  t.match(await host.status(), {
    published: true,
    problems: { length: 0 },
    notes: [/Cloudflare's verifier/],
  });
  const { send, signer, directory } = await startIdentity(t, host.settings, { watch: false });
  t.match(send(), {
    'signature-agent': `sig1="${host.url}${DIRECTORY}"`,
    'user-agent': `(+${host.url}/bot)`,
  });
  t.same((await directory()).ids, [signer.keyId]);
  const request = requestTo('https://news.site.test/a');
  t.notOk(signer.adapt(request, signer.identify(request, true), 'sig1=("@authority" "signature-agent")'));
});

t.test('a proxy warns 30 days before the proofs lapse, and asks nothing of the host', async (t) => {
  const host = await deployed(t);
  for (const [days, warning] of [
    [334, /^$/],
    [336, /lapse on .*publish/],
    [366, /lapsed on/],
  ]) {
    const clock = presentClock();
    clock.seconds += days * DAY;
    const { identity, warnings } = await startIdentity(t, host.settings, clock);
    await identity.close();
    t.match(warnings.join(), warning);
  }
  t.equal(host.requests, 0);
});

t.test('a new key signs only once the live directory has listed it for a cache age', async (t) => {
  const host = await deployed(t);
  t.match((await host.command('keys', 'rotate')).stderr, /"goodguest publish" again/);
  const [old, next] = (await host.keys()).map(({ keyId }) => keyId);
  const clock = presentClock();
  /** A proxy that starts `seconds` later and ends at once. */
  const briefRun = async (seconds) => {
    clock.seconds += seconds;
    const { identity, signer, warnings } = await startIdentity(t, host.settings, clock);
    const { keyId } = signer;
    await identity.close();
    return { keyId, warning: warnings.join() };
  };
  t.match(await briefRun(DAY), { keyId: old, warning: `${next} was not among` });
  await host.publish();
  t.match(await briefRun(DAY), { keyId: old }, 'written, but not deployed');
  host.deploy();
  t.match(await briefRun(DAY), { keyId: old }, 'first seen');
  host.isDown = true;
  t.match(await briefRun(HOUR), { keyId: old });
  t.match(await briefRun(60), { keyId: next }, 'an outage did not stop the wait');
  t.match(await briefRun(HOUR), { warning: `still accept the key ${old}` });
});

t.test('a running proxy notices the deploy, and a rollback starts the wait again', async (t) => {
  const host = await deployed(t);
  const before = host.live;
  await host.command('keys', 'rotate');
  await host.publish();
  const clock = presentClock();
  await startIdentity(t, host.settings, clock);
  await eventually(() => host.requests === 1);
  const signsFrom = async () => (await host.keys())[1].signsFrom;

  host.live = host.site;
  host.headers = { 'Cache-Control': `max-age=${2 * HOUR}` };
  clock.seconds += 300;
  t.equal(
    Date.parse(await eventually(signsFrom)) / 1000,
    clock.seconds + 2 * HOUR + 60,
    "the host's own cache age",
  );

  host.live = before;
  t.match((await host.status()).problems, [/does not list the next key/]);
  t.equal(await signsFrom(), undefined);
});

t.test('a key with a stale proof is not yet live, and the first publish holds a rotation', async (t) => {
  const host = await staticIdentity(t);
  await host.command('keys', 'rotate');
  t.ok((await host.keys())[1].signsFrom);
  await host.publish();
  host.deploy();
  host.headers = { 'Content-Digest': 'sha-256=:AAAA:' };
  await host.status();
  t.match((await host.keys())[1], { state: 'waiting', signsFrom: undefined });
});
