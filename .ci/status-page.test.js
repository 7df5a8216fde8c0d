// The status page in a real browser. Run from the built project's root: node .ci/status-page.test.js. It needs chromium.
import { appendFileSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { signInLink } from '#lib/frontends/admin/password.js';
import { historyFolder } from '#lib/history/files.js';
import { problemOf } from '#lib/refusal/problem.js';
import { Refusal } from '#lib/refusal/refusal.js';
import { leaveSegment } from '../test/history/support.js';
import { startAdmin } from '../test/support/admin.js';
import { serve } from '../test/support/commands.js';
import { startSite } from '../test/support/site.js';
import { eventually } from '../test/support/wait.js';
import { launchBrowser } from './chromium.js';

const REFRESH_MS = 2000;
const ROWS = '#rows > li > details';
const FIRST = '#rows > :first-child';
const rule = { text: 'Disallow: /private/', line: 2 };
const agents = { reader: { password: 'a' }, trainer: { password: 'a', use: ['ai-train'] } };

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

/** The admin listener, while other requests keep arriving. `flood` sends more than a page of them at once. */
async function startBusyAdmin(t, settings, noise = { url: 'https://noise.test/' }) {
  const admin = await startAdmin(t, settings);
  const noiseIds = [];
  const send = () => noiseIds.push(admin.record(noise).id);
  const timer = setInterval(send, 100);
  const quieten = () => clearInterval(timer);
  t.teardown(quieten);
  return { ...admin, noiseIds, quieten, flood: (count = 60) => times(count, send) };
}

const browser = await launchBrowser();
t.teardown(() => browser.close());
t.setTimeout(600_000);

async function openPage(t, url, options) {
  const page = await browser.newPage({ locale: 'en-GB', timezoneId: 'Europe/Berlin', ...options });
  t.teardown(() => page.close());
  const [errors, origins] = [[], new Set()];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  await page.clock.install();
  await page.goto(url);
  const shows = async (selector, text) => {
    await page.locator(selector, { hasText: text }).first().waitFor();
    t.pass(`${selector} shows ${text}`);
  };
  const check = async (typed) => {
    await page.getByLabel('URL').fill(typed);
    await page.keyboard.press('Enter');
  };
  const refresh = () => page.clock.fastForward(REFRESH_MS);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const ids = () => page.locator('#rows > li').evaluateAll((rows) => rows.map((row) => row.dataset.id));
  const isInView = (selector) =>
    page.locator(selector).evaluate((part) => {
      const { top, bottom } = part.getBoundingClientRect();
      return top >= 0 && bottom <= globalThis.innerHeight;
    });
  return { page, errors, origins, shows, check, refresh, press, ids, isInView };
}

await t.test('gives a first step, follows the proxy, and says when it is gone', async (t) => {
  const { url, record, state, stop } = await startAdmin(t, { admin: { password: 'pw' } });
  const { page, errors, origins, shows, refresh } = await openPage(t, url.replace('//', '//me:pw@'));
  await shows('#welcome', 'curl -x http://127.0.0.1:8080 ');
  await shows('#rows', 'None yet.');
  await shows('#identity', /standalone.*key-one/s);

  record({ code: 'tunnel-refused', url: 'https://site.test' });
  await refresh();
  await shows('#rows', 'tunnel-refused');
  t.ok(await page.locator('#welcome').isVisible(), 'the hint outlasts a failed attempt');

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
  t.match(await page.locator('#chart').getAttribute('aria-label'), '2 allowed, 2 refused, 0 failed');
  await page.getByText('1 hour').click();
  await shows('#chart', 'one bar is 60 s');
  await page.getByRole('button', { name: 'Pause' }).click();
  await shows('#link', 'paused');
  await page.getByRole('button', { name: 'Resume' }).click();
  await shows('#link', 'live');

  await page.evaluate("document.querySelector('#rows > li').id = 'kept'");
  await page.locator('#key code').last().selectText();
  record({ url: 'https://site.test/newest' });
  state.identity = { ...state.identity, standing: 'revoked' };
  state.health = {
    ...state.health,
    notReady: 'The key was revoked.',
    reloadError: 'Line 3 is bad.',
    paymentAlerts: ['Redis lost a payment.'],
  };
  await refresh();
  await shows(
    '#alerts',
    /not ready.*key was revoked.*need attention. Redis lost a payment.*reload failed.*Line 3/,
  );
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

await t.test('a filtered list follows the traffic, and a failed search gives no count', async (t) => {
  const { url, record, recordEarlier, flood, state } = await startBusyAdmin(t);
  record({ url: 'https://rare.test/1' });
  const { page, shows, refresh } = await openPage(t, `${url}/?text=rare.test`);
  await shows('#found', '1 found');
  record({ url: 'https://rare.test/2' });
  recordEarlier({ url: 'https://rare.test/slow', time: '2025-01-01T00:00:00.000Z', label: 'other process' });
  flood();
  await refresh();
  await shows('#found', '3 found');
  await shows('#rows', /rare.test\/2.*rare.test\/1.*slow.*other process/);
  await page.getByRole('combobox', { name: 'Label' }).selectOption('other process');
  await shows('#rows > :only-child', '/slow');

  const { flush } = state;
  state.flush = () => Promise.reject(new Error('The disk is gone.'));
  await page.getByLabel('Outcome').selectOption('allowed');
  await shows('#search-failure', 'The disk is gone.');
  flood();
  await Promise.all([page.waitForResponse('**/history?*'), refresh()]);
  t.notMatch(await page.locator('#found').textContent(), /\d/);
  t.equal(await page.locator('#rows > li').count(), 0);

  appendFileSync(leaveSegment(historyFolder(state.settings.stateDir), 'old', Date.now() - 60_000), 'rubbish');
  state.flush = flush;
  await refresh();
  await shows('#found', '1 found');
  await shows('#damage', '.gz is damaged');
  await Promise.all([page.waitForResponse('**/history?*recordedSince=2*'), refresh()]);
  await shows('#damage', '.gz is damaged');
  t.notOk(await page.locator('#search-failure').isVisible());
});

await t.test("paging by keyboard keeps the reader's place", async (t) => {
  const { url, record, noiseIds, flood, quieten } = await startBusyAdmin(t, {}, { agent: 'reader' });
  const isUnbroken = (ids) => noiseIds.join().includes(ids.toReversed().join());
  flood(130);
  const { page, errors, shows, refresh, press, ids, isInView } = await openPage(t, `${url}/?agent=reader`);
  await shows('#found', 'The newest 50');
  await press('Shift');
  await page.locator(`${ROWS} > summary`).last().focus();
  const first = await ids();
  flood();
  await refresh();
  await shows('#newer', 'Show newer');
  await press('Tab', 'Enter');
  await shows('#found', '100 shown');
  const paged = await ids();
  t.strictSame(paged.slice(0, 50), first);
  t.ok(isUnbroken(paged), 'the rows added are the next older ones');
  await press('Enter');
  await shows('.explanation', paged[50]);

  const topOfOpenRow = async () => Math.round((await page.locator(`${ROWS}[open]`).boundingBox()).y);
  const top = await topOfOpenRow();
  await page.locator('#newer').evaluate((button) => button.focus({ preventScroll: true }));
  await press('Enter');
  await page.locator('#rows > :nth-child(160)').waitFor();
  t.strictSame((await ids()).slice(-100), paged);
  t.ok(Math.abs((await topOfOpenRow()) - top) <= 1, 'the open row has not moved');
  t.ok(await isInView('summary:focus'));
  t.ok(isUnbroken(await ids()), 'no gap');

  await page.reload();
  await shows(`${FIRST} .explanation`, paged[50]);
  quieten();
  record({ agent: 'reader', url: 'https://site.test/last' });
  await page.getByRole('button', { name: 'Newest' }).click();
  await shows(FIRST, '/last');
  t.strictSame([page.url(), errors], [`${url}/?agent=reader`, []]);
});

await t.test('finds what a person would type, and explains it', async (t) => {
  const { url, record, termsOf, flood } = await startBusyAdmin(t);
  const terms = termsOf('User-agent: *\r\nDisallow: /private/\r\n');
  const refused = record({ url: 'https://site.test/private/a', code: 'robots-disallow', rule, terms });
  const signed = record({ nonce: 'q7+Zr/0aPk==', keyId: 't_7L0vcsdop8' });
  const cafe = record({ url: 'https://site.test/Caf%C3%A9' });
  flood();
  const { page, errors, shows, press } = await openPage(t, url);
  await shows('#found', 'The newest 50');
  await press('/');
  for (const [text, { id }] of [
    [signed.nonce, signed],
    ['403', refused],
    [signed.keyId, signed],
    [`"${cafe.id}"`, cafe],
    [`Signature-Input: sig1=("@authority");keyid="k";nonce="${signed.nonce}"`, signed],
    ['Café', cafe],
    [rule.text, refused],
  ]) {
    await press('Control+a');
    await page.keyboard.insertText(text);
    await shows(`#rows > [data-id="${id}"]:only-child`, 'site.test');
  }
  for (let n = 0; n < 15 && !(await page.locator('summary:focus').count()); n++) await press('Tab');
  await press('Enter');
  await shows('.explanation', new RegExp(`${refused.id}.*line 2.*SHA-256`));
  await press('Tab', 'Enter');
  t.equal(await page.locator('mark').innerText(), 'Disallow: /private/\n');
  await press('Tab', 'Tab', 'Enter');
  t.equal(page.url(), `${url}/?text=${refused.id}`);
  await page.reload();
  await shows('.explanation', refused.id);
  t.strictSame(errors, []);
});

await t.test('a time can be typed, and its link shows the same rows in another time zone', async (t) => {
  const { url, record } = await startBusyAdmin(t);
  for (const hour of ['08', '09'])
    record({ url: `https://site.test/${hour}`, time: `2025-05-05T${hour}:00:00.000Z` });
  const { page, shows } = await openPage(t, url);
  await shows('#found', /\d/);
  await page.getByLabel('Before').focus();
  // Day and month are alike, and the last letter is for a clock of twelve hours: the browser's own language decides.
  await page.keyboard.type('050520251030A');
  await shows('#rows > :only-child', /10:00:00.*site.test\/08/);
  t.equal(new URL(page.url()).searchParams.get('until'), '2025-05-05T08:30:00.000Z');

  const colleague = await openPage(t, page.url(), { timezoneId: 'Asia/Tokyo' });
  await colleague.shows('#rows > :only-child', /17:00:00.*site.test\/08/);
  t.equal(await colleague.page.getByLabel('Before').inputValue(), '2025-05-05T17:30');
});

await t.test(
  'the ranking counts the whole history, keeps the focus, and leads to every refusal',
  async (t) => {
    const { url, record, recordEarlier } = await startBusyAdmin(t);
    const refuse = (url, code = 'robots-disallow') => recordEarlier({ url, code });
    times(3000, (n) => refuse(`https://${n % 1500 === 0 ? 'steady' : `s${n}`}.test/`));
    refuse('https://steady.test', 'tunnel-refused');
    refuse('https://other.test/?to=https://steady.test/');
    const { page, shows, refresh, press } = await openPage(t, url);
    await shows('#site-list > :first-child', /steady.test.*3$/);
    await page.locator('#site-list a').first().focus();
    times(4, () => record({ url: 'https://rising.test/', code: 'host-denied' }));
    await refresh();
    await shows('#site-list > :first-child', /rising.test.*4$/);
    await shows('a:focus', 'steady.test');
    await press('Enter');
    await shows('#found', '3 found');
    await shows(FIRST, 'tunnel-refused');
  },
);

await t.test('checks a URL for an agent, and has a site forgotten', async (t) => {
  const { url, state, checks, forgotten } = await startBusyAdmin(t, { agents });
  const { page, shows, check } = await openPage(t, url);
  await shows('#link', 'live');
  const licences = [{ url: 'https://site.test/rsl.xml', attribution: true }];
  const refusal = problemOf(new Refusal('robots-disallow', 'Line 2 says no.', { rule }), undefined, 'id');
  state.check = async (url, { uses }) =>
    uses.includes('ai-train')
      ? { url, allowed: false, refusal }
      : { url, allowed: true, crawlDelaySeconds: 2, licences };
  await check(' site.test/a?b&c ');
  await shows(
    '#verdict',
    /allowed.*page's own terms.*not known.*Crawl-delay2 s.*rsl.xml requires attribution/,
  );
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

await t.test("keeps a site's text as text, and whole within a phone's width, with no history", async (t) => {
  const { url, record, state } = await startBusyAdmin(t);
  const name = 'w'.repeat(60);
  const host = `${name}.${name}.test`;
  state.settings = parseSettings({ agents: { [name]: { password: 'a' } }, audit: { keepDays: 0 } });
  const text = `"><img class=planted src=x>${'w'.repeat(500)}`;
  record({
    url: `http://${host}/${text}`,
    agent: name,
    label: text,
    code: 'robots-disallow',
    detail: text,
    rule: { text },
  });
  state.health = { ...state.health, paymentAlerts: [text] };
  state.identity = { ...state.identity, reason: text };
  const refusal = problemOf(
    new Refusal('robots-disallow', text, { rule: { text }, source: { url: text } }),
    text,
    'id',
  );
  state.check = async () => ({ url: text, allowed: false, refusal });
  const phone = { viewport: { width: 320, height: 700 }, hasTouch: true };
  const { page, errors, shows, check } = await openPage(t, url, phone);
  await shows('#found', 'With no history kept');
  await check('site.test');
  await page.locator('#site-list a').tap();
  await shows('#found', '1 found');
  await page.locator(`${ROWS} > summary`).tap();
  for (const part of ['.request', '.explanation', '.label', '#alerts', '#identity', '#verdict'])
    await shows(part, text);
  t.strictSame([await page.locator('.planted').count(), errors], [0, []]);
  t.equal(await page.evaluate('document.documentElement.scrollWidth'), 320);
  for (const width of [320, 1200]) {
    await page.setViewportSize({ width, height: 700 });
    const overflowing = await page
      .locator('section *:visible')
      .evaluateAll((parts) =>
        parts
          .filter(
            (part) =>
              part.getBoundingClientRect().right > part.parentElement.getBoundingClientRect().right + 1,
          )
          .map((part) => part.outerHTML.slice(0, 80)),
      );
    t.strictSame(overflowing, [], `nothing runs out of its box at ${width} px`);
  }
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
});

await t.test('a search survives signing in, and a changed password is no outage', async (t) => {
  const { url, state } = await startBusyAdmin(t, { admin: { password: 'pw' } });
  const address = `${url}/sign-in?text=noise`;
  const { page, shows, refresh, press } = await openPage(t, address);
  await shows('#sign-in', 'goodguest status');
  await page.goto(signInLink(url, 'pw'));
  await shows(FIRST, 'noise.test');
  await page.reload();
  await shows('#link', 'live');
  t.strictSame([page.url(), await page.context().cookies()], [address, []], 'no secret in either');

  for (const [password, typed] of [
    ['süß', 'süß'],
    ['third', signInLink(url, 'third')],
  ]) {
    state.settings = { ...state.settings, admin: { ...state.settings.admin, password } };
    await refresh();
    await shows('#link', 'signed out');
    t.equal(await page.locator('#alerts').textContent(), '');
    await page.keyboard.insertText('pw');
    await press('Enter');
    await shows('#sign-in-failure', 'not the present password');
    await page.keyboard.insertText(typed);
    await press('Enter');
    await shows('#link', 'live');
  }
  t.strictSame([page.url(), await page.locator('#sign-in').isVisible()], [address, false]);
});

await t.test('shows a real proxy, downloads its report, and keeps the place through a restart', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/page': ({ headers }, response) =>
      response
        .writeHead(headers['if-none-match'] ? 304 : 200, { etag: '"1"', 'cache-control': 'no-cache' })
        .end('x'.repeat(2000)),
  });
  const trainer = { password: 'a', identity: { productToken: 'FernCrawler' } };
  let proxy = await serve(t, { agents: { ...agents, trainer }, admin: { password: 'pw' } });
  const get = (path) =>
    proxy.get(site.url + path, { headers: { 'proxy-authorization': `Basic ${btoa('reader:a')}` } });
  for (const path of ['/page', '/page', ...times(70, (n) => `/private/${n}`)]) await get(path);
  const traffic = setInterval(() => get('/private/more').catch(() => {}), 200);
  t.teardown(() => clearInterval(traffic));

  const link = signInLink(proxy.adminUrl, 'pw').replace('#', '?outcome=refused#');
  const { page, shows, refresh, ids, isInView } = await openPage(t, link);
  await shows('#saved', '2 kB, by 0 hits and 1 revalidation.');
  await shows('#agents', /trainer as FernCrawler.*identities.*not published/);
  const [download, request] = await Promise.all([
    page.waitForEvent('download'),
    page.waitForRequest('**/report?*'),
    page.getByRole('link', { name: 'Download the report' }).click(),
  ]);
  t.strictSame(
    [download.suggestedFilename(), new URL(request.url()).search],
    ['goodguest-report.zip', '?outcome=refused'],
  );
  t.match(readFileSync(await download.path(), 'latin1'), /^PK.*pages\.csv/s);

  await page.getByRole('button', { name: 'Show older' }).click();
  await page.locator('summary:focus').click();
  await shows('.explanation', 'Disallow');
  const before = await ids();
  await proxy.stop('SIGTERM');
  await refresh();
  await shows('#list-link', 'proxy unreachable');
  t.ok(await isInView('#list-link'), 'the outage is seen from the list');

  clearInterval(traffic);
  proxy = await serve(t, {
    ...proxy.settings,
    admin: { password: 'pw', listen: new URL(proxy.adminUrl).host },
  });
  await refresh();
  await shows('#totals', /refused00 since start/);
  await shows('#site-list', site.address);
  await Promise.all([page.waitForResponse('**/history?*'), refresh()]);
  t.strictSame(await ids(), before);
  t.ok(await isInView(`${ROWS}[open] > summary`));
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
