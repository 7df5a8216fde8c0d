import t from 'tap';
import { REQUEST_HEADERS } from '#lib/frontends/mcp/proxy.js';
import { RemoteClient } from '#lib/frontends/mcp/remote-client.js';
import { parseUrl } from '#lib/http/target.js';
import { parseProxy } from '#lib/shims/node/proxy.cjs';
import { closedAddress, startSite } from '../../support/site.js';

const { signal } = new AbortController();
const target = parseUrl('http://example.test/a');
const clientOf = (address) => new RemoteClient(parseProxy(`reader:secret@${address}`));

t.test('a server that is not goodguest is sent no URL', async (t) => {
  const other = await startSite(t);
  await t.rejects(clientOf(other.address).get(target, REQUEST_HEADERS, signal), /not a goodguest proxy/);
  await t.rejects(clientOf(other.address).check(target, signal), /not a goodguest proxy/);
  t.same(other.targets(), ['*', '*']);
});

t.test('a proxy that is down is named, without the password', async (t) => {
  const address = await closedAddress();
  const { message } = await clientOf(address)
    .get(target, REQUEST_HEADERS, signal)
    .catch((error) => error);
  t.equal(message, `The proxy at ${address} did not answer (ECONNREFUSED). Tell the operator.`);
});
