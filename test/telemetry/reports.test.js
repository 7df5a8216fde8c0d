import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ask } from '../support/client.js';
import { serve } from '../support/commands.js';
import { folder } from '../support/files.js';
import { startHost, startSite } from '../support/site.js';
import { licence, licensedSite } from '../support/terms.js';
import { eventually } from '../support/wait.js';

const MANIFEST = '/.well-known/content-telemetry.json';

const demanding = (endpoint) =>
  licence(`<permits type="usage">all</permits>
    <reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur"${endpoint ? ` endpoint="${endpoint}"` : ''}>
      {"conformance_level": "retrieval"}
    </reporting>`);

const manifest = (host, endpoint, more) =>
  JSON.stringify({
    schema_version: '1.0',
    id: `https://${host}${MANIFEST}`,
    roles: ['content_owner'],
    operator: { name: 'A publisher' },
    telemetry: { endpoint },
    ...more,
  });

async function startReceiver(t, status = 202) {
  const site = await startSite(t, { '/events': { status } }, { tls: true });
  const batches = () => site.requests.filter(({ body }) => body?.length).map(({ body }) => JSON.parse(body));
  const events = () => batches().flatMap((batch) => batch.events);
  return { ...site, endpoint: `${site.url}/events`, batches, events };
}

const depthOf = async ({ adminUrl }) =>
  Number(/^goodguest_outbox\w* (\d+)/m.exec((await ask(adminUrl, '/metrics')).text)[1]);

// For the tests that do not count what is in the outbox.
const shared = await serve(t);

t.test('a demanded report names the fetch that the site saw, and the key', async (t) => {
  const [proxy, receiver] = [await shared.reloadWith({}), await startReceiver(t)];
  const site = await licensedSite(t, demanding(receiver.endpoint));
  site.pages['/gone'] = { status: 404 };
  await proxy.get(`${site.url}/gone`);
  await proxy.get(`${site.url}/a`, { method: 'HEAD' });
  const answer = await proxy.get(`${site.url}/a?b`, { headers: { 'content-telemetry-id': 'mine' } });
  await eventually(() => receiver.events().length > 0);

  const { headers } = site.last('/a?b');
  t.match(headers['signature-input'], '"content-telemetry-id"');
  t.match(headers['content-telemetry-id'], /^[\da-f-]{36}$/);
  t.equal(receiver.events().length, 1, 'only an answer with content is a retrieval');
  t.has(receiver.events()[0], {
    type: 'content_retrieved',
    content_url: `${site.url}/a?b`,
    content_telemetry_id: headers['content-telemetry-id'],
  });
  t.equal(receiver.batches()[0].agent_id, (await proxy.recordOf(answer)).keyId);
  t.ok(receiver.last('/events').headers.signature);
});

t.test("the report of an agent with its own identity is signed with that identity's key", async (t) => {
  const agents = { trainer: { password: 'pw', identity: { productToken: 'FernCrawler' } } };
  const [proxy, receiver] = [await shared.reloadWith({ agents }), await startReceiver(t)];
  const site = await licensedSite(t, demanding(receiver.endpoint));
  const headers = { 'proxy-authorization': `Basic ${btoa('trainer:pw')}` };
  const { keyId } = await proxy.recordOf(await proxy.get(`${site.url}/a`, { headers }));
  await eventually(() => receiver.events().length > 0);
  t.match(receiver.last('/events').headers, { 'user-agent': /^FernCrawler/, 'signature-input': keyId });
});

t.test('a report is tried again until it is taken, across a kill', async (t) => {
  const [proxy, receiver] = [await serve(t), await startReceiver(t, 500)];
  const site = await licensedSite(t, demanding(receiver.endpoint));
  await proxy.get(`${site.url}/a`);
  await eventually(() => receiver.events().length >= 2, 'a second try');
  t.equal(await depthOf(proxy), 1);
  await proxy.stop('SIGKILL');

  receiver.pages['/events'] = { status: 204 };
  const next = await serve(t, proxy.settings);
  await eventually(async () => (await depthOf(next)) === 0, 'the outbox to empty');
  t.ok(receiver.events().length >= 3);
  t.equal(new Set(receiver.events().map(({ id }) => id)).size, 1, 'each try carries the same event');
});

