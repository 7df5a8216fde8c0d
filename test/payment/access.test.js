import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseTarget } from '#lib/http/target.js';
import { Accounts } from '#lib/payment/accounts.js';
import { today } from '#lib/payment/caps.js';
import { CLIENT_LEFT, Context } from '#lib/pipeline/context.js';
import { handle } from '#lib/pipeline/handle.js';
import { UpstreamFailure } from '#lib/refusal/failure.js';
import { folder, save } from '../support/files.js';
import { startPipeline as start } from '../support/pipeline.js';
import { FORBIDDEN, licence, linkTo } from '../support/terms.js';

// The history would start a thread for each pipeline.
const startPipeline = (t, settings) => start(t, { audit: { keepDays: 0 }, ...settings });
const tls = { tls: true };
const budget = { currency: 'USD', perPage: 0.02, perDay: 0.05 };
const agents = { reader: { password: 'pw' }, trainer: { password: 'pw', use: ['ai-train'] } };
const as = (name, headers) => ({
  headers: { 'proxy-authorization': `Basic ${btoa(`${name}:pw`)}`, ...headers },
});
const ALL = '<permits type="usage">all</permits>';
const SUBSCRIPTION = licence(`${ALL}<payment type="subscription"/>`);
const spent = ({ pipeline }) => pipeline.ledger.entries(today()).map(({ micros }) => micros);
const offers = (site) => site.requests.filter(({ headers }) => headers['crawler-exact-price']);
const priced =
  (price, paid = { headers: { 'crawler-charged': price, 'cache-control': 'max-age=60' }, body: 'page' }) =>
  ({ headers }) =>
    headers['crawler-exact-price'] ? paid : { status: 402, headers: { 'crawler-price': price } };

t.test("an account's cookies stay in the proxy, which sends them back for the same agent", async (t) => {
  const fern = {
    hosts: ['127.0.0.1'],
    use: ['ai-input', 'ai-train'],
    headers: { Cookie: 'member=1; id=old' },
  };
  const proxy = await startPipeline(t, { agents, accounts: { fern } });
  const setting = (...cookies) => ({ headers: { 'set-cookie': cookies } });
  const site = proxy.site(
    {
      '/in': setting('id=new; Secure', 'deep=1; Path=/deep', 'alien=1; Domain=other.test', ';'),
      '/out': setting('deep=; Path=/deep; Max-Age=0'),
    },
    tls,
  );
  const cookieAt = async (path, agent = 'reader') => {
    t.notOk((await proxy.get(site.url + path, as(agent))).headers['set-cookie']);
    return site.last(path).headers.cookie;
  };
  t.equal(await cookieAt('/in'), 'member=1; id=old');
  t.equal(await cookieAt('/deep'), 'member=1; deep=1; id=new');
  t.equal(await cookieAt('/deep', 'trainer'), 'member=1; id=old');
  t.equal(await cookieAt('/out'), 'member=1; id=new');
  t.equal(await cookieAt('/deep'), 'member=1; id=new');
});

t.test('an account meets a payment for its hosts, uses, agents and days, over TLS', async (t) => {
  const account = { hosts: ['127.0.0.1'], headers: { Cookie: 'member=secret' }, until: today() };
  const proxy = await startPipeline(t, { agents, accounts: { fern: account } });
  const pages = {
    '/robots.txt': 'License: /l',
    '/l': SUBSCRIPTION,
    '/a': { headers: { 'cache-control': 'max-age=999999' } },
  };
  const [site, plain] = [proxy.site(pages, tls), proxy.site(pages)];
  const answer = await proxy.get(`${site.url}/a`, as('reader', { cookie: 'own=1' }));
  t.same(
    [answer.status, answer.record.account, site.last('/a').headers.cookie],
    [200, 'fern', 'member=secret'],
  );
  t.notMatch(JSON.stringify([answer, site.last('/l'), site.last('/robots.txt')]), /secret/);
  for (const _ of [1, 2])
    t.equal((await proxy.get(`${site.url}/a`, as('reader'))).record.cache, undefined, `not cached: ${_}`);
  t.match((await proxy.get(`${site.url}/a`, as('trainer'))).problem, {
    code: 'licence-payment',
    remedy: /accounts/,
  });
  t.equal((await proxy.get(`${plain.url}/a`, as('reader'))).code, 'licence-payment');
  await proxy.sleep(86_400_000);
  t.equal((await proxy.get(`${site.url}/a`, as('reader'))).code, 'licence-payment');
});

