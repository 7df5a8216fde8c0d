import t from 'tap';
import { RemoteClient } from '#lib/frontends/mcp/remote-client.js';
import { parseUrl } from '#lib/http/target.js';
import { parseProxy } from '#lib/shims/node/proxy.cjs';
import { closedAddress, startSite } from '../../support/site.js';

const { signal } = new AbortController();
const target = parseUrl('http://example.test/a');
const clientOf = (address) => new RemoteClient(parseProxy(`reader:secret@${address}`));

t.test('a proxy of version 0.1.0 fetches, and is never sent a check, which it would forward', async (t) => {
  const headers = { 'goodguest-id': '1' };
  const proxy = await startSite(t, {
    '*': { headers, body: '{"name":"goodguest","version":"0.1.0"}' },
    [target.href]: { headers, body: 'page' },
  });
  const client = clientOf(proxy.address);
  await t.rejects(client.check(target, signal), /cannot check a URL/);
  t.same(proxy.targets(), ['*']);
  t.equal(String((await client.get(target, signal)).content.bytes), 'page');
});

t.test('a server that is not goodguest is asked for no page', async (t) => {
  const other = await startSite(t);
  await t.rejects(clientOf(other.address).get(target, signal), /not a goodguest proxy/);
  t.same(other.targets(), ['*']);
});

t.test('a proxy that is down is named, without the password', async (t) => {
  const address = await closedAddress();
  const { message } = await clientOf(address)
    .get(target, signal)
    .catch((error) => error);
  t.equal(message, `The proxy at ${address} did not answer (ECONNREFUSED). Tell the operator.`);
});
