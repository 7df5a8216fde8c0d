// Runs the example "Behind nginx" of docs/publishers.md as it is printed, but for its addresses.
// Run from the built project's root: node .ci/nginx.test.js. It needs nginx.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { ask } from '../test/support/client.js';
import { save } from '../test/support/files.js';
import { closedAddress, startSite } from '../test/support/site.js';
import { makeKey, signedHeaders, startDirectory } from '../test/verifier/bot.js';
import { portOf, startNginx, startProgram } from './support.js';

const section = readFileSync('docs/publishers.md', 'utf8').split('## Behind nginx')[1];
const example = (language) => section.split(`\`\`\`${language}\n`)[1].split('```')[0];

const key = makeKey();
const [directory, application] = [await startDirectory(t, [key.jwk]), await startSite(t)];
const [verifier, front] = [await closedAddress(), await closedAddress()];

const script = example('js')
  .replace("'goodguest'", JSON.stringify(import.meta.resolve('#lib/index.js')))
  .replace("['https://bots.example.com']", `['${directory.url}'], allowPrivate: ['127.0.0.1']`)
  .replace('3000', portOf(verifier));
await startProgram(t, verifier, process.execPath, [save('verifier.mjs', script)]);

await startNginx(
  t,
  front,
  example('nginx').replace('127.0.0.1:8000', application.address).replace('127.0.0.1:3000', verifier),
);

const host = `example.com:${portOf(front)}`;
function signed({ authority = host, cover, ...options } = {}) {
  const created = Math.floor(Date.now() / 1000);
  const covered = { '"@authority"': authority, ...cover };
  return {
    ...signedHeaders(key, { agent: directory.url, created, cover: covered, ...options }),
    Host: authority,
  };
}

/** The status, and the agent that the application was told of. */
async function visit(target, headers, options) {
  const { status } = await ask(`http://${front}`, target, { headers, ...options });
  return [status, application.last(target)?.headers['verified-agent']];
}

t.test('the application learns of a verified agent, and of no other', async (t) => {
  t.strictSame(await visit('/signed', signed()), [200, directory.url]);
  t.strictSame(await visit('/unsigned', { Host: host, 'Verified-Agent': directory.url }), [200, undefined]);
  t.strictSame(await visit('/stranger', signed({ agent: 'https://other.test' })), [200, undefined]);
});

t.test(
  'the method and the URL that were signed reach the verifier, and the body the application',
  async (t) => {
    const cover = { '"@method"': 'POST', '"@target-uri"': `http://${host}/form?a=%2F` };
    t.strictSame(await visit('/form?a=%2F', signed({ cover }), { method: 'POST', body: 'hi' }), [
      200,
      directory.url,
    ]);
    t.equal(String(application.last('/form?a=%2F').body), 'hi');
    t.strictSame(await visit('/moved', signed({ cover }), { method: 'POST' }), [403, undefined]);
  },
);

t.test("an expired signature, and another site's, are refused", async (t) => {
  const authority = `other.test:${portOf(front)}`;
  t.strictSame(await visit('/old', signed({ created: 1 })), [403, undefined]);
  t.strictSame(await visit('/other', signed({ authority })), [421, undefined]);
  t.strictSame(await visit(`http://${host}/absolute`, signed({ authority })), [403, undefined]);
});