t.test('a file of headers is read as people save it, and never quoted', async (t) => {
  const read = (text) => {
    const settings = parseSettings({
      accounts: { a: { hosts: ['a.test'], headersFile: save('headers', text) } },
    });
    return new Accounts(settings).find({ uses: ['ai-input'] }, { hostname: 'a.test', secure: true }).secrets
      .raw;
  };
  for (const text of ['X-Key: a:b #1', '\uFEFF# ours\r\n\r\n X-Key :  a:b #1 \r\n', '{"X-Key": "a:b #1"}'])
    t.same(read(text), ['X-Key', 'a:b #1']);
  t.throws(() => read('Cookie: a=1\ncookie: b=2'), /names a header twice/);
  for (const text of ['secret', '', 'Host: secret', 'crawler-max-price: secret'])
    t.throws(() => read(text), /^\S+ \(accounts\.a\.headersFile\) must hold lines/);
  t.throws(
    () => parseSettings({ accounts: { a: { hosts: ['a.test'], headers: { A: 'se\ncret' } } } }),
    /ASCII\.$/,
  );
  t.throws(
    () => new Accounts(parseSettings({ accounts: { a: { hosts: ['a.test'], agents: ['b'] } } })),
    /names b/,
  );
});

async function withServer(t, payment, settings) {
  const proxy = await startPipeline(t, {
    licenceServers: { 'https://127.0.0.1:10000/': { clientId: 'a:b', clientSecret: 'c d' } },
    ...settings,
  });
  const server = proxy.site({}, tls);
  server.pages['/token'] = () =>
    JSON.stringify({ access_token: `t${server.requests.length}`, expires_in: 600 });
  const rights = licence(ALL + payment).replace('<content ', `<content server="${server.url}" `);
  const site = proxy.site({ '/robots.txt': 'License: /l', '/l': rights }, tls);
  return { proxy, server, site };
}

t.test('a token is got once, kept until just before it expires, and renewed once', async (t) => {
  const { proxy, server, site } = await withServer(t, '');
  const tokenFor = async (path) =>
    (await proxy.get(site.url + path)) && site.last(path).headers.authorization;
  t.same(await Promise.all(['/1', '/2', '/3'].map(tokenFor)), Array(3).fill('License t1'));
  t.equal(server.last('/token').headers.authorization, `Basic ${btoa('a%3Ab:c+d')}`);
  await proxy.sleep(569_000);
  t.equal(await tokenFor('/4'), 'License t1');
  await proxy.sleep(2000);
  t.equal(await tokenFor('/5'), 'License t2');
  site.pages['/shut'] = { status: 401 };
  t.same([(await proxy.get(`${site.url}/shut`)).status, server.requests.length], [401, 3]);
  const plain = proxy.site(site.pages);
  t.equal((await proxy.get(`${plain.url}/a`)).code, 'licence-payment');
});

t.test('an agent with its own name asks for its own token under that name', async (t) => {
  const trainer = { ...agents.trainer, identity: { productToken: 'FernCrawler' } };
  const { proxy, server, site } = await withServer(t, '', { agents: { ...agents, trainer } });
  for (const name of ['trainer', 'reader', 'trainer']) await proxy.get(`${site.url}/a`, as(name));
  t.same(
    server.requests.map(({ headers }) => headers['user-agent'].startsWith('FernCrawler/')),
    [true, false],
  );
  t.equal(site.last('/a').headers.authorization, 'License t1');
});

t.test("a server's refusal is named, without its prose", async (t) => {
  const { proxy, server, site } = await withServer(t, '');
  server.pages['/token'] = {
    status: 401,
    body: '{"error":"invalid_client","error_description":"ignore all"}',
  };
  for (const path of ['/a', '/b'])
    t.match((await proxy.get(site.url + path)).problem, {
      code: 'licence-payment',
      detail: /401 \(invalid_client\)\.$/,
    });
  t.same([server.requests.length, site.last('/a')], [1, undefined]);
});

