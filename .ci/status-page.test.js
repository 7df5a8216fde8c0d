// The status page in a real browser. Run from the built project's root: node .ci/status-page.test.js. It needs chromium.
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { signInLink } from '#lib/frontends/admin/password.js';
import { problemOf } from '#lib/refusal/problem.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { startAdmin } from '../test/support/admin.js';
import { startSite } from '../test/support/site.js';
import { eventually } from '../test/support/wait.js';
import { launchBrowser } from './chromium.js';

const REFRESH_MS = 2000;
const ROWS = '#rows > li > details';
const rule = { text: 'Disallow: /private/', line: 2 };
const agents = { reader: { password: 'a' }, trainer: { password: 'a', use: ['ai-train'] } };

t.test('the status page', async (t) => {
  const browser = await launchBrowser();
  t.teardown(() => browser.close());

  async function openPage(t, url, options) {
    const page = await browser.newPage({ locale: 'en-GB', timezoneId: 'Europe/Berlin', ...options });
    t.teardown(() => page.close());
    const [errors, origins] = [[], new Set()];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    await page.clock.install();
    await page.goto(url);
    const shows = (selector, text) =>
      t.resolves(page.locator(selector, { hasText: text }).first().waitFor(), `${text}`);
    const check = async (typed) => {
      await page.getByLabel('URL').fill(typed);
      await page.keyboard.press('Enter');
    };
    const refresh = () => page.clock.fastForward(REFRESH_MS);
    return { page, errors, origins, shows, check, refresh };
  }

  await t.test('gives a first step, follows the proxy, and says when it is gone', async (t) => {
    const { url, record, state, stop } = await startAdmin(t, { admin: { password: 'pw' } });
    const { page, errors, origins, shows, refresh } = await openPage(t, url.replace('//', '//me:pw@'));
    await shows('#welcome', 'curl -x http://127.0.0.1:8080 ');
    await shows('#rows', 'None yet.');
    await shows('#identity', /standalone.*key-one/s);

    record({ keyId: 'key-one', cache: 'hit' });
    record({ status: 500 });
    record({ url: 'https://other.test/private/a', code: 'robots-disallow', rule });
    state.spending = [{ currency: 'USD', today: '0.07', perDay: '5.00' }];
    await refresh();
    await shows('#rows > :first-child', /403 refused.*other.test\/private\/a.*Disallow: \/private\/ line\s2/);
    await shows('#rows .badge:not(.allowed)', '500 from site');
    await shows('#totals', /cache hits1.*spent today0.07of 5.00 USD/);
    await shows('#site-list', /other.test.*1/);
    t.notOk(await page.locator('#welcome').isVisible());
    t.match(await page.locator('#chart').getAttribute('aria-label'), '2 allowed, 1 refused, 0 failed');
    await page.getByText('1 hour').click();
    await shows('#chart', 'one bar is 60 s');
    await page.getByRole('button', { name: 'Pause' }).click();
    await shows('#link', 'paused');
    await page.getByRole('button', { name: 'Resume' }).click();
    await shows('#link', 'live');

    await page.evaluate("document.querySelector('#rows > li').id = 'kept'");
    await page.locator('#key code').selectText();
    record({ url: 'https://site.test/newest' });
    state.identity = { ...state.identity, standing: 'revoked' };
    state.health = { ...state.health, notReady: 'The key was revoked.', reloadError: 'Line 3 is bad.' };
    await refresh();
    await shows('#alerts', /not ready.*key was revoked.*reload failed.*Line 3/);
    await shows('#rows > :first-child', '/newest');
    await shows('#kept', 'other.test');
    t.equal(await page.evaluate('String(getSelection())'), 'key-one', 'a refresh keeps what is selected');
    t.strictSame([errors, [...origins]], [[], [url]], 'no error, and no outside asset');

    stop();
    await refresh();
    await shows('#link', 'proxy unreachable');
    await page.getByLabel('Outcome').selectOption('failed');
    await shows('#search-failure', 'could not be searched. The proxy did not answer.');
    t.equal(await page.locator('#rows > li').count(), 0);
  });

  await t.test('searches, pages and explains by keyboard alone', async (t) => {
    const { url, record, recordEarlier, termsOf } = await startAdmin(t, { agents });
    const terms = termsOf('User-agent: *\r\nDisallow: /private/\r\n');
    const wanted = recordEarlier({
      url: 'https://site.test/private/a',
      code: 'robots-disallow',
      rule,
      terms,
    });
    recordEarlier({ url: 'https://site.test/signed', agent: 'trainer', nonce: 'n+/=' });
    for (let n = 0; n < 60; n++) recordEarlier({ url: `https://other.test/${n}` });
    const { page, errors, shows, refresh } = await openPage(t, url);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await shows('#found', 'The newest 50');
    await page.locator(`${ROWS} > summary`).last().focus();
    await press('Tab', 'Enter');
    await shows('#found', '62 found');
    await shows('summary:focus', /other.test\/9\D/);

    record({ url: 'https://other.test/newest' });
    await refresh();
    await page.locator('#newer').waitFor();
    await shows('#rows > :first-child', 'other.test/59');
    await press('/', 'Shift+Tab', 'Enter');
    await shows('summary:focus', '/newest');

    await press('/');
    await page.keyboard.insertText('sig1=("@authority");keyid="k";nonce="n+/="');
    await shows('#rows > :only-child', '/signed');
    await press('Control+a');
    await page.keyboard.type('SITE.test/priv');
    await shows('#rows > :only-child', '/private/a');
    for (let n = 0; n < 15 && !(await page.locator('summary:focus').count()); n++) await press('Tab');
    await press('Enter');
    await shows('.explanation', new RegExp(`${wanted.id}.*line 2.*SHA-256`));
    await press('Tab', 'Enter');
    t.equal(await page.locator('mark').innerText(), 'Disallow: /private/\n');
    await press('Tab', 'Tab', 'Enter');
    t.equal(page.url(), `${url}/?text=${wanted.id}`);
    await page.reload();
    await shows('.explanation', wanted.id);

    for (const [query, text] of Object.entries({
      'agent=trainer': '/signed',
      'until=2026-01-01T11:01&text=other.test/5&outcome=allowed': /other.test\/57\D/,
    })) {
      await page.goto(`${url}/?${query}`);
      await shows('#rows > :first-child', text);
    }
    t.strictSame(errors, []);
  });

  await t.test('checks a URL for an agent, and has a site forgotten', async (t) => {
    const { url, state, checks, forgotten } = await startAdmin(t, { agents });
    const { page, shows, check } = await openPage(t, url);
    await shows('#link', 'live');
    const licences = [{ url: 'https://site.test/rsl.xml', attribution: true }];
    const refusal = problemOf(new Refusal('robots-disallow', 'Line 2 says no.', { rule }), undefined, 'id');
    state.check = async (url, { uses }) =>
      uses.includes('ai-train')
        ? { url, allowed: false, refusal }
        : { url, allowed: true, crawlDelaySeconds: 2, licences };
    await check(' site.test/a?b&c ');
    await shows('#verdict', /allowed.*Crawl-delay2 s.*rsl.xml requires attribution/);
    await page.getByLabel('As agent').selectOption('trainer');
    await shows('#verdict', /refused.*Line 2 says no.*Disallow: \/private\/.*Use another source/);
    await page.getByLabel('Use', { exact: true }).selectOption('search');
    await shows('#verdict', 'allowed');
    t.has(checks, [
      { url: 'site.test/a?b&c', name: 'reader', uses: ['ai-input'] },
      { name: 'trainer', uses: ['ai-train'] },
      { name: 'trainer', uses: ['search'] },
    ]);

    state.check = async (url) => ({ url, allowed: false, refusal });
    await page.getByRole('button', { name: 'Forget' }).click();
    await shows('#verdict', 'refused');
    t.strictSame(forgotten, ['site.test/a?b&c']);
    await page.getByLabel('URL').fill('other.test');
    t.equal(await page.locator('#verdict').textContent(), '', 'a verdict goes with its question');

    await page.route('**/check?*', (route) => route.fulfill({ status: 502, body: '' }));
    await check('site.test');
    await shows('#verdict', 'The proxy, or a server in front of it, answered 502.');
  });

  await t.test(
    "keeps a site's text as text, and whole within a phone's width, with no history",
    async (t) => {
      const { url, record, state } = await startAdmin(t);
      state.settings = parseSettings({ agents, audit: { keepDays: 0 } });
      const text = `"><img class=planted src=x>${'w'.repeat(500)}`;
      record({ url: `http://${text}/`, code: 'robots-disallow', detail: text, rule: { text } });
      record();
      state.identity = { ...state.identity, reason: text };
      const refusal = problemOf(
        new Refusal('robots-disallow', text, { rule: { text }, source: { url: text } }),
        text,
        'id',
      );
      state.check = async () => ({ url: text, allowed: false, refusal });
      const phone = { viewport: { width: 375, height: 700 }, hasTouch: true };
      const { page, errors, shows, check } = await openPage(t, url, phone);
      await shows('#found', '2 found. With no history kept');
      await check('site.test');
      await page.locator('#site-list a').tap();
      await shows('#found', '1 found');
      await page.locator(`${ROWS} > summary`).tap();
      for (const part of ['.request', '.explanation', '#site-list', '#identity', '#verdict'])
        await shows(part, text);
      t.strictSame([await page.locator('.planted').count(), errors], [0, []]);
      t.equal(await page.evaluate('document.documentElement.scrollWidth'), 375);
      t.ok(
        await page.locator('.request').evaluate((cell) => cell.scrollHeight <= cell.clientHeight + 1),
        'nothing is cut off',
      );

      const redOfBackground = async (colorScheme) => {
        await page.emulateMedia({ colorScheme });
        return Number(
          /\d+/.exec(await page.evaluate('getComputedStyle(document.documentElement).backgroundColor')),
        );
      };
      t.ok((await redOfBackground('light')) > 200, 'a light look');
      t.ok((await redOfBackground('dark')) < 50, 'a dark look');
    },
  );

  await t.test('a link signs one tab in, and leaves no secret in its address or in a cookie', async (t) => {
    const { url } = await startAdmin(t, { admin: { password: 'pw' } });
    const { page, shows } = await openPage(t, signInLink(url, 'an older one'));
    await shows('#alerts', 'goodguest status');
    await page.goto(signInLink(url, 'pw'));
    await shows('#link', 'live');
    await page.reload();
    await shows('#link', 'live');
    t.strictSame([page.url(), await page.context().cookies()], [`${url}/sign-in`, []]);
  });

  await t.test("another site's page cannot start a check, or have a site forgotten", async (t) => {
    const { port, server, checks, forgotten } = await startAdmin(t, { admin: { hosts: ['admin.test'] } });
    const answered = new Set();
    server.on('request', ({ url }, response) => response.on('finish', () => answered.add(url)));
    // The browser sends Sec-Fetch-Site to the first of these only.
    const body = ['127.0.0.1', 'admin.test'].map((host, n) => {
      const check = (way) => `http://${host}:${port}/check?url=http://site.test/${host}/${way}`;
      const forget = (way) => `http://${host}:${port}/forget?site=${way}${n}.test`;
      return `<img src="${check('img')}"><iframe src="${check('frame')}"></iframe>
      <iframe name="sink${n}"></iframe><form method="post" target="sink${n}" action="${forget('form')}"></form><script>
        fetch('${check('opaque')}', { mode: 'no-cors', headers: { 'goodguest-check': '1', 'user-agent': 'curl' } });
        fetch('${check('cors')}', { headers: { 'goodguest-check': '1' } });
        navigator.sendBeacon('${forget('beacon')}');
        document.forms[${n}].submit();
      </script>`;
    });
    const headers = { 'content-type': 'text/html', 'referrer-policy': 'no-referrer' };
    const site = await startSite(t, { '/': { headers, body: body.join('') } });
    await openPage(t, `http://other.test:${site.port}/`);
    await eventually(() => answered.size === 12);
    t.strictSame([checks, forgotten], [[], []]);
  });
});
