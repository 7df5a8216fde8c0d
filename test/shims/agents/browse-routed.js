// A script that leads Playwright to the proxy by itself: node browse-routed.js CHROMIUM FLAG URL
import { chromium } from 'playwright-core';

const [executablePath, flag, url] = process.argv.slice(2);
const { origin, username, password } = new URL(process.env.HTTP_PROXY);
const proxy = {
  server: origin,
  username: decodeURIComponent(username),
  password: decodeURIComponent(password),
};
const browser = await chromium.launch({ executablePath, args: [flag], proxy });
const context = await browser.newContext({ serviceWorkers: 'block' });
await context.route('**/*', (route) =>
  route.fetch().then(
    (response) => route.fulfill({ response }),
    () => route.abort(),
  ),
);

const page = await context.newPage();
await page.goto(url);
console.log(await page.innerText('body'));
await browser.close();
