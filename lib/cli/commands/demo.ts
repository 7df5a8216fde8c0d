import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Option } from 'commander';
import { listen, localUrl } from '../../config/listen.js';
import { parseSettings } from '../../config/load.js';
import { startServing } from '../../frontends/serving.js';
import type { Problem } from '../../refusal/problem.js';
import { problemLines } from '../../refusal/terminal.js';
import { createTrust } from '../../verifier/verify-request.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { robotsTxt, sampleCredentials, sampleSite } from '../demo-site.js';

const ANY_PORT = '127.0.0.1:0';
const PEM_FILE = 'site.pem';
const LOOPBACK = ['127.0.0.1'];

interface DemoOptions extends CommonOptions {
  readonly prepared?: string;
}

export const command = defineCommand(
  'demo',
  'Show a signed fetch, the main refusals, a cache hit and a purchase, with a sample site on loopback.',
  'goodguest demo',
)
  .addOption(new Option('--prepared <dir>').hideHelp())
  .action(async (options: DemoOptions) => {
    // Of the operator's settings the demo takes only the name, and it leaves the state folder alone.
    const { productToken } = settingsFor(options).identity;
    if (options.prepared) return demo(productToken, options.prepared);
    const folder = await mkdtemp(join(tmpdir(), 'goodguest-demo-'));
    await startAgain(folder).finally(() => rm(folder, { recursive: true, force: true }));
  });

/** The proxy pays only over TLS, and Node takes a certificate to trust only as a process starts. */
async function startAgain(folder: string): Promise<void> {
  await writeFile(join(folder, PEM_FILE), sampleCredentials(), { mode: 0o600 });
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: join(folder, PEM_FILE) };
  const child = spawn(process.execPath, [...process.argv.slice(1), '--prepared', folder], {
    env,
    stdio: 'inherit',
  });
  const [status] = (await once(child, 'exit')) as [number | null];
  process.exitCode = status ?? 1;
}

async function demo(productToken: string, stateDir: string): Promise<void> {
  const settings = parseSettings({
    listen: ANY_PORT,
    stateDir,
    identity: { productToken, listen: ANY_PORT },
    admin: { listen: ANY_PORT },
    network: { allowPrivate: LOOPBACK },
    pacing: { maxWaitSeconds: 2.5 },
    budget: { currency: 'USD', perPage: 0.01, perDay: 0.01 },
  });
  const proxy = await startServing(settings, { quiet: true });
  const asked: string[] = [];
  const site = sampleSite(
    productToken,
    createTrust({ agents: [proxy.identityUrl], allowPrivate: LOOPBACK }),
    await readFile(join(stateDir, PEM_FILE), 'utf8'),
    asked,
  );
  try {
    const siteUrl = localUrl(await listen(site, settings.listen, 'the sample site')).replace('http', 'https');
    show(
      `The proxy is at ${proxy.url}. A sample site is at ${siteUrl}, with this robots.txt:`,
      robotsTxt(productToken).trim().split('\n'),
    );
    await requestSamplePages(proxy.url, siteUrl);
    show('All that the site was asked for:', asked);
    console.log('Next: "goodguest run -- python agent.py", or "goodguest serve".');
  } finally {
    await proxy.close();
    site.close();
  }
}

const REFUSED_PAGES = [
  ['/private/staff', 'robots.txt disallows it, so the site is never asked'],
  ['/news/..%2Fprivate/staff', 'the same page under another spelling'],
  ['/opinion/today', 'the site rules out this use of it'],
  ['/archive/1999', 'the licence prohibits it'],
  ['/premium/report', 'the licence puts a price on it'],
];

/** Plays the agent: asks for the sample site's pages through the proxy, and prints what comes back. */
async function requestSamplePages(proxyUrl: string, siteUrl: string): Promise<void> {
  const get = async (url: string): Promise<string[]> => {
    const [answer] = (await once(request(proxyUrl, { path: url, agent: false }).end(), 'response')) as [
      IncomingMessage,
    ];
    return linesOf(answer, await text(answer));
  };
  show(
    'GET /news/today: allowed, signed by the proxy and verified by the site',
    await get(`${siteUrl}/news/today`),
  );
  for (const [path, comment] of REFUSED_PAGES) show(`GET ${path}: ${comment}`, await get(siteUrl + path));

  show('GET /news/today again: judged anew, and served from the cache', await get(`${siteUrl}/news/today`));
  show(
    'GET /shop/report: the site quotes a price, and the budget of 0.01 USD a day pays it',
    await get(`${siteUrl}/shop/report`),
  );
  show('GET /shop/another: the budget is spent', await get(`${siteUrl}/shop/another`));

  const startedAt = performance.now();
  const burst = await Promise.all(
    [1, 2, 3, 4].map(async (page) => {
      const [answer] = await get(`${siteUrl}/news/${page}`);
      return `${answer}, after ${((performance.now() - startedAt) / 1000).toFixed(1)} s`;
    }),
  );
  show(
    'GET four pages at once: they take turns, and one that would wait over 2.5 s is told when to return',
    burst,
  );

  const tunnel = request(proxyUrl, { method: 'CONNECT', path: new URL(siteUrl).host, agent: false }).end();
  const [answer, socket, head] = (await once(tunnel, 'connect')) as [
    IncomingMessage,
    IncomingMessage['socket'],
    Buffer,
  ];
  show('CONNECT: a tunnel would hide the URL', linesOf(answer, head.toString() + (await text(socket))));
}

function linesOf({ statusCode, statusMessage, headers }: IncomingMessage, body: string): string[] {
  if (headers['goodguest-refusal']) return problemLines(JSON.parse(body) as Problem);
  return [
    `Answer   ${statusCode} ${statusMessage}`,
    `Page     ${body}`,
    ...Object.entries({
      Licence: 'goodguest-licence',
      Cache: 'cache-status',
      Paid: 'goodguest-paid',
    }).flatMap(([label, name]) => (headers[name] ? label.padEnd(9) + String(headers[name]) : [])),
  ];
}

function show(heading: string, lines: readonly string[]): void {
  console.log(`${heading}\n${lines.map((line) => `  ${line}`.trimEnd()).join('\n')}\n`);
}