t.test(
  'a dead receiver closes its own sites once its share of the outbox is full, and no others',
  async (t) => {
    const proxy = await serve(t, { limits: { outboxReports: 8 } });
    const [dead, alive] = [await startReceiver(t, 503), await startReceiver(t)];
    const site = await licensedSite(t, demanding(dead.endpoint));
    for (const path of ['/1', '/2']) t.equal((await proxy.get(site.url + path)).status, 200);
    t.match((await proxy.get(`${site.url}/3`)).problem, { code: 'licence-reporting', detail: 'full' });
    t.notOk(site.last('/3'));
    t.equal((await proxy.get(`${(await licensedSite(t, demanding(alive.endpoint))).url}/a`)).status, 200);
  },
);

t.test('a demand that cannot honestly be met refuses the page unsent', async (t) => {
  const receiver = await startReceiver(t);
  const stateDir = folder();
  const damaged = 'not a database, but perhaps the only copy of some reports'.repeat(20);
  writeFileSync(join(stateDir, 'outbox.db'), damaged);
  for (const [settings, endpoint, cause] of [
    [{ telemetry: { report: 'never' } }, receiver.endpoint, 'telemetry.report'],
    [{ identity: { signing: 'off' } }, receiver.endpoint, 'would not be signed'],
    [{}, `http://${receiver.address}/events`, 'https'],
    [{}, undefined, 'names an endpoint'],
    [{ rules: { denyHosts: ['localhost'] } }, `https://localhost:${receiver.port}/`, 'deny'],
    [{ network: { allowPrivate: ['127.0.0.1'] } }, `https://127.0.0.2:${receiver.port}/`, 'private address'],
    [{ stateDir }, receiver.endpoint, 'outbox'],
  ]) {
    const site = await licensedSite(t, demanding(endpoint));
    const proxy = await (settings.stateDir ? serve(t, settings) : shared.reloadWith(settings));
    const { problem } = await proxy.get(`${site.url}/a`);
    t.match(problem, { code: 'licence-reporting', detail: cause, requested: false }, cause);
  }
  t.equal(readFileSync(join(stateDir, 'outbox.db'), 'utf8'), damaged, 'a damaged outbox is left as it is');
});

t.test(
  "the endpoint may come from the host's manifest, or its domain's, but not a public suffix's",
  async (t) => {
    const receiver = await startReceiver(t);
    const licensed = { '/robots.txt': 'License: /rights.xml', '/rights.xml': demanding() };
    const naming = (host, more) => ({ [MANIFEST]: manifest(host, receiver.endpoint, more) });
    const pagesByHost = {
      'own.site.test': { ...licensed, ...naming('own.site.test') },
      'listed.site.test': licensed,
      'unlisted.site.test': licensed,
      'borrowed.site.test': { ...licensed, ...naming('own.site.test') },
      'site.test': naming('site.test', { domains: ['listed.site.test', 'borrowed.site.test'] }),
      'me.github.io': licensed,
      'github.io': naming('github.io'),
    };
    const hosts = {};
    for (const [name, secure] of Object.entries(pagesByHost))
      hosts[name] = await startHost(t, name, { secure });
    const connectTo = Object.assign({}, ...Object.values(hosts).map((host) => host.connectTo));
    const proxy = await shared.reloadWith({ network: { connectTo } });
    for (const [name, status] of [
      ['own.site.test', 200],
      ['listed.site.test', 200],
      ['unlisted.site.test', 403],
      ['borrowed.site.test', 403],
      ['me.github.io', 403],
    ]) {
      t.equal((await proxy.get(`https://${name}/a`)).status, status, name);
    }
    t.same(hosts['site.test'].secure.targets(), ['/robots.txt', MANIFEST]);
    t.same(hosts['github.io'].secure.targets(), []);
  },
);

