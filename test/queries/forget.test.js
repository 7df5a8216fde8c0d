import t from 'tap';
import { forgetSite, forgetTerms } from '#lib/queries/forget.js';
import { startPipeline } from '../support/pipeline.js';
import { FORBIDDEN, FREE, linkTo, NO_PRIVATE } from '../support/terms.js';

const forget = ({ pipeline }, text) => forgetSite(pipeline.runtime(), text);
const outcome = async (proxy, url) => (await proxy.get(url)).code ?? 'delivered';

t.test('a host or any URL on it names a site, whatever its scheme', async (t) => {
  const proxy = await startPipeline(t);
  for (const text of [' Site.Test. ', 'https://site.test/a?b', 'site.test:443', 'http://site.test:80'])
    t.same(await forget(proxy, text), { site: 'site.test' });
  t.same(await forget(proxy, '[::1]:8080'), { site: '[::1]:8080' });
  for (const text of ['', 'a b', '*.site.test', 'ftp://site.test'])
    t.equal(await forget(proxy, text), undefined);
});

t.test("robots.txt is fetched anew, once and with no validator, and no other site's is", async (t) => {
  const proxy = await startPipeline(t);
  const pages = () => ({ '/robots.txt': { body: NO_PRIVATE, headers: { etag: '"1"' } } });
  const [site, other] = [proxy.site(pages(), { tls: true }), proxy.site(pages())];
  for (const { url } of [site, other]) t.equal(await outcome(proxy, `${url}/private`), 'robots-disallow');
  site.pages['/robots.txt'] = other.pages['/robots.txt'] = 'User-agent: *\nDisallow: /other';
  await forget(proxy, new URL(site.url).host);
  for (const { url } of [site, site]) t.equal(await outcome(proxy, `${url}/private`), 'delivered');
  t.same(site.targets(), ['/robots.txt', '/robots.txt', '/private', '/private']);
  t.notOk(site.last('/robots.txt').headers['if-none-match']);
  t.equal(await outcome(proxy, `${other.url}/private`), 'robots-disallow');
});

t.test('a licence on another host is fetched anew, whether robots.txt or a page names it', async (t) => {
  const proxy = await startPipeline(t);
  const host = proxy.site({ '/l.xml': FORBIDDEN });
  const licence = `${host.url}/l.xml`;
  for (const pages of [{ '/robots.txt': `License: ${licence}` }, { '/a': { headers: linkTo(licence) } }]) {
    const site = proxy.site(pages);
    host.pages['/l.xml'] = FORBIDDEN;
    await forget(proxy, host.url);
    t.equal(await outcome(proxy, `${site.url}/a`), 'licence-prohibits');
    host.pages['/l.xml'] = FREE;
    await forget(proxy, site.url);
    t.equal(await outcome(proxy, `${site.url}/a`), 'delivered');
  }
});

t.test('failures, the terms of pages and cached pages are forgotten', async (t) => {
  const proxy = await startPipeline(t, { cache: { pagesMegabytes: 1 } });
  const headers = { 'cache-control': 'max-age=600' };
  const site = proxy.site({
    '/robots.txt': { status: 500 },
    '/closed': { headers: { 'content-signal': 'ai-input=no' } },
    '/kept': { body: 'old', headers },
  });
  t.equal(await outcome(proxy, `${site.url}/kept`), 'robots-unreachable');
  site.pages['/robots.txt'] = '';
  await forget(proxy, site.url);
  t.equal((await proxy.get(`${site.url}/kept`)).text, 'old');
  t.equal(await outcome(proxy, `${site.url}/closed`), 'usage-disallowed');
  Object.assign(site.pages, { '/closed': 'open', '/kept': { body: 'new', headers } });
  t.equal((await proxy.get(`${site.url}/kept`)).text, 'old');
  await forget(proxy, site.url);
  t.equal((await proxy.get(`${site.url}/kept`)).text, 'new');
  t.equal(await outcome(proxy, `${site.url}/closed`), 'delivered');
});

t.test('a no stands while the site fails, and its pause is kept', async (t) => {
  const proxy = await startPipeline(t, { pacing: { maxRetryWaitSeconds: 0 } });
  const site = proxy.site({ '/robots.txt': NO_PRIVATE });
  await proxy.get(`${site.url}/a`);
  site.pages['/robots.txt'] = { status: 503, headers: { 'retry-after': 600 } };
  for (let round = 0; round < 2; round++) {
    await forget(proxy, site.url);
    t.has((await proxy.get(`${site.url}/private`)).problem, {
      code: 'robots-disallow',
      source: { stale: true },
    });
    t.equal(await outcome(proxy, `${site.url}/a`), 'back-off');
  }
  t.same(site.targets(), ['/robots.txt', '/a', '/robots.txt']);
  site.pages['/robots.txt'] = '';
  await proxy.sleep(601_000);
  t.equal(await outcome(proxy, `${site.url}/private`), 'delivered');
});

t.test('an answer that was on its way is not kept', async (t) => {
  const proxy = await startPipeline(t);
  const site = proxy.site({
    async '/robots.txt'() {
      site.pages['/robots.txt'] = '';
      await forgetTerms(proxy.pipeline.runtime(), site.url);
      await proxy.sleep(10);
      return NO_PRIVATE;
    },
  });
  t.equal(await outcome(proxy, `${site.url}/private`), 'robots-disallow');
  t.equal(await outcome(proxy, `${site.url}/private`), 'delivered');
});

t.test('copies that are only in the store are forgotten for the next process too', async (t) => {
  let stateDir;
  for (const [robots, expected, then] of [
    [NO_PRIVATE, 'robots-disallow'],
    ['', 'robots-disallow', forget],
    ['', 'delivered'],
  ]) {
    await t.test(expected, async (t) => {
      const proxy = await startPipeline(t, stateDir && { stateDir });
      ({ stateDir } = proxy);
      const site = proxy.site({ '/robots.txt': robots });
      t.equal(await outcome(proxy, `${site.url}/private`), expected);
      await then?.(proxy, site.url);
    });
  }
});
