import t from 'tap';
import { goodguest } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { DIRECTORY, directoryPage, makeKey, signature } from '../verifier/bot.js';
import { inProcess } from './in-process.js';

const key = makeKey();
const LOOPBACK = ['--allow-private', '127.0.0.1'];

function provedFor(authority, jwk = key.jwk) {
  const created = Math.floor(Date.now() / 1000);
  const options = { created, expires: created + 7200, tag: 'http-message-signatures-directory' };
  return directoryPage([jwk], signature(key, { '"@authority";req': authority }, options));
}

t.test('a sound directory exits 0, named by host, origin or URL', async (t) => {
  const site = await startSite(t, {}, { tls: true });
  site.pages[DIRECTORY] = provedFor(site.address);
  const names = [site.address, site.url, site.url + DIRECTORY];
  const audits = names.map((name) => goodguest(['directory', name, '--json', ...LOOPBACK]));
  for (const { status, stdout } of await Promise.all(audits)) {
    t.equal(status, 0);
    t.hasStrict(JSON.parse(stdout), {
      url: site.url + DIRECTORY,
      ok: true,
      status: 200,
      cacheSeconds: 3600,
      keys: [{ thumbprint: key.id, kidIsThumbprint: true, proof: { status: 'valid' } }],
    });
  }
});

t.test("a faulty one exits 1 with the proof's base, and its text stays text", async (t) => {
  const site = await startSite(t, {
    [DIRECTORY]: provedFor('other.test', { ...key.jwk, kid: '\x9b2J\u202e' }),
  });
  const { status, stdout } = await inProcess(['directory', site.url, ...LOOPBACK]);
  t.equal(status, 1);
  t.match(stdout, /kid is thumbprint +0 of 1\n +Valid proofs +0 of 1\n/);
  t.match(stdout, `\n"@authority";req: ${site.address}\n`);
  t.match(stdout, /^[ -~\n]+2 problems, 0 warnings\.\n$/);
});

t.test('a host that sets no headers passes for the dictionary form alone', async (t) => {
  const plain = directoryPage([key.jwk], { 'content-type': 'application/octet-stream' });
  const { url } = await startSite(t, { [DIRECTORY]: plain, [`/fern${DIRECTORY}`]: plain });
  for (const [path, status] of [
    ['', 1],
    ['/', 1],
    [DIRECTORY, 0],
    ['/fern', 0],
    [`/fern${DIRECTORY}`, 0],
  ]) {
    const stdout = /Warning: .*only the dictionary form/;
    t.match(await inProcess(['directory', url + path, ...LOOPBACK]), { status, stdout }, path);
  }
});

t.test('the guard applies', async (t) => {
  const site = await startSite(t);
  t.match(await inProcess(['directory', site.url]), { status: 1, stdout: /--allow-private/ });
  t.strictSame(site.targets(), []);
});
