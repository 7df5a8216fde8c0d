// Starts Chromium by itself and connects to it: node browse-connected.js CHROMIUM FLAG PROFILE URL OTHER_URL
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { eventually } from '../../support/wait.js';

const [executable, flag, profile, url, otherUrl] = process.argv.slice(2);
const args = ['--headless', '--no-sandbox', flag, '--remote-debugging-port=0', `--user-data-dir=${profile}`];
// Playwright can hang, with or without goodguest, if it connects while the new-tab page is loading.
const child = spawn(executable, [...args, 'about:blank'], { stdio: 'ignore' });
const file = join(profile, 'DevToolsActivePort');
const port = await eventually(() => existsSync(file) && parseInt(readFileSync(file, 'utf8')), 'the port', 90);

const browser = await chromium.connectOverCDP(`http://127.0.0.1:${port}`);
const page = await browser.newPage();
await page.goto(url);
console.log(page.url(), (await fetch(otherUrl)).status);
await browser.close();
child.kill();
