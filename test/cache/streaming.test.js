import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import t from 'tap';
import { open } from '../support/client.js';
import { serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';

const FRESH = { 'cache-control': 'max-age=600', 'content-type': 'application/octet-stream' };
const proxy = await serve(t, { cache: { pagesMegabytes: 256 } });

t.test('a client that does not read holds up nobody', async (t) => {
  const body = randomBytes(12 << 20);
  const site = await startSite(t, { '/a': { headers: FRESH, body } });
  const [stalled] = await once(open(proxy.url, `${site.url}/a`).end(), 'response');
  t.ok((await proxy.get(`${site.url}/a`)).body.equals(body));
  t.ok(Buffer.concat(await stalled.toArray()).equals(body));
  t.same(site.targets(), ['/robots.txt', '/a']);
});

t.test('a body is relayed as it comes, and one that is cut is not kept', async (t) => {
  const responses = [];
  const site = await startSite(t, {
    '/a': (_, response) => responses.push(response) && response.writeHead(200, FRESH).write('one'),
  });
  const [first] = await once(
    open(proxy.url, `${site.url}/a`)
      .on('error', () => {})
      .end(),
    'response',
  );
  t.equal(String((await once(first, 'data'))[0]), 'one');
  const second = proxy.get(`${site.url}/a`);
  responses[0].socket.resetAndDestroy();
  await t.rejects(first.toArray());
  (await eventually(() => responses[1])).end(' two');
  t.equal((await second).text, 'one two');
});

t.test('a body too large to keep arrives whole', async (t) => {
  const body = randomBytes(18 << 20);
  const site = await startSite(t, {
    '/a': (_, response) => response.writeHead(200, FRESH).write(body, () => response.end()),
  });
  for (const answer of await Promise.all([1, 2].map(() => proxy.get(`${site.url}/a`))))
    t.same([answer.body.equals(body), answer.headers['cache-status']], [true, undefined]);
});