t.test('always: a manifest is looked for behind the page, and later pages are reported', async (t) => {
  const receiver = await startReceiver(t);
  let asked;
  const site = await startSite(t, { [MANIFEST]: (_request, response) => (asked = response) });
  t.equal((await (await shared.reloadWith({})).get(`${site.url}/a`)).status, 200);
  const proxy = await serve(t, { telemetry: { report: 'always' } });
  t.notOk(asked, 'by default nobody looks');
  for (const path of ['/a', '/b']) t.equal((await proxy.get(site.url + path)).status, 200);
  (await eventually(() => asked)).end(manifest('127.0.0.1', receiver.endpoint));
  await eventually(async () => (await proxy.get(`${site.url}/later`)) && receiver.events().length > 0);
  t.equal(receiver.events()[0].content_url, `${site.url}/later`);
});

t.test('a report that the receiver rejects is kept, and holds up no other', async (t) => {
  const [proxy, receiver] = [await serve(t), await startReceiver(t)];
  receiver.pages['/events'] = async (request, response) =>
    response.writeHead(Buffer.concat(await request.toArray()).includes('/rejected') ? 400 : 202).end();
  const site = await licensedSite(t, demanding(receiver.endpoint));
  for (const path of ['/rejected', '/a']) t.equal((await proxy.get(site.url + path)).status, 200);
  await eventually(async () => (await depthOf(proxy)) === 1, 'the second report to be taken');
});

t.test('no manifest is asked for at a denied host', async (t) => {
  const apex = await startHost(t, 'site.test');
  const licensed = await startHost(t, 'paper.site.test', {
    secure: { '/robots.txt': 'License: /rights.xml', '/rights.xml': demanding() },
  });
  const connectTo = { ...apex.connectTo, ...licensed.connectTo };
  const proxy = await serve(t, { rules: { denyHosts: ['site.test'] }, network: { connectTo } });
  t.equal((await proxy.get('https://paper.site.test/a')).code, 'licence-reporting');
  t.same(apex.secure.targets(), []);
});

t.test("where the proxy makes no report, an agent's own id is sent and signed", async (t) => {
  const news = await startHost(t, 'news.site.test');
  const proxy = await shared.reloadWith({
    identity: { url: 'https://bot.test' },
    network: { connectTo: news.connectTo },
  });
  await proxy.get('https://news.site.test/a', { headers: { 'content-telemetry-id': 'mine' } });
  const { headers } = news.secure.last('/a');
  t.equal(headers['content-telemetry-id'], 'mine');
  t.match(headers['signature-input'], '"content-telemetry-id"');
});

t.test(
  "a licence's own manifest is asked first, an agent's is no inbox, and one that is down may return",
  async (t) => {
    const [proxy, receiver] = [await shared.reloadWith({}), await startReceiver(t)];
    const naming = (more) => manifest('127.0.0.1', receiver.endpoint, more);
    const pointing = demanding().replace('"retrieval"', '"retrieval", "manifest": "/ours.json"');
    const ask = async (text, pages) => {
      const site = await licensedSite(t, text);
      Object.assign(site.pages, pages);
      return proxy.get(`${site.url}/a`);
    };
    t.equal((await ask(pointing, { '/ours.json': naming() })).status, 200);
    await eventually(() => receiver.events().length === 1);
    t.equal((await ask(pointing, { '/ours.json': { status: 404 }, [MANIFEST]: naming() })).status, 200);
    for (const [served, detail, isPassing] of [
      [naming({ roles: ['agent'] }), 'names an endpoint', false],
      ['{}', 'not a valid manifest', false],
      [{ status: 503 }, 'status 503', true],
    ]) {
      const { problem } = await ask(demanding(), { [MANIFEST]: served });
      t.match(problem, { code: 'licence-reporting', detail });
      t.strictSame(
        [problem.retryAfter > 0, /not help/.test(problem.remedy)],
        [isPassing, !isPassing],
        detail,
      );
    }
  },
);
