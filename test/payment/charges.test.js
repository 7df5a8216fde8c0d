// What a purchase counts for, and when a page is not bought again.
import t from 'tap';
import { today } from '#lib/payment/caps.js';
import { forgetSite } from '#lib/queries/forget.js';
import { startPipeline } from '../support/pipeline.js';
import { FORBIDDEN, licence, linkTo } from '../support/terms.js';

const budget = { currency: 'USD', perPage: 0.02, perDay: 0.05 };
const start = (t, settings) => startPipeline(t, { audit: { keepDays: 0 }, budget, ...settings });
const spent = ({ pipeline }, day = today()) => pipeline.ledger.entries(day).map(({ micros }) => micros);
const offers = (site) => site.requests.filter(({ headers }) => headers['crawler-exact-price']).length;
const DAY_MS = 86_400_000;
const ALL = '<permits type="usage">all</permits>';

/** A site whose page /a costs a cent. */
function shop(proxy, paid, others) {
  const sell = ({ headers }) =>
    headers['crawler-exact-price'] ? paid : { status: 402, headers: { 'crawler-price': 'USD 0.01' } };
  const site = proxy.site({ '/a': sell, ...others }, { tls: true });
  return { ...site, buy: () => proxy.get(`${site.url}/a`) };
}

for (const claimed of ['USD 10000', 'USD 0.010001', 'USD 99999999999999999999', 'EUR 0.01']) {
  t.test(`a claim of ${claimed} counts as offered, and ends the day's buying at its host`, async (t) => {
    const proxy = await start(t);
    await proxy.sleep(DAY_MS - (Date.now() % DAY_MS));
    const site = shop(
      proxy,
      { headers: { 'crawler-charged': claimed } },
      { '/robots.txt': 'User-agent: *\nCrawl-delay: 1' },
    );
    const [first, queued] = await Promise.all([site.buy(), site.buy()]);
    t.same(first.record.paid, { scheme: 'pay-per-crawl', amount: '0.01', currency: 'USD', claimed });
    t.match(queued.problem, { code: 'budget-exceeded', detail: /claimed more/ });
    t.equal((await site.buy()).code, 'budget-exceeded');
    t.has([spent(proxy), offers(site), proxy.pipeline.ledger.entries(today())], [[10_000], 1, [{ claimed }]]);
    t.match(proxy.warnings, [claimed]);
    await proxy.sleep(DAY_MS);
    t.equal((await site.buy()).status, 200);
  });
}

t.test('a payment that waits over midnight counts for the day on which it is sent', async (t) => {
  const proxy = await start(t, { budget: { ...budget, perDay: 0.01 } });
  const site = shop(proxy, 'page', { '/robots.txt': 'User-agent: *\nCrawl-delay: 10' });
  await proxy.sleep(2 * DAY_MS - (Date.now() % DAY_MS) - 60_000);
  await proxy.check(site.url);
  await proxy.sleep(55_000);
  const before = today();
  t.equal((await site.buy()).text, 'page');
  t.same([spent(proxy, before), spent(proxy), (await site.buy()).code], [[], [10_000], 'budget-exceeded']);
});

t.test('PaymentFailed is reported to the agent, the record and the operator', async (t) => {
  const proxy = await start(t);
  const site = shop(proxy, { status: 403, headers: { 'crawler-error': 'PaymentFailed' } });
  await site.buy();
  const { status, headers, record } = await site.buy();
  t.same(
    [status, headers['goodguest-payment'], record.payment.error, spent(proxy)],
    [403, 'scheme="pay-per-crawl", error="PaymentFailed"', 'PaymentFailed', []],
  );
  const { spending } = proxy.pipeline.runtime();
  t.match([proxy.warnings.length, spending.alerts], [1, [/PaymentFailed/]]);
  await shop(proxy, 'page').buy();
  t.same(spending.alerts, []);
});