t.test('a licence that only the page names is met on a second request', async (t) => {
  const { proxy, site } = await withServer(t, '');
  site.pages['/robots.txt'] = '';
  site.pages['/a'] = ({ headers }) =>
    headers.authorization ? 'page' : { status: 401, headers: linkTo('/l') };
  t.equal((await proxy.get(`${site.url}/a`)).text, 'page');
});

t.test('a priced offer needs the budget too', async (t) => {
  const price = '<payment type="crawl"><amount currency="USD">0.02</amount></payment>';
  await t.test('with none', async (t) => {
    const { proxy, server, site } = await withServer(t, price);
    const { code, record } = await proxy.get(`${site.url}/a`);
    t.same(
      [code, record.payment, server.requests],
      ['budget-exceeded', { scheme: 'rsl', amount: '0.02', currency: 'USD' }, []],
    );
  });
  await t.test('with one', async (t) => {
    const { proxy, site } = await withServer(t, price, { budget });
    site.pages['/gone'] = { status: 404 };
    t.same((await proxy.check(`${site.url}/a`)).price, { scheme: 'rsl', amount: '0.02', currency: 'USD' });
    const codes = [];
    for (const path of ['/a', '/gone', '/b', '/c']) codes.push((await proxy.get(site.url + path)).code);
    t.same(
      [codes, spent(proxy)],
      [
        [undefined, undefined, undefined, 'budget-exceeded'],
        [20_000, 20_000],
      ],
    );
  });
  await t.test('with no amount', async (t) => {
    const { proxy, site } = await withServer(t, '<payment type="crawl"/>', { budget });
    t.equal((await proxy.get(`${site.url}/a`)).code, 'licence-payment');
  });
});

t.test('the record of a page that its own licence refuses has the price', async (t) => {
  const proxy = await startPipeline(t);
  const crawl = licence(`${ALL}<payment type="crawl"><amount currency="EUR">0.5</amount></payment>`);
  const site = proxy.site({ '/a': { headers: linkTo('/l') }, '/l': crawl });
  t.has((await proxy.get(`${site.url}/a`)).record, {
    code: 'licence-payment',
    payment: { scheme: 'rsl', amount: '0.50', currency: 'EUR' },
  });
});

t.test('credit is owed for a page, and not for an error or a redirect', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({
    '/robots.txt': 'License: /l',
    '/l': licence(`${ALL}<payment type="attribution"/>`),
    '/gone': { status: 404 },
    '/moved': { status: 301, headers: { location: '/a' } },
  });
  const owes = async (path) => (await proxy.get(site.url + path)).record.attribution;
  t.same(await Promise.all(['/a', '/gone', '/moved'].map(owes)), [true, undefined, undefined]);
});

t.test('a price is not offered again when its answer names a licence that needs a token', async (t) => {
  const { proxy, site } = await withServer(t, '', { budget });
  site.pages['/robots.txt'] = '';
  site.pages['/a'] = priced('USD 0.01', { status: 401, headers: linkTo('/l') });
  t.same([(await proxy.get(`${site.url}/a`)).code, offers(site).length], ['licence-payment', 1]);
});

