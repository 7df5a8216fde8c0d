// Checks the signer against outside material, which is kept beside the checkout in ../shared.
// Run from the built project's root: node .ci/interop.test.js. It needs python3-cryptography, nginx and curl.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { readKeyFile } from '#lib/identity/keys/formats.js';
import { directoryBody, proofFields, prove } from '#lib/signature/directory.js';
import { identifierOf } from '#lib/signature/request.js';
import { contentDigest, signComponents } from '#lib/signature/base.js';
import { keyFromSeed, privateJwkOf } from '#lib/signature/key.js';
import { hubFor } from '../test/hub/support.js';
import { DIRECTORY, startIdentity } from '../test/identity/support.js';
import { certificateFile, credentials } from '../test/support/certificate.js';
import { goodguest, run } from '../test/support/commands.js';
import { folder, save } from '../test/support/files.js';
import { closedAddress, startSite } from '../test/support/site.js';
import { startNginx } from './support.js';

const shared = (path) => readFileSync(`../shared/${path}`, 'utf8');
const vectors = JSON.parse(shared('acceptance/data/signature-vectors.json'));
const [, seed] = /`d` = `([\w-]+)`/.exec(shared('facts/signatures.md'));
const key = keyFromSeed(Buffer.from(seed, 'base64url'));

t.test("the draft's request vectors, byte for byte", async (t) => {
  t.strictSame(key.jwk, vectors.keys[0]);
  for (const [vector, member] of [[vectors.string], [vectors.dictionary, 'sig2']]) {
    // The vectors put their parameters in an order of their own.
    const parameters = vector['Signature-Input'].replace(/^.*\)/, '');
    const values = { '@authority': vector.Host, 'signature-agent': '"https://signature-agent.test"' };
    const components = Object.entries(values).map(([name, value]) => [identifierOf(name, { member }), value]);
    const { input, signature } = signComponents(key, components, parameters);
    t.equal(`sig2=${input}`, vector['Signature-Input']);
    t.equal(`sig2=${signature}`, vector.Signature);
  }
});

t.test("the draft's directory vector, byte for byte", async (t) => {
  const { directory } = vectors;
  const body = directoryBody([{ jwk: key.jwk }]);
  const scope = { authority: directory.authority, digest: contentDigest(body) };
  const proof = prove(key, scope, { created: 1735689600, expires: 4889289600 });
  t.strictSame([body, scope.digest], [directory.body, directory['Content-Digest']]);
  const fields = proofFields(scope, [{ jwk: key.jwk, proof }]);
  for (const name of ['Signature-Input', 'Signature']) {
    t.equal(fields[name], directory[name].replace('binding=', 'binding0='));
  }
});

t.test("the vectors' key is refused as a proxy's own", async (t) => {
  t.throws(() => readKeyFile(save('key.json', privateJwkOf(key))), /test key/);
});

/** What the published Python function says of a request, at the site that it was sent to and at another. */
async function outsideVerdicts(headers, keys) {
  const page = shared('reference/web-bot-auth.txt');
  const script = `${page.slice(page.indexOf('import base64'), page.indexOf('# Test vector:'))}
import sys
headers, keys = json.load(sys.stdin)
headers = {name.title(): value for name, value in headers.items()}
for authority in ("news.site.test", "other.site.test"):
    print(verify(headers, authority, {"keys": keys}, int(time.time())))`;
  const { stdout, stderr } = await run('/usr/bin/python3', ['-c', script], {
    input: JSON.stringify([headers, keys]),
  });
  return stdout + stderr;
}

const acceptedAtOneSite = (keyId) => `yes: valid, signed by key ${keyId}\nno: signature does not match\n`;

t.test("the published Python function accepts both forms, a proxy's and an edge's", async (t) => {
  const hub = await hubFor(t);
  const { stateDir } = await hub.enrol();
  for (const form of ['string', 'dictionary']) {
    const proxy = await startIdentity(t, { identity: { form, url: 'https://bots.site.test' } });
    const edge = await startIdentity(t, { identity: { form }, stateDir }, { watch: false });
    for (const [sender, publisher] of [
      [proxy, proxy],
      [edge, hub],
    ]) {
      const { keys, ids } = await publisher.directory();
      const headers = sender.send('https://news.site.test/a', { isPrivate: false });
      t.equal(await outsideVerdicts(headers, keys), acceptedAtOneSite(ids[0]), form);
    }
  }
});

t.test('a folder from publish, behind nginx with the printed lines, lets a site verify a run', async (t) => {
  for (const basePath of ['', '/fern']) {
    const [front, root, url] = [await closedAddress(), folder(), `https://bots.site.test${basePath}`];
    const site = await startSite(t, {}, { tls: true });
    const env = {
      XDG_CONFIG_HOME: folder(),
      XDG_STATE_HOME: folder(),
      GOODGUEST_IDENTITY_LISTEN: '127.0.0.1:0',
      GOODGUEST_NETWORK_ALLOW_PRIVATE: '127.0.0.1',
      GOODGUEST_NETWORK_CONNECT_TO: JSON.stringify({
        'bots.site.test:443': front,
        'news.site.test:443': site.address,
      }),
    };
    const command = (...args) => goodguest(args, { env });
    await command('init', '--product-token', 'FernBot', '--url', url, '--contact', 'mailto:bots@site.test');
    const { stdout: printed } = await command('publish', root + basePath);
    const tls = `ssl_certificate ${certificateFile}; ssl_certificate_key ${save('key.pem', credentials.key)};`;
    await startNginx(t, front, `${tls} root ${root}; gzip on;\n${printed}`, 'ssl');

    t.match(await command('directory', url + DIRECTORY), { status: 0 });
    t.match((await command('status')).stdout, 'sites can verify');
    const fetched = async (path) =>
      (await run('curl', ['-sf', '--cacert', certificateFile, '--connect-to', `::${front}`, url + path]))
        .stdout;
    t.match(await fetched('/bot'), '<h1>FernBot');

    await command('run', '--', process.execPath, '-e', "fetch('https://news.site.test/a')");
    const { keys } = JSON.parse(await fetched(DIRECTORY));
    t.equal(await outsideVerdicts(site.last('/a').headers, keys), acceptedAtOneSite(keys[0].kid), url);
  }
});
