import t from 'tap';
import { problemOf } from '#lib/refusal/problem.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { recordWith, startAdmin } from '../support/admin.js';
import { launchBrowser, withoutBrowser } from '../support/browser.js';
import { startSite } from '../support/site.js';
import { eventually } from '../support/wait.js';

const rule = { text: 'Disallow: /private/', line: 2 };

t.test('the status page', { skip: withoutBrowser }, async (t) => {
  const browser = await launchBrowser();
  t.teardown(() => browser.close());

  async function visit(t, url, options) {
    const page = await browser.newPage({ locale: 'en-GB', ...options });
    t.teardown(() => page.close());
    const [errors, origins] = [[], new Set()];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    await page.goto(url);
    const shows = (selector, text) =>
      t.resolves(page.locator(selector, { hasText: text }).waitFor(), `${text}`);
    const check = async (typed) => {
      await page.getByLabel('URL').fill(typed);
      await page.getByRole('button', { name: 'Check' }).click();
    };
    return { page, errors, origins, shows, check };
  }

  await t.test('follows traffic and the key, and says when the proxy is gone', async (t) => {
    const { url, activity, state, stop } = await startAdmin(t);
    const { page, errors, origins, shows } = await visit(t, url);
    await shows('#decisions', 'None yet.');
    await shows('#identity', /standalone.*key-one/s);

    for (let n = 0; n < 3; n++) activity.record(recordWith({ keyId: 'key-one', agent: 'reader' }));
    activity.record(recordWith({ url: 'https://other.test/private/a', code: 'robots-disallow', rule }));
    state.identity = { ...state.identity, standing: 'revoked', reason: 'Key leaked' };
    await shows('#identity', /revoked.*Key leaked/s);
    await shows('tbody tr:first-child', /403 refused.*other.test\/private\/a.*Disallow: \/private\/ line 2/);
    await shows('#site-list', /other.test.*1/);
    t.match(await page.locator('#chart').getAttribute('aria-label'), '3 allowed, 1 refused, 0 failed');
    t.equal(await page.locator('tbody tr').count(), 4);
    await page.getByText('Refused or failed').click();
    t.equal(await page.locator('tbody tr').count(), 1);
    await page.getByText('1 hour').click();
    await shows('#chart', 'one bar is 60 s');
    await page.getByRole('button', { name: 'Pause' }).click();
    await shows('#link', 'paused');
    await page.getByRole('button', { name: 'Resume' }).click();
    await shows('#link', 'live');
    t.strictSame([errors, [...origins]], [[], [url]], 'no error, and no outside asset');

    stop();
    await shows('#link', 'proxy unreachable');
  });

  await t.test('checks a URL', async (t) => {
    const { url, state, checks } = await startAdmin(t);
    const { page, shows, check } = await visit(t, url);
    await shows('#link', 'live');
    const licences = [{ url: 'https://site.test/rsl.xml', attribution: true }];
    state.check = async (url) => ({ url, allowed: true, crawlDelaySeconds: 2, licences });
    await check(' site.test/a?b&c ');
    await shows('#verdict', /allowed.*Crawl-delay2 s.*rsl.xml requires attribution/);

    const refusal = problemOf(new Refusal('robots-disallow', 'Line 2 says no.', { rule }), undefined, 'id');
    state.check = async (url) => ({ url, allowed: false, refusal });
    await page.getByLabel('Use', { exact: true }).selectOption('ai-train');
    await check('http://site.test/private/');
    await shows('#verdict', /refused.*Line 2 says no.*Disallow: \/private\/.*Use another source/);
    t.strictSame(checks, [
      { url: 'site.test/a?b&c', uses: undefined },
      { url: 'http://site.test/private/', uses: ['ai-train'] },
    ]);

    state.check = () => Promise.reject(new Error('no store'));
    await check('site.test');
    await shows('#verdict', 'no store');
  });

  await t.test("keeps a site's text as text, and within a phone's width", async (t) => {
    const { url, activity, state } = await startAdmin(t);
    const text = `"><img class=planted src=x>${'w'.repeat(500)}`;
    const grounds = { rule: { text }, source: { url: text } };
    activity.record(
      recordWith({ url: `http://${text}/`, code: 'robots-disallow', detail: text, rule: { text } }),
    );
    state.identity = { ...state.identity, reason: text };
    const refusal = problemOf(new Refusal('robots-disallow', text, grounds), text, 'id');
    state.check = async () => ({ url: text, allowed: false, refusal });
    const { page, errors, shows, check } = await visit(t, url, { viewport: { width: 375, height: 700 } });
    await shows('#link', 'live');
    await check('site.test');
    for (const part of ['tbody', '#site-list', '#identity', '#verdict'])
      await shows(part, '<img class=planted');
    t.strictSame([await page.locator('.planted').count(), errors], [0, []]);
    t.equal(await page.evaluate('document.documentElement.scrollWidth'), 375);
  });

  await t.test('has a light and a dark look', async (t) => {
    const { page } = await visit(t, (await startAdmin(t)).url);
    const redOfBackground = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      return Number(
        /\d+/.exec(await page.evaluate('getComputedStyle(document.documentElement).backgroundColor')),
      );
    };
    t.ok((await redOfBackground('light')) > 200);
    t.ok((await redOfBackground('dark')) < 50);
  });

  await t.test("another site's page cannot start a check", async (t) => {
    const { port, server, checks } = await startAdmin(t, { admin: { hosts: ['admin.test'] } });
    const answered = new Set();
    server.on('request', ({ url }, response) => response.on('finish', () => answered.add(url)));
    // The browser sends Sec-Fetch-Site to the first of these only.
    const body = ['127.0.0.1', 'admin.test'].map((host) => {
      const check = (way) => `http://${host}:${port}/check?url=http://site.test/${host}/${way}`;
      return `<img src="${check('img')}"><iframe src="${check('frame')}"></iframe><script>
        fetch('${check('opaque')}', { mode: 'no-cors', headers: { 'goodguest-check': '1', 'user-agent': 'curl' } });
        fetch('${check('cors')}', { headers: { 'goodguest-check': '1' } });
      </script>`;
    });
    const headers = { 'content-type': 'text/html', 'referrer-policy': 'no-referrer' };
    const site = await startSite(t, { '/': { headers, body: body.join('') } });
    await visit(t, `http://other.test:${site.port}/`);
    await eventually(() => answered.size === 8);
    t.strictSame(checks, []);
  });
});