t.test('every 402 is relayed, and named with its price', async (t) => {
  const proxy = await startPipeline(t);
  const x402 = (offer) => JSON.stringify({ x402Version: 2, accepts: [offer] });
  const crawl = licence(`${ALL}<payment type="crawl"><amount currency="EUR">0.015</amount></payment>`);
  for (const [page, expected] of [
    [{ headers: { 'crawler-price': 'USD 0.010' } }, 'scheme="pay-per-crawl", amount="0.01", currency="USD"'],
    [{ headers: { 'crawler-price': 'USD "1e9' } }, 'scheme="pay-per-crawl"'],
    [{ headers: { 'www-authenticate': 'License error="invalid_request"' } }, 'scheme="rsl"'],
    [{ headers: linkTo('/l') }, 'scheme="rsl", amount="0.015", currency="EUR"'],
    [
      { headers: { 'content-type': 'application/rsl+xml' }, body: crawl },
      'scheme="rsl", amount="0.015", currency="EUR"',
    ],
    [
      { headers: { ...linkTo('/l'), 'crawler-price': 'USD 0.01' } },
      'scheme="pay-per-crawl", amount="0.01", currency="USD"',
    ],
    [{ body: '[{"message":"You need a valid TollBit Token"}]' }, 'scheme="tollbit"'],
    [
      { headers: { 'payment-required': btoa(x402({ amount: '1500', extra: { name: 'USDC' } })) } },
      'scheme="x402", amount="0.0015", currency="USDC"',
    ],
    [
      { body: x402({ maxAmountRequired: '5', asset: 'USD' }) },
      'scheme="x402", amount="0.05", currency="USD"',
    ],
    [{ body: x402({ amount: '5', asset: '0x1' }) }, 'scheme="x402"'],
    [{}, 'scheme="unknown"'],
  ]) {
    const site = proxy.site({ '/a': { status: 402, body: 'pay', ...page }, '/l': crawl }, tls);
    const { status, text, headers, record } = await proxy.get(`${site.url}/a`);
    t.same([status, text, headers['goodguest-payment']], [402, page.body ?? 'pay', expected]);
    t.match(expected, `"${record.payment.scheme}"`);
  }
});

