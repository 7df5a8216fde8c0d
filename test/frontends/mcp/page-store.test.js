import t from 'tap';
import { PageStore } from '#lib/frontends/mcp/page-store.js';
import { parseUrl } from '#lib/http/target.js';
import { eventually } from '../../support/wait.js';

const { signal } = new AbortController();
const requestFor = (path) => ({ target: parseUrl(`https://example.test${path}`), isRaw: false });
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
