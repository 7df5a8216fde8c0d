import t from 'tap';
import { STALE_CONNECTION } from '#lib/outbound/send.js';
import { startPipeline } from '../support/pipeline.js';
import { html, redirect } from '../support/terms.js';

t.test('a part is fetched whole for every type whose head is read but XML, and for no other', async (t) => {
  const proxy = await startPipeline(t, { use: ['ai-train'] });
  const body = '<!doctype html><html><head><meta name="robots" content="noai"></head><body>';
  for (const [type, isRead, partStatus = 403] of [
    ['text/html', true],
    ['*/*', true],
    ['application/xml', true, 206],
    ['unknown/unknown', true],
    ['video/mp4', false],
    ['application/rss+xml', false],
  ]) {
    const headers = { 'content-type': type };
    const page = (request) =>
      request.headers.range ? { status: 206, headers, body: 'x' } : { headers, body };
    const { url } = proxy.site({ '/part': page, '/whole': page });
    const part = await proxy.get(`${url}/part`, { headers: { range: 'bytes=-1' } });
    const whole = await proxy.get(`${url}/whole`);
    t.same([part.status, whole.status], isRead ? [partStatus, 403] : [206, 200], type);
  }
});

const PAYMENTS = [
  { 'PAYMENT-SIGNATURE': 'e30=' },
  { 'X-Payment': 'e30=' },
  { authorization: 'Payment e30=' },
];
const askToCover = (name) => ({
  status: 403,
  headers: { 'accept-signature': `sig1=("@authority" "${name}");tag="web-bot-auth"` },
});

t.test("an agent's own payment is sent once, where any other request is sent again", async (t) => {
  const budget = { currency: 'USD', perPage: 1, perDay: 1 };
  const proxy = await startPipeline(t, { budget, network: { tls: 'as-asked' } });
  let hosts = 0;
  for (const [reason, answer, status] of [
    ['connection', () => STALE_CONNECTION, 502],
    ['signature', () => askToCover('@method'), 403],
    ['range', ({ headers }) => ({ ...html(''), status: headers.range ? 206 : 200 }), 200],
    ['price', () => ({ status: 402, headers: { 'crawler-price': 'USD 0.01' } }), 402],
    ['scheme', () => ({ ...redirect(`https://${hosts}.site.test/a`), status: 302 }), 302],
  ]) {
    for (const payment of [undefined, ...PAYMENTS]) {
      const host = `${++hosts}.site.test`;
      const secure = proxy.site(reason === 'scheme' ? {} : { '/a': answer }, { host, tls: true });
      const plain = proxy.site({ '/a': answer }, { host });
      const headers = { range: 'bytes=5-', ...payment };
      const got = await proxy.get(`${(reason === 'scheme' ? plain : secure).url}/a`, { headers });
      const sends = [...plain.targets(), ...secure.targets()].filter((target) => target === '/a').length;
      t.equal(sends, payment ? 1 : 2, `${reason}, ${Object.keys(payment ?? {})}`);
      if (payment) t.equal(got.status, status);
    }
  }
});

t.test("the bot's signature never covers an agent's own payment", async (t) => {
  const proxy = await startPipeline(t);
  for (const payment of PAYMENTS) {
    const name = Object.keys(payment)[0].toLowerCase();
    const site = proxy.site({ '/a': askToCover(name) }, { tls: true });
    // The site has been granted the same header once, while it held no payment.
    if (name === 'authorization') {
      await proxy.get(`${site.url}/a`, { headers: { authorization: 'Bearer key' } });
      t.match(site.last('/a').headers['signature-input'], name);
    }
    for (let count = 0; count < 2; count++) await proxy.get(`${site.url}/a`, { headers: payment });
    t.match(site.last('/a').headers['signature-input'], '@authority');
    t.notMatch(site.last('/a').headers['signature-input'], name);
  }
});
