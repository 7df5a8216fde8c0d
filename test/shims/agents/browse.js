// A browser agent that knows nothing of goodguest: node browse.js LIBRARY LAUNCH_OPTIONS TASK...
// It prints what each task saw, as JSON.
import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../support/wait.js';

/* global document, window, EventSource, RTCPeerConnection, Audio, XMLHttpRequest, WebTransport, Worker, SharedWorker */

const NEWS = 'https://news.site.test';
const CDN = 'https://cdn.other.test';

const [library, options, ...names] = process.argv.slice(2);
const isPlaywright = library === 'playwright';
const launcher = isPlaywright ? (await import('playwright-core')).chromium : await import('puppeteer-core');
const { context: contextOptions, ...launchOptions } = JSON.parse(options);
const browser = await launcher.launch(launchOptions);
const context = await (isPlaywright
  ? browser.newContext(contextOptions)
  : browser.createBrowserContext(contextOptions));
const page = await context.newPage();
page.setDefaultTimeout(60_000);
const scratch = mkdtempSync(join(tmpdir(), 'browse-'));

const text = (frame = page) => frame.evaluate(() => document.body.innerText.trim());
const visit = async (url) => ({
  status: (await page.goto(url)).status(),
  url: page.url(),
  text: await text(),
});
const atHome = async (script, argument) => {
  await page.goto(`${NEWS}/home`);
  return page.evaluate(script, argument);
};

async function attachFile() {
  const file = join(scratch, 'spores.bin');
  writeFileSync(file, Buffer.alloc(300_000, Buffer.of(0, 255, 13, 10)));
  await page.goto(`${NEWS}/form`);
  const input = await page.$('input');
  await (isPlaywright ? input.setInputFiles(file) : input.uploadFile(file));
}

async function download(name, link) {
  await page.goto(`${NEWS}/home`);
  const click = () =>
    page.evaluate((link) => Object.assign(document.createElement('a'), link).click(), {
      href: `/${name}`,
      ...link,
    });
  const file = join(scratch, name);
  if (isPlaywright) {
    const [started] = await Promise.all([page.waitForEvent('download'), click()]);
    await started.saveAs(join(scratch, started.suggestedFilename()));
  } else {
    await context.setDownloadBehavior({ policy: 'allow', downloadPath: scratch });
    await click();
    await eventually(() => existsSync(file) && statSync(file).size > 0, 'the download', 90);
  }
  return createHash('sha256').update(readFileSync(file)).digest('hex');
}

const fetchText = (url, init) => fetch(url, init).then((response) => response.text(), String);

async function takeCookies() {
  const cookies = await context.cookies();
  await (isPlaywright ? context.clearCookies() : context.deleteCookie(...cookies));
  const described = cookies.map(
    ({ name, value, domain, path, secure, httpOnly, sameSite, expires, partitionKey }) =>
      JSON.stringify([name, value, domain, path, secure, httpOnly, sameSite, expires > 0, partitionKey]),
  );
  return described.sort();
}

