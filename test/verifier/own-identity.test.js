import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { Identity } from '#lib/identity/identity.js';
import { HeaderList } from '#lib/http/headers.js';
import { download } from '#lib/outbound/download.js';
import { Transport } from '#lib/outbound/transport.js';
import { parseUrl } from '#lib/http/target.js';
import { auditDirectory } from '#lib/verifier/audit.js';
import { namedDirectories, retrieveDirectory } from '#lib/verifier/directories.js';
import { retriever } from '#lib/verifier/retrieve.js';
import { createTrust, verifyRequest } from '#lib/verifier/verify-request.js';
import { folder } from '../support/files.js';
import { startSite } from '../support/site.js';
import { DIRECTORY } from './bot.js';

const allowPrivate = ['127.0.0.1'];

for (const identity of [{ form: 'string' }, { form: 'dictionary', cover: ['method', 'path'] }]) {
  t.test(`our own requests verify in the ${identity.form} form, and our directory passes`, async (t) => {
    const settings = parseSettings({ stateDir: folder(), identity, network: { allowPrivate } });
    const [listener, site] = [await startSite(t), await startSite(t)];
    const own = new Identity(settings, { listenerUrl: listener.url, warn: t.fail, watch: false });
    listener.pages[DIRECTORY] = own.handle;
    const transport = new Transport(settings, { signer: own.signer });
    t.teardown(() => transport.close());
    await download(transport.send, {
      headers: new HeaderList(),
      target: parseUrl(`${site.url}/a%2Fb?c`),
      maxBytes: 100,
      timeoutMs: 10_000,
    });

    const [{ headers, method, target: url }] = site.requests;
    const trust = createTrust({ agents: [listener.url], allowPrivate });
    const verified = { outcome: 'verified', agent: listener.url, keyId: own.describe().keyId };
    t.hasStrict(await verifyRequest({ headers, method, url }, trust), verified);

    const directory = namedDirectories(listener.url)[0];
    const answer = await retrieveDirectory(retriever(settings), directory);
    const { problems, warnings } = auditDirectory(directory, answer, Date.now() / 1000);
    t.strictSame([...problems, ...warnings], []);
  });
}
