import t from 'tap';
import { hubFor } from '../hub/support.js';
import { dial } from '../support/client.js';
import { needs, serve, setLimit } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';
import { directoryAt, signerOf } from './support.js';
import { inProcess } from '../cli/in-process.js';

// The cases share nothing, and mostly wait for other processes.
t.jobs = 3;

t.test('a running proxy follows the key commands, and its requests verify throughout', async (t) => {
  const [proxy, site] = [await serve(t), await startSite(t)];
  const keys = async (...args) =>
    JSON.parse((await inProcess(['keys', ...args, '--json', '--config', proxy.configFile])).stdout).keys;
  const signer = async () => {
    await proxy.get(`${site.url}/a`);
    return signerOf(
      site.last('/a').headers,
      { '@authority': site.address },
      (await directoryAt(proxy.identityUrl)).keys,
    );
  };
  const [old, next] = await keys('rotate');
  t.strictSame((await directoryAt(proxy.identityUrl)).ids, [old.keyId, next.keyId]);
  t.equal(await signer(), old.keyId);
  await keys('revoke', old.keyId);
  await eventually(async () => (await signer()) === next.keyId, 'the next key to sign');
  t.strictSame((await directoryAt(proxy.identityUrl)).ids, [next.keyId]);
});

t.test('what a site asks to have covered is what it receives', async (t) => {
  const wanted = '("@method" "@target-uri" "accept-language" "user-agent" "host" "signature-agent";key="a"';
  const site = await startSite(t, {
    '/a?b': ({ headers }, response) => {
      const isMet = headers['signature-input'].includes(wanted);
      response.writeHead(isMet ? 200 : 403, { 'accept-signature': `bot=${wanted});nonce="n1"` }).end();
    },
  });
  const [proxy, url] = [await serve(t), `${site.url}/a?b`];
  t.equal(
    (await proxy.get(url, { headers: { 'accept-language': 'de', 'user-agent': 'agent/1' } })).status,
    200,
  );
  const { keys, ids } = await directoryAt(proxy.identityUrl);
  const { headers } = site.last('/a?b');
  t.equal(
    signerOf(headers, { '@method': 'GET', '@target-uri': url, '@authority': site.address }, keys, 'bot'),
    ids[0],
  );
  t.match(headers['signature-input'], ';nonce="n1"');
});

t.test("an enrolled edge goes by its hub's name, in robots.txt too", async (t) => {
  const hub = await hubFor(t, { productToken: 'FernBot' }, { now: Date.now });
  hub.clock.now = Date.now;
  const { stateDir } = await hub.enrol();
  const site = await startSite(t, { '/robots.txt': 'User-agent: FernBot\nDisallow: /ferns' });
  const proxy = await serve(t, { stateDir });
  t.match(proxy.output.stderr, 'visiting as FernBot');
  t.equal((await proxy.get(`${site.url}/ferns`)).code, 'robots-disallow');
  proxy.child.kill('SIGHUP');
  await eventually(() => /reloaded/.test(proxy.output.stderr));
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
  t.match(site.last('/a').headers['user-agent'], /FernBot/);
});

t.test(
  'with no descriptor free to read its keys, a proxy says that it is overloaded',
  needs('prlimit'),
  async (t) => {
    const [proxy, site] = [await serve(t), await startSite(t)];
    const { say } = dial(t, proxy.url);
    await say(`GET ${site.url}/a HTTP/1.1\r\n\r\n`, /hello/);
    setLimit(proxy.child, 'nofile', 3);
    await eventually(() => /Every request is refused.*EMFILE/.test(proxy.output.stderr));
    const answer = await say(`GET ${site.url}/b HTTP/1.1\r\n\r\n`, /\}\n$/);
    t.match(answer, /^Goodguest-Refusal: overloaded\r$/m);
    t.match(answer, /^Retry-After: 1\r$/m);
    setLimit(proxy.child, 'nofile', 256);
    await eventually(async () => (await proxy.get(`${site.url}/c`)).status === 200);
    t.ok(site.last('/c').headers.signature);
    t.notOk(site.last('/b'));
  },
);