for (const type of ['purchase', 'subscription']) {
  t.test(`a ${type} is booked once for each licence, with its token`, async (t) => {
    const licenceServers = { 'https://127.0.0.1:10000': { clientId: 'a', clientSecret: 'b' } };
    const proxy = await start(t, { licenceServers, budget: { ...budget, perDay: 0.04 } });
    const server = proxy.site({ '/token': '{"access_token":"t"}' }, { tls: true });
    const offer = `<license>${ALL}<payment type="${type}"><amount currency="USD">0.02</amount></payment></license>`;
    const entries = ['a', 'b', 'c'].map(
      (path) => `<content url="/${path}" server="${server.url}">${offer}</content>`,
    );
    const rights = `<rsl xmlns="https://rslstandard.org/rsl">${entries.join('')}</rsl>`;
    const site = proxy.site(
      { '/robots.txt': 'License: /l', '/l': rights, '/b': { status: 404 } },
      { tls: true },
    );
    const get = (path) => proxy.get(site.url + path);
    const answers = await Promise.all(['/a1', '/a2', '/a3'].map(get));
    t.same(
      answers.flatMap(({ record }) => record.paid?.amount ?? []),
      ['0.02'],
    );
    t.equal((await proxy.check(`${site.url}/a4`)).price, undefined);
    await get('/b');
    t.same([(await get('/c')).code, (await get('/a4')).status], ['budget-exceeded', 200]);
    t.same(spent(proxy), [20_000, 20_000]);
    await proxy.sleep(DAY_MS);
    t.same([(await get('/a5')).status, spent(proxy)], [200, []]);
  });
}

const html = (head) => ({
  headers: { 'content-type': 'text/html' },
  body: `<html><head>${head}</head><body>a`,
});
for (const [name, paid, code] of [
  ['a header', { headers: { 'content-usage': 'train-ai=n', 'x-robots-tag': 'noai' } }, 'usage-disallowed'],
  ['a linked licence', { headers: linkTo('/l') }, 'licence-prohibits'],
  ['a licence with a secret in its URL', { headers: linkTo('/l?sig=a') }, /^licence-/],
  ['a licence that cannot be read', { headers: linkTo('/broken') }, 'licence-unreadable'],
  [
    'an inline licence',
    html(`<script type="application/rsl+xml">${FORBIDDEN}</script>`),
    'licence-prohibits',
  ],
  ['a head that cannot be read', html('<meta>'.repeat(2000)), /-unreadable$/],
]) {
  t.test(`a page that was bought and withheld for ${name} is not bought by the next process`, async (t) => {
    const others = { '/l': FORBIDDEN, '/l?sig=a': FORBIDDEN, '/broken': '<rsl' };
    let stateDir;
    await t.test('the first', async (t) => {
      const proxy = await start(t, { use: ['ai-train'], limits: { pageHeadBytes: 4096 } });
      t.match((await shop(proxy, paid, others).buy()).record, { code, paid: { amount: '0.01' } });
      ({ stateDir } = proxy);
    });
    await t.test('the next', async (t) => {
      const proxy = await start(t, { use: ['ai-train'], stateDir });
      await proxy.sleep(DAY_MS / 2);
      const site = shop(proxy, 'page', others);
      t.match([(await site.buy()).code, offers(site)], [code, 0]);
      await forgetSite(proxy.pipeline.runtime(), site.url);
      t.equal((await site.buy()).text, 'page', 'until the site is forgotten');
    });
  });
}

t.test("a paid page waits for its licence's turn, past pacing.maxWaitSeconds", async (t) => {
  const proxy = await start(t, { pacing: { maxWaitSeconds: 15 } });
  const others = { '/robots.txt': 'User-agent: *\nCrawl-delay: 10', '/l': licence(ALL) };
  const site = shop(proxy, { headers: linkTo('/l'), body: 'page' }, others);
  await proxy.check(site.url);
  await proxy.sleep(60_000);
  t.same([(await site.buy()).text, offers(site)], ['page', 1]);
});
