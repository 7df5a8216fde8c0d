// Runs docs/crawl.md as it is printed, with Scrapy, Crawlee and LangChain side by side. It needs scrapy on PATH, and
// CRAWLER_MODULES to name a node_modules folder with the packages that the page installs.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { bin, run } from '../test/support/commands.js';
import { folder } from '../test/support/files.js';
import { startSite } from '../test/support/site.js';

const GUIDE = readFileSync('docs/crawl.md', 'utf8');
const DELAY_SECONDS = 10;
const PAGES = Array.from({ length: 11 }, (_, index) => `/docs/${index}`);
const blocks = [...GUIDE.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, text]) => text);
const programWith = (words) => blocks.find((text) => text.includes(words));
const commandWith = (words) =>
  GUIDE.split('\n').find((line) => /^goodguest /.test(line) && line.includes(words));

/** Twelve allowed pages with lifetimes, one that is disallowed, and an index and a sitemap that list them. */
async function startDocs(t) {
  const site = await startSite(t, {
    '/robots.txt': `User-agent: *\nDisallow: /private\nCrawl-delay: ${DELAY_SECONDS}\n`,
  });
  const serve = (path, type, body, cacheControl = 'max-age=3600') =>
    (site.pages[path] = { headers: { 'content-type': type, 'cache-control': cacheControl }, body });
  const listed = [...PAGES, '/private'];
  for (const path of PAGES) serve(path, 'text/html', `<title>${path}</title><p>Text`);
  serve(PAGES[0], 'text/html', '<title>News</title><p>Text', 'no-store');
  serve(
    '/docs/',
    'text/html',
    `<title>Docs</title>${listed.map((path) => `<a href="${path}">Link</a>`).join('')}`,
  );
  const entries = ['/docs/', ...listed].map((path) => `<url><loc>${site.url}${path}</loc></url>`);
  serve('/sitemap.xml', 'application/xml', `<urlset>${entries.join('')}</urlset>`);
  return site;
}

/** Saves a program for a site of its own, and gives a shell in its folder. */
async function install(t, file, program) {
  const [site, cwd] = [await startDocs(t), folder()];
  writeFileSync(join(cwd, file), program.replaceAll('https://example.com', site.url));
  symlinkSync(process.env.CRAWLER_MODULES, join(cwd, 'node_modules'));
  const env = { GOODGUEST_STATE_DIR: folder(), GOODGUEST_NETWORK_ALLOW_PRIVATE: '127.0.0.1' };
  const shell = (command) =>
    run('bash', ['-c', `goodguest() { '${process.execPath}' '${bin}' "$@"; }; ${command}`], { cwd, env });
  return { site, cwd, shell };
}

const CRAWLERS = {
  Scrapy: { file: 'spider.py', marker: 'import scrapy', list: 'cat pages.jsonl' },
  Crawlee: { file: 'crawl.mjs', marker: '@crawlee', list: 'cat storage/datasets/default/*.json' },
  LangChain: { file: 'load.mjs', marker: '@langchain', list: 'cat stdout' },
};

t.setTimeout(600_000);
t.jobs = 4;
for (const [name, { file, marker, list }] of Object.entries(CRAWLERS)) {
  t.test(name, { timeout: 600_000 }, async (t) => {
    const { site, cwd, shell } = await install(t, file, programWith(marker));
    const asked = () => site.requests.filter(({ target }) => target.startsWith('/docs/'));
    const expected = ['/docs/', ...PAGES].map((path) => site.url + path).sort();
    async function crawl(message) {
      const { status, stderr } = await shell(`${commandWith(file)} > stdout`);
      const urls = (await shell(list)).stdout.match(/http:[^"\s]+/g) ?? [];
      t.strictSame([status, urls.sort()], [0, expected], message, { stderr });
    }

    await crawl('the first run gets all 12 pages, and no refusal as a page');
    const times = asked().map(({ at }) => at);
    t.equal(times.length, 12, 'each is requested once');
    const gapMs = Math.min(...times.slice(1).map((at, index) => at - times[index]));
    t.ok(gapMs > DELAY_SECONDS * 900, `at least ${Math.round(gapMs)} ms apart`);

    await crawl('so does the second');
    t.strictSame(
      asked()
        .slice(12)
        .map(({ target }) => target),
      [PAGES[0]],
      'which fetches only what may have changed',
    );

    t.has(await shell(commandWith('report evidence')), { status: 0 });
    const report = readFileSync(join(cwd, 'evidence', 'pages.csv'), 'utf8');
    t.strictSame(
      expected.filter((url) => !report.includes(url)),
      [],
      'the report has every page',
    );
    t.match(report, /\/private.*robots-disallow|robots-disallow.*\/private/);
  });
}

t.test('Crawlee with its default time limits', { timeout: 600_000 }, async (t) => {
  // On a busy machine Crawlee asks for one page at a time, and would never be refused.
  const program = programWith('@crawlee').replace(/navigationTimeoutSecs: \d+/, 'minConcurrency: 12');
  const { shell } = await install(t, 'crawl.mjs', program);
  const { stderr } = await shell(commandWith('crawl.mjs'));
  t.match(stderr, /crawl-delay .*--max-wait/);
  const pages = (await shell(CRAWLERS.Crawlee.list)).stdout.match(/"url"/g).length;
  // The index goes at once, and three retries of 30 s span at least eight more turns.
  t.ok(pages >= 9, `${pages} of 12 pages`, { stderr });
});