const TASKS = {
  visit,
  redirect: () => visit('https://cdn.other.test/short'),

  cookies: () =>
    atHome(async (cdn) => {
      const sent = async (url, credentials) =>
        (await (await fetch(url, { credentials })).json()).cookie ?? null;
      await fetch('/login');
      document.cookie = 'e=fougère';
      return [document.cookie, await sent('/echo'), await sent('/echo', 'omit'), await sent(`${cdn}/echo`)];
    }, CDN),

  origins: () =>
    atHome(async (cdn) => {
      const read = (url, init) => fetch(url, init).then((response) => response.text(), String);
      const preflighted = { method: 'PUT', headers: { 'X-Fern': '1' }, body: 'frond' };
      return [window.isSecureContext, await read(`${cdn}/home`), await read(`${cdn}/echo`, preflighted)];
    }, CDN),

  answers: () =>
    atHome(async () => {
      const seen = [];
      for (const path of ['/gzip', '/br', '/empty', '/odd', '/target?', '/target?a=%7e|b']) {
        const response = await fetch(path);
        seen.push([response.status, response.headers.get('x-name'), await response.text()]);
      }
      return [...seen, (await fetch('/gzip', { method: 'HEAD' })).status, (await fetch('/to-accent')).url];
    }),

  bodies: () =>
    atHome(async () => {
      const bytes = new Uint8Array(2_000_000).map((_, index) => index);
      const seen = [];
      for (const body of ['', 'é', bytes, new Blob([bytes])]) {
        seen.push(await (await fetch('/again', { method: 'POST', body })).json());
      }
      return seen;
    }),

  async uploadByForm() {
    await attachFile();
    await Promise.all([page.waitForNavigation(), page.click('button')]);
    return [page.url(), await text()];
  },

  async uploadByScript() {
    await attachFile();
    return page.evaluate(async (cdn) => {
      const [body] = document.querySelector('input').files;
      return (await fetch(`${cdn}/echo`, { method: 'PUT', body })).json();
    }, CDN);
  },

  download: () => download('small.bin'),
  downloadLink: () => download('notes.txt', { download: '' }),
  largeDownload: () => download('large.bin'),

  async frames() {
    await page.goto(`${NEWS}/framed`);
    return text(page.frames()[1]);
  },

  async popUp() {
    const opened = new Promise((resolve) => page.once('popup', resolve));
    await atHome((cdn) => void window.open(`${cdn}/short`), CDN);
    const popUp = await opened;
    await popUp.waitForFunction(() => document.body?.innerText);
    const seen = [popUp.url(), await text(popUp)];
    await popUp.close();
    return seen;
  },

  workers: () =>
    atHome(async () => {
      const heard = (port) => new Promise((resolve) => (port.onmessage = ({ data }) => resolve(data)));
      const seen = [await heard(new Worker('/worker.js')), await heard(new SharedWorker('/worker.js').port)];
      const registration = await navigator.serviceWorker.register('/worker.js');
      (await navigator.serviceWorker.ready).active.postMessage('');
      seen.push(await heard(navigator.serviceWorker));
      await registration.unregister();
      await (await navigator.serviceWorker.register('/module.js', { type: 'module' })).unregister();
      return seen;
    }),

  streams: () =>
    atHome(async () => {
      const events = new EventSource('/events');
      const event = await new Promise((resolve) => (events.onmessage = events.onerror = resolve));
      events.close();
      const reader = (await fetch('/lines', { method: 'POST', body: 'ask' })).body.getReader();
      const { value } = await reader.read();
      await reader.cancel();
      return [event.data, new TextDecoder().decode(value)];
    }),

  beacon: () =>
    atHome(async () => {
      navigator.sendBeacon('/beacon', 'seen');
      while (!document.cookie.includes('beacon')) await new Promise((resolve) => setTimeout(resolve, 20));
      return (await fetch('/echo', { method: 'POST', body: 'kept', keepalive: true })).json();
    }),

  async password() {
    if (!isPlaywright) await page.authenticate({ username: 'fern', password: 'moss' });
    return [
      await visit(`${NEWS}/members`),
      await visit(`${NEWS}/staff`),
      await visit('https://a:b%40@cdn.other.test/members'),
    ];
  },

  async rememberedPassword() {
    await visit('https://a:b@www.site.test/members');
    await page.goto('https://www.site.test/home');
    return page.evaluate(fetchText, '/mirror');
  },

  async offline() {
    const setOffline = (is) => (isPlaywright ? context.setOffline(is) : page.setOfflineMode(is));
    await page.goto(`${NEWS}/home`);
    await setOffline(true);
    const seen = await page.evaluate(() => fetch('/offline', { method: 'POST' }).then(() => 'sent', String));
    await setOffline(false);
    return seen;
  },

  async clearSiteData() {
    await page.goto('https://cdn.other.test/set');
    await page.goto('https://www.site.test/set');
    const stored = await atHome(async () => {
      await fetch('/set');
      localStorage.kept = 'yes';
      await fetch('/logout');
      while (localStorage.kept) await new Promise((resolve) => setTimeout(resolve, 20));
      return document.cookie;
    });
    return [stored, await takeCookies()];
  },

  async partitions() {
    await takeCookies();
    await page.goto(`${NEWS}/embed`);
    await page.goto(`${NEWS}/embedded`);
    return [await text(page.frames()[1]), await visit(`${CDN}/mirror`), await takeCookies()];
  },

  async credentials() {
    await takeCookies();
    await atHome(async (cdn) => {
      await fetch('/set', { credentials: 'omit' });
      await fetch(`${cdn}/set`).catch(() => {});
      await fetch('/latin');
    }, CDN);
    return takeCookies();
  },

  /** A frame's cookies must not reach another context, though that shows the same page. */
  async twoContexts() {
    await takeCookies();
    await page.goto(`${NEWS}/home`);
    const other = await (isPlaywright ? browser.newContext() : browser.createBrowserContext());
    await (await other.newPage()).goto(`${NEWS}/embed`);
    const seen = [(await other.cookies()).length, await takeCookies()];
    await other.close();
    return seen;
  },

  async setCookieHeader() {
    const response = await page.goto(`${NEWS}/set`);
    return [(await response.allHeaders())['set-cookie'], await takeCookies()];
  },

  uploadEvents: () =>
    atHome(async () => {
      const [request, seen] = [new XMLHttpRequest(), new Set()];
      for (const type of ['loadstart', 'progress', 'load'])
        request.upload[`on${type}`] = () => seen.add(type);
      request.open('POST', '/echo');
      await new Promise((resolve) => ((request.onloadend = resolve), request.send(new Uint8Array(500_000))));
      return [...seen];
    }),

  async requestHeaders() {
    const seen = [await visit(`${NEWS}/mirror`)];
    await page.goto(`${NEWS}/links`);
    seen.push(await text(page.frames()[1]));
    for (const url of ['/mirror', 'https://www.site.test/mirror', `${CDN}/mirror`, `${CDN}/to-mirror`])
      seen.push(await page.evaluate(fetchText, url));
    seen.push(await page.evaluate(async () => (await fetch('/mirror', { referrer: '' })).text()));
    await Promise.all([page.waitForNavigation(), page.click('a')]);
    return [...seen, await text()];
  },

  async slowAnswers() {
    await takeCookies();
    await page.evaluate((url) => void (window.location = url), `${NEWS}/slow.html`);
    await page.waitForSelector('p');
    const first = await text();
    const seen = await atHome(async () => {
      const reader = (await fetch('/slow.ndjson')).body.getReader();
      const { value } = await reader.read();
      await reader.cancel();
      const audio = new Audio('/slow.wav');
      const { type } = await new Promise((resolve) => (audio.onloadedmetadata = audio.onerror = resolve));
      return [value.length, type];
    });
    return [first, seen, await takeCookies()];
  },

  async caching() {
    await page.goto(`${NEWS}/counted.html`);
    const before = await text();
    await page.reload();
    const fetched = await page.evaluate(async () => {
      const count = async (cache) => Number(await (await fetch('/counted', { cache })).text());
      const first = await count('reload');
      await (await fetch('/varied')).text();
      document.cookie = 'changed=1';
      const varied = await (await fetch('/varied')).text();
      return [(await count('default')) - first, (await count('no-cache')) - first, varied];
    });
    return [(await text()) - before, fetched];
  },

  async policies() {
    const seen = await visit(`${NEWS}/strict`);
    const read = (url) =>
      fetch(url, { mode: 'no-cors' }).then(
        async (it) => [it.headers.get('content-type'), await it.text()],
        String,
      );
    return [
      seen,
      await page.evaluate(() => window.crossOriginIsolated),
      await page.evaluate(read, '/own.json'),
      await page.evaluate(read, `${CDN}/own.json`),
      await visit(`${NEWS}/latin`),
    ];
  },

  async ownRoute() {
    await page.route('**/mocked', (route) => route.fulfill({ body: 'mock' }));
    await page.route('**/echo', (route) => route.continue({ method: 'POST', postData: 'changed' }));
    return [await visit(`${NEWS}/mocked`), await visit(`${NEWS}/echo`)];
  },

  /** Leaves a page whose assets still wait, then loads another from the same host. */
  async leave(origin) {
    await page.goto(`${NEWS}/home`);
    await page.evaluate(async (origin) => {
      const ask = (index) => fetch(`${origin}/left/${index}`, { mode: 'no-cors' });
      await Promise.any([0, 1, 2, 3, 4, 5, 6, 7].map(ask));
    }, origin);
    return atHome((origin) => fetch(`${origin}/stayed`, { mode: 'no-cors' }).then(() => true), origin);
  },

  /** Tries what no bridge can carry, towards a TCP and a UDP port on loopback. */
  sockets: (ports) =>
    atHome(async ([tcp, udp]) => {
      const opens = (url) =>
        new Promise((resolve) => {
          const socket = new WebSocket(url);
          socket.onopen = socket.onerror = ({ type }) => resolve(type);
        });
      const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:127.0.0.1:${udp}` }] });
      peer.createDataChannel('');
      await peer.setLocalDescription();
      new WebTransport(`https://127.0.0.1:${udp}/`).ready.catch(() => {});
      await new Promise((resolve) => setTimeout(resolve, 1000));
      return [await opens(`ws://127.0.0.1:${tcp}`), await opens(`wss://127.0.0.1:${tcp}`)];
    }, ports.split(',')),

  async flags() {
    const session = await (isPlaywright
      ? browser.newBrowserCDPSession()
      : browser.target().createCDPSession());
    return (await session.send('SystemInfo.getInfo')).commandLine.match(/--remote-debugging-\S+/g);
  },
};

const seen = {};
for (const name of names) {
  const [task, argument] = name.split(/ (.*)/);
  const tooLate = sleep(90_000, 'failed: no end', { ref: false });
  seen[name] = await Promise.race([
    TASKS[task](argument).catch((error) => `failed: ${error.message}`),
    tooLate,
  ]);
}
await browser.close();
rmSync(scratch, { recursive: true });
console.log(JSON.stringify(seen));