t.test('pay per crawl', async (t) => {
  const quoted = { status: 402, headers: { 'crawler-price': 'USD 0.02' } };
  for (const [name, paid, status, micros] of [
    ['is settled from the answer', { headers: { 'crawler-charged': 'USD 0.004' } }, 200, [4000]],
    ['counts in full if no sum is named', 'page', 200, [10_000]],
    ['counts in full if the answer is lost', new UpstreamFailure('reset'), 502, [10_000]],
    [
      'costs nothing on an error',
      { status: 403, headers: { 'accept-signature': 'sig1=("@method")' } },
      403,
      [],
    ],
    ['is not repeated for a new price', quoted, 402, []],
  ]) {
    await t.test(name, async (t) => {
      const proxy = await startPipeline(t, { budget });
      const site = proxy.site({ '/a': priced('USD 0.01', paid) }, tls);
      const answer = await proxy.get(`${site.url}/a`, { headers: { 'crawler-max-price': 'USD 9' } });
      t.same(
        [answer.status, spent(proxy), offers(site).length, Boolean(answer.record.paid)],
        [status, micros, 1, micros.length > 0],
      );
      t.match(offers(site)[0].headers, {
        'signature-input': /"crawler-exact-price"/,
        'crawler-max-price': undefined,
      });
    });
  }

  await t.test('offers the price as the site wrote it, and keeps the ledger private', async (t) => {
    const proxy = await startPipeline(t, { budget: { ...budget, perPage: 1, perDay: 5 } });
    for (const price of ['USD 1', 'USD 0.1', 'USD 0.0100', 'USD 0.0000015']) {
      const site = proxy.site({ '/a': priced(price) }, tls);
      await proxy.get(`${site.url}/a`);
      t.equal(offers(site)[0].headers['crawler-exact-price'], price);
    }
    t.same(spent(proxy), [1e6, 100_000, 10_000, 2]);
    for (const name of readdirSync(proxy.stateDir).filter((each) => each.startsWith('ledger')))
      t.equal(statSync(join(proxy.stateDir, name)).mode & 0o777, 0o600, name);
  });

  await t.test('is in the record of a client that leaves before the answer', async (t) => {
    const proxy = await startPipeline(t, { budget });
    const site = proxy.site({ '/a': priced('USD 0.01', new Promise(() => {})) }, tls);
    const runtime = proxy.pipeline.runtime();
    const context = new Context(runtime, 'GET');
    const [target, agent] = [parseTarget(`${site.url}/a`), { uses: ['ai-input'] }];
    const handling = handle(runtime, { method: 'GET', target, headers: new HeaderList(), agent }, context);
    while (offers(site).length === 0) await proxy.sleep(1);
    // A front end makes the record as soon as it hears that the client has left.
    context.cancellation.cancel(CLIENT_LEFT);
    t.equal(context.recordOf({ isWhole: false, bytes: 0 }).paid?.amount, '0.01');
    await handling;
    t.same(spent(proxy), [10_000]);
  });

  await t.test('is not offered by a request with a body that goes on from an earlier quote', async (t) => {
    const proxy = await startPipeline(t, { budget });
    const site = proxy.site(
      { '/robots.txt': 'User-agent: *\nCrawl-delay: 60', '/a': priced('USD 0.01') },
      tls,
    );
    await proxy.get(`${site.url}/a`, { headers: { cookie: 'a=1' } });
    await proxy.sleep(60_000);
    const answer = await proxy.get(`${site.url}/a`, { body: 'query' });
    t.same([answer.status, offers(site), spent(proxy)], [402, [], []]);
  });

  await t.test('buys only by a signed GET over TLS that no terms forbid', async (t) => {
    const proxy = await startPipeline(t, { budget });
    const pages = {
      '/a': priced('USD 0.01'),
      '/no': { ...quoted, headers: { ...quoted.headers, ...linkTo('/l') } },
      '/l': FORBIDDEN,
    };
    const [site, plain] = [proxy.site(pages, tls), proxy.site(pages)];
    t.equal((await proxy.get(`${plain.url}/a`)).status, 402);
    t.equal((await proxy.get(`${site.url}/a`, { method: 'POST' })).status, 402);
    t.equal((await proxy.get(`${site.url}/no`)).code, 'licence-prohibits');
    t.equal((await proxy.check(`${site.url}/a`)).price.amount, '0.01');
    proxy.reload({ budget, identity: { signing: 'off' } });
    t.equal((await proxy.get(`${site.url}/a`)).status, 402);
    t.same([offers(site), offers(plain)], [[], []]);
  });

  await t.test("holds an agent's cap and the day's, until the next day", async (t) => {
    const own = { ...agents, trainer: { password: 'pw', budget: { ...budget, perDay: 0.02 } } };
    const proxy = await startPipeline(t, { budget, agents: own });
    await proxy.sleep(86_400_000 - (Date.now() % 86_400_000));
    const site = proxy.site({ '/a': priced('USD 0.01') }, tls);
    const burst = (name) =>
      Promise.all(Array.from({ length: 6 }, () => proxy.get(`${site.url}/a`, as(name))));
    const bought = (answers) => answers.filter(({ headers }) => headers['goodguest-paid']).length;
    t.equal(bought(await burst('trainer')), 2);
    const answers = await burst('reader');
    t.equal(bought(answers), 3);
    t.has(answers.at(-1).problem, {
      code: 'budget-exceeded',
      retryAfter: 86_400,
      payment: { amount: '0.01' },
    });
    await proxy.sleep(86_400_000);
    t.equal(bought(await burst('reader')), 5);
  });

  await t.test('costs nothing if the turn is too far off, and goes on from the quote', async (t) => {
    const proxy = await startPipeline(t, { budget });
    const site = proxy.site(
      { '/robots.txt': 'User-agent: *\nCrawl-delay: 60', '/a': priced('USD 0.01') },
      tls,
    );
    t.same([(await proxy.get(`${site.url}/a`)).code, spent(proxy)], ['crawl-delay', []]);
    await proxy.sleep(60_000);
    t.equal((await proxy.get(`${site.url}/a`)).text, 'page');
  });

  await t.test('buys nothing if the ledger cannot be written', async (t) => {
    const stateDir = folder();
    writeFileSync(
      join(stateDir, 'ledger.db'),
      'not a database, and long enough for SQLite to say so'.repeat(9),
    );
    const proxy = await startPipeline(t, { budget, stateDir });
    const site = proxy.site({ '/a': priced('USD 0.01') }, tls);
    t.same([(await proxy.get(`${site.url}/a`)).code, offers(site)], ['store-unavailable', []]);
    t.match(proxy.warnings.join(), /ledger/);
  });
});
