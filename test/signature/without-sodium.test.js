import { pathToFileURL } from 'node:url';
import t from 'tap';
import { generateKey, privateJwkOf, signBaseFast } from '#lib/signature/key.js';
import { goodguest, run, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { hubFor } from '../hub/support.js';
import { directoryAt, signerOf } from '../identity/support.js';

t.jobs = 3;

// The system's loader is given a file that is no library, and fails as it does under an old glibc.
const preload = save(
  'break-sodium.mjs',
  `const { dlopen } = process;
  process.dlopen = (module, path, ...flags) => {
    if (!path.includes('sodium-native')) return dlopen(module, path, ...flags);
    console.error('loading libsodium');
    return dlopen(module, ${JSON.stringify(save('broken.node', 'no library'))}, ...flags);
  };`,
);
const BROKEN = { env: { NODE_OPTIONS: `--import=${pathToFileURL(preload)}` } };

t.test('the signature is the same, and loading is tried once', async (t) => {
  const key = generateKey();
  const script = `
    import { keyFromSeed, signBaseFast } from '${import.meta.resolve('#lib/signature/key.js')}';
    const key = keyFromSeed(Buffer.from('${privateJwkOf(key).d}', 'base64url'));
    console.log(signBaseFast(key, 'a'), signBaseFast(key, '\\xe9'));`;
  t.hasStrict(await run(process.execPath, ['--input-type=module', '-e', script], BROKEN), {
    status: 0,
    stdout: `${signBaseFast(key, 'a')} ${signBaseFast(key, '\xe9')}\n`,
    stderr: 'loading libsodium\n',
  });
});

t.test('a proxy signs its requests', async (t) => {
  const [proxy, site] = [await serve(t, {}, BROKEN), await startSite(t)];
  t.equal((await proxy.get(`${site.url}/a`)).status, 200);
  const { keys, ids } = await directoryAt(proxy.identityUrl);
  t.equal(signerOf(site.last('/a').headers, { '@authority': site.address }, keys), ids[0]);
  t.match((await proxy.stop()).stderr, 'loading libsodium');
});

t.test('a command that sends no request to a site does not load it', async (t) => {
  const hub = await hubFor(t, {}, { now: Date.now });
  hub.clock.seconds = Math.floor(Date.now() / 1000);
  const connect = ['connect', hub.url, '--token', hub.invite(), '--state-dir', folder()];
  // The list of commands loads every one of them.
  for (const args of [['--help'], connect])
    t.hasStrict(await goodguest(args, BROKEN), { status: 0, stderr: '' });
});
