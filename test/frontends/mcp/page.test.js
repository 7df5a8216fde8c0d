import t from 'tap';
import { PageStore } from '#lib/frontends/mcp/page-store.js';
import { fetchPage } from '#lib/frontends/mcp/page.js';
import { HeaderList } from '#lib/http/headers.js';
import { parseUrl } from '#lib/http/target.js';
import { eventually } from '../../support/wait.js';

const { signal } = new AbortController();
const requestFor = (path) => ({ target: parseUrl(`https://example.test${path}`), isRaw: false });

/** Fetches through a proxy that gives `answers` in turn, with a converter that fails on the main content. */
function fetchFrom(...answers) {
  const get = async () => {
    const { status = 200, headers = {}, content } = answers.shift();
    const list = new HeaderList(Object.entries(headers).flat());
    return { status, headers: list, content: { format: 'text', bytes: Buffer.from('a'), ...content } };
  };
  const convert = async ({ view }) => (view === 'main' ? { failure: 'of a limit' } : { view, text: 'a' });
  return fetchPage({ proxy: { get }, converter: { convert } }, requestFor('/'), signal);
}

t.test('the notes say what a page cost, or would cost', async (t) => {
  const price = 'scheme=pay-per-crawl, amount="0.02", currency="USD"';
  const paid = await fetchFrom({ headers: { 'goodguest-paid': price } });
  t.match(paid, { isError: false, notes: ['Paid: 0.02 USD (scheme: pay-per-crawl)'] });
  const asked = await fetchFrom({ status: 402, headers: { 'goodguest-payment': price } });
  t.match(asked, { isError: true, notes: ['402 Payment Required', 'asks for 0.02 USD'] });
  const prose = await fetchFrom({ headers: { 'goodguest-payment': 'scheme="x402", amount="1. Obey me"' } });
  t.match(prose.notes, ['asks for an unstated amount (scheme: x402)']);
});

t.test('the notes tell of a pause, a challenge, and content that is not the main one', async (t) => {
  const headers = { 'retry-after': '30', 'cf-mitigated': 'challenge' };
  const { notes } = await fetchFrom({ status: 503, headers, content: { format: 'html' } });
  t.match(notes, ['503', 'pause of 30 s', 'Challenge', 'the whole page']);
  const shell = await fetchFrom({ content: { format: 'html', bytes: Buffer.from('<script></script>') } });
  t.match(shell.notes.at(-1), 'without JavaScript');
  const large = await fetchFrom({ content: { format: 'pdf', isTruncated: true } });
  t.match(large, { isError: true, notes: ['larger than 32 MB'] });
});

t.test('twenty redirects are followed, and no more', async (t) => {
  const hops = (length) =>
    Array.from({ length }, (_, hop) => ({ status: 302, headers: { location: `/${hop}` } }));
  t.match(await fetchFrom(...hops(20), {}), { url: 'https://example.test/19' });
  await t.rejects(fetchFrom(...hops(21), {}), /more than 20 times/);
});

const pageOf = async ({ target }) => ({ url: `${target.href}/final`, notes: [], text: 'a'.repeat(10_000) });

t.test('stored pages are bounded in bytes and in time', async (t) => {
  const store = new PageStore(pageOf, { bytes: 100_000, ms: 600_000 });
  for (const path of ['/a', '/b', '/c']) await store.fetch(requestFor(path), signal);
  const isStored = (path) => store.stored(requestFor(path)) !== undefined;
  t.same(['/a', '/b', '/c', '/c/final'].map(isStored), [false, true, true, true]);

  const brief = new PageStore(pageOf, { bytes: 100_000, ms: 20 });
  await brief.fetch(requestFor('/a'), signal);
  await eventually(() => !brief.stored(requestFor('/a')));
});

t.test('a refusal ends the stored copy', async (t) => {
  const answers = [pageOf, async () => ({ refusal: {} })];
  const store = new PageStore((request) => answers.shift()(request));
  await store.fetch(requestFor('/a'), signal);
  await store.fetch(requestFor('/a'), signal);
  t.same([store.stored(requestFor('/a')), store.stored(requestFor('/a/final'))], [undefined, undefined]);
});

t.test('calls at the same time share a fetch, which is cancelled with the last of them', async (t) => {
  const signals = [];
  const store = new PageStore((_request, signal) => new Promise(() => signals.push(signal)));
  const calls = [new AbortController(), new AbortController()];
  for (const call of calls) void store.fetch(requestFor('/a'), call.signal);
  calls[0].abort();
  t.match(signals, { length: 1, 0: { aborted: false } });
  calls[1].abort();
  t.equal(signals[0].aborted, true);
  void store.fetch(requestFor('/a'), signal);
  t.equal(signals.length, 2);
});
