// Runs the recipes of docs/clients.md as they stand there, with only the addresses changed.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import t from 'tap';
import { goodguest, run, serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { needs, withCredentials } from './support.js';

const page = readFileSync(new URL('../../docs/clients.md', import.meta.url), 'utf8');
const html = (body) => ({ headers: { 'content-type': 'text/html' }, body });

const site = await startSite(
  t,
  {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/moved': { status: 302, headers: { location: 'https://news.site.test/page' } },
    '/app': html('<body><img src="/private/image"><script src="/script.js"></script>'),
    '/script.js': {
      headers: { 'content-type': 'text/javascript' },
      body: 'document.body.append("scripted")',
    },
  },
  { tls: true },
);
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { me: { password: 'p@ss' } },
  // A browser has errands of its own, which must not leave this machine.
  rules: { allowHosts: ['news.site.test'] },
  network: { connectTo: { 'news.site.test:443': site.address } },
});
const proxyUrl = withCredentials(proxy.url, 'me:p%40ss');

function recipe(heading, path) {
  const [, code] = new RegExp(`### ${heading}\\n.*?\`\`\`\\w+\\n(.*?)\`\`\``, 's').exec(page);
  return code
    .replace('http://127.0.0.1:8080', proxyUrl)
    .replaceAll('example.com', 'news.site.test')
    .replaceAll('/page', path);
}

const shell = (script) => run('sh', ['-ec', script]);

t.test('curl', needs('curl'), async (t) => {
  t.match(await shell(recipe('curl', '/by-curl')), { status: 0, stdout: /^hellohello$/ });
  t.ok(site.last('/by-curl').headers.signature);
  t.match((await shell(recipe('curl', '/moved'))).stdout, /^hello/);
  t.match(await shell(recipe('curl', '/private/a')), { status: 22, stdout: /"robots-disallow"/ });
});

t.test('wget', needs('wget'), async (t) => {
  t.match(await shell(recipe('wget', '/moved')), { status: 0, stdout: /^hello$/ });
  t.ok(site.last('/page').headers.signature);
  t.match(await shell(recipe('wget', '/private/a')), { status: 8, stdout: /"robots-disallow"/ });
});

t.test('Playwright', needs('chromium'), async (t) => {
  const chromium = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const script = recipe('Playwright', '/app')
    .replace("'playwright'", "'playwright-core'")
    .replace('launch({', `launch({ executablePath: '${chromium}',`);
  const agent = [process.execPath, '--input-type=module', '-e', script];
  t.match(await goodguest(['run', '--proxy', proxyUrl, '--', ...agent]), {
    status: 0,
    stdout: /^scripted\n$/,
  });
  t.ok(site.last('/app').headers.signature && site.last('/script.js').headers.signature);
  t.equal(site.last('/private/image'), undefined);
  t.match(
    proxy.records().find(({ url }) => url?.endsWith('/private/image')),
    { code: 'robots-disallow' },
  );
});
