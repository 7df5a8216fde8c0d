// Checks the signer against outside material, which is kept beside the checkout in ../shared.
// Run from the built project's root: node .ci/interop.test.js. It needs python3-cryptography.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { readKeyFile } from '#lib/identity/keys/formats.js';
import { directoryBody, proofFields, prove } from '#lib/signature/directory.js';
import { identifierOf } from '#lib/signature/request.js';
import { contentDigest, signComponents } from '#lib/signature/base.js';
import { keyFromSeed, privateJwkOf } from '#lib/signature/key.js';
import { hubFor } from '../test/hub/support.js';
import { startIdentity } from '../test/identity/support.js';
import { run } from '../test/support/commands.js';
import { save } from '../test/support/files.js';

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

t.test("the published Python function accepts both forms, a proxy's and an edge's", async (t) => {
  const page = shared('reference/web-bot-auth.txt');
  const script = `${page.slice(page.indexOf('import base64'), page.indexOf('# Test vector:'))}
import sys
headers, keys = json.load(sys.stdin)
headers = {name.title(): value for name, value in headers.items()}
for authority in ("news.site.test", "other.site.test"):
    print(verify(headers, authority, {"keys": keys}, int(time.time())))`;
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
      const input = JSON.stringify([sender.send('https://news.site.test/a', { isPrivate: false }), keys]);
      const { stdout, stderr } = await run('/usr/bin/python3', ['-c', script], { input });
      t.equal(stdout + stderr, `yes: valid, signed by key ${ids[0]}\nno: signature does not match\n`, form);
    }
  }
});
